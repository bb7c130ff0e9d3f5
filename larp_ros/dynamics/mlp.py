"""The default dynamics model for continuous actions."""

import torch
from torch import Tensor

from larp_ros.config.metadata import ModelMetadata
from larp_ros.data.state import MotionState
from larp_ros.dynamics.second_order import SecondOrderDynamics
from larp_ros.encoders.base import Encoder
from larp_ros.encoders.layers import create_mlp


class MlpDynamics(SecondOrderDynamics):
    def __init__(self, metadata: ModelMetadata, encoder: Encoder) -> None:
        super().__init__(metadata, encoder)
        input_size = self.feature_size + self.sizes.deltas + self.conditioning_size
        self.network = create_mlp(input_size, metadata.training.width, self.sizes.latent)

    def predict_acceleration(
        self, state: MotionState[Tensor], features: Tensor, conditioning: list[Tensor]
    ) -> Tensor:
        velocities = state.deltas / self.velocity_scale
        return self.network(torch.cat([features, velocities, *conditioning], dim=1))
