"""Compares a trained model with trivial predictors, on data that its dynamics never saw."""

import torch
from torch import Tensor

from larp_ros.config.validation import Validation
from larp_ros.data.lattice import create_move_commands
from larp_ros.export.world_model import WorldModel
from larp_ros.training.losses.prediction import FILTERED_STEPS, compute_prediction_errors
from larp_ros.training.reference_embedding import select_even_indices
from larp_ros.training.sampler import SequenceSampler
from larp_ros.training.trajectories import DiscreteTrajectories

MAX_SAMPLE_COUNT = 4096
FILTERED_HORIZON = 8
"""Control steps that a model with a state filter predicts."""
EXTRAPOLATION_COUNT = 11
"""Fractions of the last velocity, from 0 (holding still) to 1 (constant velocity)."""


@torch.no_grad()
def validate_continuous(
    model: WorldModel, latents: Tensor, sampler: SequenceSampler, filter_gains: Tensor | None = None
) -> Validation:
    """The latent's error at the end of each held-out sequence. Rare poses have more weight."""
    history_length = model.dynamics.history_length
    held_out = sampler.held_out_sequences
    if filter_gains is not None:  # As in control, the prediction starts from a filtered state.
        history_length += FILTERED_STEPS
        held_out = sampler.find_held_out(history_length, FILTERED_HORIZON)
    indices = held_out[select_even_indices(len(held_out), MAX_SAMPLE_COUNT)].T
    sequences = latents[indices]
    actions, parameters = sampler.get_model_inputs(indices)
    weights = sampler.sample_weights[indices[1]] / sampler.sample_weights[indices[1]].sum()
    horizon = len(indices) - history_length

    def compute_model_error(commands: Tensor) -> float:
        errors = compute_prediction_errors(
            model.dynamics, sequences, commands, parameters, filter_gains
        )[-1]
        return float(errors.norm(dim=1) @ weights * horizon)

    current = sequences[history_length - 1]
    displacement = horizon * (current - sequences[history_length - 2])
    extrapolation_errors = [
        float((current + fraction * displacement - sequences[-1]).norm(dim=1) @ weights)
        for fraction in torch.linspace(0, 1, EXTRAPOLATION_COUNT)
    ]
    order = torch.randperm(indices.shape[1], generator=torch.Generator().manual_seed(0))
    baselines = {
        "linear extrapolation": min(extrapolation_errors),
        "shuffled commands": compute_model_error(actions[:, order]),
    }
    return Validation.from_errors(compute_model_error(actions), baselines, indices.shape[1])


@torch.no_grad()
def validate_discrete(
    model: WorldModel, latents: Tensor, trajectories: DiscreteTrajectories
) -> Validation:
    """How often the best-ranked move from one held-out image to the next is not the move made."""
    pairs, commands = trajectories.held_out_moves
    starts, goals = latents[pairs].unbind(dim=1)
    no_prediction = torch.zeros(len(pairs), model.dynamics.state_size)
    states = model.dynamics.correct_state(no_prediction, starts, goals, starts, 0 * commands)
    moves = torch.from_numpy(create_move_commands(commands.shape[1])).float()
    next_states = (model.predict_state(states, move.expand_as(commands), goals) for move in moves)
    values = torch.stack([model.compute_terminal_value(each, goals) for each in next_states])
    actual_moves = (commands @ moves.T).argmax(dim=1)
    error = float((values.argmin(dim=0) != actual_moves).float().mean())
    baseline = 1 - float(actual_moves.bincount().max()) / len(pairs)
    return Validation.from_errors(error, {"most frequent move": baseline}, len(pairs))
