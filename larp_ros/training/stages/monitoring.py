"""The stages that let control detect unfamiliar images and motion, and that validate the model."""

import torch

from larp_ros.export.pose_regression import fit_pose_regression
from larp_ros.training.losses.prediction import compute_prediction_errors
from larp_ros.training.losses.thumbnail_reconstruction import ThumbnailReconstructionLoss
from larp_ros.training.quantization import measure_quantization
from larp_ros.training.run import TrainingRun
from larp_ros.training.validation import validate_continuous

SEQUENCE_COUNT = 4096
"""Sampled for the error statistics and the pose regression."""


def train_decoder(run: TrainingRun) -> None:
    decoder = run.model.decoder
    assert decoder
    decoder.set_background(run.reference.background_model.background)
    loss = ThumbnailReconstructionLoss(decoder, run.frames, run.latents, run.encoded.sampler)
    run.trainer.fit(loss, run.rig.training.picture_steps)
    loss.calibrate_thresholds()
    run.add_metrics(min_energy=float(decoder.min_energy))


@torch.no_grad()
def measure_errors(run: TrainingRun) -> None:
    """The typical latent error after one control step and after the whole sequence."""
    _, latents, sampler = run.encoded
    indices = sampler.sample(SEQUENCE_COUNT)
    inputs = sampler.get_model_inputs(indices)
    errors = compute_prediction_errors(run.model.dynamics, latents[indices], *inputs).norm(dim=2)
    run.add_metrics(
        prediction_error=float(errors[0].mean()),
        rollout_error=float(len(errors) * errors[-1].mean()),
        **measure_quantization(run.model, latents, sampler),
    )


def fit_start_pose(run: TrainingRun) -> None:
    if run.metadata.command.is_positional:
        _, latents, sampler = run.encoded
        indices = sampler.sample(SEQUENCE_COUNT)
        commands = sampler.actions[indices[0]].numpy()
        regression = fit_pose_regression(latents[indices[1]].numpy(), commands)
        run.update_metadata(pose_regression=regression)


def validate_predictions(run: TrainingRun) -> None:
    _, latents, sampler = run.encoded
    gains = torch.tensor(run.metadata.filter_gains).T if run.metadata.filter_gains else None
    run.update_metadata(validation=validate_continuous(run.model, latents, sampler, gains))
