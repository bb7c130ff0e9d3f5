"""Fits and evaluates a `PoseRegression`."""

import numpy as np

from larp_ros.config.metadata import PoseRegression
from larp_ros.data.signals import Floats

CENTER_COUNT = 128
BANDWIDTH_FRACTION = 0.4
"""Of the root mean square distance between two latents."""
RIDGE = 0.1


def fit_pose_regression(latents: Floats, commands: Floats) -> PoseRegression:
    """`latents` (n, latent_size) are in random order, and `commands` is (n, motor_count)."""
    centers = latents[:CENTER_COUNT]
    bandwidth = BANDWIDTH_FRACTION * float(np.sqrt(2 * latents.var(axis=0).sum()))
    features = _compute_features(latents, centers, bandwidth)
    gram = features.T @ features + RIDGE * np.eye(features.shape[1])
    weights = np.linalg.solve(gram, features.T @ commands)
    return PoseRegression(centers=centers.tolist(), bandwidth=bandwidth, weights=weights.tolist())


def predict_poses(regression: PoseRegression, latents: Floats) -> Floats:
    """Shape (n, motor_count)."""
    features = _compute_features(latents, np.array(regression.centers), regression.bandwidth)
    return features @ np.array(regression.weights)


def _compute_features(latents: Floats, centers: Floats, bandwidth: float) -> Floats:
    distances = np.linalg.norm(latents[:, None] - centers, axis=2) / bandwidth
    return np.hstack([np.exp(-0.5 * distances**2), latents, np.ones((len(latents), 1))])
