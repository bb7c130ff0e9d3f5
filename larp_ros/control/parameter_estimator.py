"""Estimates the properties, the delay and the actuator, from the motion and any visual cues."""

from typing import NamedTuple

import numpy as np

from larp_ros.control.history import History
from larp_ros.control.parameter_space import ParameterSpace
from larp_ros.control.plant_filter import PlantFilter
from larp_ros.data.signals import Floats
from larp_ros.data.state import Actuator
from larp_ros.export.runtime import RuntimeModel

LOGARITHMIC_BIAS = 0.01
"""The model's systematic error in a logarithmic property such as mass, as a fraction of range."""
LINEAR_BIAS = 0.25
"""The model's systematic error in a linear property such as friction, as a fraction of range."""
DISAGREEMENT_DEVIATIONS = 3
"""Standard deviations by which an override may differ from the estimate."""
DISAGREEMENT_MARGIN = 0.06
"""Fraction of the range by which it may differ in addition."""


class PlantEstimate(NamedTuple):
    properties: Floats
    actuator: Actuator
    latent_bias: Floats
    """The encoder's constant error, as far as the dynamics reveal it."""
    summary: dict[str, tuple[float, float]]
    """The `delay`, the `motor_gain` and the `dead_band`, each with its standard deviation."""

    @property
    def delay(self) -> float:
        """In seconds."""
        return self.summary["delay"][0]


class ParameterEstimator:
    """It resets when the history does. No override reaches the filter, so none can bias it."""

    deviations: Floats
    """The standard deviation of each of `values`, in its unit."""

    def __init__(self, model: RuntimeModel, delay: float | None = None) -> None:
        """A `delay` of None is estimated, if the model was trained for a range of delays."""
        self._model = model
        self._space = space = ParameterSpace(model, delay)
        self._biases = np.zeros(len(space.nominal))
        self._biases[: space.property_count] = [
            LOGARITHMIC_BIAS if each.is_logarithmic else LINEAR_BIAS for each in space.ranges
        ]
        self._reset_count = -1
        self._filter: PlantFilter | None = None
        self._reset_filter()
        self._update_estimates()

    @property
    def values(self) -> Floats:
        """The estimate of each property, in its unit."""
        return self.resolve(np.full(self._space.property_count, np.nan)).properties

    def update(self, history: History, cues: Floats, is_driving: bool) -> None:
        """Call once per control step.

        Motion is used only while `is_driving`, since a person may move the rig at other times.
        """
        if history.reset_count != self._reset_count:
            self._reset_count = history.reset_count
            self._reset_filter()
        if not self._filter or not np.isfinite(history.latest_time):
            return
        self._filter.add_cues(cues)
        self._filter.advance(history, is_driving)
        self._update_estimates()

    def resolve(self, overrides: Floats) -> PlantEstimate:
        """The values to control with. Each NaN in `overrides` is replaced by its estimate.

        An override also informs the other estimates, unless the motion contradicts it. So with a
        known mass, a weak response means a weak motor.
        """
        key = overrides.tobytes()
        if key not in self._resolved:
            space = self._space
            count = space.property_count
            known = space.normalize_properties(overrides)
            known[self._find_disagreements(overrides)] = np.nan
            # An estimate beyond its range is known to be at the bound.
            bounded = self._mean[:count].clip(0, 1)
            known = np.where(np.isnan(known) & (bounded != self._mean[:count]), bounded, known)
            mean, variances = self._estimate(known)
            mean = mean.clip(space.low, space.high)
            summary = space.summarize_actuator(mean, np.sqrt(variances))
            self._resolved[key] = PlantEstimate(
                np.where(np.isnan(overrides), space.get_properties(mean), overrides),
                space.get_actuator(mean)._replace(gain=summary["motor_gain"][0]),
                space.get_biases(mean),
                summary,
            )
        return self._resolved[key]

    def describe_disagreements(self, overrides: Floats) -> list[str]:
        """Return a warning for each value in `overrides` that the estimate contradicts."""
        properties = list(self._model.metadata.properties.items())
        return [
            f"{properties[index][0]} is set to {overrides[index]:.3g}, but the estimate is "
            f"{self.values[index]:.3g} +- {self.deviations[index]:.2g} "
            f"{properties[index][1].unit}".strip()
            for index in self._find_disagreements(overrides)
        ]

    def _find_disagreements(self, overrides: Floats) -> list[int]:
        count = self._space.property_count
        errors = np.abs(self._space.normalize_properties(overrides) - self._mean[:count].clip(0, 1))
        limits = DISAGREEMENT_DEVIATIONS * self._deviations[:count] + DISAGREEMENT_MARGIN
        return np.flatnonzero(errors > limits).tolist()

    def _reset_filter(self) -> None:
        if self._space.is_unknown.any():
            self._filter = PlantFilter(self._model, self._space)

    def _update_estimates(self) -> None:
        space = self._space
        self._resolved: dict[bytes, PlantEstimate] = {}
        self._mean, variances = self._estimate()
        self._deviations = np.sqrt(variances + np.square(self._biases))
        center = self._mean.clip(space.low, space.high)
        points = center + np.outer([1, -1], self._deviations)
        above, below = space.get_properties(points)
        self.deviations = (above - below) / 2

    def _estimate(self, known: Floats | None = None) -> tuple[Floats, Floats]:
        nominal = self._space.nominal
        return self._filter.estimate(known) if self._filter else (nominal, 0 * nominal)
