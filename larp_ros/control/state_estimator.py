"""The interface between observations and plans."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from larp_ros.config.base import Settings
from larp_ros.control.parameter_estimator import ParameterEstimator
from larp_ros.data.signals import Floats
from larp_ros.data.state import Actuator, Context, compute_goal_distance
from larp_ros.export.runtime import EncoderOutput, RuntimeModel


class StateEstimator[State](ABC):
    """Call `add_observation` for each frame, and `add_command` for each command that was sent.

    In each control step call `estimate_state`, and after the command has gone out,
    `update_parameters`. Times are seconds on one clock.
    """

    def __init__(self, model: RuntimeModel, delay: float | None, settling_time: float) -> None:
        """Initialize with no observations.

        Args:
            model: Predicts the states.
            delay: Seconds from a continuous command to its first image. None is `auto`.
            settling_time: Seconds from a discrete move until each image shows it complete.
        """
        self.parameter_estimator = ParameterEstimator(model, delay)
        self.actuator = Actuator()
        """As the last `estimate_state` assumed it."""
        self.settings = Settings()
        """Those that `configure` can change."""
        self.is_driving = True
        """Whether the commands are the controller's. If not, a person may cause the motion."""
        self.has_arrived = False
        """Whether the newest observation matches the goal."""
        self.requested_context: Context[Floats] = Context(
            np.full(len(model.metadata.properties), np.nan), np.zeros(0)
        )
        """That of the newest observation, with NaN for each parameter that is to be estimated."""
        self.encoder_output = EncoderOutput(np.zeros(0), math.inf)
        """Of the newest observation."""

    @property
    @abstractmethod
    def latest_time(self) -> float:
        """Of the newest usable observation, or -inf."""

    @property
    @abstractmethod
    def reset_count(self) -> int:
        """Changes whenever the estimate restarts, which invalidates earlier plans."""

    @property
    def is_settled(self) -> bool:
        """False while the state awaits an image of the last command's result."""
        return True

    @property
    def should_hold(self) -> bool:
        """Whether the safe command replaces the plan."""
        return False

    @property
    def goal_distance(self) -> float:
        """Of the newest observation. NaN with no goal."""
        return compute_goal_distance(self.encoder_output.latent, self.requested_context.goal_latent)

    @property
    def context(self) -> Context[Floats]:
        """`requested_context` with the estimated parameters filled in."""
        parameters, goal_latent = self.requested_context
        return Context(self.parameter_estimator.resolve(parameters).properties, goal_latent)

    def add_observation(self, time: float, output: EncoderOutput, context: Context[Floats]) -> None:
        self.encoder_output = output
        self.requested_context = context

    @abstractmethod
    def clear_observations(self) -> None: ...

    @abstractmethod
    def add_command(self, time: float, command: Floats) -> None: ...

    @abstractmethod
    def estimate_state(self, time: float) -> State:
        """The state that a command sent at `time` will act on. Read `context` after this call."""

    @abstractmethod
    def detect_fault(self) -> str:
        """Why control must stop, or "". Call at most once per control step."""

    def configure(self, values: dict[str, Any]) -> None:  # noqa: B027
        """Apply new values of `settings`."""

    def set_initial_command(self, command: Sequence[float]) -> None:  # noqa: B027
        """Declare the command that was in effect before the first one."""

    def update_parameters(self) -> None:  # noqa: B027
        """Update the parameter estimates with this control step's motion."""

    def check_motion(self) -> None:  # noqa: B027
        """After `update_parameters`: test that motion, for the next `detect_fault`."""

    def compute_prediction_error(self) -> float | None:
        """The newest latent's distance from its prediction, if there was one."""
        return None
