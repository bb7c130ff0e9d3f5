"""The `command` section of a rig file."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, model_validator

from larp_ros.config.base import DECIMAL_HINT, Settings
from larp_ros.config.components import COMMANDS
from larp_ros.config.registry import ActionSpace
from larp_ros.config.topics import Topic

DEFAULT_TRAVERSE_SECONDS = 2.0
"""Seconds in which a position command crosses its whole range at the default rate limit."""

type TwistAxis = Literal["linear.x", "linear.y", "linear.z", "angular.x", "angular.y", "angular.z"]
DEFAULT_TWIST_AXES: list[TwistAxis] = ["linear.x", "angular.z"]


class Command(Settings):
    topic: Topic
    """The topic that the motors follow."""
    type: Annotated[str, AfterValidator(COMMANDS.check_name)] | None = None
    """The command adapter. The default is that of the topic's message type."""
    interface: Literal["effort", "velocity", "position", "step"]
    """What the values mean. With step, each message moves one motor one step up or down."""
    low: list[float] = Field(min_length=1, max_length=16)
    """The minimum command of each motor."""
    high: list[float]
    """The maximum command of each motor."""
    safe: list[float] | None = None
    """For position: a rest pose, approached at the rate limit after a stop. The default holds."""
    rate_limit: list[PositiveFloat] | None = None
    """The maximum change of each motor's command per second. Position has a default."""
    joints: list[str] | None = None
    """For position: each motor's name in the joint states. The default is the controller's."""
    axes: list[TwistAxis] | None = None
    """For a twist: the field that each value sets. The default is linear.x and angular.z."""
    integer: bool = False
    """Whether the motors take only whole numbers."""
    settle: float | None = Field(None, gt=0, le=60)
    """For step: the settling time, in seconds, until every frame shows the finished move."""

    @property
    def is_discrete(self) -> bool:
        return self.interface == "step"

    @property
    def action_space(self) -> ActionSpace:
        return "discrete" if self.is_discrete else "continuous"

    @property
    def is_positional(self) -> bool:
        return self.interface == "position"

    @property
    def motor_count(self) -> int:
        return len(self.low)

    @property
    def twist_axes(self) -> list[TwistAxis]:
        return self.axes or DEFAULT_TWIST_AXES

    @property
    def motor_names(self) -> list[str] | None:
        """The joint or the axis of each value, if the settings name them."""
        return self.joints or (list(self.axes) if self.axes else None)

    @property
    def safe_command(self) -> list[float]:
        """The rest pose, or else the command in range that is nearest to zero."""
        ranges = zip(self.low, self.high, strict=True)
        return self.safe or [min(max(0.0, low), high) for low, high in ranges]

    @property
    def max_rates(self) -> list[float] | None:
        """`rate_limit`, with its default for a position interface."""
        if self.rate_limit or not self.is_positional:
            return self.rate_limit
        ranges = zip(self.low, self.high, strict=True)
        return [(high - low) / DEFAULT_TRAVERSE_SECONDS for low, high in ranges]

    @model_validator(mode="after")
    def _check_interface(self) -> Self:
        if self.is_discrete:
            if self.settle is None:
                raise ValueError(
                    "command.settle (seconds) is required when command.interface is 'step'"
                )
            if self.rate_limit or {*self.low} != {-1} or {*self.high} != {1}:
                raise ValueError("a step interface has a low of -1, a high of 1 and no rate_limit")
        elif self.settle is not None:
            raise ValueError(
                "command.settle is only valid when command.interface is 'step', got "
                f"'{self.interface}'"
            )
        if not self.is_positional and any(self.safe or []):
            raise ValueError(f"the safe command for {self.interface} is zero; leave out safe")
        return self

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        for key in ("high", "safe", "rate_limit", "joints", "axes"):
            values = getattr(self, key)
            if values is not None and len(values) != self.motor_count:
                raise ValueError(
                    f"{key} needs one entry for each motor: low has {self.motor_count} and {key} "
                    f"has {len(values)}. {DECIMAL_HINT}"
                )
        if self.motor_names and len(set(self.motor_names)) != self.motor_count:
            kind = "joints names a joint" if self.joints else "axes names an axis"
            raise ValueError(f"{kind} twice: {self.motor_names}")
        safe_command = self.safe_command if self.is_positional else [0.0] * self.motor_count
        for low, safe, high in zip(self.low, safe_command, self.high, strict=True):
            if not low <= safe <= high:
                raise ValueError(
                    f"needs low <= safe <= high, not {low:g}, {safe:g}, {high:g}. {DECIMAL_HINT}"
                )
        if self.integer and (self.max_rates or any(limit % 1 for limit in self.low + self.high)):
            raise ValueError("integer needs whole numbers in low and high, and no rate limit")
        return self
