"""The user's setting for each physical property: a number, `auto` or `cue`."""

import math

import numpy as np

from larp_ros.config.base import LarpError
from larp_ros.config.metadata import ModelMetadata
from larp_ros.config.nodes import AUTO
from larp_ros.config.properties import validate_property
from larp_ros.data.signals import Floats

CUE = "cue"
"""Read the property from each image."""


def parse_override(metadata: ModelMetadata, name: str, value: object) -> float | str:
    """Return a number within the trained range, `auto`, or `cue` if property `name` has a cue."""
    keyword = str(value).strip().lower()
    if name in metadata.properties and keyword in (AUTO, CUE):
        if keyword == CUE and name not in metadata.cues:
            raise LarpError(
                f"this model has no cue for {name} in the image; use auto, or a number from "
                f"{metadata.properties[name].range_text}"
            )
        return keyword
    alternatives = "auto, cue or " if name in metadata.cues else "auto or "
    return validate_property(metadata.properties, name, value, alternatives)


class ParameterOverrides:
    """Every property starts as `auto`."""

    def __init__(self, metadata: ModelMetadata) -> None:
        self._metadata = metadata
        self._settings: dict[str, float | str] = dict.fromkeys(metadata.properties, AUTO)

    def set_value(self, name: str, value: object) -> None:
        self._settings[name] = parse_override(self._metadata, name, value)

    def get_parameters(self, cues: Floats) -> Floats:
        """Return each property's value given the image's `cues`, or NaN where it is estimated."""
        parameters = np.full(len(self._settings), math.nan)
        for index, (name, value_range) in enumerate(self._metadata.properties.items()):
            setting = self._settings[name]
            if setting == CUE and len(cues):
                parameters[index] = np.clip(cues[index], value_range.low, value_range.high)
            elif not isinstance(setting, str):
                parameters[index] = setting
        return parameters
