"""The safety state machine between the planner and the motors.

Times are seconds on a steady clock.
"""

import math
from collections.abc import Sequence
from enum import StrEnum

from larp_ros.config.rig import Rig
from larp_ros.control.gate_interfaces import INTERFACE_CLASSES
from larp_ros.control.limits import get_stop_command, is_valid_command, limit_command

STALE_PERIODS = 2.5
"""Control periods after which the latest frame is stale: one frame may be lost, but not two."""
RESUME_TIMEOUT = 0.5
"""Seconds that valid plans may be missing before the gate must be armed again."""
ARMING_TIMEOUT = 30.0
"""Seconds that a request to arm waits for valid plans. The rig may be unattended later."""
STOP_DURATION = 0.3
"""Seconds for which the stop command is repeated, since a subscriber may be best effort."""
STOP_INTERVAL = 0.025
"""Maximum seconds between those repeats."""
NO_PLANS = "frames or plans timed out"


class Mode(StrEnum):
    DISARMED = "disarmed"
    """Sends nothing."""
    ARMING = "arming"
    """Sends nothing, and arms at the first valid plan."""
    ARMED = "armed"
    STOPPED = "stopped"
    """Moves to any rest pose, repeats the stop command for `STOP_DURATION`, then sends nothing."""


class Gate:
    def __init__(self, rig: Rig, mode: Mode, now: float, reason: str = "") -> None:
        self._limits = rig.command
        self._period = rig.period
        self._interface = INTERFACE_CLASSES[rig.command.interface](rig)
        self._stop_sequence_timeout = math.inf
        """Seconds since the last command after which the stop sequence is abandoned."""
        if self._interface.is_self_holding:
            self._stop_sequence_timeout = STALE_PERIODS * rig.period + RESUME_TIMEOUT
        self.mode = mode
        self.reason = reason
        """Why the gate is not armed."""
        self.fault = "no plan has been received"
        """The current fault of the plan stream, or ""."""
        self.deadline = now
        """When to call `tick`, unless a plan arrives first."""
        self.measured_pose: Sequence[float] | None = None
        """The motors' current joint positions, if known. A position interface starts from them."""
        self._interlocks: dict[str, str] = {}
        self._start_time = now
        self._plan_time = math.inf
        """When the latest plan arrived, valid or not. Infinite before the first."""
        self._valid_plan_time = -math.inf
        self._last_command = self._interface.initial_command
        self._last_command_time = -math.inf
        self._rest_pose: list[float] | None = None
        self._stop_end_time = -math.inf

    @property
    def arming_blocker(self) -> str:
        """Why arming would be refused, or ""."""
        interlocks = "; ".join(filter(None, self._interlocks.values()))
        return interlocks or self.fault or self._describe_pose_fault()

    @property
    def stop_command(self) -> list[float] | None:
        """The command that must follow if the gate fails now. None while it sends nothing."""
        is_sending = self.mode == Mode.ARMED or self._stop_end_time > -math.inf
        if not is_sending or self._last_command is None:
            return None
        return get_stop_command(self._limits, self._last_command)

    def arm(self, now: float) -> bool:
        """Return whether the gate is armed."""
        self._check_timeouts(now)
        if self.arming_blocker:
            return False
        if self.mode != Mode.ARMED:
            self._record_command(self._compute_start_command(now), now)
            self.mode = Mode.ARMED
            self.reason = ""
            self._stop_end_time = -math.inf
        return True

    def stop(self, reason: str, now: float, hold: bool = False) -> None:
        """With `hold`, a position interface stays where it is even if it has a rest pose."""
        if self.mode == Mode.ARMED:
            self.mode = Mode.STOPPED
            self.reason = reason
            self.deadline = -math.inf
            self._stop_end_time = now + STOP_DURATION
            self._rest_pose = self._interface.rest_pose
        elif self.mode == Mode.ARMING:
            self.mode = Mode.DISARMED
            self.reason = reason
        if hold:
            self._rest_pose = None

    def repeat_stop(self, now: float) -> None:
        """Repeat the stop command after a restart, in case the deadman process exited too."""
        if self.mode == Mode.STOPPED and not self._interface.is_self_holding:
            self._stop_end_time = now + STOP_DURATION

    def set_interlock(self, name: str, reason: str, now: float) -> None:
        """Set or clear an interlock. While `reason` is not empty, no plan is followed."""
        self._interlocks[name] = reason
        if reason and self.mode == Mode.ARMED:
            self.stop(reason, now)

    def observe_foreign_pose(self, command: Sequence[float], now: float) -> None:
        """Yield to another node's position command. Repeating the gate's own would cause a jump."""
        if self.mode == Mode.ARMED:
            self.stop("another node sent a command", now)
        self._stop_end_time = -math.inf
        if is_valid_command(self._limits, command):
            self._record_command(list(command), now)
        else:  # It may move only some of the joints.
            self._last_command = None

    def filter_action(self, action: Sequence[float], age: float, now: float) -> list[float] | None:
        """Return the command, if any, for an `action` planned from a frame `age` seconds old."""
        self._check_timeouts(now)
        self._plan_time = now
        lifetime = STALE_PERIODS * self._period - max(age, 0)
        if not is_valid_command(self._limits, action):
            self.fault = f"the plan is not {self._limits.motor_count} finite number(s)"
        elif not lifetime > 0:
            self.fault = f"the newest frame is {age:.3f} s old"
        else:
            self.fault = ""
            self._valid_plan_time = now
            if self.mode == Mode.ARMING:
                self.arm(now)
        if self.mode != Mode.ARMED:
            return self.tick(now)
        if self.fault:
            return self._continue_stop(now)
        assert self._last_command is not None
        if now > self.deadline:  # The deadman may have sent the stop command.
            self._last_command = get_stop_command(self._limits, self._last_command)
        self.deadline = now + lifetime
        command = self._interface.compute_command(
            action, self._last_command, self._compute_step_duration(now), now - age, now
        )
        return self._record_command(command, now)

    def tick(self, now: float) -> list[float] | None:
        """Run the watchdog, and return the command to send, if any."""
        if now < self.deadline:
            return None
        if self.mode == Mode.ARMED:
            self.fault = self.fault or NO_PLANS
        self._check_timeouts(now)
        return self._continue_stop(now)

    def _check_timeouts(self, now: float) -> None:
        plan_age = now - self._valid_plan_time
        if plan_age > STALE_PERIODS * self._period:
            self.fault = self.fault or NO_PLANS
        if now - self._plan_time > STALE_PERIODS * self._period:
            self.fault = NO_PLANS  # The fault of one last plan is no longer the cause.
        if self.mode == Mode.ARMED and plan_age > self._period + RESUME_TIMEOUT:
            self.stop(f"{self.fault or NO_PLANS}, for over {RESUME_TIMEOUT:g} s", now)
        elif self.mode == Mode.ARMING and now - self._start_time > ARMING_TIMEOUT:
            self.stop(f"could not arm within {ARMING_TIMEOUT:g} s: {self.arming_blocker}", now)
        if now - self._last_command_time > self._stop_sequence_timeout:
            # This process was suspended, and another node may have moved the rig meanwhile.
            self._stop_end_time = -math.inf

    def _describe_pose_fault(self) -> str:
        if self.mode == Mode.ARMED:
            return ""
        return self._interface.describe_pose_fault(self.measured_pose or self._last_command)

    def _compute_start_command(self, now: float) -> list[float]:
        pose = self.measured_pose or self._last_command
        assert pose is not None
        elapsed = now - self._last_command_time
        return self._interface.compute_start_command(pose, self._last_command, elapsed)

    def _continue_stop(self, now: float) -> list[float] | None:
        """Return the next command while no plan is followed."""
        self.deadline = now + self._period
        command = self.stop_command
        if command is None:
            return None
        if self.mode == Mode.STOPPED:
            self.deadline = now + min(self._period, STOP_INTERVAL)
            if self._rest_pose not in (None, command):
                assert self._rest_pose is not None
                self._stop_end_time = now + STOP_DURATION
                return self._move_towards(self._rest_pose, now)
            if now >= self._stop_end_time:
                self._stop_end_time = -math.inf
        return self._record_command(command, now)

    def _move_towards(self, target: Sequence[float], now: float) -> list[float]:
        assert self._last_command is not None
        elapsed = self._compute_step_duration(now)
        command = limit_command(self._limits, target, self._last_command, elapsed)
        return self._record_command(command, now)

    def _compute_step_duration(self, now: float) -> float:
        """Return the seconds of motion that the rate limit grants to the next command."""
        return min(now - self._last_command_time, self._period)

    def _record_command(self, command: list[float], now: float) -> list[float]:
        self._last_command = command
        self._last_command_time = now
        return command
