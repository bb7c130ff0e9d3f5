"""The encoder interface."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, Self

from torch import Tensor, nn

from larp_ros.config.component_settings import EncoderSettings
from larp_ros.config.metadata import ModelMetadata
from larp_ros.config.view import View


class Encoder(nn.Module, ABC):
    """A subclass creates its layers and implements `forward`. The other methods are optional."""

    allows_unused_dimensions: ClassVar[bool] = False
    """Whether a latent dimension with no variance is expected, and not a sign of collapse."""
    is_pretrained: ClassVar[bool] = False
    """Whether an earlier stage trains it, so that training with the dynamics only refines it."""
    regresses_cues: ClassVar[bool] = False
    """Whether `compute_outputs` has the normalized properties, so no other head is needed."""

    def __init__(self, view: View, latent_size: int, settings: EncoderSettings) -> None:
        super().__init__()
        self.cue_feature_size = latent_size

    @abstractmethod
    def forward(self, images: Tensor) -> Tensor:
        """Map images in [0, 255], shape (batch, size, size, channels), to (batch, latent_size)."""

    def compute_outputs(self, images: Tensor, *joint_positions: Tensor) -> dict[str, Tensor]:
        """The `latent`, and any `anomaly_score` or `cues` that the encoder itself gives."""
        return {"latent": self(images, *joint_positions)}

    @classmethod
    def from_metadata(cls, metadata: ModelMetadata) -> Self:
        return cls(metadata.view, metadata.latent_size, metadata.training)

    @classmethod
    def get_latent_size(cls, view: View, settings: EncoderSettings) -> int | None:
        """None lets a training stage choose it from the data."""
        return settings.latent_size

    def set_background(self, background: Tensor) -> None:
        """Receive the exposure-normalized static scene, shape (size, size, 3), before training."""

    def create_feature_layer(self) -> nn.Module:
        """A fixed map from a latent to the features that the dynamics model and the costs read."""
        return nn.Identity()

    def extract_cue_features(self, images: Tensor, latents: Tensor) -> Tensor:
        """The input of the parameter head, shape (batch, cue_feature_size)."""
        return latents

    def get_decoder(self) -> Callable[[Tensor], Tensor] | None:
        """The encoder's own map from latents to images from 0 to 1, if it has one."""
        return None
