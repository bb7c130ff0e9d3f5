"""An arm and a base behind their controllers' own message types. Real processes, over real DDS."""

import time

import pytest
import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Twist, TwistStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from larp_ros.config.rig import load_rig
from larp_ros.msg import Plan, Timing
from larp_ros.nodes.surveyor import LATCHED_QOS

URDF = (
    '<robot name="arm"><joint name="pivot" type="revolute">'
    '<limit lower="-3" upper="3" effort="1" velocity="2"/></joint></robot>'
)


def drive_and_kill_gate(harness, tmp_path, message_type, settings):
    """Returns the gate's commands and then its deadman's. The rig file names no type."""
    (tmp_path / "rig.yaml").write_text(
        "rate: 20\ncamera: {topic: /image}\n"
        f"command: {{topic: /probe/command, low: [-1, -2], high: [1, 2], {settings}}}"
    )
    gate = harness.start_node("gate", "--rig", tmp_path / "rig.yaml", "--model=")
    harness.call_service(Trigger, "/gate/stop")
    commands = harness.subscribe(message_type, "/probe/command")
    joint_publisher = harness.node.create_publisher(JointState, "/joint_states", 1)

    def send_plan():
        joint_publisher.publish(JointState(name=["lift", "pan"], position=[1.5, -0.5]))
        harness.publish("/plan", Plan(action=[5.0, -0.5], timing=Timing(seen=time.time())))
        harness.sleep(0.03)
        return len(commands) > 5

    harness.wait_until(lambda: send_plan() or harness.call_service(Trigger, "/gate/arm").success)
    harness.wait_until(send_plan)
    gate.kill()
    kill_time = time.monotonic()
    harness.wait_until(lambda: len(commands.get_since(kill_time)) > 5)
    return commands


def test_base_gets_stamped_twists_within_limits_and_a_stop(harness, tmp_path):
    commands = drive_and_kill_gate(harness, tmp_path, TwistStamped, "interface: velocity")
    moving = next(each for each in commands if each.twist != Twist())
    assert (moving.twist.linear.x, moving.twist.angular.z) == (1, -0.5)
    assert moving.header.stamp.sec == pytest.approx(time.time(), abs=10)
    assert commands[-1] == TwistStamped()


def test_arm_gets_trajectories_from_its_measured_pose_and_holds(harness, tmp_path):
    settings = "interface: position, joints: [pan, lift]"
    commands = drive_and_kill_gate(harness, tmp_path, JointTrajectory, settings)
    assert {tuple(each.joint_names) for each in commands} == {("pan", "lift")}
    poses = [list(each.points[0].positions) for each in commands]
    assert poses[0] == pytest.approx([-0.5, 1.5], abs=0.1001)
    assert poses[-1] == poses[-5]
    assert poses[-1][0] > poses[0][0]


def test_init_reads_the_live_graph_and_doctor_finds_controller_faults(operator, tmp_path):
    harness = operator.harness
    node = harness.node

    def run_command(*arguments):
        process = harness.start_larp(*arguments)
        harness.wait_until(lambda: process.poll() is not None)
        return harness.read_output(process)

    node.create_subscription(JointTrajectory, "/probe/joint_trajectory", lambda _: None, 1)
    node.declare_parameter("joints", ["pivot"])
    node.create_publisher(String, "/robot_description", LATCHED_QOS).publish(String(data=URDF))
    path = tmp_path / "rig.yaml"
    assert "Check its limits" in run_command("init", path)
    command = load_rig(path).command
    assert (command.topic, command.type) == ("/probe/joint_trajectory", "joint_trajectory")
    assert (command.joints, command.low, command.rate_limit) == (["pivot"], [-3], [2])
    assert "already exists" in run_command("init", path)

    node.set_parameters([rclpy.Parameter("joints", value=["pivot", "elbow"])])
    status = DiagnosticStatus(values=[KeyValue(key="probe.state", value="inactive")])
    publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 1)
    node.create_timer(1, lambda: publisher.publish(DiagnosticArray(status=[status])))
    output = run_command("doctor", path, "--seconds=1")
    assert "the controller probe is inactive" in output
    assert "probe has the 2 joint(s)" in output
