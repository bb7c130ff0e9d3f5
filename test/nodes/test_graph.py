"""The six nodes as real processes."""

import os
import re
import signal
import time

import numpy as np
import psutil
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from PIL import Image as PilImage
from rcl_interfaces.srv import DescribeParameters
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import Float64MultiArray

from bench.harness import is_upright, run_larp
from larp_ros.agent import Agent
from larp_ros.config.base import LarpError
from larp_ros.config.rig import load_rig, resolve_rig_path
from larp_ros.experiments.episodes import run_episodes
from larp_ros.msg import Applied, Latent, Properties
from larp_ros.nodes.graph import NODE_NAMES, describe_graph
from larp_ros.nodes.transport import prepare_dds

PENDULUM_OPTIONS = ("--rig=pendulum", "--model=pendulum")


def test_demo_return_matches_agent_and_saves_gif(tmp_path):
    gif = tmp_path / "new" / "demo.gif"
    overrides = {"mass": 1, "length": 1, "friction": 0}
    agent = Agent.load("pendulum")
    for name, value in overrides.items():
        agent.set_property(name, value)
    settings = [f"--set={name}={value}" for name, value in (overrides | {"sim.seed": 3}).items()]
    result = run_larp("run", "pendulum", "--episodes=1", *settings, "--gif", gif)
    assert "mass 1 | length 1 | friction 0 | command" in result.stdout, result.stderr
    (episode_return,) = re.findall(
        r"Seed 3: return (\S+) in 10.0 s, ended at the goal", result.stdout
    )
    (expected,) = run_episodes(agent, "larp/Pendulum-v0", {}, [3])
    assert float(episode_return) == pytest.approx(expected.episode_return, rel=0.1)
    assert PilImage.open(gif).n_frames > 40


def test_incorrect_mass_degrades_control_and_correct_mass_restores_it(harness):
    joints = harness.subscribe(JointState, "joint_states")
    latents = harness.subscribe(Latent, "latent", reliable=False)
    diagnostics = harness.subscribe(DiagnosticArray, "/diagnostics")
    run = harness.start_larp("run", "pendulum", "--set=mass=1")
    harness.wait_until(lambda: "at the goal" in harness.read_output(run))
    assert all(harness.find_node_process(run, name) for name in NODE_NAMES)

    def compute_mean_speed():
        return np.mean([abs(state.velocity[0]) for state in joints[-40:]])

    assert harness.set_parameter("/sim", "mass", 0.05).successful
    harness.sleep(4)
    assert compute_mean_speed() > 1.5
    statuses = [s for array in diagnostics for s in array.status if s.name == "/dynamics"]
    assert statuses[-1].level == DiagnosticStatus.WARN
    assert statuses[-1].message.startswith("mass is set to 1,")

    assert harness.set_parameter("/latent", "mass", 0.05).successful
    change_time = time.time()
    harness.wait_until(lambda: is_upright(joints[-60:]) and compute_mean_speed() < 0.5, 8)
    masses = [latent.slots[0] for latent in latents if latent.timing.seen > change_time]
    assert masses
    assert masses == pytest.approx([0.05] * len(masses))

    properties = harness.subscribe(Properties, "properties")
    assert harness.set_parameter("/latent", "mass", "auto").successful
    assert harness.set_parameter("/sim", "mass", 0.15).successful
    harness.sleep(2)
    harness.wait_until(lambda: is_upright(joints[-40:]) and compute_mean_speed() < 0.5, 5)
    assert properties[-1].names == ["mass", "length", "friction"]
    assert properties[-1].values[0] == pytest.approx(properties[-1].estimates[0])
    assert 0 < properties[-1].deviations[0] < 0.5


def test_graph_commands_match_agent_actions(harness, env):
    """With simulated time the nodes add no latency, so any difference comes from the code."""
    applied = harness.subscribe(Applied, "applied")
    camera = harness.node.create_publisher(Image, "camera/image_raw", 1)
    for name in NODE_NAMES[1:]:
        harness.start_node(name, *PENDULUM_OPTIONS, "--ros-args", "-p", "use_sim_time:=true")
    topics = ["camera/image_raw", "encoded", "latent", "state", "plan"]
    harness.wait_until(lambda: all(map(harness.node.count_subscribers, topics)))
    harness.sleep(1.5)
    agent = Agent.load("pendulum")
    image, _ = env.reset(seed=4)
    steps = []
    for _ in range(30):  # In advance, since a pause between two frames would time the gate out.
        steps.append((image, agent.act(image)))
        image = env.step(steps[-1][1])[0]
    for step, (image, action) in enumerate(steps):
        frame = Image(height=64, width=64, encoding="rgb8", step=192, data=image.tobytes())
        stamp = frame.header.stamp
        stamp.sec, stamp.nanosec = divmod(10**9 + step * 50_000_000, 10**9)
        send_time = time.monotonic()
        camera.publish(frame)
        harness.wait_until(
            lambda send_time=send_time: any(a.timing.seen for a in applied.get_since(send_time))
        )
        assert list(applied[-1].command) == pytest.approx(action, abs=1e-3), step
        harness.sleep(0.01)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signal_sends_zero_command_and_ends_all_processes(harness, signal_number):
    commands = harness.subscribe(Float64MultiArray, "command")
    run = harness.start_larp("run", "pendulum")
    harness.wait_until(lambda: len(commands) > 5 and all(c.data[0] for c in commands[-5:]))
    children = psutil.Process(run.pid).children(recursive=True)
    os.killpg(run.pid, signal_number)
    harness.wait_until(lambda: run.poll() is not None)
    harness.sleep(0.3)
    assert list(commands[-1].data) == [0.0]
    harness.wait_until(
        lambda: all(not c.is_running() or c.status() == "zombie" for c in children), 5
    )


def test_ros_parameters_are_coerced_and_validated(harness):
    harness.start_node("latent", *PENDULUM_OPTIONS, "--ros-args", "-p", "mass:=1")
    for name in ("planner", "encoder", "gate"):
        harness.start_node(name, *PENDULUM_OPTIONS)
    assert repr(harness.get_parameter("/latent", "mass")) == "1.0"
    for value, expected in (("1e-1", 0.1), (1, 1.0), ("0.8", 0.8)):
        assert harness.set_parameter("/latent", "mass", value).successful
        assert repr(harness.get_parameter("/latent", "mass")) == repr(expected)
    for value in (-1, float("nan"), "heavy", 1.6, True, [0.5]):
        assert re.search(r"0\.05\b.+\b1\.5", harness.set_parameter("/latent", "mass", value).reason)
    assert not harness.set_parameter("/latent", "mass", None).successful
    assert "no cue for mass" in harness.set_parameter("/latent", "mass", "cue").reason
    assert harness.get_parameter("/latent", "length") == "auto"
    assert "valid names: mass" in harness.set_parameter("/latent", "mas", 0.5).reason
    assert harness.get_parameter("/latent", "mass") == 0.8
    request = DescribeParameters.Request(names=["mass"])
    (descriptor,) = harness.call_service(
        DescribeParameters, "/latent/describe_parameters", request
    ).descriptors
    assert descriptor.floating_point_range[0].to_value == 1.5
    assert descriptor.description

    for node, name, value in (
        ("/gate", "high", 0.2),
        ("/gate", "armed", False),
        ("/gate", "use_sim_time", True),
        ("/encoder", "goal", "goal.png"),
        ("/planner", "seed", str(2**64 - 1)),
    ):
        result = harness.set_parameter(node, name, value)
        assert not result.successful
        assert name in result.reason

    assert run_larp("param", "/planner", "planner", "shooting").returncode == 0
    assert run_larp("param", "/planner", "planner").stdout == "planner: shooting\n"
    assert "mppi, residual" in harness.set_parameter("/planner", "planner", "cem").reason
    assert "use 'mppi'" in harness.set_parameter("/planner", "planner", "residual").reason
    assert "0.05 to 1.5 kg" in run_larp("param", "/latent", "mass", "-1").stderr


@pytest.mark.parametrize(
    ("line", "message"), [("mass: 2", "0.05 to 1.5"), ("mas: 1", "valid names: mass")]
)
def test_invalid_parameter_file_exits_with_reason(harness, tmp_path, line, message):
    (tmp_path / "p.yaml").write_text(f"/latent:\n  ros__parameters:\n    {line}\n")
    node = harness.start_node(
        "latent", *PENDULUM_OPTIONS, "--ros-args", "--params-file", tmp_path / "p.yaml"
    )
    assert node.wait(30) == 2
    assert message in harness.read_output(node)
    assert "Traceback" not in harness.read_output(node)


def test_simulation_forces_localhost_discovery(monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET")
    monkeypatch.setenv("ROS_STATIC_PEERS", "127.0.0.2")
    monkeypatch.setenv("FASTRTPS_DEFAULT_PROFILES_FILE", "initial_peers.xml")
    prepare_dds(load_rig("pendulum"), allows_network=True, reads_camera=False)
    assert os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "SUBNET"
    prepare_dds(load_rig("pendulum"), allows_network=False, reads_camera=False)
    assert os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
    assert "ROS_STATIC_PEERS" not in os.environ
    for name in ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"):
        assert os.environ[name].endswith("prompt_discovery.xml")
    monkeypatch.setenv("RMW_IMPLEMENTATION", "rmw_zenoh_cpp")
    with pytest.raises(LarpError, match="cannot be confined to localhost"):
        describe_graph("pendulum", None, {})


def test_settings_are_routed_to_their_nodes():
    graph = describe_graph("pendulum", None, {"sim.mass": "0.3", "mass": "0.8", "horizon": "5"})
    assert {p.name: p.parameters for p in graph.processes if p.parameters} == {
        "sim": {"mass": "0.3"},
        "latent": {"mass": "0.8"},
        "planner": {"horizon": "5"},
    }
    graph = describe_graph("pendulum-cue", None, {"mass": "cue"})
    assert {p.name: p.parameters for p in graph.processes if p.parameters} == {
        "latent": {"mass": "cue"}
    }
    settings = {"use_sim_time": "True", "encoder.use_sim_time": "false"}
    graph = describe_graph("pendulum", None, settings)
    values = [process.parameters["use_sim_time"] for process in graph.processes]
    assert values == [name != "encoder" for name in NODE_NAMES]
    with pytest.raises(LarpError, match="valid names: mass"):
        describe_graph("pendulum", None, {"weight": "1"})


def test_simulation_does_not_command_real_controller(harness, tmp_path):
    rig = tmp_path / "rig.yaml"
    # By ros2_control's naming convention, this makes the harness node /probe a controller.
    topic = "/probe/commands"
    rig.write_text(
        resolve_rig_path("pendulum").read_text().replace("topic: command", f"topic: {topic}")
    )
    commands = harness.subscribe(Float64MultiArray, topic)
    run = harness.start_larp("run", rig, "--model", "pendulum", "--arm")
    harness.wait_until(
        lambda: "| arming: the controller /probe would follow" in harness.read_output(run)
    )
    assert not commands
