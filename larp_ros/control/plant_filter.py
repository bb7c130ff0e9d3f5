"""Filters the motion together with the parameters that explain it."""

import copy
import math
from contextlib import nullcontext

import numpy as np

from larp_ros.control.filter_bank import FilterBank
from larp_ros.control.history import History
from larp_ros.control.parameter_space import ParameterSpace
from larp_ros.data.signals import CommandLog, Floats
from larp_ros.export.runtime import RuntimeModel

MIN_FILTER_COUNT = 8
MAX_LATENT = 100
INITIAL_SPEED_DEVIATION = 0.2
"""Latent distance per control step."""
MIN_SPEED = 0.4
"""In one-step errors per control step. Slower motion shows the encoder's errors, not the plant."""
MIN_FRICTION_SPEED = 0.5
"""Latent distance per second below which static friction can be mistaken for a load."""
PEAK_SPEED_DECAY = 0.75
STALL_COMMAND_FRACTION = 0.8
"""Of the full command. A mechanism that stands still under it is not idle, but overloaded."""
MEASUREMENT_NOISE = 0.4
PROCESS_NOISE = 0.05
"""Standard deviations per latent dimension, in the model's one-step errors."""
ACCELERATION_ERROR = 0.04
"""The model's error that is proportional to the predicted acceleration."""
SPEED_ERROR = 0.02
"""The encoder's error that is proportional to the latent's change per control step."""
NOISE_ADAPTATION_RATE = 0.04
NOISE_SCALE_RANGE = (0.5, 30)
"""Of the factor on both variances, which follows the innovations."""
CUE_INDEPENDENCE_STEPS = 20
"""A cue's error persists, so this many images count as one measurement."""
PROPERTY_JUMP_LOG_WEIGHT = -4.0
ACTUATOR_JUMP_LOG_WEIGHT = -10.0
"""The log probability per control step of a sudden change."""
CONDITION_DEVIATION = 0.01
"""The model's own error in a known property, as a fraction of its range."""


class PlantFilter:
    """Each filter's vector is the latent, its deltas, and the unknown entries of `space`."""

    def __init__(self, model: RuntimeModel, space: ParameterSpace) -> None:
        metadata = model.metadata
        self._model = model
        self._space = space
        self._period = metadata.period
        self._latent_size = metadata.latent_size
        self._motion_size = metadata.training.history * metadata.latent_size
        self._variance = metadata.metrics["prediction_error"] ** 2 / metadata.latent_size
        self._columns = self._motion_size + np.cumsum(space.is_unknown) - 1
        """Of each entry of `space`, in a filter's vector."""
        names = list(metadata.properties)
        cues = metadata.cues if metadata.has_cues_in_latent else {}
        self._cue_indices = np.array([names.index(name) for name in cues], np.intp)
        self._cue_variances = np.square([cue.error for cue in cues.values()])
        self._jump_indices = np.flatnonzero(space.jump_deviations)
        self._noise_scale = 1.0
        has_force = any(not each.is_logarithmic for each in space.ranges)
        self._min_speed = max(
            MIN_SPEED * math.sqrt(self._variance), has_force * MIN_FRICTION_SPEED * self._period
        )
        limits = metadata.command
        fraction = math.inf if limits.is_positional else STALL_COMMAND_FRACTION
        self._stall_command = fraction * np.maximum(limits.high, np.negative(limits.low))
        self._step_count = 0
        self._peak_speed = INITIAL_SPEED_DEVIATION
        self._time = -math.inf
        self._has_read_cues = False

        means, deviations, log_weights = space.create_prior()
        rows = np.arange(len(means)).repeat(-(-MIN_FILTER_COUNT // len(means)))
        means, deviations = (
            np.pad(each[rows][:, space.is_unknown], ((0, 0), (self._motion_size, 0)))
            for each in (means, deviations)
        )
        covariances = np.square(deviations)[:, None] * np.eye(means.shape[1])
        self._bank = FilterBank(means, covariances, log_weights[rows])

    def add_cues(self, cues: Floats) -> None:
        """`cues` has each property's value as one image shows it."""
        if len(self._cue_indices) and len(cues):
            values = self._space.normalize_properties(cues)[self._cue_indices]
            factor = CUE_INDEPENDENCE_STEPS if self._has_read_cues else 1
            self._bank.correct(
                self._columns[self._cue_indices], values, factor * self._cue_variances
            )
            self._has_read_cues = True

    def advance(self, history: History, is_driving: bool) -> None:
        """Filter each whole control step up to the latest frame. Undriven motion is skipped."""
        latest_time = history.latest_time
        if not is_driving or latest_time - self._time > history.duration + self._period:
            self._restart_motion(history.interpolate_latent(latest_time))
            self._time = latest_time
        while self._time + self._period <= latest_time + 1e-6:
            self._filter_step(history, self._time)
            self._time += self._period

    def estimate(self, known: Floats | None = None) -> tuple[Floats, Floats]:
        """The mean and the variances in `space`, given any `known` properties that are not NaN."""
        bank = self._bank
        if known is not None and not np.isnan(known).all():
            bank = copy.copy(bank)
            indices = np.flatnonzero(~np.isnan(known))
            bank.correct(self._columns[indices], known[indices], np.square([CONDITION_DEVIATION]))
        mean, variances = (each[self._columns] for each in bank.compute_moments())
        is_unknown = self._space.is_unknown
        return np.where(is_unknown, mean, self._space.nominal), is_unknown * variances

    def _restart_motion(self, latent: Floats) -> None:
        bank = self._bank
        size, end = self._latent_size, self._motion_size
        bank.means[:, :end] = np.pad(latent, (0, end - size))
        bank.covariances[:, :end] = bank.covariances[:, :, :end] = 0
        bank.covariances[:, :end, :end] = self._variance * np.eye(end)
        repeats = (end // size - 1,) * 2
        bank.covariances[:, size:end, size:end] += np.tile(
            INITIAL_SPEED_DEVIATION**2 * np.eye(size), repeats
        )

    def _filter_step(self, history: History, time: float) -> None:
        bank = self._bank
        space = self._space
        size, end = self._latent_size, self._motion_size
        self._step_count += 1
        speed = math.sqrt(np.square(bank.means[bank.best_index, size : 2 * size]).mean())
        self._peak_speed = max(speed, PEAK_SPEED_DECAY * self._peak_speed)
        command = history.commands.compute_means(np.array([time - history.delay]), self._period)
        is_idle = self._peak_speed < self._min_speed and (abs(command) < self._stall_command).all()
        if len(self._jump_indices) and not is_idle:
            index = self._jump_indices[self._step_count % len(self._jump_indices)]
            is_property = index < space.property_count
            log_weight = PROPERTY_JUMP_LOG_WEIGHT if is_property else ACTUATOR_JUMP_LOG_WEIGHT
            bank.add_jump(self._columns[index], space.jump_deviations[index], log_weight)

        previous_deltas = bank.means[:, size : 2 * size]
        bank.predict(lambda rows: self._predict_rows(rows, history.commands, time))
        deltas = bank.means[:, size : 2 * size]
        best = bank.best_index
        acceleration = np.square(deltas[best] - previous_deltas[best]).mean()
        variance = self._noise_scale * self._variance
        process_variance = PROCESS_NOISE**2 * variance + ACCELERATION_ERROR**2 * acceleration
        bank.covariances[:, : 2 * size, : 2 * size] += process_variance * np.tile(
            np.eye(size), (2, 2)
        )
        bank.covariances[:, end:, end:] += np.diag(space.drift_deviations[space.is_unknown] ** 2)

        variance = MEASUREMENT_NOISE**2 * variance + SPEED_ERROR**2 * np.square(deltas[best]).mean()
        latent = history.interpolate_latent(time + self._period)
        with bank.freeze_entries(self._columns[self._jump_indices]) if is_idle else nullcontext():
            distance = bank.correct(np.arange(size), latent, variance)[bank.best_index]
        self._noise_scale *= 1 + NOISE_ADAPTATION_RATE * (min(distance, 5) - 1)
        self._noise_scale = float(np.clip(self._noise_scale, *NOISE_SCALE_RANGE))
        low, high = (space.low - space.margins, space.high + space.margins)
        bank.means[:, end:] = bank.means[:, end:].clip(
            low[space.is_unknown], high[space.is_unknown]
        )

    def _predict_rows(self, rows: Floats, commands: CommandLog, time: float) -> Floats:
        """Advance the motion in each row by the control step from `time`."""
        space = self._space
        end = self._motion_size
        vectors = np.where(space.is_unknown, rows[:, self._columns], space.nominal)
        starts = time - space.get_delays(vectors)
        means = commands.compute_means(np.r_[starts - self._period, starts], self._period)
        previous, current = space.get_actuator(vectors).to_action(means.reshape(2, len(rows), -1))
        contexts = np.zeros((len(rows), self._model.metadata.context_size))
        contexts[:, : space.property_count] = space.get_properties(vectors)
        states = np.hstack([rows[:, :end], previous])
        biases = space.get_biases(vectors)
        states[:, : self._latent_size] -= biases
        predicted = self._model.predict_states(states, current[None], contexts)[0, :, :end]
        predicted[:, : self._latent_size] += biases
        # A model can diverge far outside its data, and one such row would spoil a whole filter.
        predicted = np.where(np.abs(predicted) < MAX_LATENT, predicted, rows[:, :end])
        return np.hstack([predicted, rows[:, end:]])
