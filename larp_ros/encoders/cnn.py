"""A small encoder for simulators with a plain scene, and the one that sim-to-real transfer uses."""

import torch
from torch import Tensor, nn

from larp_ros.config.component_settings import EncoderSettings
from larp_ros.config.view import View
from larp_ros.encoders.base import Encoder
from larp_ros.encoders.photometry import normalize_exposure

INPUT_GAIN = 4
"""Scales a difference from the background to a magnitude of about 1."""


def create_convolutions(image_size: int, channel_count: int, output_size: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(channel_count, 16, 4, stride=2, padding=1),
        nn.SiLU(),
        nn.Conv2d(16, 32, 4, stride=2, padding=1),
        nn.SiLU(),
        nn.Conv2d(32, 32, 4, stride=2, padding=1),
        nn.SiLU(),
        nn.Flatten(),
        nn.Linear(32 * (image_size // 8) ** 2, 64),
        nn.SiLU(),
        nn.Linear(64, output_size),
    )


class CnnEncoder(Encoder):
    """A small convolutional network on the image's difference from the background."""

    background: Tensor

    def __init__(self, view: View, latent_size: int, settings: EncoderSettings) -> None:
        super().__init__(view, latent_size, settings)
        self.register_buffer("background", torch.ones(view.size, view.size, 3))
        self.layers = create_convolutions(view.size, 3, latent_size)

    def forward(self, images: Tensor) -> Tensor:
        foreground = normalize_exposure(images) - self.background.permute(2, 0, 1)
        return self.layers(INPUT_GAIN * foreground)

    def set_background(self, background: Tensor) -> None:
        self.background.copy_(background)
