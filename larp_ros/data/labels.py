"""The property values that recordings are labeled with."""

import math
import re
from collections.abc import Mapping, Sequence

from larp_ros.config.base import LarpError
from larp_ros.config.properties import NAME_PATTERN, Property, parse_number, validate_property

Labels = dict[str, float]


def parse_labels(values: Mapping[str, object], declared: Mapping[str, Property]) -> Labels:
    """If the rig file has `declared` properties, only their names and ranges are valid."""
    if declared:
        defaults = {name: bounds.default for name, bounds in declared.items()}
        return defaults | {name: validate_property(declared, name, values[name]) for name in values}
    for name, value in values.items():
        if not re.match(NAME_PATTERN, name) or not math.isfinite(parse_number(value)):
            raise LarpError(f"a label is a name and a number, as in mass=0.8, not {name}={value}")
    return {name: parse_number(value) for name, value in values.items()}


def compute_label_ranges(
    label_sets: Sequence[Labels], declared: Mapping[str, Property]
) -> dict[str, Property]:
    """The range of each property over the recordings, by sorted name. It bounds the model's."""
    ranges = {}
    for name in sorted({name for labels in label_sets for name in labels}):
        if not all(name in labels for labels in label_sets):
            raise LarpError(
                f"some recordings are labelled with a {name} and some are not; give the others' "
                f"as its default in the rig file: properties: {{{name}: {{low:, high:, default:}}}}"
            )
        values = [labels[name] for labels in label_sets]
        bounds = Property(low=min(values), high=max(values), default=values[0])
        if name in declared:
            default = bounds.clip(declared[name].default)
            bounds = bounds.replace_fields(default=default, unit=declared[name].unit)
        ranges[name] = bounds
    return ranges
