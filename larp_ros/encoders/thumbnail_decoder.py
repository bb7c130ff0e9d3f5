"""The decoder whose reconstruction error detects out-of-distribution images."""

import torch
from torch import Tensor, nn

from larp_ros.encoders.photometry import (
    ILLUMINATION_TERM_COUNT,
    THUMBNAIL_SIZE,
    create_illumination_basis,
    create_pooling_matrix,
    normalize_exposure,
    tile_cameras,
    to_channels_first,
)

INPUT_GAIN = 2
OUTPUT_GAIN = 0.2
"""The typical magnitude of a foreground pixel."""


class ThumbnailDecoder(nn.Module):
    """Maps latents to flat foreground thumbnails: images less the background and the lighting."""

    background: Tensor
    illumination_basis: Tensor
    pooling_matrix: Tensor
    anomaly_threshold: Tensor
    """The root mean square reconstruction error at which the anomaly score is 1, per camera."""
    min_energy: Tensor
    """The least `compute_energy` of an image that shows the mechanism. The metadata stores it."""

    def __init__(
        self, image_size: int, latent_size: int, min_energy: float = 0.0, camera_count: int = 1
    ) -> None:
        super().__init__()
        self._camera_count = camera_count
        shape = (3 * camera_count, THUMBNAIL_SIZE**2)
        self.register_buffer("background", torch.ones(shape))
        self.register_buffer("illumination_basis", torch.zeros(*shape, ILLUMINATION_TERM_COUNT))
        self.register_buffer("anomaly_threshold", torch.ones(camera_count).squeeze())
        self.register_buffer("min_energy", torch.tensor(min_energy), persistent=False)
        self.register_buffer("pooling_matrix", create_pooling_matrix(image_size), persistent=False)
        self.layers = nn.Sequential(
            nn.Linear(latent_size, 128),
            nn.SiLU(),
            nn.Linear(128, 64),
            nn.SiLU(),
            nn.Linear(64, self.background.numel()),
        )

    def forward(self, latents: Tensor) -> Tensor:
        return OUTPUT_GAIN * self.layers(INPUT_GAIN * latents)

    def set_background(self, background: Tensor) -> None:
        """`background` is exposure-normalized, shape (size, size, channels)."""
        self.background.copy_(self._pool(to_channels_first(background[None]))[0])
        thumbnail = self.background.T.reshape(THUMBNAIL_SIZE, THUMBNAIL_SIZE, -1)
        self.illumination_basis.copy_(torch.linalg.qr(create_illumination_basis(thumbnail)).Q)

    def compute_thumbnails(self, images: Tensor) -> Tensor:
        """The reconstruction targets, shape (batch, channels * THUMBNAIL_SIZE**2)."""
        residuals = (self._pool(normalize_exposure(images)) - self.background).transpose(0, 1)
        illumination = residuals @ self.illumination_basis @ self.illumination_basis.mT
        return (residuals - illumination).transpose(0, 1).flatten(1)

    def decode_latents(self, latents: Tensor) -> Tensor:
        """Thumbnails with the background, from about 0 to 1, shape (batch, height, width, 3)."""
        pixels = self(latents).view(-1, *self.background.shape) + self.background
        images = pixels.mT.unflatten(1, (THUMBNAIL_SIZE, THUMBNAIL_SIZE))
        return tile_cameras(images) / self.background.max()

    def compute_anomaly_scores(self, images: Tensor, latents: Tensor, margin: float = 1) -> Tensor:
        """Above 1, an image is not the training scene with the mechanism in a training pose.

        `margin` multiplies the tolerated reconstruction error.
        """
        thumbnails = self.compute_thumbnails(images)
        decoded = self(latents)
        errors = self.average_by_camera((thumbnails - decoded).square()).sqrt()
        errors = (errors / (margin * self.anomaly_threshold)).amax(dim=1)
        # An empty scene has a small error, since the decoder outputs little between known poses.
        return torch.maximum(errors, self.min_energy / self.compute_energy(thumbnails, decoded))

    def average_by_camera(self, values: Tensor) -> Tensor:
        """From one value per thumbnail element to shape (batch, camera_count)."""
        return values.unflatten(1, (self._camera_count, -1)).mean(dim=2)

    @staticmethod
    def compute_energy(thumbnails: Tensor, decoded: Tensor) -> Tensor:
        """The root mean square of each thumbnail or of its reconstruction, whichever is less."""
        energies = torch.minimum(thumbnails.square().mean(dim=1), decoded.square().mean(dim=1))
        return (energies + 1e-12).sqrt()

    def _pool(self, pixels: Tensor) -> Tensor:
        """Shape (batch, channels, THUMBNAIL_SIZE**2)."""
        return (self.pooling_matrix.T @ pixels @ self.pooling_matrix).flatten(2)
