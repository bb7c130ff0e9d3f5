"""Linear projections of images and silhouettes onto a latent, in closed form."""

import math

import torch
from torch import Tensor, nn

from larp_ros.config.component_settings import MAX_LATENT_SIZE

FOURIER_FEATURE_COUNT = 700
MAX_PAIR_COUNT = 40_000
BATCH_SIZE = 4096
FULL_WEIGHT_QUANTILE = 0.7
"""Of the speed. Slower pairs are down-weighted: a resting pose would be the slowest feature."""
RIDGE_FRACTION = 1e-3
WHITENING_EXPONENT = 0.25
"""Of a component's variance. Full whitening, with 0.5, would amplify the noise."""


def compute_principal_components(silhouettes: Tensor, sample_weights: Tensor) -> Tensor:
    """For heavily blurred silhouettes, the first two are the centroid."""
    weights = sample_weights[:, None] / sample_weights.sum()
    centered = silhouettes - (weights * silhouettes).sum(dim=0)
    variances, axes = torch.linalg.eigh((centered.T @ (weights * centered)).double())
    return centered @ _create_whitening(axes, variances)


def compute_slow_features(silhouettes: Tensor, sample_weights: Tensor, pairs: Tensor) -> Tensor:
    """Slow feature analysis on random Fourier features, over frame `pairs` of shape (2, count).

    The closed form has no local minimum with aliasing. For an arm, the features are close to the
    sine and cosine of each joint. The centroid would confuse elbow up with elbow down.
    """
    centered = silhouettes - silhouettes.mean(dim=0)
    generator = torch.Generator().manual_seed(0)
    frequencies = torch.randn(centered.shape[1], FOURIER_FEATURE_COUNT, generator=generator)
    frequencies /= centered.var(dim=0).sum().sqrt()
    phases = math.tau * torch.rand(FOURIER_FEATURE_COUNT, generator=generator)

    def compute_features(rows: Tensor) -> Tensor:
        return torch.cos(rows @ frequencies + phases)

    first, second = pairs[:, :: pairs.shape[1] // MAX_PAIR_COUNT + 1]
    speeds = (silhouettes[second] - silhouettes[first]).norm(dim=1)
    speed_weights = (speeds / speeds.quantile(FULL_WEIGHT_QUANTILE)).clamp(max=1).square()
    weights = sample_weights[first] * speed_weights
    weights = weights[:, None] / weights.sum()
    features = compute_features(centered[first])
    mean = (weights * features).sum(dim=0)
    deviations = features - mean
    deltas = compute_features(centered[second]) - features
    covariance = (deviations.T @ (weights * deviations)).double()
    delta_covariance = (deltas.T @ (weights * deltas)).double()
    ridge = RIDGE_FRACTION * delta_covariance.diagonal().mean() * torch.eye(FOURIER_FEATURE_COUNT)
    variances, directions = solve_generalized_eigenproblem(covariance, delta_covariance + ridge)
    projection = _create_whitening(directions, variances)
    batches = centered.split(BATCH_SIZE)
    return torch.cat([(compute_features(batch) - mean) @ projection for batch in batches])


def solve_generalized_eigenproblem(covariance: Tensor, reference: Tensor) -> tuple[Tensor, Tensor]:
    """Ascending variances, and their directions as columns, each of variance 1 in `reference`."""
    inverse_root = torch.linalg.cholesky(reference).inverse()
    variances, axes = torch.linalg.eigh(inverse_root @ covariance @ inverse_root.T)
    return variances, inverse_root.T @ axes


def _create_whitening(axes: Tensor, variances: Tensor) -> Tensor:
    """From eigenvectors and eigenvalues in ascending order."""
    return (axes / variances.clamp(min=1e-18).sqrt()).flip(1)[:, :MAX_LATENT_SIZE].float()


def fit_rotation(values: Tensor, targets: Tensor) -> Tensor:
    """The orthogonal matrix that maps the rows of `values` nearest to `targets` (Procrustes)."""
    left, _, right = torch.linalg.svd(values.T @ targets)
    return left @ right


@torch.no_grad()
def fit_projection(layer: nn.Linear, inputs: Tensor, keeps_axes: bool) -> None:
    """Make `layer` give the principal components of `inputs`, with a mean variance of 1.

    `keeps_axes` rotates and shifts them onto its present outputs, which networks already read.
    """
    mean = inputs.mean(dim=0)
    centered = inputs - mean
    variances, axes = torch.linalg.eigh(centered.T.cov().double())
    variances = variances.clamp(min=RIDGE_FRACTION * variances[-1])
    weights = (axes / variances**WHITENING_EXPONENT)[:, -layer.out_features :].float()
    weights /= (centered @ weights).std()
    bias = torch.zeros(layer.out_features)
    if keeps_axes:
        weights = weights @ fit_rotation(centered @ weights, centered @ layer.weight.T)
        bias = layer(mean)
    layer.weight.copy_(weights.T)
    layer.bias.copy_(bias - mean @ weights)
