"""Finds poses at which the mechanism can rest, to serve as goals in training."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from larp_ros.data.state import MotionState
from larp_ros.export.world_model import WorldModel
from larp_ros.training.sampler import SequenceSampler
from larp_ros.training.trainer import Loss

EQUILIBRIUM_COUNT = 2048
EQUILIBRIUM_STEPS = 150
DRIFT_HORIZON = 4
"""Control steps."""
DISPLACEMENT_WEIGHT = 0.02


class EquilibriumLoss(Loss):
    """Moves recorded poses to the nearest at which some constant command keeps the model still."""

    title = "equilibria"
    learning_rate = 0.08

    def __init__(self, model: WorldModel, latents: Tensor, sampler: SequenceSampler) -> None:
        super().__init__()
        self.dynamics = model.dynamics
        indices = sampler.sample(EQUILIBRIUM_COUNT)
        actions, self.properties = sampler.get_model_inputs(indices)
        self.starts = latents[indices[1]]
        self.latents = nn.Parameter(self.starts.clone())
        self.actions = nn.Parameter(self.dynamics.action_normalizer(actions[0]))

    def get_trainable_parameters(self) -> Iterable[nn.Parameter]:
        return [self.latents, self.actions]

    def compute_loss(self) -> Tensor:
        actions = self.dynamics.action_normalizer.denormalize(self.actions.clamp(-1, 1))
        deltas = torch.zeros(EQUILIBRIUM_COUNT, self.dynamics.sizes.deltas)
        state = MotionState(self.latents, deltas, actions)
        for _ in range(DRIFT_HORIZON):
            state = self.dynamics(state, actions, self.properties)
        drifts = self.dynamics.normalize_errors(state.latent - self.latents) / DRIFT_HORIZON
        displacements = (self.latents - self.starts).square().sum(dim=1)
        return (drifts.square().sum(dim=1) + DISPLACEMENT_WEIGHT * displacements).mean()
