"""A fixed image descriptor, which needs no training."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from larp_ros.config.view import View
from larp_ros.encoders.photometry import THUMBNAIL_SIZE, create_pooling_matrix, standardize_images


class Thumbnail(nn.Module):
    """Maps images to flat, standardized thumbnails with a norm of about 1."""

    pooling_matrix: Tensor
    gradient_matrix: Tensor

    def __init__(self, view: View) -> None:
        super().__init__()
        self.size = view.channels * THUMBNAIL_SIZE**2
        (gradient_matrix,) = torch.gradient(torch.eye(THUMBNAIL_SIZE), dim=0)
        self.register_buffer("pooling_matrix", create_pooling_matrix(view.size), persistent=False)
        self.register_buffer("gradient_matrix", gradient_matrix, persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        pooled = self.pooling_matrix.T @ standardize_images(images) @ self.pooling_matrix
        return pooled.flatten(1) / self.size**0.5

    def compare(self, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
        """Compare each pair of thumbnails, of shapes (batch, n, size) and (batch, m, size).

        Returns:
            The distances, and the signed fraction of each that an in-plane rotation explains.
            Both have the shape (batch, n, m).
        """
        squared_norms = first.square().sum(2)[..., None] + second.square().sum(2)[:, None]
        distances = (squared_norms - 2 * first @ second.mT).relu().sqrt()
        rotations = self._project_on_rotation(first, second)
        rotations = rotations - self._project_on_rotation(second, first).mT
        return distances, rotations / (distances + 0.01)

    def compute_gradients(self, grids: Tensor) -> tuple[Tensor, Tensor]:
        """Along x and along y, of thumbnails whose last two axes are the rows and the columns."""
        return grids @ self.gradient_matrix.T, self.gradient_matrix @ grids

    def _project_on_rotation(self, origins: Tensor, targets: Tensor) -> Tensor:
        """Each target's offset from each origin, along that origin's tangent under rotation."""
        grids = origins.unflatten(2, (-1, THUMBNAIL_SIZE, THUMBNAIL_SIZE))
        coordinates = torch.linspace(-1, 1, THUMBNAIL_SIZE)
        x_gradients, y_gradients = self.compute_gradients(grids)
        tangents = x_gradients * coordinates[:, None] - y_gradients * coordinates
        tangents = functional.normalize(tangents.flatten(2), dim=2)
        return tangents @ targets.mT - (tangents * origins).sum(dim=2, keepdim=True)
