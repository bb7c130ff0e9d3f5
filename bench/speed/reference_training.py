"""Training time of the Enriched Latent Spaces method on the pendulum, in plain torch.

The VAE is that of World Models, trained on 10,000 images of 64 x 64 pixels. The paper gives neither
a batch size nor the predictors' sizes and epochs, so these are typical values.
"""

import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from larp_ros.config.rig import load_rig
from larp_ros.data.signals import Floats
from larp_ros.encoders.layers import create_mlp
from larp_ros.training.collection import collect_dataset
from larp_ros.training.trainer import ignore_progress

EPOCH_COUNT = 100
"""Epochs of each network."""
TIMED_VAE_EPOCH_COUNT = 3
"""VAE epochs that are run. Their duration is extrapolated to `EPOCH_COUNT`."""
BATCH_SIZE = 100
LATENT_SIZE = 8
HISTORY_LENGTH = 3
"""Latents in the input of each predictor."""
HIDDEN_SIZE = 96
"""Units in each hidden layer of the predictors."""


class WorldModelsVae(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Conv2d(3, 32, 4, stride=2),
            nn.ReLU(),
            nn.Conv2d(32, 64, 4, stride=2),
            nn.ReLU(),
            nn.Conv2d(64, 128, 4, stride=2),
            nn.ReLU(),
            nn.Conv2d(128, 256, 4, stride=2),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(1024, 2 * LATENT_SIZE),
        )
        self.decoder = nn.Sequential(
            nn.Linear(LATENT_SIZE, 1024),
            nn.Unflatten(1, (1024, 1, 1)),
            nn.ConvTranspose2d(1024, 128, 5, stride=2),
            nn.ReLU(),
            nn.ConvTranspose2d(128, 64, 5, stride=2),
            nn.ReLU(),
            nn.ConvTranspose2d(64, 32, 6, stride=2),
            nn.ReLU(),
            nn.ConvTranspose2d(32, 3, 6, stride=2),
        )

    def compute_loss(self, images: Tensor) -> Tensor:
        """Return the mean negative ELBO of `images` in [0, 1], shape (batch, 3, 64, 64)."""
        mean, log_variance = self.encoder(images).chunk(2, dim=1)
        logits = self.decoder(mean + torch.randn_like(mean) * (log_variance / 2).exp())
        reconstruction_loss = functional.binary_cross_entropy_with_logits(
            logits, images, reduction="sum"
        )
        kl_loss = (mean.square() + log_variance.exp() - 1 - log_variance).sum() / 2
        return (reconstruction_loss + kl_loss) / len(images)


def _measure_training_time(
    network: nn.Module,
    compute_loss: Callable[[Tensor], Tensor],
    sample_count: int,
    epoch_count: int,
) -> float:
    """Train with Adam, and return the seconds taken. `compute_loss` takes a batch's indices."""
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    start_time = time.monotonic()
    for _ in range(epoch_count):
        for indices in torch.randperm(sample_count).split(BATCH_SIZE):
            optimizer.zero_grad()
            compute_loss(indices).backward()
            optimizer.step()
    return time.monotonic() - start_time


def _measure_regression_time(inputs: Tensor, targets: Tensor) -> float:
    network = create_mlp(inputs.shape[1], HIDDEN_SIZE, targets.shape[1])

    def compute_loss(indices: Tensor) -> Tensor:
        return functional.mse_loss(network(inputs[indices]), targets[indices])

    return _measure_training_time(network, compute_loss, len(inputs), EPOCH_COUNT)


def _stack_transitions(signals: list[Floats]) -> Tensor:
    """Return each episode's values at the steps with a full history, shape (transitions, 1)."""
    values = np.concatenate([signal[HISTORY_LENGTH - 1 : -1] for signal in signals])
    return torch.tensor(values, dtype=torch.float32).view(-1, 1)


def measure_stage_durations() -> dict[str, float]:
    """Return the seconds for data collection, the VAE, and the latent and reward predictors."""
    start_time = time.monotonic()
    rig = load_rig("pendulum-cue")
    training = rig.training.replace_fields(image_size=64, episode=10)
    dataset = collect_dataset(rig.replace_fields(training=training), 0, ignore_progress)
    images = torch.from_numpy(dataset.frames).permute(0, 3, 1, 2) / 255
    vae = WorldModelsVae()
    collection_time = time.monotonic() - start_time

    vae_time = _measure_training_time(
        vae, lambda indices: vae.compute_loss(images[indices]), len(images), TIMED_VAE_EPOCH_COUNT
    )

    with torch.no_grad():
        means = [vae.encoder(batch)[:, :LATENT_SIZE] for batch in images.split(BATCH_SIZE)]
    latents = torch.cat(means).view(len(dataset.episodes), -1, LATENT_SIZE)
    histories = latents[:, :-1].unfold(1, HISTORY_LENGTH, 1).flatten(2).flatten(0, 1)
    next_latents = latents[:, HISTORY_LENGTH:].flatten(0, 1)
    actions = _stack_transitions([episode.commands for episode in dataset.episodes])
    rewards = _stack_transitions([np.asarray(episode.rewards) for episode in dataset.episodes])
    inputs = torch.cat([histories, actions], dim=1)
    dynamics_time = _measure_regression_time(inputs, next_latents)
    reward_time = _measure_regression_time(inputs, rewards)
    return {
        "collecting": collection_time,
        "vae": vae_time * EPOCH_COUNT / TIMED_VAE_EPOCH_COUNT,
        "predictors": dynamics_time + reward_time,
    }
