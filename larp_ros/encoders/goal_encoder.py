"""A second encoder for goal images, which have no joint positions and may have other light."""

import torch
from torch import Tensor, nn

from larp_ros.config.metadata import ModelMetadata
from larp_ros.encoders.controllable import ControllableEncoder

TRUST_EXPONENT = 3


class GoalEncoder(nn.Module):
    """Ignores shadows. The primary encoder reads them, for depth, so it is more precise."""

    tolerance: Tensor
    """The distance between the two encoders' latents that is usual in the training light."""

    def __init__(self, metadata: ModelMetadata) -> None:
        super().__init__()
        self.encoder = ControllableEncoder.from_metadata(
            metadata.replace_fields(observed_joints=[])
        )
        self.register_buffer("tolerance", torch.zeros(()))

    def forward(self, images: Tensor, primary_latents: Tensor | None = None) -> Tensor:
        """Any `primary_latents` are used as far as they agree with this encoder's."""
        latents = self.encoder(images)
        if primary_latents is None:
            return latents
        offsets = primary_latents - latents
        distances = (offsets.square().sum(dim=1, keepdim=True) + 1e-12).sqrt()
        return latents + offsets * (self.tolerance / distances).clamp(max=1) ** TRUST_EXPONENT
