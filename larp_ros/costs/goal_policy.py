"""The policy whose cost-to-go is `GoalMetricCost`'s terminal value."""

import torch
from torch import Tensor

from larp_ros.config.metadata import ModelMetadata
from larp_ros.costs.policy import BoundedPolicy
from larp_ros.data.state import Context, MotionState
from larp_ros.dynamics.second_order import SecondOrderDynamics
from larp_ros.encoders.layers import create_mlp

HIDDEN_SIZE = 64
OFFSET_GAIN = 3
"""Of the offset from the goal, before it is squashed as an input of a network."""


class GoalPolicy(BoundedPolicy):
    """Linear feedback whose gains a network predicts."""

    def __init__(self, metadata: ModelMetadata, dynamics: SecondOrderDynamics) -> None:
        super().__init__(metadata, dynamics)
        self._normalize_velocity = dynamics.normalize_velocity
        self._latent_size = size = metadata.latent_size
        motor_count = metadata.command.motor_count
        input_size = 4 * size + motor_count + len(metadata.properties)
        self.network = create_mlp(input_size, HIDDEN_SIZE, motor_count * (2 * size + 1))

    def forward(self, state: MotionState[Tensor], context: Context[Tensor]) -> Tensor:
        """The action before `to_action` bounds it, shape (batch, motor_count)."""
        offset = torch.tanh(OFFSET_GAIN * (state.latent - context.goal_latent))
        velocity = self._normalize_velocity(state.deltas[:, : self._latent_size])
        previous = self._normalize_action(state.previous_action)
        inputs = [offset, velocity, state.latent, context.goal_latent, previous]
        if self._has_parameters:
            inputs.append(self._normalize_parameters(context.parameters))
        gains = self.network(torch.cat(inputs, dim=1)).unflatten(1, (len(self.low), -1))
        errors = torch.cat([offset, velocity], dim=1)
        return (gains[..., :-1] * errors[:, None]).sum(dim=2) + gains[..., -1]
