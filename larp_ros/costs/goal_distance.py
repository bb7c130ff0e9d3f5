"""The cost for reaching a goal image with continuous actions."""

from torch import Tensor

from larp_ros.costs.base import ContinuousCost
from larp_ros.data.state import Context, MotionState

HUBER_DELTA = 0.1
"""The latent distance below which the cost is quadratic, and above which it is linear."""


class GoalDistanceCost(ContinuousCost):
    """The pseudo-Huber distance from the goal latent, plus a penalty on changes of the action."""

    action_change_weight = 0.02

    def forward(
        self, state: MotionState[Tensor], action: Tensor, context: Context[Tensor]
    ) -> Tensor:
        offset = self.scale_offset(state.latent - context.goal_latent)
        distance = (offset.square().mean(dim=1) + HUBER_DELTA**2).sqrt() - HUBER_DELTA
        change = self.normalize_action(action) - self.normalize_action(state.previous_action)
        return distance + self.action_change_weight * change.square().mean(dim=1)

    def scale_offset(self, offset: Tensor) -> Tensor:
        return offset
