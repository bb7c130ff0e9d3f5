"""The LARP paper's prediction loss (its equations 1 and 2), and the base of its other losses."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from larp_ros.export.world_model import WorldModel
from larp_ros.training.trainer import Loss
from larp_ros.training.trajectories import DiscreteTrajectories, Sequences

MOVE_COUNT = 3
"""Per sequence."""
METRIC_BATCH_COUNT = 10


class TransitionLoss(Loss):
    """The squared error of the predicted next latent. Under sphering, it is the whole loss."""

    learning_rate = 2e-3
    optimizer = "rmsprop"
    batch_size = 48
    """Sequences."""
    group_size = 1
    """Consecutive sequences of a batch that are from one trajectory."""

    def __init__(
        self, model: WorldModel, trajectories: DiscreteTrajectories, latents: Tensor | None = None
    ) -> None:
        """Fixed per-frame `latents` train only the dynamics. None trains the encoder too."""
        super().__init__()
        self.title = "encoder and dynamics" if latents is None else "dynamics"
        self.trajectories = trajectories
        self.inputs = trajectories.frames if latents is None else latents
        self.dynamics = model.dynamics
        self.encoder = model.encoder if latents is None else nn.Identity()

    def get_trainable_parameters(self) -> Iterable[nn.Parameter]:
        return self.parameters()

    def compute_loss(self) -> Tensor:
        _, latents, predicted = self.sample_predictions()
        return (latents[:, 1:] - predicted).square().mean()

    def sample_predictions(self) -> tuple[Sequences, Tensor, Tensor]:
        """Random sequences, each frame's latent, and the prediction of each but the first."""
        sequences = self.trajectories.sample_sequences(self.batch_size, MOVE_COUNT, self.group_size)
        indices = sequences.frame_indices
        latents = self.encoder(self.inputs[indices.flatten()]).unflatten(0, indices.shape)
        starts = latents[:, :-1]
        deltas = self.dynamics.predict_delta(starts.flatten(0, 1), sequences.commands.flatten(0, 1))
        return sequences, latents, starts + deltas.view_as(starts)

    @torch.no_grad()
    def compute_metrics(self) -> dict[str, float]:
        """The mean error, as a fraction of the mean distance between unrelated latents."""
        batches = [self.sample_predictions()[1:] for _ in range(METRIC_BATCH_COUNT)]
        latents, predicted = map(torch.cat, zip(*batches, strict=True))
        mean_distance = (latents - latents.roll(1, 0)).norm(dim=2).mean()
        mean_error = (latents[:, 1:] - predicted).norm(dim=2).mean()
        return {"prediction_error": float(mean_error / mean_distance)}
