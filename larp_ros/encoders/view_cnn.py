"""The convolutional encoder for discrete actions, where the object and the lighting vary."""

from itertools import pairwise

from torch import Tensor, nn

from larp_ros.config.component_settings import EncoderSettings
from larp_ros.config.view import View
from larp_ros.encoders.base import Encoder
from larp_ros.encoders.photometry import standardize_images

CHANNEL_COUNTS = (16, 32, 64)
HIDDEN_SIZE = 256
DEFAULT_LATENT_SIZE = 64


class ViewCnnEncoder(Encoder):
    def __init__(self, view: View, latent_size: int, settings: EncoderSettings) -> None:
        super().__init__(view, latent_size, settings)
        layers: list[nn.Module] = []
        for input_count, output_count in pairwise([view.channels, *CHANNEL_COUNTS]):
            kernel_size = 3 if layers else 4
            layers += [
                nn.Conv2d(input_count, output_count, kernel_size, stride=2, padding=1, bias=False),
                nn.BatchNorm2d(output_count),
                nn.ReLU(),
            ]
        self.layers = nn.Sequential(
            *layers,
            nn.Flatten(),
            nn.Linear(CHANNEL_COUNTS[-1] * (view.size // 8) ** 2, HIDDEN_SIZE),
            nn.BatchNorm1d(HIDDEN_SIZE),
            nn.ReLU(),
            nn.Linear(HIDDEN_SIZE, latent_size),
        )

    @classmethod
    def get_latent_size(cls, view: View, settings: EncoderSettings) -> int:
        return settings.latent_size or DEFAULT_LATENT_SIZE

    def forward(self, images: Tensor) -> Tensor:
        return self.compute_embeddings(images)

    def compute_embeddings(self, images: Tensor) -> Tensor:
        """The network's output, before a subclass normalizes or extends it."""
        return self.layers(standardize_images(images))


def create_mirrored_decoder(latent_size: int, image_size: int, channel_count: int) -> nn.Sequential:
    """The encoder's layers in reverse. The output has the shape (batch, channels, size, size)."""
    map_size = image_size // 8
    layers: list[nn.Module] = [
        nn.Linear(latent_size, HIDDEN_SIZE),
        nn.ReLU(),
        nn.Linear(HIDDEN_SIZE, CHANNEL_COUNTS[-1] * map_size**2),
        nn.Unflatten(1, (CHANNEL_COUNTS[-1], map_size, map_size)),
    ]
    for input_count, output_count in pairwise([*reversed(CHANNEL_COUNTS), channel_count]):
        layers += [nn.ReLU(), nn.ConvTranspose2d(input_count, output_count, 4, stride=2, padding=1)]
    return nn.Sequential(*layers)
