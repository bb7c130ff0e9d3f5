"""Trains the terminal value."""

import copy
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from larp_ros.config.metadata import ModelMetadata
from larp_ros.costs.terminal_value import TerminalValue
from larp_ros.export.world_model import WorldModel
from larp_ros.training.sampler import SequenceSampler
from larp_ros.training.trainer import Loss, update_target

POOL_SIZE = 4096
BATCH_SIZE = 256
TARGET_UPDATE_RATE = 0.2
ACTION_STDS = (8.0, 0.7, 0.25, 0.07)
"""In half ranges. Each gives one random candidate action and its opposite."""
CANDIDATE_COUNT = 2 * len(ACTION_STDS)
STATE_BOUND_FACTOR = 2
"""Of the data's range. Beyond the data the dynamics are invalid, and a state can diverge."""
SINGLE_MOTOR_GOAL_PROBABILITY = 0.7
GOAL_PROBABILITY = 0.25
"""That a state's goal is the rig's own, and not a random recorded pose."""
GOAL_NOISE_STD = 0.03
FULL_AUTHORITY_PROBABILITY = 0.4
ERROR_WEIGHT_OFFSET = 0.05


class ValueLoss(Loss):
    """Fitted value iteration on model rollouts.

    A pool of states starts from the dataset and follows the greedy action. Each is resampled with
    probability `reset_probability` per update. So the value is fitted where control will go.
    """

    title = "terminal value"
    learning_rate = 1.2e-2
    reset_probability = 0.12
    states: Tensor
    contexts: Tensor

    def __init__(
        self, model: WorldModel, metadata: ModelMetadata, latents: Tensor, sampler: SequenceSampler
    ) -> None:
        """`latents` has one row per control step."""
        super().__init__()
        self.model = model
        self.target_model = copy.deepcopy(model)
        self.latents = latents
        self.latent_bounds = torch.stack([latents.amin(dim=0), latents.amax(dim=0)])
        self.sampler = sampler
        self.goal_latent = torch.tensor(metadata.goal_latent)
        self.low = torch.tensor(metadata.command.low)
        self.high = torch.tensor(metadata.command.high)
        self._uses_goal = metadata.uses_goal
        self._has_cues_in_latent = metadata.has_cues_in_latent
        self._has_authority = metadata.has_authority_input
        self._min_authority = metadata.min_authority
        self._is_integer = bool(metadata.limits and metadata.limits.integer)
        states, contexts = self._sample_states(POOL_SIZE)
        self.state_bounds = STATE_BOUND_FACTOR * states.abs().amax(dim=0)
        self.register_buffer("states", states)
        self.register_buffer("contexts", contexts)

    @property
    def value(self) -> TerminalValue:
        return self.model.cost.terminal_value

    def get_trainable_parameters(self) -> Iterable[nn.Parameter]:
        return self.value.parameters()

    def compute_loss(self) -> Tensor:
        indices = torch.randperm(POOL_SIZE)[:BATCH_SIZE]
        states = self.states[indices]
        contexts = self.contexts[indices]
        with torch.no_grad():
            self.update_target_model()
            targets, next_states = self._compute_bellman_backup(states, contexts)
        self.advance_pool(indices, next_states)
        return self.compute_regression_loss(states, contexts, targets)

    def compute_regression_loss(
        self, states: Tensor, contexts: Tensor, targets: Tensor, baselines: Tensor | None = None
    ) -> Tensor:
        """`baselines` are added to the predicted values, in units of `value_scale`."""
        roots = (targets / self.value.value_scale).sqrt()
        predicted = self.value.predict_root(
            self.model.dynamics.unpack_state(states), self.model.unpack_context(contexts)
        )
        if baselines is not None:
            predicted = (predicted.square() + baselines).sqrt()
        # Errors weigh more where the value is small, since that decides where control settles.
        return ((predicted - roots).square() / (roots + ERROR_WEIGHT_OFFSET)).mean()

    @torch.no_grad()
    def advance_pool(self, indices: Tensor, next_states: Tensor) -> None:
        self.states[indices] = next_states.clamp(-self.state_bounds, self.state_bounds)
        resets = indices[: int(self.reset_probability * len(indices))]
        self.states[resets], self.contexts[resets] = self._sample_states(len(resets))

    def update_target_model(self) -> None:
        update_target(self.target_model.cost.terminal_value, self.value, TARGET_UPDATE_RATE)

    def sample_recorded_goals(self, latents: Tensor) -> Tensor:
        """A goal for each of `latents`."""
        return self.latents[self.sampler.sample(len(latents))[0]]

    def _sample_states(self, count: int) -> tuple[Tensor, Tensor]:
        """Packed states from the dataset, and a packed context for each."""
        sampler = self.sampler
        dynamics = self.model.dynamics
        indices = sampler.sample(count)
        state = dynamics.create_state(self.latents[indices], sampler.actions[indices])
        # A property that is visible in the latent must stay with its own frames.
        parameter_indices = indices[0] if self._has_cues_in_latent else sampler.sample(count)[0]
        context = [sampler.properties[parameter_indices]]
        if self._has_authority:
            fractions = (torch.rand(count, 1) / (1 - FULL_AUTHORITY_PROBABILITY)).clamp(max=1)
            context.append(self._min_authority + (1 - self._min_authority) * fractions)
        if self._uses_goal:
            context.append(self._sample_goals(state.latent))
        return dynamics.pack_state(state), torch.cat(context, dim=1)

    def _sample_goals(self, latents: Tensor) -> Tensor:
        goals = self.sample_recorded_goals(latents)
        if not len(self.goal_latent):
            return goals
        probability = SINGLE_MOTOR_GOAL_PROBABILITY if len(self.low) == 1 else GOAL_PROBABILITY
        is_rig_goal = torch.rand(len(goals), 1) < probability
        rig_goals = self.goal_latent + GOAL_NOISE_STD * torch.randn_like(goals)
        return torch.where(is_rig_goal, rig_goals, goals)

    def _compute_bellman_backup(self, states: Tensor, contexts: Tensor) -> tuple[Tensor, Tensor]:
        """Each state's least cost-to-go over random actions, and the state that action leads to."""
        stds = torch.tensor(ACTION_STDS)[:, None, None]
        normalized = (stds * torch.randn(len(ACTION_STDS), BATCH_SIZE, len(self.low))).clamp(-1, 1)
        fractions = (torch.cat([normalized, -normalized]).flatten(0, 1) + 1) / 2
        actions = torch.lerp(self.low, self.high, fractions)
        if self._is_integer:
            actions = actions.round()
        states = states.repeat(CANDIDATE_COUNT, 1)
        contexts = contexts.repeat(CANDIDATE_COUNT, 1)
        if self._has_authority:
            actions = actions * contexts[:, -1:]
        next_states = self.model.predict_state(states, actions, contexts)
        next_values = self.target_model.compute_terminal_value(next_states, contexts)
        costs = self.model.compute_cost(states, actions, contexts)
        values = costs + self.value.discount * next_values
        best_values, best_indices = values.view(CANDIDATE_COUNT, BATCH_SIZE).min(dim=0)
        next_states = next_states.view(CANDIDATE_COUNT, BATCH_SIZE, -1)
        return best_values, next_states[best_indices, torch.arange(BATCH_SIZE)]
