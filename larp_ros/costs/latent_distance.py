"""The LARP paper's search heuristic."""

import torch
from torch import Tensor

from larp_ros.config.metadata import ModelMetadata
from larp_ros.costs.base import Cost
from larp_ros.data.state import Context
from larp_ros.dynamics.two_stream import TwoStreamDynamics

COLLISION_COST = 1e3


class LatentDistanceCost(Cost[Tensor]):
    """A move is free unless it hits a limit, where moves do not commute."""

    collision_threshold: Tensor
    """A move that is predicted to change the latent by less than this hits a limit."""

    def __init__(self, metadata: ModelMetadata, dynamics: TwoStreamDynamics) -> None:
        super().__init__(metadata, dynamics)
        self._predict_delta = dynamics.predict_delta
        self.register_buffer("collision_threshold", torch.zeros(()))

    def forward(self, state: Tensor, action: Tensor, context: Context[Tensor]) -> Tensor:
        is_collision = self._predict_delta(state, action).norm(dim=1) < self.collision_threshold
        return COLLISION_COST * is_collision.float()

    def compute_terminal_value(self, state: Tensor, context: Context[Tensor]) -> Tensor:
        return (state - context.goal_latent).norm(dim=1)
