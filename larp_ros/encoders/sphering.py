"""The LARP paper's sphering representation."""

from torch import Tensor

from larp_ros.config.component_settings import EncoderSettings
from larp_ros.config.view import View
from larp_ros.encoders.layers import Whitening
from larp_ros.encoders.view_cnn import ViewCnnEncoder


class SpheringEncoder(ViewCnnEncoder):
    """A whitening layer rules out a collapsed latent."""

    def __init__(self, view: View, latent_size: int, settings: EncoderSettings) -> None:
        super().__init__(view, latent_size, settings)
        self.sphering = Whitening(latent_size)

    def forward(self, images: Tensor) -> Tensor:
        return self.sphering(self.compute_embeddings(images))
