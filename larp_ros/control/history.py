"""Recent observations and commands, and the delay-compensated state that follows from them."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from larp_ros.config.base import LarpError
from larp_ros.config.nodes import MAX_DELAY
from larp_ros.data.signals import CommandLog, Floats, discard_before, interpolate_samples
from larp_ros.data.state import Actuator, create_motion_state
from larp_ros.export.runtime import RuntimeModel

MAX_GAP_PERIODS = 3.5
"""Control periods without a frame after which the earlier observations are discarded."""
LOST_FRAME_PERIODS = 1.5
"""Control periods between two frames above which a frame counts as lost."""
RETAINED_PERIODS = 7
"""Control periods of observations that are stored."""
ALPHA = 0.7
"""Position gain of the alpha-beta filter on the fallback encoder's latents."""
BETA = 0.35
"""Velocity gain of that filter."""
INNOVATION_RATE = 0.25
"""Of the moving averages of the filter's innovation and of its square."""
BIAS_FRACTIONS = (0.45, 0.85)
"""Of that mean square. Between them the filter fades out, since the model is measurably wrong."""
MIN_INTERVAL_PERIODS = 1e-4
"""Control periods up to which an interval counts as empty."""

Observations = Sequence[tuple[float, Floats]]
"""The time and the latent of each frame, oldest first."""


class _Update(NamedTuple):
    """An unfiltered observation, and the inputs needed to predict it."""

    previous_observations: Observations
    time: float
    latent: Floats
    context: Floats


class History:
    """Times are in seconds on one clock. A frame at `t` reflects the commands until `t - delay`."""

    def __init__(
        self, model: RuntimeModel, delay: float | None = None, is_filtered: bool = False
    ) -> None:
        """`is_filtered` applies the model's `filter_gains` to each observation."""
        self._gains = np.array(model.metadata.filter_gains).T if is_filtered else None
        self.delay = model.metadata.delay if delay is None else delay
        if not 0 <= self.delay <= MAX_DELAY:
            raise LarpError(f"delay must be from 0 to {MAX_DELAY:g} s, not {delay}")
        self.actuator = Actuator()
        self.latent_bias: Floats = np.zeros(model.metadata.latent_size)
        """Subtracted from each observation before the model sees it."""
        self._innovation_moments = np.zeros((2, model.metadata.latent_size))
        self._model = model
        self._period = model.metadata.period
        self._observations: deque[tuple[float, Floats]] = deque()
        log_duration = MAX_DELAY + (RETAINED_PERIODS + MAX_GAP_PERIODS) * self._period
        self.commands = CommandLog(model.metadata.command.safe_command, log_duration)
        """The commands that were applied to the motors."""
        self.reset_count = 0
        """The number of times that the observations were cleared."""
        self._last_update: _Update | None = None

    @property
    def latest_time(self) -> float:
        return self._observations[-1][0] if self._observations else -math.inf

    @property
    def duration(self) -> float:
        """Seconds from the oldest stored observation to the latest."""
        return self.latest_time - self._observations[0][0] if self._observations else 0.0

    def interpolate_latent(self, time: float) -> Floats:
        return interpolate_samples(self._observations, np.array([time]))[0]

    def clear_observations(self) -> None:
        self._innovation_moments[:] = 0
        self._observations.clear()
        self.reset_count += 1

    def add_observation(
        self, time: float, latent: Floats, context: Floats, fallback_weight: float = 0
    ) -> None:
        """Add a frame's latent, unless it is not finite.

        The fallback encoder is noisy, so an alpha-beta filter is applied in proportion to
        `fallback_weight`, which is in [0, 1].
        """
        if not np.isfinite(latent).all():
            return
        gap = time - self.latest_time
        if self._observations and not 0 < gap < MAX_GAP_PERIODS * self._period:
            self.clear_observations()
        self._last_update = _Update(list(self._observations), time, latent, context)
        is_frame_lost = gap > LOST_FRAME_PERIODS * self._period
        is_filtered = fallback_weight or self._gains is not None
        if len(self._observations) > 1 and (is_filtered or is_frame_lost):
            predicted_latent, predicted_delta = self._predict_observation(self._last_update)
            innovation = latent - predicted_latent
            if is_filtered:
                weight = (fallback_weight or 1) * self._update_trust(innovation)
                alpha, beta = (ALPHA, BETA) if self._gains is None else self._gains
                # The velocity is a difference of latents, so beta acts through the previous one.
                previous_time, previous_latent = self._observations.pop()
                correction = weight * (alpha - beta) * innovation
                self._observations.append((previous_time, previous_latent + correction))
                innovation = innovation * (1 - weight * (1 - alpha))
                latent = predicted_latent + innovation
            if is_frame_lost:
                # The model's prediction is more accurate than linear interpolation.
                correction = innovation * (1 - self._period / gap)
                lost_latent = predicted_latent - predicted_delta + correction
                self._observations.append((time - self._period, lost_latent))
        self._observations.append((time, latent))
        discard_before(self._observations, time - RETAINED_PERIODS * self._period)

    def compute_prediction_error(self) -> float | None:
        """Return the latest latent's distance from its prediction, or None if there is none."""
        update = self._last_update
        if update is None or len(update.previous_observations) < 2:
            return None
        predicted_latent, _ = self._predict_observation(update)
        return float(np.linalg.norm(update.latent - predicted_latent))

    def predict_state(self, time: float, context: Floats) -> Floats:
        """Return the state on which a command sent at `time` acts. Needs one observation."""
        return self._predict_state(self._observations, time, context)

    def get_window(self, step_count: int) -> tuple[Floats, Floats] | None:
        """Resample the last `step_count` control steps.

        Returns:
            Latents, shape (step_count + 1, latent_size), and the mean actions between them, shape
            (step_count, motor_count). None if the observations do not cover the window.
        """
        times = self.latest_time - self._period * np.arange(step_count, -1, -1)
        if not self._observations or times[0] < self._observations[0][0] - 1e-6:
            return None
        latents = interpolate_samples(self._observations, times) - self.latent_bias
        commands = self.commands.compute_means(times[:-1] - self.delay, self._period)
        return latents, self.actuator.to_action(commands)

    def _update_trust(self, innovation: Floats) -> Floats:
        """Per latent dimension: 1 while the innovations are noise, and 0 while they keep a sign."""
        moments = self._innovation_moments
        moments += INNOVATION_RATE * (np.array([innovation, np.square(innovation)]) - moments)
        return np.interp(np.square(moments[0]) / (moments[1] + 1e-12), BIAS_FRACTIONS, (1, 0))

    def _predict_observation(self, update: _Update) -> Floats:
        """Return the predicted latent and its delta, shape (2, latent_size)."""
        state = self._predict_state(
            update.previous_observations, update.time - self.delay, update.context
        )
        latent, delta = state[: 2 * len(update.latent)].reshape(2, -1)
        return np.array([latent + self.latent_bias, delta])

    def _predict_state(self, observations: Observations, time: float, context: Floats) -> Floats:
        """Roll the model out from the last of `observations` to command time `time`."""
        latest_time, latent = observations[-1]
        start_time = latest_time - self.delay
        horizon = round(max(time - start_time, 0) / self._period, 4)
        step_times = np.array(
            [start_time + self._period * step for step in range(-1, math.ceil(horizon))]
        )
        commands = self.commands.compute_means(step_times, self._period, until=time)
        actions = self.actuator.to_action(commands)
        deltas = self._compute_deltas(observations)
        state = create_motion_state(latent - self.latent_bias, deltas, actions[0])
        if not horizon:
            return state
        states = [state, *self._model.predict_states(state, actions[1:, None], context)[:, 0]]
        # The horizon is fractional, so interpolate within the last step.
        return states[-1] + (states[-2] - states[-1]) * (-horizon % 1)

    def _compute_deltas(self, observations: Observations) -> list[Floats]:
        """Return the latent's change per control step, oldest first. One observation gives zero."""
        lags = range(self._model.metadata.training.history)
        times = [max(observations[-1][0] - self._period * lag, observations[0][0]) for lag in lags]
        latents = interpolate_samples(observations, np.array(times))
        deltas: list[Floats] = []
        for lag in lags[1:]:
            interval = (times[lag - 1] - times[lag]) / self._period
            if deltas and interval <= MIN_INTERVAL_PERIODS:
                # Extrapolate at constant velocity before the first observation.
                deltas.append(deltas[-1])
            else:
                difference = latents[lag - 1] - latents[lag]
                deltas.append(difference / max(interval, MIN_INTERVAL_PERIODS))
        return deltas[::-1]
