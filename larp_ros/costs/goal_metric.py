"""The default encoder's cost for reaching a goal image."""

import torch
from torch import Tensor

from larp_ros.config.metadata import ModelMetadata
from larp_ros.costs.goal_distance import GoalDistanceCost
from larp_ros.costs.goal_policy import OFFSET_GAIN, GoalPolicy
from larp_ros.costs.support import DataSupport
from larp_ros.costs.terminal_value import TerminalValue
from larp_ros.data.state import Context, MotionState
from larp_ros.dynamics.second_order import SecondOrderDynamics
from larp_ros.encoders.layers import create_mlp

SUPPORT_WEIGHT = 5
"""Of the distance from the data. Above 1, it outweighs any approach to the goal."""
METRIC_RANK = 4
SATURATION_WEIGHT = 2
FREE_EFFORT = 0.5
"""The fraction of the range's half within which an effort costs nothing."""


class MetricTerminalValue(TerminalValue):
    """The value's root is a norm of the state's offset from rest at the goal.

    A network predicts that norm's matrix. So the value is precise at any distance, even where it
    is much steeper in one direction, as it is sideways for a wheeled base.
    """

    def __init__(self, metadata: ModelMetadata, dynamics: SecondOrderDynamics) -> None:
        super().__init__(metadata, dynamics)
        self._normalize_velocity = dynamics.normalize_velocity
        size = metadata.latent_size
        input_size = dynamics.feature_size + 3 * size + dynamics.parameter_count
        self.network = create_mlp(input_size, metadata.training.width, METRIC_RANK * 2 * size)

    def predict_root(self, state: MotionState[Tensor], context: Context[Tensor]) -> Tensor:
        offset = state.latent - context.goal_latent
        velocity = self._normalize_velocity(self._split_deltas(state)[0])
        features = self._compute_motion_features(state)[0]
        inputs = [features, velocity, context.goal_latent, torch.tanh(OFFSET_GAIN * offset)]
        if self._has_parameters:
            inputs.append(self._normalize_parameters(context.parameters))
        matrix = self.network(torch.cat(inputs, dim=1)).unflatten(1, (METRIC_RANK, -1))
        errors = torch.cat([offset, velocity / 2], dim=1)
        return ((matrix * errors[:, None]).sum(dim=2).square().sum(dim=1) + 1e-8).sqrt()


class GoalMetricCost(GoalDistanceCost):
    """For a position interface, it also keeps plans among the recorded poses.

    For an effort interface, it keeps a reserve at speed. A plan that brakes with the full effort
    overshoots at the model's least error.
    """

    action_change_weight = 0.06

    def __init__(self, metadata: ModelMetadata, dynamics: SecondOrderDynamics) -> None:
        super().__init__(metadata, dynamics)
        self.terminal_value = MetricTerminalValue(metadata, dynamics)
        self.policy = GoalPolicy(metadata, dynamics)
        self._normalize_velocity = dynamics.normalize_velocity
        self._keeps_reserve = metadata.command.interface == "effort"
        self.support = DataSupport(metadata.latent_size) if metadata.command.is_positional else None

    def forward(
        self, state: MotionState[Tensor], action: Tensor, context: Context[Tensor]
    ) -> Tensor:
        cost = super().forward(state, action, context)
        if self._keeps_reserve:
            velocity = self._normalize_velocity(state.deltas[:, : state.latent.shape[1]])
            excess = (self.normalize_action(action).abs() - FREE_EFFORT).relu().square().mean(dim=1)
            cost = cost + SATURATION_WEIGHT * excess * velocity.square().mean(dim=1).tanh()
        return cost + SUPPORT_WEIGHT * self.support(state.latent) if self.support else cost

    def scale_offset(self, offset: Tensor) -> Tensor:
        """A dimension that moves slowly counts more, since it takes longer to correct."""
        weights = self._normalize_velocity(torch.ones(offset.shape[1]))
        return offset * weights / weights.square().mean().sqrt()
