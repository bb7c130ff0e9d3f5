"""The variational autoencoder of Enriched Latent Spaces, scaled down for a CPU."""

from collections.abc import Callable

import torch
from torch import Tensor

from larp_ros.config.component_settings import VAE_LATENT_SIZE, EncoderSettings
from larp_ros.config.view import View
from larp_ros.encoders.base import Encoder
from larp_ros.encoders.cnn import INPUT_GAIN, create_convolutions
from larp_ros.encoders.view_cnn import create_mirrored_decoder

LOG_VARIANCE_BOUNDS = (-12, 4)


class Vae(Encoder):
    """The latent is the posterior's mean."""

    allows_unused_dimensions = True
    mean_image: Tensor
    """From 0 to 1. The networks learn only the difference from it."""

    def __init__(self, view: View, latent_size: int, settings: EncoderSettings) -> None:
        super().__init__(view, latent_size, settings)
        self.register_buffer("mean_image", torch.full((view.size, view.size, view.channels), 0.5))
        self.layers = create_convolutions(view.size, view.channels, 2 * latent_size)
        self.decoder = create_mirrored_decoder(latent_size, view.size, view.channels)

    @classmethod
    def get_latent_size(cls, view: View, settings: EncoderSettings) -> int:
        return settings.latent_size or VAE_LATENT_SIZE

    def forward(self, images: Tensor) -> Tensor:
        return self.compute_posterior(images)[0]

    def get_decoder(self) -> Callable[[Tensor], Tensor]:
        return self.decode_latents

    def compute_posterior(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the log variance, each of shape (batch, latent_size)."""
        inputs = INPUT_GAIN * (images / 255 - self.mean_image).permute(0, 3, 1, 2)
        mean, log_variance = self.layers(inputs).chunk(2, dim=1)
        return mean, log_variance.clamp(*LOG_VARIANCE_BOUNDS)

    def decode_latents(self, latents: Tensor) -> Tensor:
        """Images from 0 to 1, shape (batch, size, size, channels)."""
        return self.decode_logits(latents).sigmoid()

    def decode_logits(self, latents: Tensor) -> Tensor:
        return self.decoder(latents).permute(0, 2, 3, 1) + self.mean_image.logit(1e-3)
