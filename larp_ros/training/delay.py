"""Estimates the time from a command to the first image that shows its effect."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from larp_ros.config.base import LarpError
from larp_ros.data.dataset import Episode
from larp_ros.data.signals import average_held_signal
from larp_ros.training.regression import (
    CrossValidatedRidge,
    compute_outer_products,
    compute_ridge_inverse,
)

LAGS = np.arange(-0.1, 1.0, 0.005)
"""The candidates, in seconds."""
INVERSE_SPAN = 0.1
FORWARD_SPAN = 0.07
"""Seconds between the frames of a finite difference, in each of the two regressions."""
FORWARD_LAG_RANGE = (-20, 3)
"""Indices of `LAGS`, relative to the inverse regression's best, that the forward one searches."""
PLATEAU_ERROR_RATIO = 1.01
"""Smooth position commands fit the motion equally well over a wide range of lags."""
MIN_SAMPLE_COUNT = 100
MAX_SAMPLE_COUNT = 12_000
MAX_FEATURE_COUNT = 40
"""Random Fourier features of the pose."""
SAMPLES_PER_FEATURE = 30
"""For each latent dimension."""
FEATURE_BANDWIDTH = 1.5
MAX_SPAN_DISTANCE = 1.0
"""In latent units. Finite differences of faster motion, such as a spin, are not derivatives."""
MIN_SLOW_FRACTION = 0.2
MAX_SPAN_JITTER = 0.4
"""In frame intervals."""
COMMAND_WINDOW_SPANS = 1.4
"""The width over which commands are averaged, in spans."""


class DelayEstimate(NamedTuple):
    seconds: float
    explained_variance: float
    """The fraction of the commands' variance that the motion explains, on held-out data."""


def estimate_delay(episodes: Sequence[Episode], latents: Tensor, interface: str) -> DelayEstimate:
    """The lag at which the commands best fit the motion of the per-frame `latents`.

    At a given pose, a command is about linear in acceleration and velocity, for any interface.
    """
    scores = _MotionRegression(episodes, latents, INVERSE_SPAN).compute_inverse_scores()
    inverse_index = int(scores.argmax())
    # Noise makes the inverse fit discount the acceleration, so it mistakes inertia for delay. The
    # forward fit is unbiased for an effort, and for a servo as early as the inverse one is late.
    start, stop = (inverse_index + offset for offset in FORWARD_LAG_RANGE)
    if interface == "position":
        is_on_plateau = 1 - scores <= PLATEAU_ERROR_RATIO * (1 - scores.max())
        start = min(start, int(is_on_plateau.int().argmax()))
    forward = _MotionRegression(episodes, latents, FORWARD_SPAN)
    forward_index = max(
        range(max(start, 0), min(stop, len(LAGS))), key=forward.compute_forward_score
    )
    inverse_index = min(inverse_index, forward_index - FORWARD_LAG_RANGE[0])
    indices = [forward_index] if interface == "effort" else [forward_index, inverse_index]
    return DelayEstimate(round(max(float(LAGS[indices].mean()), 0), 3), float(scores.max()))


class _MotionRegression:
    """Ridge regressions between finite differences of the latent and the commands at each lag."""

    def __init__(self, episodes: Sequence[Episode], latents: Tensor, span: float) -> None:
        stride = max(len(latents) // MAX_SAMPLE_COUNT, 1)
        parts = [_compute_samples(episode, latents, stride, span) for episode in episodes]
        columns = list(map(torch.cat, zip(*parts, strict=True)))
        distances = columns[1].norm(dim=1) * span / 2
        is_slow = distances <= MAX_SPAN_DISTANCE
        if is_slow.float().mean() >= MIN_SLOW_FRACTION:
            columns = [column[is_slow] for column in columns]
        poses, velocities, accelerations, commands = columns
        if len(poses) < MIN_SAMPLE_COUNT:
            raise LarpError(
                f"the recording has {len(poses)} evenly spaced frames, and the delay estimate "
                f"needs {MIN_SAMPLE_COUNT}; run `larp doctor`"
            )
        size = poses.shape[1]
        count = min(MAX_FEATURE_COUNT, len(poses) // (SAMPLES_PER_FEATURE * size) + 1)
        generator = torch.Generator().manual_seed(0)
        frequencies = torch.randn(size, count, generator=generator) * FEATURE_BANDWIDTH / size**0.5
        phases = 6.3 * torch.rand(count, generator=generator)
        self._pose_features = torch.cos(poses @ frequencies + phases)
        self._accelerations = (accelerations / accelerations.std()).clamp(-4, 4)
        self._commands = (commands - commands.mean(dim=0)) / (commands.std(dim=0) + 1e-9)
        velocities = velocities / velocities.std()
        passive_terms = [
            velocities,  # Damping.
            torch.tanh(5 * velocities),  # Dry friction.
            velocities.square().mean(dim=1, keepdim=True),  # The curvature of the latent's path.
            torch.ones(len(poses), 1),  # Gravity.
        ]
        self._passive_features = self._expand_by_pose(torch.cat(passive_terms, dim=1))

    def compute_inverse_scores(self) -> Tensor:
        """The held-out R^2 of the commands from the motion, at each lag."""
        inputs = torch.cat([self._passive_features, self._expand_by_pose(self._accelerations)], 1)
        targets = self._commands.flatten(1)
        residuals = CrossValidatedRidge(inputs, ridge=20).compute_residuals(targets)
        return 1 - residuals.square().clamp(max=9).mean(dim=0).view(len(LAGS), -1).mean(dim=1)

    def compute_forward_score(self, lag_index: int) -> float:
        """The acceleration's sum of squares that only the commands at this lag explain."""
        inputs = self._expand_by_pose(self._commands[:, lag_index])
        inputs = inputs - self._passive_features @ (self._passive_inverse @ inputs)
        weights = compute_ridge_inverse(inputs, ridge=1) @ self._accelerations
        return float((inputs @ weights * self._accelerations).sum())

    @cached_property
    def _passive_inverse(self) -> Tensor:
        return compute_ridge_inverse(self._passive_features, ridge=0.1)

    def _expand_by_pose(self, terms: Tensor) -> Tensor:
        """Features that give each term a coefficient which varies smoothly with the pose."""
        return compute_outer_products(self._pose_features, terms)


def _compute_samples(
    episode: Episode, latents: Tensor, stride: int, span: float
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Poses, velocities and accelerations, and the commands, shape (count, lags, motor_count)."""
    times = episode.frame_times
    poses = latents[episode.frame_indices.start : episode.frame_indices.stop]
    interval = float(np.median(np.diff(times)))
    offset = max(round(span / interval), 1)
    span = offset * interval
    indices = np.arange(offset, len(times) - offset, stride)
    shifts = np.array([[-offset], [0], [offset]])
    gaps = np.diff(times[indices + shifts], axis=0)
    is_regular = (np.abs(gaps - span) < MAX_SPAN_JITTER * interval).all(axis=0)
    indices = indices[is_regular]
    backward_gaps, forward_gaps = torch.from_numpy(gaps[:, is_regular, None]).float()
    previous, current, following = poses[torch.from_numpy(indices + shifts)]
    backward = (current - previous) / backward_gaps
    forward = (following - current) / forward_gaps
    window = COMMAND_WINDOW_SPANS * span
    starts = (times[indices, None] - LAGS - window / 2).ravel()
    commands = average_held_signal(episode.command_times, episode.commands, starts, window)
    commands = commands.reshape(len(indices), len(LAGS), episode.commands.shape[1])
    return (
        current,
        backward + forward,
        forward - backward,
        torch.from_numpy(commands).float(),
    )
