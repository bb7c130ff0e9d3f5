"""The search heuristic for a belief over the goal's offset."""

import torch
from torch import Tensor

from larp_ros.config.metadata import ModelMetadata
from larp_ros.costs.base import Cost
from larp_ros.data.lattice import Lattice
from larp_ros.data.state import Context
from larp_ros.dynamics.belief import BeliefDynamics

MOVE_COST = 0.45
"""In log probability."""
PEAK_DECAY = 4
TAIL_DECAY = 0.3
"""Per move of distance, of the kernel's two exponentials."""
TAIL_WEIGHT = 0.003
MIN_LOG_PROBABILITY = -60


class GoalLikelihoodCost(Cost[Tensor]):
    """The value is the negative log probability of being at the goal, smoothed by a kernel.

    The kernel's tail gives the search a slope towards a likely node that is far away.
    """

    kernel: Tensor

    def __init__(self, metadata: ModelMetadata, dynamics: BeliefDynamics) -> None:
        super().__init__(metadata, dynamics)
        distances = torch.from_numpy(Lattice(metadata.axes).offsets).abs().sum(dim=1)
        tail = TAIL_WEIGHT * torch.exp(-TAIL_DECAY * distances)
        self.register_buffer("kernel", torch.exp(-PEAK_DECAY * distances) + tail, persistent=False)

    def forward(self, state: Tensor, action: Tensor, context: Context[Tensor]) -> Tensor:
        return MOVE_COST * action.abs().sum(dim=1)

    def compute_terminal_value(self, state: Tensor, context: Context[Tensor]) -> Tensor:
        probabilities = state.clamp(min=MIN_LOG_PROBABILITY).exp()
        return -(probabilities * self.kernel).sum(dim=1).log()
