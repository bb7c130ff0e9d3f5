import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from larp_ros.config.command import Command
from larp_ros.config.rig import load_rig
from larp_ros.control.gate import Gate, Mode

RIG = load_rig("pendulum")


def create_armed_gate(rig=RIG):
    gate = Gate(rig, Mode.ARMING, 0)
    gate.filter_action(rig.command.safe_command, 0, 0)
    return gate


def create_rig(**fields):
    return RIG.model_copy(update={"command": Command(**RIG.command.model_dump() | fields)})


@given(st.lists(st.floats(), max_size=3), st.floats())
def test_any_action_gives_command_within_limits(action, age):
    (command,) = create_armed_gate().filter_action(action, age, 0.05)
    is_valid = len(action) == 1 and math.isfinite(action[0]) and age < 0.125
    assert command == (max(-2, min(2, action[0])) if is_valid else 0)


def test_watchdog_repeats_zero_when_plans_stop():
    gate = create_armed_gate()
    gate.filter_action([1.0], 0.02, 0.05)
    assert gate.deadline == pytest.approx(0.155)
    assert [gate.tick(now) for now in (0.15, 0.16, 0.17, 0.22)] == [None, [0], None, [0]]


def test_disarmed_gate_sends_nothing_and_arms_only_with_valid_plans():
    gate = Gate(RIG, Mode.DISARMED, 0)
    assert not gate.arm(0)
    assert gate.filter_action([1], 0, 1) is None
    assert gate.filter_action([math.nan], 0, 1.05) is None
    assert gate.tick(2) is None
    gate.filter_action([1], 0, 3)
    gate.tick(3.2)
    assert not gate.arm(3.2)
    gate.filter_action([1], 0, 4)
    assert gate.arm(4)
    assert gate.filter_action([1], 0, 4.05) == [1]


@pytest.mark.parametrize("has_watchdog_run", [True, False])
@pytest.mark.parametrize(("gap", "expected_command"), [(0.45, [1]), (0.6, [0])])
def test_short_plan_gap_resumes_and_long_gap_latches(gap, expected_command, has_watchdog_run):
    gate = create_armed_gate()
    if has_watchdog_run:
        assert gate.tick(0.2) == [0]
    assert gate.filter_action([1], 0, gap) == expected_command
    assert gate.arm(gap)
    assert gate.filter_action([1], 0, gap + 0.05) == [1]


def test_stop_reason_is_the_timeout_after_one_last_stale_plan():
    gate = create_armed_gate()
    gate.filter_action([1], 0.2, 0.05)
    assert "0.200 s old" in gate.fault
    gate.tick(0.6)
    assert "timed out" in gate.reason


def test_arming_request_times_out():
    gate = Gate(RIG, Mode.ARMING, 0)
    assert gate.filter_action([1], 0, 31) is None
    assert gate.mode == Mode.DISARMED


def test_interlock_latches_stop_and_blocks_arming_while_set():
    gate = create_armed_gate()
    gate.set_interlock("conflict", "a second publisher", 0.05)
    assert gate.filter_action([1], 0, 0.05) == [0]
    assert not gate.arm(0.05)
    gate.set_interlock("conflict", "", 0.1)
    assert gate.filter_action([1], 0, 0.11) == [0]
    assert gate.reason == "a second publisher"
    assert gate.arm(0.11)


@given(st.lists(st.tuples(st.floats(-3, 3), st.floats(-3, 3), st.floats(0, 0.1)), max_size=30))
def test_each_step_moves_one_motor_and_waits_for_settled_frame(plans):
    rig = create_rig(interface="step", low=[-1, -1], high=[1, 1], settle=0.12)
    gate = create_armed_gate(rig)
    last_move_time = -math.inf
    for index, (*action, age) in enumerate(plans, 1):
        now = 0.05 * index
        command = gate.filter_action(action, age, now)
        assert sorted(map(abs, command)) in ([0, 0], [0, 1])
        is_settled = now - age > last_move_time + 0.12
        assert any(command) == (is_settled and max(map(abs, action)) > 0.5)
        if any(command):
            last_move_time = now


def run_watchdog(gate, start_time, duration):
    """Return the commands that the gate sends without plans."""
    commands = []
    while (now := max(gate.deadline, start_time)) < start_time + duration:
        commands.append(gate.tick(now))
    return [command for command in commands if command is not None]


def test_stop_command_bypasses_rate_limit_and_repeats_for_stop_duration():
    gate = create_armed_gate(create_rig(rate_limit=[4]))
    commands = [gate.filter_action([9], 0, 0.05 * step)[0] for step in range(1, 13)]
    assert commands == pytest.approx([0.2, 0.4, 0.6, 0.8, 1, 1.2, 1.4, 1.6, 1.8, 2, 2, 2])
    gate.stop("requested", 0.601)
    assert run_watchdog(gate, 0.601, 0.35) in ([[0]] * 13, [[0]] * 14)
    assert run_watchdog(gate, 1, 10) == []


def create_position_rig(**fields):
    fields = {"interface": "position", "low": [-3], "high": [3], "rate_limit": [1]} | fields
    return create_rig(**fields).replace_fields(simulator=None)


def create_position_gate(pose, **fields):
    gate = Gate(create_position_rig(**fields), Mode.ARMING, 0)
    gate.measured_pose = [pose]
    assert gate.filter_action([0], 0, 0) == [pose]
    return gate


def test_position_starts_at_measured_pose_and_holds_during_gap_and_after_stop():
    gate = create_position_gate(2.7)
    assert gate.filter_action([0], 0, 0.05) == pytest.approx([2.65])
    assert gate.tick(0.2) == pytest.approx([2.65])
    assert gate.filter_action([0], 0, 0.25) == pytest.approx([2.6])
    gate.stop("requested", 0.26)
    assert [command for (command,) in run_watchdog(gate, 0.26, 0.29)] == pytest.approx([2.6] * 12)


def test_default_position_rate_limit_crosses_range_in_two_seconds():
    assert create_position_gate(0, rate_limit=None).filter_action([3], 0, 0.05) == pytest.approx(
        [6 / 2 / 20]
    )


@pytest.mark.parametrize(("hold", "expected"), [(False, 0.5), (True, 2.7)])
def test_stop_approaches_rest_pose_at_rate_limit_unless_holding(hold, expected):
    gate = create_position_gate(2.7, safe=[0.5])
    gate.stop("requested", 0.025, hold)
    commands = np.ravel([[2.7], *run_watchdog(gate, 0.025, 10)])
    assert np.abs(np.diff(commands)).max() <= 0.025 + 1e-9
    assert commands[-1] == expected
    assert gate.stop_command is None


def test_foreign_position_command_ends_output_and_becomes_start_pose():
    gate = create_position_gate(2.7, safe=[0.5])
    gate.stop("requested", 0.01)
    gate.measured_pose = None
    gate.observe_foreign_pose([-1.0], 0.02)
    assert run_watchdog(gate, 0.02, 5) == []
    gate.filter_action([0], 0, 6)
    assert gate.arm(6)
    assert gate.filter_action([0], 0, 6.05) == pytest.approx([-0.95])


def test_gate_sends_no_stale_pose_after_long_suspension():
    gate = create_position_gate(2.7, safe=[0.5])
    assert run_watchdog(gate, 60, 5) == []
    assert gate.mode == Mode.STOPPED


@pytest.mark.parametrize(("pose", "reason"), [(None, "pose is unknown"), ([3.2], "is at 3.2")])
def test_position_does_not_arm_without_pose_in_range(pose, reason):
    gate = Gate(create_position_rig(), Mode.ARMING, 0)
    gate.measured_pose = pose
    assert gate.filter_action([0], 0, 0) is None
    assert reason in gate.arming_blocker


class GateMachine(RuleBasedStateMachine):
    """A gate, its deadman and a teleoperator, with a mock controller that checks each command."""

    @initialize(
        interface=st.sampled_from(["position", "position", "effort"]),
        rate_limit=st.sampled_from([None, [1.0, 0.2]]),
        rest_pose=st.sampled_from([None, [0.5, 1.0]]),
        has_joint_states=st.booleans(),
        pose=st.tuples(st.floats(-2, 1), st.floats(0, 4)),
    )
    def start(self, interface, rate_limit, rest_pose, has_joint_states, pose):
        self.is_positional = interface == "position"
        self.low = np.array([-2, 0])
        self.high = np.array([1, 4])
        default_rates = (self.high - self.low) / 2 if self.is_positional else np.full(2, 1e12)
        self.rates = np.array(rate_limit or default_rates)
        limits = {"low": [-2, 0], "high": [1, 4], "rate_limit": rate_limit}
        safe = rest_pose if self.is_positional else None
        self.rig = create_position_rig(interface=interface, safe=safe, **limits)
        self.has_joint_states = has_joint_states
        self.target = np.array(pose if self.is_positional else [0, 0], float)
        self.now = 0.0
        self.target_time = 0.0
        self.gate = Gate(self.rig, Mode.ARMING, 0)

    def apply_command(self, command):
        if command is None:
            return
        assert (self.low <= command).all() and (command <= self.high).all()
        if self.is_positional or any(command):
            max_change = self.rates * min(self.now - self.target_time, self.rig.period)
            assert (np.abs(command - self.target) <= max_change + 1e-9).all()
        self.target = np.array(command)
        self.target_time = self.now

    def advance_time(self, duration):
        self.now += duration
        if self.has_joint_states:
            self.gate.measured_pose = self.target.tolist()
        if self.now > self.gate.deadline + 0.01 and self.gate.stop_command:
            # The deadman process sends the stop command.
            if not self.is_positional:
                self.target = np.zeros(2)
            assert self.gate.stop_command == self.target.tolist()

    @rule(
        action=st.lists(st.floats(), max_size=3)
        | st.lists(st.floats(-9, 9), min_size=2, max_size=2),
        age=st.sampled_from([0, 0, 0.05, 0.2, -1, math.nan]),
        interval=st.sampled_from([0.001, 0.05, 0.05, 0.15, 0.7]),
        repeat_count=st.integers(1, 6),
    )
    def send_plans(self, action, age, interval, repeat_count):
        for _ in range(repeat_count):
            self.advance_time(interval)
            self.apply_command(self.gate.filter_action(action, age, self.now))

    @rule(interval=st.sampled_from([0.025, 0.05, 0.2, 3]), repeat_count=st.integers(1, 30))
    def tick(self, interval, repeat_count):
        for _ in range(repeat_count):
            self.advance_time(interval)
            self.apply_command(self.gate.tick(self.now))

    @rule()
    def arm(self):
        self.send_plans([0.0, 0.0], 0, 0.01, 1)
        self.gate.arm(self.now)

    @rule(hold=st.booleans())
    def stop(self, hold):
        self.gate.stop("requested", self.now, hold)

    @rule(reason=st.sampled_from(["", "", "fault"]))
    def set_interlock(self, reason):
        self.gate.set_interlock("test", reason, self.now)

    @rule(mode=st.sampled_from([Mode.STOPPED, Mode.ARMING]))
    def restart(self, mode):
        self.apply_command(self.gate.stop_command)
        self.gate = Gate(self.rig, mode, self.now)
        self.gate.repeat_stop(self.now)

    @precondition(lambda self: self.is_positional)
    @rule(pose=st.tuples(st.floats(-2, 1), st.floats(0, 4)))
    def teleoperate(self, pose):
        self.gate.observe_foreign_pose(pose, self.now)
        self.target = np.array(pose)
        self.target_time = self.now


TestNoSequenceExceedsRangeOrRate = GateMachine.TestCase
TestNoSequenceExceedsRangeOrRate.settings = settings(max_examples=200, stateful_step_count=30)


EVENTS = st.sampled_from(["plan", "plan", "plan", "nan", "tick", "arm", "stop", "fault", "clear"])


@settings(max_examples=300)
@given(st.lists(st.tuples(EVENTS, st.sampled_from([0.01, 0.05, 0.05, 0.3, 0.7])), max_size=40))
def test_nonzero_command_requires_arming_since_last_fault(events):
    gate = Gate(RIG, Mode.DISARMED, 0)
    now = 0
    last_plan_time = 0
    is_motion_allowed = False
    for event, interval in events:
        now += interval
        if event == "plan":
            if now - last_plan_time >= 0.551:
                is_motion_allowed = False
            last_plan_time = now
            command = gate.filter_action([1], 0, now)
            assert is_motion_allowed or command in (None, [0])
        elif event == "nan":
            assert gate.filter_action([math.nan], 0, now) in (None, [0])
        elif event == "tick":
            assert gate.tick(now) in (None, [0])
        elif event == "arm":
            is_motion_allowed |= gate.arm(now)
        elif event == "stop":
            gate.stop("requested", now)
            is_motion_allowed = False
        elif event == "fault":
            gate.set_interlock("test", "fault", now)
            is_motion_allowed = False
        else:
            gate.set_interlock("test", "", now)


def test_partial_foreign_command_silences_the_gate_until_the_pose_is_measured():
    gate = Gate(create_rig(interface="position"), Mode.ARMING, 0)
    gate.observe_foreign_pose([0.5], 0)
    assert gate.filter_action([0.5], 0, 0.05) == [0.5]
    gate.observe_foreign_pose([], 0.06)
    assert gate.filter_action([0.5], 0, 0.1) is None
    assert not gate.arm(0.1)
    gate.measured_pose = [1.0]
    assert gate.arm(0.1)
