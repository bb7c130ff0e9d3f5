"""Tests on held-out data whether fine-tuning has improved on the pretrained model."""

import torch
from torch import Tensor

from larp_ros.config.validation import FineTuningResult
from larp_ros.dynamics.second_order import SecondOrderDynamics
from larp_ros.training.losses.prediction import compute_prediction_errors
from larp_ros.training.run import TrainingRun


@torch.no_grad()
def compare_with_pretrained(run: TrainingRun) -> None:
    """Both models get the same crop, delay and parameters, so only their networks differ."""
    assert run.pretrained
    pretrained = run.pretrained.metadata
    _, _, sampler = run.encoded
    indices = sampler.held_out_sequences.T
    actions, parameters = sampler.get_model_inputs(indices)

    def compute_error(dynamics: SecondOrderDynamics, latents: Tensor, values: Tensor) -> float:
        """Relative to the latents' spread, since two models' latents have different scales."""
        sequences = sampler.resample_latents(latents, indices)
        errors = compute_prediction_errors(dynamics, sequences, actions, values)
        spread = latents.var(dim=0).sum().sqrt() + 1e-9
        return float(errors.norm(dim=2).mean() / spread)

    old_dynamics = run.pretrained.create_network(pretrained).dynamics
    if old_dynamics.history_length >= len(indices):
        return
    columns = dict(zip(run.metadata.properties, parameters.T, strict=False))
    old_parameters = torch.zeros(indices.shape[1], old_dynamics.parameter_count)
    for column, (name, bounds) in zip(
        old_parameters.T, pretrained.properties.items(), strict=False
    ):
        column[:] = columns.get(name, bounds.default)
    result = FineTuningResult(
        before=compute_error(
            old_dynamics, run.pretrained.encode_frames(*run.inputs), old_parameters
        ),
        after=compute_error(run.model.dynamics, run.latents, parameters),
        sample_count=indices.shape[1],
    )
    run.update_metadata(fine_tuning=result)
