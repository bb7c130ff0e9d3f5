"""Finds and calibrates the VAE's latent dimension that encodes each property."""

import numpy as np

from larp_ros.config.cues import Cue
from larp_ros.config.properties import Property
from larp_ros.data.dataset import Dataset
from larp_ros.data.signals import Floats

LABELED_FRAME_COUNT = 48
KNOT_COUNT = 7
MIN_EXPLAINED_VARIANCE = 0.97
MIN_ACTIVE_STD_FRACTION = 0.2
"""Of the largest standard deviation. An unused dimension can correlate with anything."""


def find_cues(dataset: Dataset, latents: Floats) -> tuple[dict[str, Cue], list[str]]:
    """The cue of each property that has its own dimension, and a warning for each other one."""
    cues: dict[str, Cue] = {}
    warnings = []
    stds = latents.std(axis=0)
    active_dimensions = np.flatnonzero(stds > MIN_ACTIVE_STD_FRACTION * stds.max()).tolist()
    for column, (name, bounds) in enumerate(dataset.properties.items()):
        labels = np.full(len(latents), np.nan)
        for episode in dataset.episodes:
            labels[episode.frame_indices] = episode.properties[column]
        order = np.argsort(labels, kind="stable")[: np.isfinite(labels).sum()]
        indices = order[np.linspace(0, len(order) - 1, LABELED_FRAME_COUNT).astype(int)]
        fits = [
            calibrate_cue(bounds, labels[indices], latents[indices], dimension)
            for dimension in active_dimensions
        ]
        explained, cue = max(fits, key=lambda fit: fit[0])
        is_taken = any(cue.unit == other.unit for other in cues.values())
        if explained >= MIN_EXPLAINED_VARIANCE and not is_taken:
            cues[name] = cue
        else:
            warnings.append(
                f"no single latent dimension encodes {name}: it explains {explained:.0%} of the "
                f"variance of the best, dimension {cue.unit}. So {name} cannot be set for this "
                "model. If it is visible in the image, set training.steady_units to 1"
            )
    return cues, warnings


def calibrate_cue(
    bounds: Property, labels: Floats, latents: Floats, dimension: int
) -> tuple[float, Cue]:
    """Fit a monotonic, piecewise linear curve from `labels` to one dimension of `latents`.

    Returns:
        The fraction of that dimension's variance which the curve explains, and the curve.
    """
    knots = np.unique(np.quantile(labels, np.linspace(0, 1, KNOT_COUNT)))
    targets = latents[:, dimension]
    basis = np.stack([np.interp(labels, knots, row) for row in np.eye(len(knots))], axis=1)
    levels = np.linalg.lstsq(basis, targets)[0]
    sign = np.sign(levels[-1] - levels[0]) or 1
    # Strictly increasing, so that it can be inverted.
    increasing = np.maximum.accumulate(sign * levels) + 1e-3 * targets.std() * np.arange(len(knots))
    levels = sign * increasing
    estimates = np.interp(sign * targets, increasing, knots)
    pairs = zip(estimates, labels, strict=True)
    error = np.std([bounds.normalize(each) - bounds.normalize(label) for each, label in pairs])
    explained = max(float(1 - np.var(targets - basis @ levels) / np.var(targets)), 0)
    return explained, Cue(
        error=error, unit=dimension, values=knots.tolist(), levels=levels.tolist()
    )
