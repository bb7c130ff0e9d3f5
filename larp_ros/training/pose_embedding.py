"""Reduces the moments of a simulator's silhouettes to the fewest numbers that fix the pose."""

import torch
from torch import Tensor

from larp_ros.config.component_settings import MAX_LATENT_SIZE
from larp_ros.config.rig import Rig
from larp_ros.data.dataset import Dataset
from larp_ros.training.controllability import estimate_servo_poses
from larp_ros.training.controllability_probe import standardize
from larp_ros.training.reference_embedding import select_even_indices
from larp_ros.training.regression import (
    CrossValidatedRidge,
    compute_fourier_features,
    compute_ridge_inverse,
)

SAMPLE_COUNT = 6000
SAMPLES_PER_FEATURE = 12
FOURIER_BANDWIDTH = 2
MIN_REMAINDER_STD = 0.012
"""In half images. What the chosen dimensions explain to within this needs no other."""
MIN_SERVO_NOVELTY = 0.5
"""The unexplained fraction of a new dimension, beside servos whose poses are only approximate."""


def fit_pose_embedding(rig: Rig, dataset: Dataset, features: Tensor, is_valid: Tensor) -> Tensor:
    """Standardized linear combinations of the per-frame `features`, shape (frame_count, size).

    Each is the direction that those before it explain worst, by nonlinear regression on the
    frames that are `is_valid`. A position interface starts with one dimension per servo.
    """
    is_positional = rig.command.is_positional
    selected = estimate_servo_poses(dataset, features) if is_positional else features[:, :0]
    rows = is_valid.nonzero()[select_even_indices(int(is_valid.sum()), SAMPLE_COUNT), 0]
    features = features - features[rows].mean(dim=0)
    while selected.shape[1] < (rig.training.latent_size or MAX_LATENT_SIZE):
        poses = selected[rows]
        remainders = features[rows]
        if poses.shape[1]:
            nonlinear = compute_fourier_features(
                poses, len(rows) // SAMPLES_PER_FEATURE, FOURIER_BANDWIDTH
            )
            regression = CrossValidatedRidge(torch.cat([poses, nonlinear], dim=1), ridge=0.01)
            remainders = regression.compute_residuals(remainders)
        variances, directions = torch.linalg.eigh(remainders.T.cov())
        values = features @ directions[:, -1:]
        min_std = max(MIN_REMAINDER_STD, is_positional * MIN_SERVO_NOVELTY * values[rows].std())
        if variances[-1].sqrt() < min_std and poses.shape[1] and not rig.training.latent_size:
            break
        values = values - selected @ (compute_ridge_inverse(poses, 1e-3) @ values[rows])
        selected = torch.cat([selected, standardize(values)], dim=1)
    return selected
