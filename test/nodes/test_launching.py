import importlib.util
import os
import shutil
import signal
from functools import partial

import psutil
import pytest
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64MultiArray

from bench.harness import is_upright
from bench.stops import measure_stop_time
from larp_ros.msg import Score

pytestmark = pytest.mark.skipif(
    not (importlib.util.find_spec("launch_ros") and shutil.which("ros2")),
    reason="needs launch_ros and the ros2 command, which come with a ROS install and not as wheels",
)


@pytest.mark.parametrize(
    ("namespace", "arguments"), [("", []), ("/left", ["namespace:=left", "use_sim_time:=true"])]
)
def test_pendulum_balances_and_sigint_sends_zero_command(harness, namespace, arguments):
    joints = harness.subscribe(JointState, f"{namespace}/joint_states")
    commands = harness.subscribe(Float64MultiArray, f"{namespace}/command")
    launch = harness.start_process(
        ["ros2", "launch", "larp_ros", "pendulum_mpc.launch.py", "mass:=0.8", *arguments]
    )
    harness.wait_until(lambda: len(joints) > 40 and is_upright(joints[-40:]))
    assert harness.get_parameter(f"{namespace}/latent", "mass") == 0.8
    assert harness.get_parameter(f"{namespace}/sim", "mass") == 0.8
    os.killpg(launch.pid, signal.SIGINT)
    harness.wait_until(lambda: launch.poll() is not None)
    assert list(commands[-1].data) == [0.0]
    assert "Traceback" not in harness.read_output(launch)


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_killed_launch_ends_all_nodes_and_sends_zero_command(harness, signal_number):
    commands = harness.subscribe(Float64MultiArray, "command")
    launch = harness.start_process(["ros2", "launch", "larp_ros", "pendulum_mpc.launch.py"])
    harness.wait_until(lambda: commands and any(commands[-1].data))
    nodes = psutil.Process(launch.pid).children()
    launch.send_signal(signal_number)
    harness.wait_until(lambda: not psutil.wait_procs(nodes, 0)[1], 10)
    harness.sleep(0.2)
    assert list(commands[-1].data) == [0.0]


def test_viewpoint_search_reports_arrival(harness):
    arrivals = harness.subscribe(Bool, "arrived")
    scores = harness.subscribe(Score, "score")
    harness.start_process(["ros2", "launch", "larp_ros", "viewpoint_search.launch.py"])
    harness.wait_until(lambda: arrivals and arrivals[-1].data and scores and scores[-1].over)
    assert scores[-1].success


def test_push_reaches_goal(harness):
    scores = harness.subscribe(Score, "score")
    harness.start_process(["ros2", "launch", "larp_ros", "push_mpc.launch.py", "mass:=0.8"])
    harness.wait_until(
        lambda: len(scores) > 20 and all(score.success for score in scores[-20:]), 45
    )


def test_hardware_launch_starts_disarmed_balances_and_restarts_killed_nodes(operator, trained):
    harness = operator.harness
    files = [f"rig:={trained / 'rig.yaml'}", f"model:={trained / 'model'}"]
    launch = harness.start_process(["ros2", "launch", "larp_ros", "hardware.launch.py", *files])
    harness.wait_until(lambda: operator.get_arming_blocker() == "")
    assert not operator.commands
    operator.arm()
    harness.wait_until(lambda: is_upright(operator.joint_states[-45:]), 12)
    for name in ("planner", "gate"):
        assert measure_stop_time(operator, harness.find_node_process(launch, name).kill) < 1
        harness.wait_until(
            lambda: (
                operator.get_diagnostic().startswith("stopped")
                and operator.get_arming_blocker() == ""
            )
        )
        assert list(operator.commands[-1].data) == [0.0]
    operator.arm()
    harness.wait_until(operator.is_driving)
    os.killpg(launch.pid, signal.SIGINT)
    harness.wait_until(lambda: launch.poll() is not None)
    assert list(operator.commands[-1].data) == [0.0]


def test_namespaced_graphs_have_independent_clocks_and_parameters(harness):
    joints = {}
    for namespace, mass in (("left", 0.3), ("right", 1.2)):
        joints[namespace] = harness.subscribe(JointState, f"/{namespace}/joint_states")
        arguments = [f"namespace:={namespace}", f"mass:={mass}", "use_sim_time:=true"]
        harness.start_process(["ros2", "launch", "larp_ros", "pendulum_mpc.launch.py", *arguments])
        harness.wait_until(partial(len, joints[namespace]))
    harness.wait_until(
        lambda: all(len(states) > 100 and is_upright(states[-60:]) for states in joints.values())
    )
    assert [harness.get_parameter(f"/{namespace}/latent", "mass") for namespace in joints] == [
        0.3,
        1.2,
    ]


@pytest.mark.parametrize("signal_number", [signal.SIGTSTP, signal.SIGSTOP])
def test_suspended_launch_stops_motor_and_stays_stopped(harness, signal_number):
    commands = harness.subscribe(Float64MultiArray, "command")
    launch = harness.start_process(["ros2", "launch", "larp_ros", "pendulum_mpc.launch.py"])
    harness.wait_until(lambda: len(commands) > 20 and any(commands[-1].data))
    os.killpg(launch.pid, signal_number)
    harness.sleep(0.3)
    assert list(commands[-1].data) == [0.0]
    commands.clear()
    os.killpg(launch.pid, signal.SIGCONT)
    harness.sleep(1.5)
    assert not any(any(command.data) for command in commands)


def test_ros2_cli_validates_arguments_and_sets_mass(harness):
    def run_ros2(*arguments):
        process = harness.start_process(["ros2", *arguments])
        harness.wait_until(lambda: process.poll() is not None)
        return process.returncode, harness.read_output(process)

    launch_arguments = ["launch", "larp_ros", "pendulum_mpc.launch.py"]
    assert "'mass':" in run_ros2(*launch_arguments, "--show-args")[1]
    for argument, cause in (("mas:=1", "argument 'mas'"), ("set:=gate.high=1", "high")):
        status, output = run_ros2(*launch_arguments, argument)
        assert status == 1
        assert cause in output
    harness.start_process(["ros2", *launch_arguments])
    assert harness.get_parameter("/latent", "mass") == "auto"
    assert "another larp_ros graph" in run_ros2(*launch_arguments)[1]
    options = ["--no-daemon", "--spin-time", "2"]
    assert "successful" in run_ros2("param", "set", *options, "/latent", "mass", "0.8")[1]
    assert harness.get_parameter("/latent", "mass") == 0.8
