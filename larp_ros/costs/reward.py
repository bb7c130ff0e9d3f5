"""The cost that is learned from rewards."""

import torch
from torch import Tensor

from larp_ros.config.metadata import ModelMetadata
from larp_ros.costs.base import ContinuousCost
from larp_ros.data.state import Context, MotionState
from larp_ros.dynamics.second_order import SecondOrderDynamics
from larp_ros.encoders.layers import create_mlp

HIDDEN_SIZE = 48


class RewardCost(ContinuousCost):
    """The best reward in the data less the predicted one. The network predicts its square root."""

    def __init__(self, metadata: ModelMetadata, dynamics: SecondOrderDynamics) -> None:
        super().__init__(metadata, dynamics)
        self._compute_motion_features = dynamics.compute_motion_features
        input_size = dynamics.feature_size + dynamics.sizes.deltas + metadata.command.motor_count
        self.network = create_mlp(input_size, HIDDEN_SIZE, 1)

    def forward(
        self, state: MotionState[Tensor], action: Tensor, context: Context[Tensor]
    ) -> Tensor:
        return self.terminal_value.cost_scale * self.predict_root(state, action).square()

    def predict_root(self, state: MotionState[Tensor], action: Tensor) -> Tensor:
        """The square root of the cost over `cost_scale`, shape (batch,)."""
        inputs = [*self._compute_motion_features(state), self.normalize_action(action)]
        return self.network(torch.cat(inputs, dim=1))[:, 0]
