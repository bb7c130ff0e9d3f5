"""Measures how much the commands affect a signal."""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from larp_ros.config.rig import Rig
from larp_ros.data.dataset import Dataset, align_transitions
from larp_ros.training.projections import solve_generalized_eigenproblem
from larp_ros.training.reference_embedding import select_even_indices
from larp_ros.training.regression import (
    CrossValidatedRidge,
    compute_fourier_features,
    compute_outer_products,
)
from larp_ros.training.sampler import find_sequences

MAX_SAMPLE_COUNT = 16_000
HISTORY_SECONDS = 0.3
HORIZON_SECONDS = 0.5
"""The commands in both intervals are tested for an effect on the change over the second."""
COMMAND_COMPONENT_COUNT = 12
POSE_COMPONENT_COUNT = 10
FEATURE_NOISE_STD = 0.03
"""In half images. It keeps a feature that hardly moves from counting as precise."""
INLIER_FRACTION = 0.7
INLIER_ITERATION_COUNT = 6
MIN_EXCURSION_RATIO = 7
"""Of a direction's variance over all frames to that over the inliers."""
MAX_EXCURSION_CONTROLLABILITY = 0.08
FULL_WEIGHT_SPEED = 0.45
"""Of the mean speed. A spin swamps the commands' effect, so a second measurement discounts it."""
WEIGHTING_MARGIN = 0.03
"""Subtracted from that measurement, since it has fewer effective samples."""
RIDGE = 10


class ControllabilityProbe:
    """Predicts the change of a signal from the pose, with the true commands and with others."""

    def __init__(self, rig: Rig, dataset: Dataset, features: Tensor) -> None:
        history = max(round(HISTORY_SECONDS * rig.rate), 1)
        horizon = max(round(HORIZON_SECONDS * rig.rate), 2)
        transitions = align_transitions(dataset.episodes, rig, delay=0)
        sequences = find_sequences(transitions, history + horizon + 1)
        sequences = sequences[select_even_indices(len(sequences), MAX_SAMPLE_COUNT)]
        frames = torch.from_numpy(transitions.frame_indices[:, 0])[sequences]
        steps = [history, history + 1, history + max(horizon // 3, 2), history + horizon]
        self.frame_indices, rows = frames[:, steps].unique(return_inverse=True)
        """The frames that each signal has one row for."""
        self._starts, self._successors = rows.T[:2]
        self._ends = rows[:, 2:]

        actions = standardize(torch.from_numpy(transitions.actions).float())
        commands = _compute_principal_scores(actions[sequences].flatten(1), COMMAND_COMPONENT_COUNT)
        commands /= commands.std(dim=0).max()
        scores = _compute_principal_scores(features, POSE_COMPONENT_COUNT)
        scores /= (scores.var(dim=0) + FEATURE_NOISE_STD**2).sqrt()
        poses = scores[frames[:, history]]
        velocities = poses - scores[frames[:, history - max(history // 3, 1)]]
        speeds = velocities.norm(dim=1, keepdim=True) + 1e-9
        self._slow_weights = (FULL_WEIGHT_SPEED * speeds.mean() / speeds).clamp(max=1) ** 2
        poses = torch.cat([poses, compute_fourier_features(poses, 20)], dim=1)
        basis = functional.pad(poses, (0, 1), value=1)
        inertia = compute_outer_products(basis, velocities / velocities.std(dim=0).max())
        gains = functional.pad(poses[:, :POSE_COMPONENT_COUNT], (0, 1), value=1)

        self._driven_inputs, self._baseline_inputs = (
            torch.cat([poses, inertia, compute_outer_products(gains, values)], dim=1)
            for values in (commands, commands.roll(len(commands) // 3, dims=0))
        )
        self._regressions = self._create_regressions(1)

    def estimate_noise_covariance(self, signals: Tensor) -> Tensor:
        """From the change of `signals` per control step, plus the noise floor."""
        deltas = (signals[self._successors] - signals[self._starts]).double()
        return deltas.T.cov() / 2 + FEATURE_NOISE_STD**2 * torch.eye(signals.shape[1])

    def estimate_excursion_covariance(self, signals: Tensor) -> Tensor:
        """Of the rare, uncontrolled departures, as when a keypoint follows a passer-by's shadow."""
        typical = _estimate_inlier_covariance(signals)
        ratios, directions = solve_generalized_eigenproblem(signals.T.cov(), typical)
        covariance = torch.zeros_like(typical)
        for ratio, direction in zip(ratios, directions.T, strict=True):
            values = (signals @ direction).float()[:, None]
            if (
                ratio > MIN_EXCURSION_RATIO
                and self.measure_controllability(values) < MAX_EXCURSION_CONTROLLABILITY
            ):
                covariance += ratio * torch.outer(typical @ direction, typical @ direction)
        return covariance

    def measure_controllability(self, signal: Tensor, is_fast: bool = False) -> float:
        """The larger of two horizons' results: inertia soon hides an effect, and noise at first.

        A signal that `is_fast` is also measured where the mechanism is slow.
        """
        changes = signal[self._ends, 0] - signal[self._starts]
        reduction = _compute_error_reduction(*self._regressions, changes)
        if not is_fast:
            return reduction
        weighted = _compute_error_reduction(*self._slow_regressions, self._slow_weights * changes)
        return max(reduction, weighted - WEIGHTING_MARGIN)

    @cached_property
    def _slow_regressions(self) -> tuple[CrossValidatedRidge, CrossValidatedRidge]:
        return self._create_regressions(self._slow_weights)

    def _create_regressions(
        self, weights: Tensor | float
    ) -> tuple[CrossValidatedRidge, CrossValidatedRidge]:
        return (
            CrossValidatedRidge(weights * self._baseline_inputs, RIDGE),
            CrossValidatedRidge(weights * self._driven_inputs, RIDGE),
        )


def _compute_error_reduction(
    baseline: CrossValidatedRidge, driven: CrossValidatedRidge, targets: Tensor
) -> float:
    baseline_errors, driven_errors = (
        regression.compute_residuals(targets).norm(dim=0) for regression in (baseline, driven)
    )
    return float(1 - (driven_errors / baseline_errors).min())


def standardize(values: Tensor) -> Tensor:
    return (values - values.mean(dim=0)) / (values.std(dim=0) + 1e-9)


def _estimate_inlier_covariance(values: Tensor) -> Tensor:
    """Of the `INLIER_FRACTION` of rows of least Mahalanobis distance, plus the noise floor."""
    floor = FEATURE_NOISE_STD**2 * torch.eye(values.shape[1])
    inliers = values
    for _ in range(INLIER_ITERATION_COUNT):
        offsets = values - inliers.mean(dim=0)
        distances = (offsets @ (inliers.T.cov() + floor).inverse() * offsets).sum(dim=1)
        inliers = values[distances <= distances.quantile(INLIER_FRACTION)]
    return inliers.T.cov() + floor


def _compute_principal_scores(values: Tensor, count: int) -> Tensor:
    return (values - values.mean(dim=0)) @ torch.linalg.eigh(values.T.cov())[1][:, -count:]
