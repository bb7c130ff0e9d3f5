"""A user's commands against the mock rig, over real DDS."""

import math
import os
import re
import signal
import time

import psutil
import pytest
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import Empty, Float64MultiArray
from std_srvs.srv import Trigger

from bench.harness import compute_pose_error, is_upright, run_larp
from bench.mock_bags import CAMERA_TOPIC
from bench.mock_rig.world import COMMAND_TOPIC
from bench.stops import measure_stop_time
from larp_ros.control.gate import STOP_DURATION
from larp_ros.data.bags import Bag
from larp_ros.data.images import read_image
from larp_ros.msg import Latent, Plan


@pytest.fixture
def rig(operator, tmp_path):
    (tmp_path / "rig.yaml").write_text(operator.world.create_rig_file())
    return tmp_path / "rig.yaml"


def assert_stays_stopped(operator, reason_pattern):
    operator.harness.wait_until(lambda: operator.get_diagnostic().startswith("stopped"), 5)
    assert re.search(reason_pattern, operator.get_diagnostic())
    operator.harness.sleep(0.1 + STOP_DURATION)
    start_time = time.monotonic()
    operator.harness.sleep(0.3)
    assert not operator.commands.get_since(start_time)
    assert list(operator.commands[-1].data) == [0]


def test_doctor_saves_goal_and_reports_missing_topics(operator, rig):
    (rig.parent / "goal.png").write_text("an earlier goal")
    result = run_larp("doctor", rig, "--save-goal", "--seconds=2")
    assert result.returncode == 0, result.stdout
    assert "640x480 yuv422_yuy2, reliable" in result.stdout
    assert read_image(rig.parent / "goal.png").shape == (480, 640, 3)
    assert (rig.parent / "goal.1.png").read_text() == "an earlier goal"

    rig.write_text(rig.read_text().replace("image_raw", "image").replace("/controller", "/other"))
    result = run_larp("doctor", rig, "--seconds=1.5")
    assert result.returncode == 1
    assert f"image topics now: {CAMERA_TOPIC}" in result.stdout
    assert f"command topics now: {COMMAND_TOPIC}" in result.stdout


def test_record_sends_no_commands_unless_armed(operator, rig):
    result = run_larp("record", rig, "--out", rig.parent / "bag", "--seconds=1.5")
    operator.harness.sleep(0.1)
    assert "no commands were published" in result.stdout
    assert not operator.commands


def test_killed_recording_stops_motor_and_loses_at_most_one_second(operator, rig):
    harness = operator.harness
    recording = harness.start_larp(
        "record", rig, "--out", rig.parent / "bag", "--arm", "--set=mass=0.8"
    )
    harness.wait_until(lambda: len(operator.commands) > 50)
    recording.kill()
    kill_time = time.time()
    harness.sleep(0.5)
    assert 0 < max(abs(command.data[0]) for command in operator.commands[:20]) < 0.1
    assert list(operator.commands[-1].data) == [0]
    bag = Bag(rig.parent / "bag")
    times = [receive_time for _, receive_time, _ in bag.read_messages([CAMERA_TOPIC])]
    assert kill_time - times[-1] < 1
    assert len(times) > 0.95 * 30 * (times[-1] - times[0])
    assert bag.labels == {"mass": "0.8"}
    assert bag.topics[COMMAND_TOPIC].message_count > 30


def test_run_plans_disarmed_balances_armed_and_accepts_new_goal(operator, trained):
    harness = operator.harness
    plans = harness.subscribe(Plan, "plan", reliable=False)
    run = operator.start_run(trained)
    harness.wait_until(lambda: len(plans) > 25 and "disarmed" in harness.read_output(run))
    harness.wait_until(lambda: operator.get_arming_blocker() == "")
    assert not operator.commands
    # The gate refuses while the newest frame is stale, which starting `larp` itself can cause.
    harness.wait_until(lambda: run_larp("arm").stdout == "armed\n")
    harness.wait_until(lambda: is_upright(operator.joint_states[-45:]), 12)
    for name in ("encoder", "latent", "dynamics", "planner"):
        # A warning of lost frames, from the load of starting the nodes, takes seconds to expire.
        harness.wait_until(lambda name=name: operator.get_diagnostic(f"/{name}") == "running")
    assert operator.get_diagnostic("/gate") == "armed"

    operator.publish_goal([math.pi - 0.4])
    harness.wait_until(
        lambda: all(
            compute_pose_error(s, [math.pi - 0.4]) < 0.25 for s in operator.joint_states[-30:]
        ),
        15,
    )
    assert "does not exist" in harness.set_parameter("/encoder", "goal", "/nowhere.png").reason

    children = psutil.Process(run.pid).children(recursive=True)
    os.killpg(run.pid, signal.SIGINT)
    harness.wait_until(lambda: run.poll() is not None)
    harness.sleep(0.1)
    assert list(operator.commands[-1].data) == [0]
    assert not any(child.is_running() for child in children)


def test_each_fault_stops_gate_until_rearmed(operator, trained):
    harness = operator.harness
    run = operator.start_run(trained, "--arm")
    harness.wait_until(operator.is_driving)
    harness.sleep(0.3)

    operator.inject_fault("silent")
    harness.wait_until(lambda: not any(operator.commands[-1].data), 1)
    operator.inject_fault("none")
    harness.wait_until(operator.is_driving, 1)

    for fault, reason in (("frozen", "timed out"), ("covered", "lens"), ("moved", "moved")):
        operator.inject_fault(fault)
        harness.wait_until(lambda: operator.get_diagnostic().startswith("stopped"), 4)
        assert not harness.call_service(Trigger, "/gate/arm").success
        operator.inject_fault("none")
        assert_stays_stopped(operator, reason)
        operator.arm()
        harness.wait_until(lambda: operator.get_diagnostic() == "armed")

    for message_type, topic in ((Float64MultiArray, COMMAND_TOPIC), (Image, CAMERA_TOPIC)):
        publisher = harness.node.create_publisher(message_type, topic, 1)
        assert_stays_stopped(operator, f"{topic} has more than one publisher")
        harness.node.destroy_publisher(publisher)
        operator.arm()
        harness.wait_until(lambda: operator.get_diagnostic() == "armed")

    harness.publish("/gate/stop", Empty())
    assert_stays_stopped(operator, "requested")
    assert run.poll() is None


def test_killed_node_restarts_with_its_settings_and_gate_stays_stopped(operator, trained):
    harness = operator.harness
    latents = harness.subscribe(Latent, "latent", reliable=False)
    run = operator.start_run(trained, "--arm")
    harness.wait_until(operator.is_driving)
    initial_context = latents[-1].slots
    operator.publish_goal([math.pi - 0.4])
    harness.wait_until(lambda: latents[-1].slots != initial_context)
    new_context = latents[-1].slots
    assert harness.set_parameter("/planner", "horizon", 11).successful
    for name, reason in (("encoder", "timed out"), ("planner", "timed out"), ("gate", "restart")):
        process = harness.find_node_process(run, name)
        assert measure_stop_time(operator, process.kill) < 1
        harness.wait_until(
            lambda: (
                operator.get_arming_blocker() == ""
                and operator.get_diagnostic().startswith("stopped")
            )
        )
        assert_stays_stopped(operator, reason)
        assert harness.find_node_process(run, name).pid != process.pid
    assert latents[-1].slots == new_context
    assert harness.get_parameter("/planner", "horizon") == 11

    gate = harness.find_node_process(run, "gate")
    assert measure_stop_time(operator, gate.suspend) < 0.5
    gate.resume()
    assert_stays_stopped(operator, "timed out|suspended")


def test_gate_rejects_incompatible_model_and_enforces_travel_limits(harness, tmp_path, trained):
    rig = tmp_path / "rig.yaml"
    text = (trained / "rig.yaml").read_text()
    rig.write_text(text.replace("rate: 20", "rate: 10"))
    error_output = run_larp("run", rig, "--model", trained / "model", "--arm").stderr
    assert "trained for rate 20.0, and the rig has 10.0" in error_output
    harness.start_node("gate", "--rig", rig, "--model", trained / "model")
    assert "trained for rate" in harness.call_service(Trigger, "/gate/arm").message

    rig = tmp_path / "limited.yaml"
    rig.write_text(text.replace(COMMAND_TOPIC, "/c") + "\njoints: {limits: {pivot: [-1, 1]}}")
    harness.start_node("gate", "--rig", rig, "--model=", "--arm", "--ros-args", "-r", "__ns:=/b")
    commands = harness.subscribe(Float64MultiArray, "/c")
    joints = JointState(name=["other", "pivot"], position=[5.0, 0.0], velocity=[math.nan] * 2)

    def send_plan_and_check_command(expected):
        plan = Plan(action=[1.0])
        harness.publish("/joint_states", joints)
        plan.timing.seen = time.time()
        harness.publish("/b/plan", plan)
        harness.sleep(0.05)
        return commands and list(commands[-1].data) == [expected]

    harness.wait_until(lambda: send_plan_and_check_command(1))
    joints.position[1] = 1.2
    harness.wait_until(lambda: send_plan_and_check_command(0), 1)
    assert "'pivot' is at 1.2" in harness.call_service(Trigger, "/b/gate/arm").message
