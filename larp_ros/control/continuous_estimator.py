"""The state estimator for continuous actions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from larp_ros.config.nodes import AUTO, DynamicsSettings
from larp_ros.control.anomaly import AnomalyDetector
from larp_ros.control.arrival import ArrivalDetector
from larp_ros.control.history import History
from larp_ros.control.parameter_estimator import ParameterEstimator
from larp_ros.control.state_estimator import StateEstimator
from larp_ros.data.signals import Floats
from larp_ros.data.state import Context, MotionState, pack, unpack_motion_state
from larp_ros.export.runtime import EncoderOutput, RuntimeModel

SAME_GOAL_DISTANCE = 1e-3
WARMUP_STEPS = 12
"""Driven control steps after a restart in which parameters are estimated before the plan."""


class ContinuousStateEstimator(StateEstimator[MotionState[Floats]]):
    """Predicts across the delay from a history of latents and commands."""

    def __init__(
        self, model: RuntimeModel, delay: float | None = None, settling_time: float = 0.0
    ) -> None:
        super().__init__(model, delay, settling_time)
        self._model = model
        self._metadata = model.metadata
        self._history = History(model, delay)
        self._histories = [self._history]
        """The last gives the state. The first is unfiltered, so no fault is smoothed away."""
        if model.metadata.filter_gains:
            self._histories.append(History(model, delay, is_filtered=True))
            self._histories[-1].commands = self._history.commands
        self.settings = DynamicsSettings(delay=AUTO if delay is None else delay)
        self._anomaly_detector = AnomalyDetector(model)
        self._arrival_detector = ArrivalDetector(model.metadata)
        self._motion_fault = ""
        self._is_update_due = False
        self._driven_step_count = 0
        self._counted_reset_count = 0

    @property
    def latest_time(self) -> float:
        return self._history.latest_time

    @property
    def reset_count(self) -> int:
        return self._history.reset_count

    @property
    def context(self) -> Context[Floats]:
        """A goal from this camera shares the encoder's bias. A simulator's own goal does not."""
        parameters, goal = super().context
        stored = np.array(self._metadata.goal_latent)
        is_stored = stored.shape == goal.shape and np.abs(stored - goal).sum() < SAME_GOAL_DISTANCE
        if not len(goal) or (is_stored and not self._metadata.is_fine_tuned):
            return Context(parameters, goal)
        return Context(parameters, goal - self._history.latent_bias)

    def configure(self, values: dict[str, Any]) -> None:
        delay = None if values["delay"] == AUTO else values["delay"]
        self.parameter_estimator = ParameterEstimator(self._model, delay)
        self._apply_estimates()

    def set_initial_command(self, command: Sequence[float]) -> None:
        self._history.commands.initial = np.array(command)

    def add_command(self, time: float, command: Floats) -> None:
        self._history.commands.add(time, command)

    def add_observation(self, time: float, output: EncoderOutput, context: Context[Floats]) -> None:
        super().add_observation(time, output, context)
        reset_count = self.reset_count
        for history in self._histories:
            history.add_observation(time, output.latent, pack(self.context), output.fallback_weight)
        if not output.anomaly_score <= 1 or self.reset_count != reset_count:
            self._arrival_detector.reset()
        self.has_arrived = self._arrival_detector.update(time, output.latent, context.goal_latent)

    def clear_observations(self) -> None:
        self._arrival_detector.reset()
        for history in self._histories:
            history.clear_observations()

    def estimate_state(self, time: float) -> MotionState[Floats]:
        if self._counted_reset_count != self.reset_count:
            self._counted_reset_count = self.reset_count
            self._driven_step_count = 0
        self._is_update_due = True
        # The update takes longer than a plan, so it goes first only while it changes quickly.
        is_warming_up = self._driven_step_count < WARMUP_STEPS
        if is_warming_up:
            self.update_parameters()
        self.actuator = self._history.actuator
        self._driven_step_count = self._driven_step_count * self.is_driving + 1
        state = self._histories[-1].predict_state(time, pack(self.context))
        return unpack_motion_state(state, self._metadata)

    def update_parameters(self) -> None:
        if self._is_update_due:
            self._is_update_due = False
            self.parameter_estimator.update(
                self._history, self.encoder_output.cues, self.is_driving
            )
            self._apply_estimates()

    def check_motion(self) -> None:
        self._motion_fault = self._anomaly_detector.check_motion(
            self._history, self.parameter_estimator.values, self.is_driving
        )

    def detect_fault(self) -> str:
        image_fault = self._anomaly_detector.check_image(self.encoder_output.anomaly_score)
        return image_fault or self._motion_fault

    def compute_prediction_error(self) -> float | None:
        return self._history.compute_prediction_error()

    def _apply_estimates(self) -> None:
        estimate = self.parameter_estimator.resolve(self.requested_context.parameters)
        for history in self._histories:
            history.delay, history.actuator = estimate.delay, estimate.actuator
            history.latent_bias = estimate.latent_bias
