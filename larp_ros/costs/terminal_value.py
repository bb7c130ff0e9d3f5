"""The learned cost-to-go for continuous actions."""

import torch
from torch import Tensor, nn

from larp_ros.config.metadata import ModelMetadata
from larp_ros.data.state import Context, MotionState
from larp_ros.dynamics.second_order import SecondOrderDynamics
from larp_ros.encoders.layers import create_mlp

TYPICAL_VALUE_FRACTION = 0.25
"""A typical value, as a fraction of the discounted sum of the mean cost."""
VELOCITY_WEIGHT = 9
"""Of the squared velocity beside the squared position, in the distance from rest at the goal."""
AUTHORITY_GAIN = 2
GOAL_RADIUS = 0.3
"""Within about this distance from rest at the goal, the value is forced towards zero."""


class TerminalValue(nn.Module):
    """The network predicts a square root, so it is most precise near zero, where control ends."""

    cost_scale: Tensor
    """The mean cost of one control step."""

    def __init__(self, metadata: ModelMetadata, dynamics: SecondOrderDynamics) -> None:
        super().__init__()
        self.discount = metadata.training.discount
        self._uses_goal = metadata.uses_goal
        self._has_parameters = bool(metadata.properties)
        self._has_authority = metadata.has_authority_input
        self._compute_motion_features = dynamics.compute_motion_features
        self._split_deltas = dynamics.split_deltas
        self._normalize_parameters = dynamics.parameter_normalizer.forward
        input_size = dynamics.feature_size + dynamics.sizes.deltas + dynamics.parameter_count
        input_size += self._has_authority
        if self._uses_goal:
            input_size += 2 * metadata.latent_size + 1
        self.network = create_mlp(input_size, metadata.training.width, 1)
        self.register_buffer("cost_scale", torch.ones(()))

    @property
    def value_scale(self) -> Tensor:
        return self.cost_scale * (TYPICAL_VALUE_FRACTION / (1 - self.discount))

    def forward(self, state: MotionState[Tensor], context: Context[Tensor]) -> Tensor:
        return self.value_scale * self.predict_root(state, context).square()

    def predict_root(self, state: MotionState[Tensor], context: Context[Tensor]) -> Tensor:
        """The square root of the value over `value_scale`, shape (batch,)."""
        inputs = self._compute_motion_features(state)
        parameters = context.parameters
        if self._has_authority:
            inputs.append(AUTHORITY_GAIN * (parameters[:, -1:] - 1))
            parameters = parameters[:, : parameters.shape[1] - 1]
        if self._has_parameters:  # ONNX Runtime rejects an empty array.
            inputs.append(self._normalize_parameters(parameters))
        if not self._uses_goal:
            return self.network(torch.cat(inputs, dim=1))[:, 0]
        offset = state.latent - context.goal_latent
        squares = offset.square() + VELOCITY_WEIGHT * self._split_deltas(state)[0].square()
        distance = (squares + 1e-8).mean(dim=1, keepdim=True).sqrt()
        inputs += [context.goal_latent, torch.tanh(2 * offset), 2 * torch.tanh(distance)]
        # Zero at rest on the goal by construction, or control would settle on the fit's minimum.
        return (self.network(torch.cat(inputs, dim=1)) * torch.tanh(distance / GOAL_RADIUS))[:, 0]
