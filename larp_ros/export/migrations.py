"""Loads the models of every earlier format. No other module knows a stored name that has changed.

Formats 1 to 5 share their names. Each migration leaves input that is already current unchanged.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from larp_ros.config.metadata import ModelMetadata
from larp_ros.config.view import DEFAULT_CAMERA

METADATA_KEYS = {
    "goal": "goal_latent",
    "same_view": "match_threshold",
    "options": "simulator_options",
    "frames": "frame_count",
    "measures": "metrics",
    "notes": "warnings",
}
NESTED_METADATA_KEYS = {
    "metrics": {
        "spread": "latent_std",
        "folded": "aliasing_rate",
        "error": "prediction_error",
        "drift": "rollout_error",
        "peak": "max_activation",
        "rounding": "quantization_error",
    },
    "pose_regression": {"centres": "centers"},
}
GRAPH_OUTPUTS = {"strangeness": "anomaly_score", "roughness": "fallback_weight"}

# Regular expressions on the start of a tensor's name, applied in order.
CONTINUOUS_TENSORS = {
    r"speed$": "dynamics.velocity_scale",
    r"bend$": "dynamics.acceleration_scale",
    r"gain$": "dynamics.log_gains",
    r"response\.": "dynamics.force_response.",
    r"predictor\.out\.": "dynamics.network.head.",
    r"predictor\.": "dynamics.network.",
    r"cost_head\.": "cost.network.",
    r"cost_scale$": "cost.terminal_value.cost_scale",
    r"value_head\.": "cost.terminal_value.network.",
    r"reader\.": "parameter_head.",
    r"decoder\.light$": "decoder.illumination_basis",
    r"decoder\.usual$": "decoder.anomaly_threshold",
    r"encoder\.average$": "encoder.mean_image",
    r"encoder\.mix$": "encoder.selection",
    r"(\w+)\.finder\.hue_spreads$": r"\1.detector.hue_scales",
    r"(\w+)\.finder\.": r"\1.detector.",
}
DISCRETE_TENSORS = {
    r"predictor\.(latent|action)\.": r"dynamics.\1_stream.",
    r"predictor\.trunk\.": "dynamics.trunk.",
    r"predictor\.": "dynamics.classifier.",
    r"sphere\.": "dynamics.novelty_whitening.",
    r"usual$": "dynamics.novelty_threshold",
    r"stall$": "cost.collision_threshold",
    r"encoder\.0\.": "encoder.",
    r"encoder\.1\.": "encoder.sphering.",
    r"encoder\.first\.": "encoder.fc1.",
    r"encoder\.second\.": "encoder.fc2.",
    r"encoder\.known$": "encoder.keys",
    r"encoder\.codes$": "encoder.latents",
}
TENSORS = {"continuous": CONTINUOUS_TENSORS, "discrete": DISCRETE_TENSORS}
FALLBACK_TENSORS = ("spotter.", "fallback_encoder.", "guesser.", "dynamics.fallback_head.")
"""Before formats 8 and 9. Control runs these networks from the graphs, and nothing trains them."""
TRACKER_FORMAT = 9

type Weights = dict[str, NDArray[Any]]


def migrate_metadata(content: Mapping[str, Any]) -> dict[str, Any]:
    """The content of a model.json, with today's keys."""
    migrated = _rename_keys(content, METADATA_KEYS)
    for key, names in NESTED_METADATA_KEYS.items():
        if migrated.get(key):
            migrated[key] = _rename_keys(migrated[key], names)
    # Before format 5, `command` served as the rig's limits, except in a fine-tuned model.
    sources = migrated["sources"]
    is_fine_tuned = "/" in sources[0] and len(sources) > 1
    if not migrated.get("limits") and not is_fine_tuned:
        migrated["limits"] = migrated["command"]
    if view := migrated.pop("view", None):
        migrated["views"] = [view]
    if topic := migrated.pop("camera_topic", None):
        migrated["camera_topics"] = {DEFAULT_CAMERA: topic}
    training = migrated["training"]
    is_continuous = migrated["command"]["interface"] != "step"
    if (
        migrated["format"] < 6
        and is_continuous
        and training.get("representation", "default") == "default"
    ):
        migrated["training"] = training | {"representation": "cnn"}
    return migrated


def migrate_graph_output(name: str) -> str:
    return GRAPH_OUTPUTS.get(name, name)


def migrate_weights(weights: Weights, metadata: ModelMetadata) -> Weights:
    """The same tensors under today's names. An unknown name stays, for the loader to refuse."""
    migrated = {}
    for name, array in weights.items():
        if name.startswith(FALLBACK_TENSORS):
            continue
        for pattern, replacement in TENSORS[metadata.command.action_space].items():
            name = re.sub(f"^{pattern}", replacement, name)
        if metadata.encoder_entry.fuses_sensors:
            name = name.replace("encoder.detector.", "encoder.detectors.0.")
        migrated[name] = array
    if metadata.format == 1 and metadata.properties and "predictor.0.weight" in weights:
        migrated |= _convert_format_1_dynamics(weights["predictor.0.weight"], metadata)
    return migrated


def is_newer_tensor(name: str, metadata: ModelMetadata) -> bool:
    """Whether the format has no such tensor. Its graphs do not use it, and training learns it."""
    return metadata.format < TRACKER_FORMAT and name.startswith("dynamics.tracker.")


def _convert_format_1_dynamics(input_weights: NDArray[Any], metadata: ModelMetadata) -> Weights:
    """Format 1 had unscaled inputs, no parameter forces and no force response.

    The result computes the same function: the new inputs and outputs get zero weights.
    """
    latent_size = metadata.latent_size
    motor_count = metadata.command.motor_count
    extra_force_count = sum(not each.is_logarithmic for each in metadata.properties.values())
    boundaries = np.cumsum([2 * latent_size, motor_count, 2 * motor_count])
    motion, action, forces, parameters = np.split(input_weights, boundaries, axis=1)
    extra_forces = np.zeros((len(input_weights), extra_force_count), np.float32)
    columns = [motion, 10 * action, forces, extra_forces, 10 * parameters]
    converted = {"dynamics.network.0.weight": np.hstack(columns)}

    # The hidden layers are random, since training could never move a network of zeros.
    rng = np.random.default_rng(0)
    output_size = latent_size * (2 * motor_count + extra_force_count)
    layers = {0: ((32, 2 * latent_size), 0.3), 2: ((32, 32), 0.1), 4: ((output_size, 32), 0.0)}
    for index, (shape, std) in layers.items():
        prefix = f"dynamics.force_response.{index}"
        converted[f"{prefix}.weight"] = std * rng.standard_normal(shape, np.float32)
        converted[f"{prefix}.bias"] = np.zeros(shape[0], np.float32)
    return converted


def _rename_keys(content: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    return {names.get(key, key): value for key, value in content.items()}
