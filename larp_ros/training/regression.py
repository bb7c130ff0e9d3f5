"""Closed-form regression, for the steps of training that need no optimizer."""

import math

import torch
from torch import Tensor
from torch.nn import functional

BLOCK_COUNT = 16
"""Contiguous blocks of rows, which alternate between the two cross-validation folds."""


def compute_ridge_inverse(inputs: Tensor, ridge: float) -> Tensor:
    """The matrix that maps targets to their regression weights."""
    inputs = inputs.double()
    gram = inputs.T @ inputs + ridge * torch.eye(inputs.shape[1])
    return torch.linalg.solve(gram, inputs.T).float()


class CrossValidatedRidge:
    """Fits any number of targets from the same inputs, with an intercept."""

    def __init__(self, inputs: Tensor, ridge: float) -> None:
        """`inputs`, shape (count, size), are in time order."""
        self._inputs = functional.pad(inputs, (0, 1), value=1)
        is_even_block = torch.arange(len(inputs)) * BLOCK_COUNT // len(inputs) % 2 == 0
        self._folds = [
            (is_training, compute_ridge_inverse(self._inputs[is_training], ridge))
            for is_training in (is_even_block, ~is_even_block)
        ]

    def compute_residuals(self, targets: Tensor) -> Tensor:
        """Each row of `targets` less its prediction from the fold that excludes it."""
        residuals = targets.clone()
        for is_training, inverse in self._folds:
            residuals[~is_training] -= self._inputs[~is_training] @ (inverse @ targets[is_training])
        return residuals


def compute_fourier_features(values: Tensor, count: int, bandwidth: float = 1.0) -> Tensor:
    """Random Fourier features, shape (rows, count). `bandwidth` is per total standard deviation."""
    generator = torch.Generator().manual_seed(0)
    centered = values - values.mean(dim=0)
    frequencies = torch.randn(values.shape[1], count, generator=generator) * bandwidth
    phases = math.tau * torch.rand(count, generator=generator)
    return torch.cos(centered @ frequencies / centered.var(dim=0).sum().sqrt() + phases)


def compute_outer_products(first: Tensor, second: Tensor) -> Tensor:
    """Per row, the product of each pair of columns."""
    return (first[..., :, None] * second[..., None, :]).flatten(-2)
