"""Trains the policy and the terminal value for any goal at which the mechanism can rest."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from larp_ros.config.metadata import ModelMetadata
from larp_ros.data.state import MotionState
from larp_ros.encoders.layers import create_mlp
from larp_ros.export.world_model import WorldModel
from larp_ros.training.disturbance import DisturbedDynamics
from larp_ros.training.losses.value import POOL_SIZE, ValueLoss
from larp_ros.training.manifold import LatentManifold
from larp_ros.training.sampler import SequenceSampler

BATCH_SIZE = 128
ROLLOUT_STEPS = 6
FITTED_STEPS = (0, 2)
"""The steps of a rollout whose return is a target of the value."""
ACTION_NOISE_STD = 0.15
"""Before the action is squashed. It makes the value prefer states that tolerate error."""
SATURATION_LIMIT = 2
SATURATION_WEIGHT = 0.005
FAR_GOAL_FRACTION = 0.25
"""Of the goals, which are any equilibrium. The rest are near their state, at every scale."""
NEAR_START_FRACTION = 0.3
"""Of the initial states, which are moved to nearly rest at their goal. Few recorded ones are."""
MAX_NEAR_SCALE = 0.15
"""The part of its velocity, and twice that of its offset, which such a state keeps."""
BASELINE_HIDDEN_SIZE = 32
BASELINE_GAIN = 0.3


class GoalValueLoss(ValueLoss):
    """An actor-critic on short model rollouts, with the policy's gradient through the model.

    Under an effort interface a goal can be unstable, and two additions let the policy find the
    feedback that holds it. Some rollouts start near the goal. And a baseline fits the cost-to-go
    from rest at the goal, which is large until then, and zero in the terminal value's form. For a
    wheeled base the baseline would absorb the cost of a small sideways offset.
    """

    learning_rate = 1.2e-2
    optimizer = "soap"

    def __init__(
        self,
        model: WorldModel,
        metadata: ModelMetadata,
        latents: Tensor,
        sampler: SequenceSampler,
        equilibria: Tensor,
    ) -> None:
        self.equilibria = equilibria
        super().__init__(model, metadata, latents, sampler)
        self._is_inertial = metadata.command.interface == "effort"
        self.manifold = LatentManifold(latents)
        self.disturbed_dynamics = DisturbedDynamics(model.dynamics, metadata, latents, sampler)
        self.baseline = create_mlp(metadata.context_size, BASELINE_HIDDEN_SIZE, 1)

    def get_trainable_parameters(self) -> Iterable[nn.Parameter]:
        networks = nn.ModuleList([self.value, self.model.cost.policy, self.baseline])
        return networks.parameters()

    def compute_loss(self) -> Tensor:
        self.update_target_model()
        dynamics = self.model.dynamics
        policy = self.model.cost.policy
        indices = torch.randperm(POOL_SIZE)[:BATCH_SIZE]
        contexts = self.contexts[indices]
        context = self.model.unpack_context(contexts)
        states = [dynamics.unpack_state(self.states[indices])]
        costs = []
        outputs = []
        for _ in range(ROLLOUT_STEPS):
            outputs.append(policy(states[-1], context))
            noise = ACTION_NOISE_STD * torch.randn_like(outputs[-1])
            action = policy.to_action(outputs[-1] + noise, states[-1].previous_action)
            costs.append(self.model.cost(states[-1], action, context))
            next_state = self.disturbed_dynamics(states[-1], action, context.parameters)
            states.append(self.manifold(next_state))
        returns = [self.target_model.cost.compute_terminal_value(states[-1], context)]
        for cost in reversed(costs):
            returns.insert(0, cost + self.value.discount * returns[0])
        self.advance_pool(indices, dynamics.pack_state(states[-1]))

        if self._is_inertial:
            self._move_near_goals(
                indices[: int(NEAR_START_FRACTION * self.reset_probability * BATCH_SIZE)]
            )

        baselines = self._is_inertial * (BASELINE_GAIN * self.baseline(contexts)[:, 0]).square()
        tails = [self.value.discount ** (ROLLOUT_STEPS - step) * baselines for step in FITTED_STEPS]
        targets = torch.cat([returns[step] for step in FITTED_STEPS])
        value_loss = self.compute_regression_loss(
            torch.cat([dynamics.pack_state(states[step]) for step in FITTED_STEPS]).detach(),
            contexts.repeat(len(FITTED_STEPS), 1),
            (targets + self.value.value_scale * torch.cat(tails)).detach(),
            baselines.repeat(len(FITTED_STEPS)),
        )
        policy_loss = (returns[0] / self.value.value_scale + 1e-3).sqrt().mean()
        saturation = (torch.stack(outputs).abs() - SATURATION_LIMIT).relu().square().mean()
        return value_loss + policy_loss + SATURATION_WEIGHT * saturation

    def sample_recorded_goals(self, latents: Tensor) -> Tensor:
        """The nearest to each of `latents` among a log-uniform number of equilibria."""
        count = len(self.equilibria)
        equilibria = self.equilibria[torch.randperm(count)]
        exponents = (torch.rand(len(latents), 1) - FAR_GOAL_FRACTION) / (1 - FAR_GOAL_FRACTION)
        is_excluded = torch.arange(count) >= count ** exponents.relu()
        distances = torch.cdist(latents, equilibria).masked_fill(is_excluded, torch.inf)
        return equilibria[distances.argmin(dim=1)]

    @torch.no_grad()
    def _move_near_goals(self, indices: Tensor) -> None:
        dynamics = self.model.dynamics
        state = dynamics.unpack_state(self.states[indices])
        goals = self.model.unpack_context(self.contexts[indices]).goal_latent
        scales = MAX_NEAR_SCALE * torch.rand(len(indices), 1)
        latents = torch.lerp(goals, state.latent, scales / 2)
        state = MotionState(latents, scales * state.deltas, state.previous_action)
        self.states[indices] = dynamics.pack_state(self.manifold(state, rate=1))
