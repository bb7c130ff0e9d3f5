"""`Agent` on a position rig, with a briefly trained model of the mock servo."""

import re

import cv2
import numpy as np
import pytest

from bench.harness import run_larp
from bench.mock_bags import generate_exploration_rows, write_bag, write_rig
from bench.mock_rig.world import World
from larp_ros.agent import Agent
from larp_ros.config.base import LarpError
from larp_ros.config.rig import load_rig
from rigs import create_small_jpeg

SERVO_ARGUMENTS = ("servo", "workshop", 7, 0.08)
TRAINING_YAML = (
    "training: {image_size: 32, joint_steps: 250, dynamics_steps: 200, value_steps: 200, "
    "picture_steps: 300}"
)
MAX_COMMAND_CHANGE = 5.6 / 2 / 20 + 1e-6
"""Maximum change in one control step at the default rate limit."""


@pytest.fixture(scope="module")
def servo_model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("servo")
    world = World(*SERVO_ARGUMENTS, now=1.8e9)
    rig = write_rig(world, directory, TRAINING_YAML)
    write_bag(
        directory / "bag",
        generate_exploration_rows(world, load_rig(rig), 1.8e9, 60, create_small_jpeg),
    )
    result = run_larp("train", rig, "--data", directory / "bag", "--out", directory / "model")
    assert "Validation: passed" in result.stdout, result.stdout + result.stderr
    return directory / "model"


def render_image(world, time):
    return cv2.cvtColor(world.render_frame(time), cv2.COLOR_YUV2RGB_YUY2)


def run_episode(agent, start_pose, joint_positions):
    world = World(*SERVO_ARGUMENTS, now=0)
    commands = []
    world.mechanism.set_position([start_pose])
    world.send_command([start_pose], -1)
    agent.reset()
    for step in range(40):
        image = render_image(world, step / 20)
        commands.append(float(agent.act(image, joint_positions=joint_positions)[0]))
        world.send_command(commands[-1:], step / 20)
    assert MAX_COMMAND_CHANGE / 2 < np.abs(np.diff(commands)).max() <= MAX_COMMAND_CHANGE
    return commands


@pytest.mark.parametrize("start_pose", [-1.5, 1.0, 1.8])
def test_agent_starts_at_measured_or_estimated_pose_and_holds_without_frames(
    servo_model, start_pose
):
    agent = Agent.load(servo_model)
    assert run_episode(agent, start_pose, [start_pose])[0] == pytest.approx(
        start_pose, abs=MAX_COMMAND_CHANGE
    )
    assert run_episode(agent, start_pose, None)[0] == pytest.approx(start_pose, abs=0.35)
    held_commands = [agent.act(None)[0] for _ in range(6)]
    assert len(set(held_commands[1:])) == 1


@pytest.mark.parametrize(
    ("positions", "message"),
    [([4.0], "outside its command range"), ([0, 0], "1 finite"), (None, "needs an image")],
)
def test_invalid_or_unknown_start_pose_is_rejected(servo_model, positions, message):
    with pytest.raises(LarpError, match=message):
        Agent.load(servo_model).act(None, joint_positions=positions)


def check_goals_are_reached(agent):
    for start_pose, goal_pose in [(-1.0, 0.5), (1.0, -0.8)]:
        world = World(*SERVO_ARGUMENTS, now=0)
        world.mechanism.set_position([goal_pose])
        world.send_command([goal_pose], -1)
        agent.set_goal(render_image(world, 0))
        commands = run_episode(agent, start_pose, [start_pose])
        assert np.mean(commands[-5:]) == pytest.approx(goal_pose, abs=0.3)


@pytest.mark.parametrize("planner", ["residual", "mppi"])
def test_agent_reaches_new_goals(servo_model, planner):
    assert Agent.load(servo_model).planner.settings.planner == "residual"
    check_goals_are_reached(Agent.load(servo_model, planner=planner))


def test_fine_tuning_continues_from_the_weights(servo_model, tmp_path):
    """These few updates would train nothing from random weights."""
    directory = servo_model.parent
    rig = directory / "brief.yaml"
    brief_yaml = re.sub(r"(?<=steps: )\d+", "20", TRAINING_YAML)
    rig.write_text((directory / "rig.yaml").read_text().replace(TRAINING_YAML, brief_yaml))
    assert "joint_steps: 20" in rig.read_text()
    options = ["--data", directory / "bag", "--model", servo_model, "--out", tmp_path / "model"]
    result = run_larp("train", rig, *options)
    assert "Validation: passed" in result.stdout, result.stdout + result.stderr
    check_goals_are_reached(Agent.load(tmp_path / "model"))
