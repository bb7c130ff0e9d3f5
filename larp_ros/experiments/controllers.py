"""The controllers that the sim2real experiment compares, in simulation and on a real rig."""

from collections.abc import Mapping

from larp_ros.config.metadata import ModelMetadata

CONTROLLERS = ("nominal", "randomised", "told", "auto")
"""Keys of results.json: default values, a model trained without labels, true values, estimates."""
CEILING = "classical"
"""The key of the controller that is given the true state."""


def get_overrides(
    controller: str, metadata: ModelMetadata, true_values: Mapping[str, float]
) -> dict[str, float]:
    """Return the property overrides of `controller`. Values are clipped to the trained range."""
    if controller == "nominal":
        return {name: spec.default for name, spec in metadata.properties.items()}
    if controller == "told":
        return {
            name: spec.clip(true_values[name])
            for name, spec in metadata.properties.items()
            if name in true_values
        }
    return {}
