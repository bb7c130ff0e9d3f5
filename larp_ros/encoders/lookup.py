"""A nearest-neighbor encoder, for embeddings that exist only for the training images."""

from typing import Any

import torch
from torch import Tensor

from larp_ros.config.component_settings import EncoderSettings
from larp_ros.config.view import View
from larp_ros.encoders.base import Encoder
from larp_ros.encoders.thumbnail import Thumbnail


class LookupEncoder(Encoder):
    """Returns the stored latent of the image with the nearest thumbnail."""

    keys: Tensor
    latents: Tensor

    def __init__(self, view: View, latent_size: int, settings: EncoderSettings) -> None:
        super().__init__(view, latent_size, settings)
        self.thumbnail = Thumbnail(view)
        self.register_buffer("keys", torch.zeros(0, self.thumbnail.size))
        self.register_buffer("latents", torch.zeros(0, latent_size))
        self.register_load_state_dict_pre_hook(LookupEncoder._resize_table)

    def set_table(self, images: Tensor, latents: Tensor) -> None:
        self.keys = self.thumbnail(images)
        self.latents = latents

    def forward(self, images: Tensor) -> Tensor:
        similarities = 2 * self.thumbnail(images) @ self.keys.T - self.keys.square().sum(dim=1)
        return self.latents[similarities.argmax(dim=1)]

    def _resize_table(self, state_dict: dict[str, Tensor], prefix: str, *_: Any) -> None:
        """Only the stored tensors give the number of rows."""
        row_count = len(state_dict.get(f"{prefix}keys", ()))
        self.keys = torch.zeros(row_count, self.keys.shape[1])
        self.latents = torch.zeros(row_count, self.latents.shape[1])
