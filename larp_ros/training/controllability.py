"""Selects the combinations of a detector's features that the commands control."""

from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from larp_ros.config.rig import Rig
from larp_ros.data.dataset import Dataset
from larp_ros.data.signals import average_held_signal
from larp_ros.training.controllability_probe import (
    MAX_SAMPLE_COUNT,
    ControllabilityProbe,
    standardize,
)
from larp_ros.training.projections import solve_generalized_eigenproblem
from larp_ros.training.reference_embedding import select_even_indices
from larp_ros.training.regression import (
    CrossValidatedRidge,
    compute_fourier_features,
    compute_outer_products,
)

SERVO_LAGS = np.arange(0, 1, 0.025)
SERVO_WINDOWS = (0.02, 0.1, 0.2, 0.3)
"""Seconds. A servo's pose is taken as the mean command over a window, centered one lag ago."""
EXCURSION_WEIGHT = 10
MIN_RETAINED_FRACTION = 0.8
"""Of the total controllability, for the selection that rejects excursions to be used."""
CANDIDATE_COUNT = 10
FAST_SIGNAL_TO_NOISE = 4
"""Below this, a candidate changes so much in one control step that it may spin."""
MIN_SPIN_SIGNAL_TO_NOISE = 1.2
MIN_SPIN_NOVELTY = 0.85
MAX_CIRCLE_RESIDUAL = 0.3
"""Of the standard deviation of a candidate's square, if it lies on a conic with the selection."""
MIN_NOVELTY = 0.45
MIN_SIGNAL_TO_NOISE = 2
MIN_CONTROLLABILITY = 0.03
MIN_POSITION_SIGNAL_TO_NOISE = 3.3
MIN_POSITION_CONTROLLABILITY = 0.1
"""Both are higher, since a trace of the servos' own motion remains in every feature."""


class Candidate(NamedTuple):
    """A linear combination of the features, and the tests of its new information."""

    signal_to_noise: float
    novelty: float
    """The fraction of its standard deviation that the dimensions before it do not explain."""
    controllability: float
    """The fraction by which the commands reduce the error in predicting that remainder's change."""

    @property
    def may_spin(self) -> bool:
        """Whether it is distinct, and changes as fast as a coordinate of a spinning joint."""
        is_fast = MIN_SPIN_SIGNAL_TO_NOISE <= self.signal_to_noise < FAST_SIGNAL_TO_NOISE
        return is_fast and self.novelty >= MIN_SPIN_NOVELTY

    def passes_tests(self, is_positional: bool, allows_spin: bool) -> bool:
        if is_positional:
            is_clear = self.signal_to_noise >= MIN_POSITION_SIGNAL_TO_NOISE
        else:
            is_clear = self.signal_to_noise >= MIN_SIGNAL_TO_NOISE or (
                allows_spin and self.may_spin
            )
        threshold = MIN_POSITION_CONTROLLABILITY if is_positional else MIN_CONTROLLABILITY
        return is_clear and self.novelty >= MIN_NOVELTY and self.controllability >= threshold


class Selection(NamedTuple):
    values: Tensor
    """Standardized, shape (frame_count, size)."""
    candidates: list[Candidate]
    """Each one that was tested."""
    total_controllability: float
    """The sum over the selected candidates."""


def select_controllable_dimensions(rig: Rig, dataset: Dataset, features: Tensor) -> Selection:
    """Find the latent's dimensions.

    A position interface starts with one dimension per servo. The slowest combinations of the
    per-frame `features` then join one by one, if the commands affect what is new in them. So a
    ball that the mechanism pushes is included, and a person who walks past is not.
    """
    features = features - features.mean(dim=0)
    is_positional = rig.command.is_positional
    servo_poses = estimate_servo_poses(dataset, features) if is_positional else features[:, :0]
    probe = ControllabilityProbe(rig, dataset, features)
    sample = features[probe.frame_indices]
    noise = probe.estimate_noise_covariance(sample)
    select = partial(_select_dimensions, rig, probe, features, servo_poses)
    plain = selection = select(noise)
    excursions = probe.estimate_excursion_covariance(sample.double())
    if excursions.any():
        robust = select(noise + EXCURSION_WEIGHT * excursions)
        # A mechanism's own swing to the top is rare too, and rejecting it would cost a dimension.
        if robust.total_controllability >= MIN_RETAINED_FRACTION * plain.total_controllability:
            selection = robust
    size = plain.values.shape[1]
    if is_positional or size >= 2 * rig.command.motor_count:  # A joint that revolves takes two.
        return selection
    spinning = select(noise, allows_spin=True)
    return spinning if spinning.values.shape[1] > size else selection


def _select_dimensions(
    rig: Rig,
    probe: ControllabilityProbe,
    features: Tensor,
    selected: Tensor,
    noise: Tensor,
    allows_spin: bool = False,
) -> Selection:
    """Extend `selected` by slow feature analysis: the most new variance per unit of `noise`."""
    regression = _create_pose_regression(selected[probe.frame_indices])
    remainder = regression.compute_residuals(features[probe.frame_indices])
    _, directions = solve_generalized_eigenproblem(remainder.double().T.cov(), noise)
    latent_size = rig.training.latent_size
    candidates = []
    total_controllability = 0.0
    rejected = []
    for values in (features @ directions.flip(1)[:, :CANDIDATE_COUNT].float()).split(1, dim=1):
        sample = values[probe.frame_indices]
        remainder = _remove_explained(sample, regression)
        candidate = Candidate(
            float(remainder.std()),
            float(remainder.std() / sample.std()),
            probe.measure_controllability(
                remainder, is_fast=allows_spin and float(remainder.std()) < FAST_SIGNAL_TO_NOISE
            ),
        )
        candidates.append(candidate)
        is_selected = (
            selected.shape[1] < latent_size
            if latent_size
            else candidate.passes_tests(rig.command.is_positional, allows_spin)
        )
        if is_selected:
            total_controllability += candidate.controllability
            selected = torch.cat([selected, values / values.std()], dim=1)
            regression = _create_pose_regression(selected[probe.frame_indices])
        elif allows_spin and candidate.may_spin and not latent_size:
            rejected.append(values / values.std())
    for values in rejected:
        if _completes_circle(values[probe.frame_indices], selected[probe.frame_indices]):
            selected = torch.cat([selected, values], dim=1)
    return Selection(selected, candidates, total_controllability)


def _completes_circle(values: Tensor, selected: Tensor) -> bool:
    """A hanging link's height hardly responds to a command, yet its angle needs it."""
    if not selected.shape[1]:
        return False
    remainder = _remove_explained(values, _create_pose_regression(selected))
    both = torch.cat([selected, values], dim=1)
    conic = CrossValidatedRidge(torch.cat([both, compute_outer_products(both, selected)], dim=1), 1)
    squares = values.square()
    is_on_conic = conic.compute_residuals(squares).std() < MAX_CIRCLE_RESIDUAL * squares.std()
    return bool(is_on_conic and remainder.std() >= MIN_NOVELTY)


def _remove_explained(values: Tensor, regression: CrossValidatedRidge) -> Tensor:
    """The prediction is shrunk by its held-out fit, or a useless one would add its noise."""
    values = values - values.mean()
    predicted = values - regression.compute_residuals(values)
    weight = (values * predicted).sum() / predicted.square().sum()
    return values - weight.clamp(0, 1) * predicted


def _create_pose_regression(poses: Tensor) -> CrossValidatedRidge:
    nonlinear = [compute_fourier_features(poses, 300, 1.5)] if poses.shape[1] else []
    return CrossValidatedRidge(torch.cat([poses, *nonlinear], dim=1), ridge=0.3)


def estimate_servo_poses(dataset: Dataset, features: Tensor) -> Tensor:
    """The delayed and smoothed commands that the features predict best, for each moving servo."""
    indices = select_even_indices(len(features), MAX_SAMPLE_COUNT)
    regression = _create_pose_regression(features[indices])

    def compute_poses(lag: float, window: float) -> Tensor:
        poses = np.tile(dataset.episodes[0].commands[0], (len(features), 1))
        for episode in dataset.episodes:
            starts = episode.frame_times - lag - window / 2
            means = average_held_signal(episode.command_times, episode.commands, starts, window)
            poses[episode.frame_indices] = means
        is_moving = np.ptp(poses, axis=0) > 1e-6
        return standardize(torch.from_numpy(poses[:, is_moving]).float())

    def compute_error(lag_and_window: tuple[float, float]) -> float:
        poses = compute_poses(*lag_and_window)[indices]
        return float(regression.compute_residuals(poses).abs().mean())

    return compute_poses(*min(product(SERVO_LAGS, SERVO_WINDOWS), key=compute_error))
