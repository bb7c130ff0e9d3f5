"""A position rig's commands are continuous. Real processes, over real DDS."""

import os
import signal
import time

import numpy as np
import pytest
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger

from bench.mock_rig.world import COMMAND_TOPIC
from bench.rig_operator import Operator
from larp_ros.control.gate import STOP_DURATION
from larp_ros.msg import Plan, Timing

MAX_COMMAND_CHANGE = 1 / 20 + 1e-9
"""Largest change of command in one control step at 1 rad/s, in radians."""


def test_commands_obey_rate_limit_and_stopped_gate_yields_to_teleoperation(harness, tmp_path):
    operator = Operator(harness, "servo", "workshop", 7, 0.08)
    harness.start_mock_rig(*operator.arguments)
    text = operator.world.create_rig_file().replace(
        "  low", "  rate_limit: [1]\n  safe: [0]\n  low"
    )
    (tmp_path / "rig.yaml").write_text(text + "joints: {topic: /truth}")
    run = harness.start_larp("record", tmp_path / "rig.yaml", "--out", tmp_path / "bag", "--arm")

    def get_poses(start_time=0):
        return np.array([command.data[0] for command in operator.commands.get_since(start_time)])

    harness.wait_until(lambda: len(operator.commands) > 20)
    operator.inject_fault("silent")
    harness.sleep(0.25)
    operator.inject_fault("none")
    harness.sleep(0.5)
    harness.find_node_process(run, "gate").kill()
    harness.sleep(1)
    operator.arm()
    harness.sleep(0.5)
    operator.stop()
    harness.sleep(0.5)
    poses = get_poses()
    assert poses[0] == pytest.approx(2.7, abs=MAX_COMMAND_CHANGE)
    assert np.abs(np.diff(poses)).max() <= MAX_COMMAND_CHANGE
    assert 0 < poses[-1] < poses[-10]  # Moving toward the rest pose.

    teleoperator = harness.node.create_publisher(Float64MultiArray, COMMAND_TOPIC, 1)
    for step in range(20):
        teleoperator.publish(Float64MultiArray(data=[-1.2]))
        harness.sleep(0.05)
        if step == 8:
            yield_time = time.monotonic()
    assert set(get_poses(yield_time)) == {-1.2}
    harness.node.destroy_publisher(teleoperator)

    operator.arm()
    harness.sleep(0.5)
    interrupt_time = time.monotonic()
    os.killpg(run.pid, signal.SIGINT)
    harness.wait_until(lambda: run.poll() is not None)
    assert np.abs(np.diff(get_poses(yield_time))).max() <= MAX_COMMAND_CHANGE
    assert np.ptp(get_poses(interrupt_time + STOP_DURATION)) == 0


def test_start_pose_follows_joint_order_of_controller(harness, tmp_path):
    (tmp_path / "rig.yaml").write_text(
        "rate: 20\ncamera: {topic: /image}\n"
        "command: {topic: /probe/commands, interface: position, low: [-2, -2], high: [2, 2]}"
    )
    commands = harness.subscribe(Float64MultiArray, "/probe/commands")
    harness.start_node("gate", "--rig", tmp_path / "rig.yaml", "--model=")

    def try_arming():
        harness.publish("/joint_states", JointState(name=["lift", "pan"], position=[1.5, -0.5]))
        harness.publish("/plan", Plan(action=[0.0, 0.0], timing=Timing(seen=time.time())))
        harness.sleep(0.03)
        return harness.call_service(Trigger, "/gate/arm").message

    harness.wait_until(lambda: "the current pose is unknown" in try_arming())
    harness.node.declare_parameter("joints", ["pan", "lift"])
    harness.wait_until(lambda: try_arming() and commands)
    assert list(commands[0].data) == pytest.approx([-0.5, 1.5], abs=0.1001)
