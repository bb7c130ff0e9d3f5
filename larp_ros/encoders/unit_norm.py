"""The encoder for the LARP paper's contrastive loss."""

from torch import Tensor
from torch.nn import functional

from larp_ros.encoders.view_cnn import ViewCnnEncoder


class UnitNormEncoder(ViewCnnEncoder):
    def forward(self, images: Tensor) -> Tensor:
        return functional.normalize(self.compute_embeddings(images))
