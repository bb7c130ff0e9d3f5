"""The report of `larp inspect MODEL`."""

from pathlib import Path

import gymnasium
import numpy as np
import torch

from larp_ros.config.metadata import ModelMetadata
from larp_ros.data.signals import Floats
from larp_ros.data.state import create_motion_state
from larp_ros.experiments.disentanglement import (
    MIN_ACTIVE_VARIANCE,
    DecodeFunction,
    compute_information_gaps,
    compute_variance_fractions,
    decode_traversals,
    plot_image_rows,
)
from larp_ros.experiments.probes import PROBE_FRAME_COUNT, collect_probe_data
from larp_ros.experiments.report import Section, create_panels, create_plot
from larp_ros.export.runtime import RuntimeModel
from larp_ros.export.weights import load_network
from larp_ros.tasks.base import Task
from larp_ros.tasks.factory import make_task

ROLLOUT_LENGTH = 20
"""Control steps in the open-loop prediction."""
ROLLOUT_IMAGE_STRIDE = 3
"""Control steps between the decoded images of the prediction."""


def inspect_model(name: str | Path) -> list[Section]:
    """Analyze the latent space of a model with continuous actions.

    The comparisons with ground truth require a model that was trained on a built-in task.
    """
    model = RuntimeModel(name)
    metadata = model.metadata
    decode = load_network(model.metadata, model.files).decode_latents
    task = _make_source_task(metadata)
    if task:
        probes = collect_probe_data(task, metadata.properties, metadata.view)
        latents = model.encode_frames(probes.frames)
    else:  # Training whitens the latent, and the VAE's prior is also a standard normal.
        shape = (PROBE_FRAME_COUNT, metadata.latent_size)
        latents = np.random.default_rng(0).standard_normal(shape, np.float32)
    variance_fractions = compute_variance_fractions(decode, torch.from_numpy(latents))
    traversal_section = _create_traversal_section(metadata, decode, latents, variance_fractions)
    if not task:
        text = "This model's training data has no ground truth to compare the latent with."
        return [traversal_section, Section("The truth", text)]
    return [
        traversal_section,
        _create_factor_section(
            latents, variance_fractions > MIN_ACTIVE_VARIANCE, probes.ground_truth
        ),
        _create_rollout_section(model, task, decode),
    ]


def _make_source_task(metadata: ModelMetadata) -> Task | None:
    """Create the built-in task that trained the model, if it provides the ground truth."""
    source = metadata.sources[0]
    if source not in gymnasium.registry or not source.startswith("larp/"):
        return None
    task = make_task(source, **metadata.simulator_options)
    has_properties = metadata.properties.keys() <= task.property_ranges.keys()
    return task if task.joint_names and has_properties else None


def _create_traversal_section(
    metadata: ModelMetadata, decode: DecodeFunction, latents: Floats, variance_fractions: Floats
) -> Section:
    cue_names = {cue.unit: name for name, cue in metadata.cues.items()}
    rows = [
        {
            "Unit": dimension,
            "Variance": f"{fraction:.0%}",
            "Active": bool(fraction > MIN_ACTIVE_VARIANCE),
            "Carries": cue_names.get(dimension, ""),
        }
        for dimension, fraction in enumerate(variance_fractions)
    ]
    traversals = decode_traversals(decode, torch.from_numpy(latents))[:, 0]
    labels = [f"unit {dimension}" for dimension in range(len(rows))]
    return Section(
        "Units",
        "Each row of images traverses one latent dimension (unit), with the others held constant. "
        f"A unit is active if its traversal has over {MIN_ACTIVE_VARIANCE:.0%} of the pixel "
        "variance of all decoded images.",
        rows,
        [plot_image_rows(traversals, labels)],
    )


def _create_factor_section(
    latents: Floats, is_active: np.ndarray, factors: dict[str, Floats]
) -> Section:
    active_dimensions = np.flatnonzero(is_active)
    figure, panels = create_panels(max(len(active_dimensions), 1), len(factors), (2.6, 1.9))
    for panel_row, dimension in zip(panels, active_dimensions, strict=False):
        for axes, (name, values) in zip(panel_row, factors.items(), strict=True):
            axes.plot(values, latents[:, dimension], ".", markersize=1.5)
            axes.set(xlabel=name, ylabel=f"unit {dimension}")
    gaps = compute_information_gaps(latents[:, is_active], factors)
    gaps["Disentanglement (the mean)"] = float(np.mean(list(gaps.values())))
    return Section(
        "Latents against the truth",
        "The mutual information gap is 1 if exactly one unit determines a quantity. It is 0 if no "
        "unit encodes the quantity, or if two do so equally, such as an angle's sine and cosine.",
        [{"Quantity": name, "Gap": round(gap, 2)} for name, gap in gaps.items()],
        [figure],
    )


@torch.no_grad()
def _create_rollout_section(model: RuntimeModel, task: Task, decode: DecodeFunction) -> Section:
    metadata = model.metadata
    command = metadata.command
    history_length = metadata.training.history
    defaults = {name: spec.default for name, spec in metadata.properties.items()}
    task.set_properties(**defaults)
    shape = (history_length - 1 + ROLLOUT_LENGTH, command.motor_count)
    actions = np.random.default_rng(0).uniform(command.low, command.high, shape).astype(np.float32)
    images = [task.reset(seed=0)[0], *(task.step(action)[0] for action in actions)]
    latents = np.stack([model.encode_image(image) for image in images])

    history = latents[:history_length]
    state = create_motion_state(history[-1], np.diff(history, axis=0), actions[history_length - 2])
    context = np.r_[list(defaults.values()), np.zeros(metadata.context_size - len(defaults))]
    states = model.predict_states(state, actions[history_length - 1 :, None], context)
    predicted = states[:, 0, : latents.shape[1]]
    observed = latents[history_length:]

    figure, axes = create_plot((7, 3))
    for dimension, line in enumerate(axes.plot(observed)):
        axes.plot(predicted[:, dimension], "--", color=line.get_color())
    axes.set(xlabel="control steps ahead", ylabel="latent value")
    decoded = [
        decode(torch.from_numpy(trajectory[::ROLLOUT_IMAGE_STRIDE]))
        for trajectory in (observed, predicted)
    ]
    image_figure = plot_image_rows(torch.stack(decoded).clamp(0, 1), ["observed", "predicted"])
    return Section(
        "Imagined against real",
        f"Open-loop prediction of {ROLLOUT_LENGTH} random commands from the first frames (dashed), "
        "and the encoded simulator frames (solid). The images are decoded from both, every "
        f"{ROLLOUT_IMAGE_STRIDE} control steps.",
        figures=[figure, image_figure],
    )
