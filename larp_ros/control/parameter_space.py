"""The unknowns of a plant as one normalized vector: its properties, delay and actuator."""

import math
from itertools import product

import numpy as np

from larp_ros.data.signals import Floats
from larp_ros.data.state import Actuator, get_motion_state_sizes
from larp_ros.export.runtime import RuntimeModel

PROPERTY_DEVIATION = 0.3
"""The prior's standard deviation, as a fraction of the range."""
FIRST_PROPERTY_MEANS = (0.2, 0.5, 0.8)
FIRST_PROPERTY_DEVIATION = 0.18
"""The first property's prior is a mixture, since it may scale the motion by a large factor."""
PROPERTY_MARGIN = 0.1
"""Fraction of the range by which a hypothesis may exceed it."""
GAIN_DEVIATION_FRACTION = 0.17
"""Of the range of the gain's logarithm. It is small, so a change in load is not taken for one."""
DELAY_COUNT = 4
"""Hypotheses that span the range of delays."""
NOMINAL_DELAY_LOG_ODDS = 1.0
DEAD_BAND_DEVIATIONS = (0.03, 0.22)
"""Of its range: around the nominal value, and around the middle of the range."""
NOMINAL_DEAD_BAND_LOG_ODDS = 1.0
OFFSET_DEVIATIONS = {"position": (0.1, 0.01), "effort": (0.01, 0.002), "velocity": (0.01, 0.002)}
"""In half ranges: the prior's standard deviation, and the drift per control step."""
MAX_OFFSET = 0.5
MAX_BIAS_DEVIATIONS = 5
MIN_BIAS_STIFFNESS = 0.25
"""Relative to the stiffest direction."""
MIN_ABSOLUTE_STIFFNESS = 0.005
"""Acceleration per control step squared, for each unit of the latent's offset."""
BIAS_PROBE = 0.15
BIAS_DRIFT = 0.03
"""Per control step, of the encoder's typical error under domain randomization."""
DRIFT_DEVIATION = 0.001
"""Per control step, of every other parameter."""
JUMP_DEVIATION = 0.4


class ParameterSpace:
    """The layout, bounds and prior of such a vector.

    It holds fractions of the properties' ranges, the gain's logarithm, the delay in control steps,
    the dead band and each motor's offset in half ranges, and the encoder's bias along each
    direction that shows one.
    """

    def __init__(self, model: RuntimeModel, delay: float | None) -> None:
        """A `delay` of None is estimated, if the model was trained for a range of delays."""
        metadata = model.metadata
        command = metadata.command
        self.ranges = list(metadata.properties.values())
        self.property_count = count = len(self.ranges)
        self.gain_index = count
        self.delay_index = count + 1
        self.dead_band_index = count + 2
        self._offset_start = count + 3
        self._period = metadata.period
        self._half_ranges = (np.array(command.high) - command.low) / 2
        self._is_logarithmic = np.array([each.is_logarithmic for each in self.ranges], bool)
        bounds = np.array([[each.low, each.high] for each in self.ranges]).reshape(-1, 2)
        self._origins, ends = self._to_log_scale(bounds.T)
        self._widths = ends - self._origins

        ranges = metadata.randomization
        nominal_delay = metadata.delay if delay is None else delay
        delays = ranges.delay if ranges and delay is None else (nominal_delay,)
        gains = metadata.gain_range
        offset_deviation, offset_drift = OFFSET_DEVIATIONS.get(command.interface, (0, 0))
        offsets = np.full(command.motor_count, float(bool(ranges)))
        self._bias_directions = _find_bias_directions(model)
        bias_deviation = metadata.metrics.get("encoder_error", 0) / math.sqrt(metadata.latent_size)
        biases = np.full(len(self._bias_directions), bias_deviation)
        self.bias_start = self._offset_start + command.motor_count
        zeros = np.zeros(len(offsets) + len(biases))
        limits = np.r_[MAX_OFFSET * offsets, MAX_BIAS_DEVIATIONS * biases]
        # A property that can be zero, such as a friction, is most likely at its default.
        centers = [
            0.5 if each.is_logarithmic else each.normalize(each.default) for each in self.ranges
        ]
        nominal = (math.log(metadata.motor_gain), nominal_delay * metadata.rate, metadata.dead_band)
        self.nominal = np.r_[centers, nominal, zeros]
        low = (math.log(gains[0]), delays[0] * metadata.rate, 0)
        high = (math.log(gains[-1]), delays[-1] * metadata.rate, metadata.max_dead_band)
        self.low = np.minimum(np.r_[np.zeros(count), low, -limits], self.nominal)
        self.high = np.maximum(np.r_[np.ones(count), high, limits], self.nominal)
        widths = self.high - self.low
        self.margins = PROPERTY_MARGIN * (np.arange(len(widths)) < count)
        self.prior_deviations = np.r_[
            np.full(count, PROPERTY_DEVIATION),
            GAIN_DEVIATION_FRACTION * widths[self.gain_index],
            widths[self.delay_index] / (3 * DELAY_COUNT),
            DEAD_BAND_DEVIATIONS[0] * widths[self.dead_band_index],
            offset_deviation * offsets,
            biases,
        ]
        self.is_unknown = self.prior_deviations > 0
        self.drift_deviations = np.r_[
            np.full(count + 2, DRIFT_DEVIATION), 0, offset_drift * offsets, BIAS_DRIFT * biases
        ]
        self.jump_deviations = JUMP_DEVIATION * np.r_[widths[: self._offset_start], zeros]
        """Of a sudden change."""

    def create_prior(self) -> tuple[Floats, Floats, Floats]:
        """A Gaussian mixture: its means, their standard deviations, and its log weights."""
        index = self.delay_index
        delays = np.unique(np.linspace(self.low[index], self.high[index], DELAY_COUNT))
        nearest = np.abs(delays - self.nominal[index]).argmin()
        delays[nearest] = self.nominal[index]
        deviations = self.prior_deviations.copy()
        first_values: tuple[float, ...] = (self.nominal[0],)
        if self.property_count:
            first_values = FIRST_PROPERTY_MEANS
            deviations[0] = FIRST_PROPERTY_DEVIATION
        means = np.tile(self.nominal, (len(first_values) * len(delays), 1))
        means[:, [0, index]] = list(product(first_values, delays))
        log_weights = NOMINAL_DELAY_LOG_ODDS * (means[:, index] == delays[nearest])
        index = self.dead_band_index
        if not self.is_unknown[index]:
            return means, np.tile(deviations, (len(means), 1)), log_weights
        count = len(means)
        means, deviations = np.tile(means, (2, 1)), np.tile(deviations, (2 * count, 1))
        means[count:, index] = self.high[index] / 2
        deviations[count:, index] = DEAD_BAND_DEVIATIONS[1] * self.high[index]
        return means, deviations, np.r_[log_weights + NOMINAL_DEAD_BAND_LOG_ODDS, log_weights]

    def normalize_properties(self, values: Floats) -> Floats:
        widths = np.where(self._widths > 0, self._widths, 1)
        return (self._to_log_scale(values) - self._origins) / widths

    def get_properties(self, vectors: Floats) -> Floats:
        """In their own units. The last axis of `vectors` holds one vector."""
        values = self._origins + self._widths * vectors[..., : self.property_count]
        return np.where(self._is_logarithmic, np.exp(values * self._is_logarithmic), values)

    def get_delays(self, vectors: Floats) -> Floats:
        return self._period * vectors[..., self.delay_index]

    def get_actuator(self, vectors: Floats) -> Actuator:
        """For rows of `vectors`, each of its fields has one row too."""
        return Actuator(
            np.exp(vectors[..., [self.gain_index]]),
            self._half_ranges * vectors[..., self._offset_start : self.bias_start],
            self._half_ranges * vectors[..., [self.dead_band_index]],
        )

    def summarize_actuator(
        self, mean: Floats, deviations: Floats
    ) -> dict[str, tuple[float, float]]:
        """Each reported value with its standard deviation."""
        gain = math.exp(mean[self.gain_index])
        index = self.dead_band_index
        return {
            "delay": (float(self.get_delays(mean)), float(self.get_delays(deviations))),
            "motor_gain": (gain, gain * float(deviations[self.gain_index])),
            "dead_band": (float(mean[index]), float(deviations[index])),
        }

    def get_biases(self, vectors: Floats) -> Floats:
        return vectors[..., self.bias_start :] @ self._bias_directions

    def _to_log_scale(self, values: Floats) -> Floats:
        return np.where(self._is_logarithmic, np.log(np.maximum(values, 1e-30)), values)


def _find_bias_directions(model: RuntimeModel) -> Floats:
    """Orthonormal rows: the offsets from the goal that make the mechanism accelerate.

    Only there does a bias show, as when a tilted camera sees a load hang askew. Along any other
    direction an estimate would follow the model's own errors. A servo's bias is its offset.
    """
    metadata = model.metadata
    size = metadata.latent_size
    if not metadata.parts or not metadata.goal_latent or metadata.command.is_positional:
        return np.zeros((0, size))
    latents = metadata.goal_latent + BIAS_PROBE * np.vstack([np.eye(size), -np.eye(size)])
    states = np.pad(latents, ((0, 0), (0, sum(get_motion_state_sizes(metadata)) - size)))
    actions = np.zeros((1, 2 * size, metadata.command.motor_count))
    context = np.r_[[each.default for each in metadata.properties.values()], metadata.goal_latent]
    above, below = np.split(
        model.predict_states(states, actions, context)[0, :, size : 2 * size], 2
    )
    _, stiffnesses, directions = np.linalg.svd((above - below).T / (2 * BIAS_PROBE))
    threshold = max(MIN_BIAS_STIFFNESS * stiffnesses[0], MIN_ABSOLUTE_STIFFNESS)
    return directions[stiffnesses > threshold]
