"""The recurrent dynamics model of Enriched Latent Spaces."""

import torch
from torch import Tensor

from larp_ros.config.metadata import ModelMetadata
from larp_ros.data.state import MotionState
from larp_ros.dynamics.second_order import SecondOrderDynamics
from larp_ros.encoders.base import Encoder
from larp_ros.encoders.layers import SequenceLstm


class LstmDynamics(SecondOrderDynamics):
    """Reads the state's history in time order. No hidden state is kept between control steps."""

    def __init__(self, metadata: ModelMetadata, encoder: Encoder) -> None:
        super().__init__(metadata, encoder)
        input_size = self.feature_size + self.sizes.latent + self.conditioning_size
        self.network = SequenceLstm(input_size, metadata.training.width, self.sizes.latent)

    def predict_acceleration(
        self, state: MotionState[Tensor], features: Tensor, conditioning: list[Tensor]
    ) -> Tensor:
        newest_first = []
        latent = state.latent
        for delta in self.split_deltas(state):
            inputs = [self.feature_layer(latent), delta / self.velocity_scale, *conditioning]
            newest_first.append(torch.cat(inputs, dim=1))
            latent = latent - delta
        return self.network(torch.stack(newest_first[::-1], dim=1))
