"""The cost for pushing objects into the arrangement that a goal image shows."""

import torch
from torch import Tensor

from larp_ros.config.metadata import ModelMetadata
from larp_ros.costs.base import ContinuousCost
from larp_ros.costs.terminal_value import TerminalValue
from larp_ros.data.state import Context, MotionState
from larp_ros.dynamics.planar import HIDDEN_LAYER_COUNT, PlanarDynamics
from larp_ros.encoders.layers import create_mlp

SATURATION_DISTANCE = 0.15
"""The distance from the goal at which half of a saturating cost is due."""
LINEAR_WEIGHT = 0.3
"""Of the pushed object's distance from its goal."""
MIN_DISTANCE = 0.15
"""Below it a distance counts as its square, so an error that small is not worth another push."""
FINE_SCALE = 0.25
COARSE_SCALE = 1.5
"""The distances from the goal that the value's inputs resolve."""
ACTION_WEIGHT = 0.05


class ArrangementValue(TerminalValue):
    """It reads the state and the goal in the dynamics model's moving frame."""

    def __init__(self, metadata: ModelMetadata, dynamics: PlanarDynamics) -> None:
        super().__init__(metadata, dynamics)
        self._get_frame = lambda: dynamics.frame
        self._normalize_velocity = dynamics.normalize_velocity
        input_size = 4 * dynamics.frame.description_size + metadata.latent_size + 4
        input_size += dynamics.parameter_count
        self.network = create_mlp(input_size, metadata.training.width, 1, HIDDEN_LAYER_COUNT)

    def predict_root(self, state: MotionState[Tensor], context: Context[Tensor]) -> Tensor:
        frame = self._get_frame()
        pose = frame(state.latent)
        points = frame.transform_to_local(state.latent, pose)
        offsets = frame.rotate_to_local(context.goal_latent - state.latent, pose)
        goal_points = frame.transform_to_local(context.goal_latent, frame(context.goal_latent))
        inputs = [
            *frame.describe_vectors(points),
            *frame.describe_vectors(goal_points),
            *frame.describe_vectors(offsets, FINE_SCALE),
            *frame.describe_vectors(offsets, COARSE_SCALE),
            frame.rotate_to_local(self._normalize_velocity(self._split_deltas(state)[0]), pose) / 2,
            frame.describe_pose(pose),
        ]
        if self._has_parameters:
            inputs.append(self._normalize_parameters(context.parameters))
        return self.network(torch.cat(inputs, dim=1))[:, 0]


class ArrangementCost(ContinuousCost):
    """It saturates away from the goal, so the pusher leaves its own goal to correct an object."""

    def __init__(self, metadata: ModelMetadata, dynamics: PlanarDynamics) -> None:
        super().__init__(metadata, dynamics)
        self._get_frame = lambda: dynamics.frame
        self.terminal_value = ArrangementValue(metadata, dynamics)

    def forward(
        self, state: MotionState[Tensor], action: Tensor, context: Context[Tensor]
    ) -> Tensor:
        offsets = state.latent - context.goal_latent
        distance = _compute_norm(offsets, 2 / offsets.shape[1])
        object_distance = _compute_norm(offsets, self._get_frame().object_weights)
        effort = self.normalize_action(action).square().mean(dim=1)
        near_cost = _saturate(distance) + _saturate(object_distance)
        return near_cost + LINEAR_WEIGHT * object_distance + ACTION_WEIGHT * effort


def _saturate(distance: Tensor) -> Tensor:
    return distance / (distance + SATURATION_DISTANCE)


def _compute_norm(vectors: Tensor, weights: Tensor | float) -> Tensor:
    return ((weights * vectors.square()).sum(dim=1) + MIN_DISTANCE**2).sqrt() - MIN_DISTANCE
