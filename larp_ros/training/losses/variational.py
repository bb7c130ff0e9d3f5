"""The VAE's losses in Enriched Latent Spaces: three for the reconstruction, three for the KL."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from larp_ros.config.training import TrainingSettings
from larp_ros.encoders.vae import Vae
from larp_ros.training.trainer import Loss

BATCH_SIZE = 64
PAIR_COUNT = BATCH_SIZE // 2
MEAN_IMAGE_SAMPLE_COUNT = 2000
PAPER_PIXEL_COUNT = 64 * 64
"""The reconstruction loss is scaled to this many pixels, so that beta matches the paper's."""
FREE_NATS = 0.5
"""Per latent dimension, under the clipped KL term."""
FINAL_CAPACITY = 25.0
"""In nats."""
STATIC_KL_WEIGHT = 0.02
"""One sample of a static dimension serves a whole episode, so its KL term is nearly free."""
INVARIANCE_WEIGHT = 100.0
JERK_WEIGHT = 30.0
JERK_BATCH_SIZE = 12


class VariationalLoss(Loss):
    """The negative evidence lower bound, with optional static latent dimensions.

    Each frame is decoded with the static dimensions of another frame of its episode. So they can
    encode only what is constant within an episode, and that needs no labels.
    """

    title = "VAE"
    learning_rate = 3e-3
    step: Tensor

    def __init__(
        self, vae: Vae, frames: Tensor, episode_bounds: Tensor, settings: TrainingSettings
    ) -> None:
        """`episode_bounds`, shape (count, 2), has each episode's first and last frame index."""
        super().__init__()
        self.vae = vae
        self.frames = frames
        self.episode_bounds = episode_bounds
        self.settings = settings
        self._static_size: int = settings.steady_units
        sample = frames[:: len(frames) // MEAN_IMAGE_SAMPLE_COUNT + 1]
        vae.mean_image.copy_(sample.float().mean(dim=0) / 255)
        self.register_buffer("step", torch.zeros(()))

    def get_trainable_parameters(self) -> Iterable[nn.Parameter]:
        return self.vae.parameters()

    def compute_loss(self) -> Tensor:
        self.step += 1
        lengths = self.episode_bounds.diff()[:, 0] + 1.0
        first, last = self.episode_bounds[lengths.multinomial(PAIR_COUNT, replacement=True)].T
        pairs = first + (torch.rand(2, PAIR_COUNT) * (last - first + 1)).long()
        images = self.frames[pairs.flatten()]
        mean, log_variance = self.vae.compute_posterior(images)
        samples = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        latents = self._swap_static_dimensions(samples, PAIR_COUNT)
        kl_loss = self._compute_kl_loss(mean, log_variance)
        logits = self.vae.decode_logits(latents)
        loss = self._compute_reconstruction_loss(logits, images / 255) + kl_loss
        # Early in training, the easiest way to be invariant would be to encode nothing.
        if self._static_size and self.step > self.settings.joint_steps / 2:
            loss = loss + INVARIANCE_WEIGHT * self._compute_invariance_loss(mean[:PAIR_COUNT])
            bounds = (first[:JERK_BATCH_SIZE], last[:JERK_BATCH_SIZE])
            loss = loss + JERK_WEIGHT * self._compute_jerk_loss(*bounds)
        return loss

    def _swap_static_dimensions(self, latents: Tensor, shift: int) -> Tensor:
        """Give each row the static dimensions of the row `shift` before it."""
        static = latents[:, : self._static_size].roll(shift, 0)
        return torch.cat([static, latents[:, self._static_size :]], dim=1)

    def _compute_reconstruction_loss(self, logits: Tensor, images: Tensor) -> Tensor:
        if self.settings.reconstruction == "bce":
            errors = functional.binary_cross_entropy_with_logits(logits, images, reduction="none")
        elif self.settings.reconstruction == "l2":
            errors = (logits.sigmoid() - images).square()
        else:
            errors = (logits.sigmoid() - images).abs()
        return PAPER_PIXEL_COUNT * errors.sum(dim=3).mean()

    def _compute_kl_loss(self, mean: Tensor, log_variance: Tensor) -> Tensor:
        divergences = (mean.square() + log_variance.exp() - 1 - log_variance).mean(dim=0) / 2
        static_kl = divergences[: self._static_size].sum()
        kl = divergences[self._static_size :].sum() + STATIC_KL_WEIGHT * static_kl
        progress = float(self.step) / self.settings.joint_steps
        if self.settings.kl == "clipped":
            return kl.clamp(min=FREE_NATS * len(divergences))
        if self.settings.kl == "capacity":
            return self.settings.beta * (kl - FINAL_CAPACITY * progress).abs()
        return self.settings.beta ** (1 - progress) * kl

    def _compute_invariance_loss(self, latents: Tensor) -> Tensor:
        """The dynamic dimensions' change when an image is redrawn with other static ones."""
        with torch.no_grad():
            images = 255 * self.vae.decode_latents(self._swap_static_dimensions(latents, 1))
        dynamic = latents[:, self._static_size :]
        changes = (self.vae(images)[:, self._static_size :] - dynamic).square().sum(dim=1)
        return changes.mean() / (dynamic.var(dim=0).sum() + 0.1)

    def _compute_jerk_loss(self, first: Tensor, last: Tensor) -> Tensor:
        """The dynamic dimensions' third difference in time, which is mostly encoder noise."""
        starts = first + (torch.rand(len(first)) * (last - first - 2)).long()
        indices = starts + torch.arange(4)[:, None]
        dynamic = self.vae(self.frames[indices.flatten()])[:, self._static_size :]
        jerks = dynamic.unflatten(0, indices.shape).diff(n=3, dim=0).square().sum(dim=2)
        return ((jerks + 1e-5) / (dynamic.var(dim=0).sum() + 0.1)).sqrt().mean()
