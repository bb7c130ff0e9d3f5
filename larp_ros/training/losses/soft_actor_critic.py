"""Trains a policy and its critic on the dataset's transitions."""

import copy
import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from larp_ros.costs.actor_critic import ActorCriticCost
from larp_ros.data.dataset import Transitions
from larp_ros.dynamics.second_order import SecondOrderDynamics
from larp_ros.training.reference_embedding import compute_sample_weights
from larp_ros.training.sampler import find_sequences
from larp_ros.training.trainer import Loss, update_target

BATCH_SIZE = 128
RETURN_STEPS = 2
"""Rewards in a target, before the critic's own estimate."""
TARGET_UPDATE_RATE = 0.04
TARGET_ENTROPY = -0.1
"""Per motor."""
INITIAL_TEMPERATURE = 0.1
TEMPERATURE_GAIN = 3
"""It speeds up the temperature, which shares the networks' learning rate."""
ERROR_OFFSET = 0.01
VELOCITY_WEIGHT = 5


class SoftActorCriticLoss(Loss):
    """With one critic. Each next action is sampled once, for the target and the policy's loss."""

    title = "policy"
    learning_rate = 2e-3
    weight_decay = 0.04

    def __init__(self, cost: ActorCriticCost, discount: float) -> None:
        super().__init__()
        self.cost = cost
        self.target_critic = copy.deepcopy(cost.critic).requires_grad_(False)
        initial = math.log(INITIAL_TEMPERATURE) / TEMPERATURE_GAIN
        self.log_temperature = nn.Parameter(torch.tensor(initial))
        self._discount = discount

    @torch.no_grad()
    def set_data(
        self,
        dynamics: SecondOrderDynamics,
        transitions: Transitions,
        latents: Tensor,
        bonus_weight: float,
    ) -> None:
        """`latents` has one row per control step.

        A rare latent earns a bonus. Its standard deviation is `bonus_weight` times the fraction of
        steps that have the least reward, so it affects only sparse rewards.
        """
        actions, rewards, properties = (
            torch.from_numpy(each).float()
            for each in (transitions.actions, transitions.rewards, transitions.properties)
        )
        self.cost.reward_range.copy_(rewards.max() - rewards.min())
        rewards = (rewards - rewards.min()) / self.cost.reward_range.clamp(min=1e-9)
        if bonus_weight:
            rarities = compute_sample_weights(latents).log()
            bonuses = functional.layer_norm(rarities, rarities.shape)
            rewards += bonus_weight * (rewards == 0).float().mean() * bonuses
        last = dynamics.history_length - 1
        indices = find_sequences(transitions, dynamics.history_length + RETURN_STEPS).T
        self.inputs, self.next_inputs = (
            self.cost.policy.compute_inputs(
                dynamics.create_state(latents[rows], actions[rows]), properties[rows[0]]
            )
            for rows in (indices, indices[RETURN_STEPS:])
        )
        self.actions, self.last_actions = actions[indices[[last, -2]]]
        self.rewards = self._discount ** torch.arange(RETURN_STEPS) @ rewards[indices[last:-1]]
        deltas = latents[indices[last + 1]] - latents[indices[last]]
        self.velocities = dynamics.normalize_velocity(deltas)

    def get_trainable_parameters(self) -> Iterable[nn.Parameter]:
        cost = self.cost
        return [*cost.policy.parameters(), *cost.critic.parameters(), self.log_temperature]

    def compute_loss(self) -> Tensor:
        policy, critic = self.cost.policy, self.cost.critic
        update_target(self.target_critic, critic, TARGET_UPDATE_RATE)
        rows = torch.randint(len(self.inputs), (BATCH_SIZE,))
        next_inputs = self.next_inputs[rows]
        last_actions = self.last_actions[rows]
        outputs, entropies = policy.sample_outputs(next_inputs, torch.randn_like(last_actions))
        next_actions = policy.to_action(outputs, last_actions)
        surpluses = entropies - TARGET_ENTROPY
        temperature = (TEMPERATURE_GAIN * self.log_temperature.detach()).exp()
        next_values = self.target_critic(next_inputs, next_actions)[0] + temperature * surpluses
        targets = self.rewards[rows] + self._discount**RETURN_STEPS * next_values.detach()

        returns, velocities = critic(self.inputs[rows], self.actions[rows])
        error = functional.mse_loss(returns, targets)
        return (
            error / (error.detach() + ERROR_OFFSET).sqrt()
            + VELOCITY_WEIGHT * functional.smooth_l1_loss(velocities, self.velocities[rows])
            - next_values.mean()
            + self.log_temperature * surpluses.detach().mean()
        )
