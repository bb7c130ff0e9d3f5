"""An encoder whose latent is the principal components of blurred colors and edge orientations."""

import torch
from torch import Tensor, nn

from larp_ros.config.component_settings import PCA_LATENT_SIZE, EncoderSettings
from larp_ros.config.view import View
from larp_ros.encoders.base import Encoder
from larp_ros.encoders.photometry import normalize_exposure

GRID_SIZE = 8
BLUR_STD = 0.6
"""In the grid's cells."""
EDGE_CHANNEL_COUNT = 3
ORIENTATION_GAIN = 2
NOISE_ENERGY = 1e-3
"""A squared gradient below this has no orientation."""


class PcaEncoder(Encoder):
    """It is fitted in closed form and tracks no part, so parts may look alike and overlap."""

    blur_matrix: Tensor

    def __init__(self, view: View, latent_size: int, settings: EncoderSettings) -> None:
        super().__init__(view, latent_size, settings)
        centers = (torch.arange(1, view.size - 1) + 0.5) * GRID_SIZE / view.size - 0.5
        offsets = torch.arange(GRID_SIZE)[:, None] - centers
        kernel = (-0.5 * (offsets / BLUR_STD).square()).softmax(dim=1)
        # The product of two far smaller weights would be a denormal number, which is slow.
        self.register_buffer("blur_matrix", kernel * (kernel > 1e-6), persistent=False)
        feature_count = (view.channels + EDGE_CHANNEL_COUNT) * GRID_SIZE**2
        self.projection = nn.Linear(feature_count, latent_size)

    @classmethod
    def get_latent_size(cls, view: View, settings: EncoderSettings) -> int:
        return settings.latent_size or PCA_LATENT_SIZE

    def compute_grid_features(self, images: Tensor) -> Tensor:
        """Each cell's color, edge strength, and cosine and sine of twice the edge's angle; flat."""
        pixels = normalize_exposure(images).contiguous()
        x_slopes = pixels[:, :, 1:-1, 2:] - pixels[:, :, 1:-1, :-2]
        y_slopes = pixels[:, :, 2:, 1:-1] - pixels[:, :, :-2, 1:-1]
        xx, yy, xy = (
            product.sum(dim=1, keepdim=True)
            for product in (x_slopes * x_slopes, y_slopes * y_slopes, x_slopes * y_slopes)
        )
        strengths = (xx + yy + NOISE_ENERGY).sqrt()
        orientations = torch.cat([xx - yy, 2 * xy], dim=1) * (ORIENTATION_GAIN / strengths)
        maps = torch.cat([pixels[:, :, 1:-1, 1:-1], strengths, orientations], dim=1)
        return (self.blur_matrix @ maps @ self.blur_matrix.T).flatten(1)

    def forward(self, images: Tensor) -> Tensor:
        return self.projection(self.compute_grid_features(images))
