"""The default encoder for discrete actions."""

import torch
from torch import Tensor

from larp_ros.config.component_settings import EncoderSettings
from larp_ros.config.view import View
from larp_ros.encoders.thumbnail import Thumbnail
from larp_ros.encoders.view_cnn import ViewCnnEncoder

DEFAULT_EMBEDDING_SIZE = 128
PHASE_PAIR_COUNT = 4
"""Pairs of embedding dimensions that are trained to rotate with the first axis."""


class DescriptorEncoder(ViewCnnEncoder):
    """The latent is a learned embedding followed by a thumbnail."""

    def __init__(self, view: View, latent_size: int, settings: EncoderSettings) -> None:
        thumbnail = Thumbnail(view)
        super().__init__(view, latent_size - thumbnail.size, settings)
        self.thumbnail = thumbnail

    @classmethod
    def get_latent_size(cls, view: View, settings: EncoderSettings) -> int:
        embedding_size = max(settings.latent_size or DEFAULT_EMBEDDING_SIZE, 2 * PHASE_PAIR_COUNT)
        return embedding_size + Thumbnail(view).size

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat([self.compute_embeddings(images), self.thumbnail(images)], dim=1)
