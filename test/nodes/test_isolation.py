"""No command reaches a motor unless its own graph is armed. Real processes, over real DDS."""

import math
import os
import re
import signal
import time
from functools import partial

import numpy as np
import psutil
import pytest
from std_msgs.msg import Float64, Float64MultiArray
from std_srvs.srv import Trigger

from bench.harness import run_larp
from bench.mock_rig.world import COMMAND_TOPIC, World
from bench.stops import measure_stop_time
from larp_ros.config.validation import Validation
from larp_ros.export.storage import read_model, write_model
from larp_ros.msg import Plan, Timing
from rigs import PENDULUM


def run_until_exit(harness, *arguments):
    """Like `run_larp`, but keeps spinning the harness. Returns the exit status and the output."""
    process = harness.start_larp(*arguments)
    harness.wait_until(lambda: process.poll() is not None, 60)
    return process.returncode, harness.read_output(process)


def test_only_own_armed_unsuspended_graph_commands_rig(operator, trained):
    harness = operator.harness
    best_effort_commands = harness.subscribe(Float64MultiArray, COMMAND_TOPIC, reliable=False)
    run = operator.start_run(trained, "--arm")
    harness.wait_until(operator.is_driving)

    status, output = run_until_exit(harness, "run", "pendulum", "--seconds=2")
    assert status == 1
    assert "another larp_ros graph" in output
    # A bare node takes no lock, like a graph on another machine.
    second_gate = harness.start_node("gate", "--rig=pendulum", "--model=pendulum")
    harness.wait_until(lambda: second_gate.poll() is not None)
    assert "another larp_ros graph runs /gate" in harness.read_output(second_gate)

    def silence_camera_and_send_foreign_plans():
        operator.inject_fault("silent")
        for _ in range(20):
            harness.publish("/plan", Plan(action=[1.0], timing=Timing(seen=time.time())))
            harness.sleep(0.05)

    assert measure_stop_time(operator, silence_camera_and_send_foreign_plans) < 0.5
    operator.inject_fault("none")

    for signal_number in (signal.SIGTSTP, signal.SIGSTOP):
        assert measure_stop_time(operator, partial(os.killpg, run.pid, signal_number)) < 0.5
        assert psutil.Process(run.pid).status() == psutil.STATUS_STOPPED
        os.killpg(run.pid, signal.SIGCONT)
        resume_time = time.monotonic()
        harness.sleep(1)
        assert not operator.commands.get_since(resume_time)
        assert "suspended" in operator.get_diagnostic()

    operator.arm()
    harness.wait_until(operator.is_driving)
    os.killpg(run.pid, signal.SIGINT)
    harness.wait_until(lambda: run.poll() is not None)
    assert [list(command.data) for command in best_effort_commands[-5:]] == [[0]] * 5


def test_camera_frozen_before_start_stops_gate(operator, trained):
    operator.inject_fault("frozen")
    arguments = ["run", trained / "rig.yaml", "--model", trained / "model", "--arm"]
    status, output = run_until_exit(operator.harness, *arguments, "--seconds=4")
    assert status == 1
    assert "the gate ended stopped: the commands produce no change in the image" in output
    assert list(operator.commands[-1].data) == [0]


def test_model_that_failed_validation_cannot_be_armed(harness, trained, tmp_path):
    metadata, files = read_model(trained / "model")
    validation = Validation.from_errors(0.2, {"linear extrapolation": 0.19}, 100)
    metadata = metadata.replace_fields(validation=validation, warnings=["a note"])
    write_model(tmp_path / "model", metadata, files)
    arguments = ["run", trained / "rig.yaml", "--model", tmp_path / "model"]
    assert "failed validation" in run_larp(*arguments, "--arm").stderr
    run = harness.start_larp(*arguments)
    assert "0.19 for the baseline" in harness.call_service(Trigger, "/gate/arm").message
    assert "Warning: a note" in harness.read_output(run)


@pytest.mark.parametrize("options", [["--arm"], []])
def test_command_topic_of_wrong_type_is_rejected(harness, tmp_path, options):
    (tmp_path / "rig.yaml").write_text(World(*PENDULUM, 0).create_rig_file())
    if options:
        harness.subscribe(Float64, COMMAND_TOPIC)
    else:
        harness.node.create_publisher(Float64, COMMAND_TOPIC, 1)
    status, output = run_until_exit(
        harness, "record", tmp_path / "rig.yaml", "--out", tmp_path / "bag", *options
    )
    assert status == 1
    assert re.search(r"std_msgs/msg/Float64, .*std_msgs/msg/Float64MultiArray", output)


def test_exploration_stays_within_joint_limits(operator, tmp_path):
    low = math.pi - 0.8
    high = math.pi + 0.8
    joints = f"joints: {{topic: /truth, limits: {{pivot: [{low}, {high}]}}}}"
    (tmp_path / "rig.yaml").write_text(operator.world.create_rig_file() + joints)
    arguments = ["record", tmp_path / "rig.yaml", "--out", tmp_path / "bag", "--arm"]
    status, output = run_until_exit(operator.harness, *arguments, "--seconds=16")
    assert status == 0, output
    angles = np.array([state.position[0] for state in operator.joint_states])
    assert low < angles.min() < angles.max() < high
    assert max(abs(command.data[0]) for command in operator.commands) > 0.5
