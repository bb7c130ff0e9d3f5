"""The multi-step prediction loss for continuous actions."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from larp_ros.data.state import MotionState
from larp_ros.dynamics.second_order import SecondOrderDynamics
from larp_ros.export.world_model import WorldModel
from larp_ros.training.sampler import SequenceSampler
from larp_ros.training.trainer import Loss

BATCH_SIZE = 256
FILTERED_STEPS = 7


def compute_prediction_errors(
    dynamics: SecondOrderDynamics,
    latents: Tensor,
    actions: Tensor,
    parameters: Tensor,
    filter_gains: Tensor | None = None,
) -> Tensor:
    """Roll the dynamics out from the first `history_length` steps of each sequence.

    Args:
        dynamics: The model.
        latents: Shape (length, batch, latent_size).
        actions: Shape (length, batch, motor_count).
        parameters: Shape (batch, parameter_count).
        filter_gains: Alpha and beta, shape (2, latent_size). With them, the first `FILTERED_STEPS`
            predictions are corrected by their latents.

    Returns:
        The latent's error per step of look-ahead, shape (horizon, batch, latent_size).
    """
    state = dynamics.create_state(latents, actions)
    errors = []
    filtered_count = 0 if filter_gains is None else FILTERED_STEPS
    for step, index in enumerate(range(dynamics.history_length, len(latents))):
        state = dynamics(state, actions[index - 1], parameters)
        innovation = latents[index] - state.latent
        errors.append(innovation / max(step - filtered_count + 1, 1))
        if filter_gains is not None and step < filtered_count:
            state = correct_state(state, innovation, *filter_gains)
    return torch.stack(errors)


def correct_state(
    state: MotionState[Tensor], innovation: Tensor, alpha: Tensor, beta: Tensor
) -> MotionState[Tensor]:
    """As `control.history` does: the latest latent moves by alpha, and its delta by beta."""
    corrections = [beta * innovation, (alpha - beta) * innovation, torch.zeros_like(innovation)]
    deltas = state.deltas + torch.cat(corrections, dim=1)[:, : state.deltas.shape[1]]
    return MotionState(state.latent + alpha * innovation, deltas, state.previous_action)


def compute_prediction_loss(
    dynamics: SecondOrderDynamics, latents: Tensor, sampler: SequenceSampler, indices: Tensor
) -> Tensor:
    errors = compute_prediction_errors(dynamics, latents, *sampler.get_model_inputs(indices))
    return compute_robust_loss(dynamics.normalize_errors(errors))


def compute_robust_loss(errors: Tensor) -> Tensor:
    """The mean norm and not its square, which is robust to a disturbance or a bad frame."""
    return (errors.square().sum(dim=-1) + 1e-4).sqrt().mean()


class PredictionLoss(Loss):
    """Trains the dynamics alone. `latents` has one row per control step."""

    title = "dynamics"
    learning_rate = 6e-3

    def __init__(self, model: WorldModel, latents: Tensor, sampler: SequenceSampler) -> None:
        super().__init__()
        self.model = model
        self.latents = latents
        self.sampler = sampler

    def get_trainable_parameters(self) -> Iterable[nn.Parameter]:
        return self.model.dynamics.parameters()

    def compute_loss(self) -> Tensor:
        indices = self.sampler.sample(BATCH_SIZE)
        return compute_prediction_loss(
            self.model.dynamics, self.latents[indices], self.sampler, indices
        )
