"""Turns joint positions, in any unit, into features on the scale of a keypoint's."""

import math

import torch
from torch import Tensor, nn

FEATURE_STD = 0.4
WRAP_PERIODS = (math.tau, 360.0)
WRAP_FRACTION = 0.9
"""A joint wraps if it stays within one period, and a step covers this much of it."""
LINEAR_PERIOD_FACTOR = 20
"""The period of any other joint, in ranges. Its sine is then almost linear."""


class JointFeatures(nn.Module):
    """A sine and a cosine per joint, so that one that wraps or revolves has no discontinuity."""

    centers: Tensor
    frequencies: Tensor
    scales: Tensor

    def __init__(self, joint_count: int) -> None:
        super().__init__()
        self.register_buffer("centers", torch.zeros(joint_count))
        self.register_buffer("frequencies", torch.ones(joint_count))
        self.register_buffer("scales", torch.ones(joint_count))

    def forward(self, positions: Tensor) -> Tensor:
        """From shape (batch, joint_count) to (batch, 2 * joint_count)."""
        angles = (positions - self.centers) * self.frequencies
        return torch.cat([self.scales * angles.sin(), self.scales * (angles.cos() - 1)], dim=1)

    def unwrap(self, positions: Tensor) -> Tensor:
        """The equivalent positions within half a period of each joint's center."""
        turns = ((positions - self.centers) * self.frequencies / math.tau).round()
        return positions - torch.where(turns != 0, turns * math.tau / self.frequencies, 0)

    def fit(self, positions: Tensor, may_revolve: bool) -> None:
        """With `may_revolve`, a joint that spans over 2 pi turns freely, in radians."""
        ranges = positions.amax(dim=0) - positions.amin(dim=0)
        max_steps = positions.diff(dim=0).abs().amax(dim=0)
        periods = torch.where(ranges > 0, LINEAR_PERIOD_FACTOR * ranges, torch.inf)
        periods[(ranges > math.tau) & may_revolve] = math.tau
        for period in WRAP_PERIODS:
            periods[(max_steps > WRAP_FRACTION * period) & (ranges < 1.01 * period)] = period
        self.frequencies.copy_(math.tau / periods)
        self.centers.copy_(positions.median(dim=0).values)
        self.scales.fill_(1)
        variances = self(positions).var(dim=0).view(2, -1).sum(dim=0)
        self.scales.copy_(FEATURE_STD / (variances + 1e-9).sqrt())
