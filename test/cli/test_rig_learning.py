"""Iterative training, fine-tuning and experiments on the mock rig, through the command line."""

import json
import re
import subprocess

import cv2
import pytest

import rigs
from bench.harness import LARP_COMMAND, compute_pose_error, is_upright, run_larp
from bench.mock_rig.world import COMMAND_TOPIC, World
from larp_ros.agent import Agent
from larp_ros.config.base import LarpError
from larp_ros.data.bags import Bag, open_bags
from larp_ros.export.storage import read_model, write_model


def render_rgb(world, now):
    return cv2.cvtColor(world.render_frame(now), cv2.COLOR_YUV2RGB_YUY2)


@pytest.fixture(scope="module")
def fine_tuned_model(trained):
    """The directory of the shipped model after fine-tuning on an unseen camera, scene and rod."""
    arguments = ["--data", trained / "bag", "--model", "pendulum", "--out", trained / "tuned"]
    rig = trained / "reduced_limit.yaml"
    rig.write_text(re.sub(r"high: .*", "high: [0.9]", (trained / "rig.yaml").read_text()))
    result = run_larp("train", rig, *arguments)
    assert result.returncode == 0, result.stderr
    assert "Warning" not in result.stdout
    assert "Fine-tuning: it helped" in result.stdout
    return trained / "tuned"


def test_fine_tuned_model_keeps_properties_and_balances_rig(operator, trained, fine_tuned_model):
    metadata = read_model(fine_tuned_model)[0]
    assert metadata.properties == read_model("pendulum")[0].properties
    # The simulator's semi-implicit Euler step acts half a period early, and the delay offsets that.
    assert metadata.delay == pytest.approx(rigs.PENDULUM.delay + metadata.period / 2, abs=0.03)
    operator.harness.start_larp("run", trained / "rig.yaml", "--model", fine_tuned_model, "--arm")
    operator.harness.wait_until(lambda: is_upright(operator.joint_states[-45:]))


def test_fine_tuned_agent_obeys_rig_limits_instead_of_simulator_limits(fine_tuned_model):
    agent = Agent.load(fine_tuned_model)
    world = World(*rigs.PENDULUM, now=0)
    commands = []
    for step in range(40):
        commands.extend(agent.act(render_rgb(world, step / 20)))
        world.send_command(commands[-1:], step / 20)
    assert max(commands) == pytest.approx(0.9)


def test_fine_tuned_format_3_model_takes_limits_from_rig_file(fine_tuned_model, tmp_path):
    """Format 3 stores only the simulator's limits."""
    metadata, files = read_model(fine_tuned_model)
    metadata = metadata.replace_fields(format=3, limits=None, validation=None)
    write_model(tmp_path / "model", metadata, files)
    image = render_rgb(World(*rigs.PENDULUM, now=0), 0)
    with pytest.raises(LarpError, match="does not store its rig's command limits"):
        Agent.load(tmp_path / "model").act(image)
    agent = Agent.load(tmp_path / "model", rig=fine_tuned_model.with_name("reduced_limit.yaml"))
    assert all(-2 <= float(agent.act(image)[0]) <= 0.9 for _ in range(20))


def test_recording_with_model_requires_arm_and_reaches_goal(operator, trained, tmp_path):
    harness = operator.harness
    bag = tmp_path / "second"
    arguments = ["record", trained / "rig.yaml", "--model", trained / "model", "--out", bag]
    assert "needs --arm" in run_larp(*arguments).stderr
    recording = harness.start_larp(*arguments, "--arm", "--seconds", "6")
    harness.wait_until(lambda: recording.poll() is not None)
    assert recording.returncode == 0
    assert Bag(bag).topics[COMMAND_TOPIC].message_count > 100
    assert min(compute_pose_error(state, [0]) for state in operator.joint_states) < 0.3
    assert list(operator.commands[-1].data) == [0]


def test_rig_experiment_waits_for_operator_and_resumes_only_when_armed(operator, trained, tmp_path):
    harness = operator.harness
    output_directory = tmp_path / "experiment"
    files = ["--rig", trained / "rig.yaml", "--model", trained / "model", "--out", output_directory]
    arguments = ["trial", "sim2real", *files, "--episodes", "2", "--seconds", "5"]

    def run_one_episode():
        """Start the experiment, press Enter once and close stdin. Returns the output."""
        operator.commands.clear()
        process = harness.start_process([*LARP_COMMAND, *arguments, "--arm"], stdin=subprocess.PIPE)
        harness.wait_until(lambda: "press Enter" in harness.read_output(process))
        harness.sleep(0.5)
        assert not operator.commands
        assert harness.find_node_process(process, "gate") is None
        process.stdin.write(b"\n")
        process.stdin.close()
        harness.wait_until(lambda: process.poll() is not None, 60)
        assert list(operator.commands[-1].data) == [0]
        return harness.read_output(process)

    first_output = run_one_episode()
    assert "Episode 1" in first_output
    assert "no operator confirmation" in first_output
    assert "needs --arm each time" in run_larp(*arguments).stderr
    assert "Episode 1" not in run_one_episode()
    episodes = json.loads((output_directory / "results.json").read_text())["tables"]["Episodes"]
    assert [row["Bag"] for row in episodes] == [
        bag.path.name for bag in open_bags([output_directory / "bags"])
    ]
    assert len(episodes) == 2
    assert any(row["Success"] for row in episodes)
    assert "data:image/gif" in (output_directory / "report.html").read_text()
