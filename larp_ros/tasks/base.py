"""The base class of simulated tasks."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import gymnasium

from larp_ros.config.properties import Property, validate_property
from larp_ros.data.preprocessing import Image

DEFAULT_PERIOD = 0.05
"""Seconds per control step, for a task that specifies none."""
PROPERTY_RANGE_FACTOR = 10
"""Factor by which a bound property's simulated range extends each end of its training range."""


class Task(gymnasium.Env[Image, Any], ABC):
    """Observations are images. `info` holds the ground-truth state, used only for scoring.

    If each episode has its own goal image, that is `info["goal"]`.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": round(1 / DEFAULT_PERIOD)}
    property_ranges: dict[str, Property] = {}
    """The valid range of each physical property that can be simulated."""
    properties: dict[str, float] = {}
    joint_names: list[str] = []
    """`info["state"]` holds the positions of these joints, followed by their velocities."""
    motor_count: int
    interface = "effort"
    is_integer = False
    """Whether actions are integers."""
    period = DEFAULT_PERIOD
    """Seconds per control step."""
    episode_length = 200
    """Control steps per episode."""
    dwell_time = 1.0
    """Seconds at the goal, up to the end of an episode, that success requires."""
    _setters: dict[str, Callable[[float], None]] = {}

    @property
    def simulator(self) -> Any:
        """The object that holds the bindable attributes and, if there is one, the MuJoCo model."""
        return self

    def bind_property(
        self, name: str, training_range: Property, setter: Callable[[float], None]
    ) -> None:
        """Add a property and set it to its default. Values outside `training_range` are valid."""
        low = training_range.low
        high = training_range.high
        simulated_range = training_range.replace_fields(
            low=min(low / PROPERTY_RANGE_FACTOR, low * PROPERTY_RANGE_FACTOR),
            high=max(high / PROPERTY_RANGE_FACTOR, high * PROPERTY_RANGE_FACTOR),
        )
        # New dictionaries, because the initial ones are shared by all instances of the class.
        self.property_ranges = self.property_ranges | {name: simulated_range}
        self._setters = self._setters | {name: setter}
        self.set_properties(**{name: training_range.default})

    def set_properties(self, **properties: object) -> None:
        """Validate the values and apply them immediately, also during an episode."""
        changes = {
            name: validate_property(self.property_ranges, name, value)
            for name, value in properties.items()
        }
        self.properties = self.properties | changes
        for name in changes.keys() & self._setters:
            self._setters[name](changes[name])

    @abstractmethod
    def render(self) -> Any:
        """Return the current image: uint8, shape (height, width, channels)."""

    def render_goal(self) -> Image | None:
        """Return the goal image, or None if a reward rather than a pose defines the task."""
        return None
