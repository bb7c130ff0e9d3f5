"""Trains the cost that is learned from rewards."""

from collections.abc import Iterable

from torch import Tensor, nn

from larp_ros.costs.reward import RewardCost
from larp_ros.dynamics.second_order import SecondOrderDynamics
from larp_ros.training.sampler import SequenceSampler
from larp_ros.training.trainer import Loss

BATCH_SIZE = 512
HUBER_DELTA = 0.02


class RewardLoss(Loss):
    """Regresses the square root of each reward's shortfall from the best one."""

    title = "reward"
    learning_rate = 1e-2

    def __init__(
        self,
        cost: RewardCost,
        dynamics: SecondOrderDynamics,
        latents: Tensor,
        sampler: SequenceSampler,
    ) -> None:
        """`latents` has one row per control step."""
        super().__init__()
        self.cost = cost
        self.dynamics = dynamics
        self.latents = latents
        self.sampler = sampler
        rewards = sampler.rewards
        if rewards.max() == rewards.min():  # No reward was found, so explore rare poses instead.
            rewards = sampler.sample_weights.log()
        costs = rewards.max() - rewards
        scale = costs.mean().clamp(min=1e-9)
        cost.terminal_value.cost_scale.copy_(scale)
        # The offset smooths the square root at zero, and shifts all plans' costs equally.
        self.targets = (costs / scale + 1e-4).sqrt()

    def get_trainable_parameters(self) -> Iterable[nn.Parameter]:
        return self.cost.network.parameters()

    def compute_loss(self) -> Tensor:
        indices = self.sampler.sample(BATCH_SIZE)[: self.dynamics.history_length]
        actions = self.sampler.actions[indices]
        state = self.dynamics.create_state(self.latents[indices], actions)
        predicted = self.cost.predict_root(state, actions[-1])
        return nn.functional.smooth_l1_loss(predicted, self.targets[indices[-1]], beta=HUBER_DELTA)
