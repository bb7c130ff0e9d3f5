"""Named physical properties, such as a mass, and their valid values."""

import math
from collections.abc import Iterable, Mapping
from typing import Annotated, Self

from pydantic import StringConstraints, model_validator

from larp_ros.config.base import LarpError, Settings, get_choice

NAME_PATTERN = r"^[A-Za-z][A-Za-z0-9_]*$"
PropertyName = Annotated[str, StringConstraints(pattern=NAME_PATTERN)]


class Property(Settings):
    """The range of one physical property."""

    low: float
    high: float
    default: float
    """The value of a recording that has no label."""
    unit: str = ""
    """For messages."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if not self.low <= self.default <= self.high:
            raise ValueError(
                f"needs low <= default <= high, not {self.low:g}, {self.default:g}, {self.high:g}"
            )
        return self

    @property
    def range_text(self) -> str:
        return f"{self.low:g} to {self.high:g} {self.unit}".strip()

    @property
    def is_logarithmic(self) -> bool:
        """Whether ratios matter rather than differences, as they do for a mass."""
        return self.low > 0

    def clip(self, value: float) -> float:
        return min(max(value, self.low), self.high)

    def normalize(self, value: float) -> float:
        """Map the range to [0, 1], on a log scale if `is_logarithmic`."""
        if self.low == self.high:
            return 0.0
        if self.is_logarithmic:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def denormalize(self, fraction: float) -> float:
        if self.is_logarithmic:
            return float(self.low * (self.high / self.low) ** fraction)
        return self.low + (self.high - self.low) * fraction


def parse_number(value: object) -> float:
    """A number in any notation (1, "0.8", "1e-5"), or NaN for anything else."""
    try:
        return float(str(value))
    except ValueError:
        return math.nan


def parse_assignments(texts: Iterable[str]) -> dict[str, str]:
    """Values by name, from texts such as `mass=0.8` or `mass:=0.8`."""
    assignments = {}
    for text in texts:
        name, _, value = text.partition("=")
        if not name or not value:
            raise LarpError(f"a setting is NAME=VALUE, as in mass=0.8, not '{text}'")
        assignments[name.removesuffix(":").strip()] = value.strip()
    return assignments


def validate_property(
    ranges: Mapping[str, Property], name: str, value: object, alternatives: str = ""
) -> float:
    """`value` as a number. Raises LarpError unless `name` is in `ranges` and its range holds it.

    `alternatives`, such as "auto or ", tells the error what else the caller accepts.
    """
    bounds = get_choice(ranges, name, "property")
    number = parse_number(value)
    clipped = bounds.clip(number)
    # The tolerance accepts a limit that was rounded to float32.
    if not math.isclose(number, clipped, rel_tol=1e-6):
        raise LarpError(
            f"{name} must be {alternatives}a number from {bounds.range_text}, not {value!r}"
        )
    return clipped
