"""Layers that encoders, dynamics models and costs share."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from larp_ros.config.properties import Property

PARAMETER_HEAD_HIDDEN_SIZE = 48


def create_mlp(
    input_size: int, hidden_size: int, output_size: int, hidden_layer_count: int = 2
) -> nn.Sequential:
    layers: list[nn.Module] = []
    for size in [input_size] + [hidden_size] * (hidden_layer_count - 1):
        layers += [nn.Linear(size, hidden_size), nn.SiLU()]
    return nn.Sequential(*layers, nn.Linear(hidden_size, output_size))


def create_normalized_mlp(input_size: int, hidden_size: int, output_size: int) -> nn.Sequential:
    """Layer normalization bounds the output, so a value cannot diverge outside the data."""
    layers: list[nn.Module] = []
    for size in (input_size, hidden_size):
        layers += [nn.Linear(size, hidden_size), nn.LayerNorm(hidden_size), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(hidden_size, output_size))


def create_parameter_head(feature_size: int, parameter_count: int) -> nn.Sequential:
    """Regresses the normalized physical parameters from one image's cue features."""
    return create_mlp(feature_size, PARAMETER_HEAD_HIDDEN_SIZE, parameter_count)


class SequenceLstm(nn.Module):
    """Maps a sequence, shape (batch, length, input_size), to one output, from a zero state."""

    def __init__(self, input_size: int, hidden_size: int, output_size: int) -> None:
        super().__init__()
        self.cell = nn.LSTMCell(input_size, hidden_size)
        self.head = nn.Linear(hidden_size, output_size)

    def forward(self, sequence: Tensor) -> Tensor:
        state = None
        for inputs in sequence.unbind(dim=1):
            state = self.cell(inputs, state)
        assert state
        return self.head(state[0])


class RangeNormalizer(nn.Module):
    """Maps each column's range to [-1, 1], on a log scale where `is_logarithmic`."""

    is_logarithmic: Tensor
    center: Tensor
    half_range: Tensor

    def __init__(
        self, low: list[float], high: list[float], is_logarithmic: list[bool] | None = None
    ) -> None:
        super().__init__()
        mask = torch.tensor(is_logarithmic or [False] * len(low), dtype=torch.bool)
        self._is_linear = not mask.any()
        self.register_buffer("is_logarithmic", mask, persistent=False)
        minimum, maximum = self._apply_log_scale(torch.tensor([low, high]))
        half_range = torch.where(maximum > minimum, (maximum - minimum) / 2, 1)
        self.register_buffer("center", (maximum + minimum) / 2, persistent=False)
        self.register_buffer("half_range", half_range, persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        return (self._apply_log_scale(values) - self.center) / self.half_range

    def denormalize(self, normalized: Tensor) -> Tensor:
        values = normalized * self.half_range + self.center
        return torch.where(self.is_logarithmic, values.exp(), values)

    def _apply_log_scale(self, values: Tensor) -> Tensor:
        if self._is_linear:
            return values
        return torch.where(self.is_logarithmic, values.clamp(min=1e-30).log(), values)


def create_property_normalizer(properties: Mapping[str, Property]) -> RangeNormalizer:
    ranges = properties.values()
    return RangeNormalizer(
        [each.low for each in ranges],
        [each.high for each in ranges],
        [each.is_logarithmic for each in ranges],
    )


class Whitening(nn.Module):
    """Gives a batch zero mean and identity covariance. Eval mode reuses the last statistics."""

    mean: Tensor
    whitening: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("whitening", torch.eye(size))

    def forward(self, values: Tensor) -> Tensor:
        if not self.training:
            return (values - self.mean) @ self.whitening
        mean = values.mean(dim=0)
        covariance = torch.atleast_2d(values.double().T.cov())
        identity = torch.eye(len(mean), dtype=torch.float64)
        # The LARP paper's power iteration is unstable in many dimensions; Cholesky is not.
        ridge = 1e-6 * covariance.trace() / len(mean) * identity
        factor = torch.linalg.cholesky(covariance + ridge)
        whitening = torch.linalg.solve_triangular(factor, identity, upper=False).T.float()
        self.mean = mean.detach()
        self.whitening = whitening.detach()
        return (values - mean) @ whitening

    @torch.no_grad()
    def fit(self, values: Tensor) -> Tensor:
        """Store the statistics of `values`, switch to eval mode, and return them whitened."""
        whitened = self.train()(values)
        self.eval()
        return whitened
