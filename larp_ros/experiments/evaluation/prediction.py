"""Prediction errors against the horizon, beside those of trivial predictors."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from larp_ros.encoders.joint_features import JointFeatures
from larp_ros.experiments.evaluation.data import EvaluationData
from larp_ros.experiments.report import Section, create_plot
from larp_ros.export.pose_regression import fit_pose_regression, predict_poses
from larp_ros.training.losses.prediction import FILTERED_STEPS, compute_prediction_errors
from larp_ros.training.reference_embedding import select_even_indices
from larp_ros.training.sampler import find_sequences
from larp_ros.training.validation import FILTERED_HORIZON

HORIZON_SECONDS = 1.0
MAX_SEQUENCE_COUNT = 2000
TABLE_ROW_COUNT = 4
MODEL = "Model"


class Predictions(NamedTuple):
    indices: Tensor
    """Of the control steps, from the last observed one: shape (1 + horizon, count)."""
    latents: dict[str, Tensor]
    """By predictor, shape (horizon, count, latent_size)."""


@torch.no_grad()
def predict_sequences(data: EvaluationData) -> Predictions:
    """Each prediction starts as in control, from a filtered state if the model has a filter."""
    metadata = data.metadata
    gains = torch.tensor(metadata.filter_gains).T if metadata.filter_gains else None
    lead_count = metadata.training.history + (0 if gains is None else FILTERED_STEPS)
    horizon = max(round(HORIZON_SECONDS * metadata.rate), FILTERED_HORIZON)
    sequences = find_sequences(data.transitions, lead_count + horizon)
    indices = sequences[select_even_indices(len(sequences), MAX_SEQUENCE_COUNT)].T
    latents = data.step_latents[indices]
    actions, parameters = data.get_model_inputs(indices)
    steps = torch.arange(1, horizon + 1)[:, None, None]

    def predict_latents(commands: Tensor) -> Tensor:
        errors = compute_prediction_errors(
            data.network.dynamics, latents, commands, parameters, gains
        )
        return latents[lead_count:] - steps * errors[-horizon:]

    previous, current = latents[lead_count - 2 : lead_count]
    predictions = {
        MODEL: predict_latents(actions),
        "Holding still": current.expand(horizon, -1, -1),
        "Constant velocity": current + steps * (current - previous),
        "Model, other commands": predict_latents(actions.roll(actions.shape[1] // 2, dims=1)),
    }
    return Predictions(indices[lead_count - 1 :], predictions)


def compute_errors(
    predictions: Predictions, targets: Tensor, decode: Callable[[Tensor], Tensor] = lambda x: x
) -> dict[str, Tensor]:
    """The mean RMS error at each step. `targets` has one row per control step."""
    expected = targets[predictions.indices[1:]]
    return {
        name: (decode(latents) - expected).square().mean(dim=2).sqrt().mean(dim=1)
        for name, latents in predictions.latents.items()
    }


def compute_joint_errors(data: EvaluationData, predictions: Predictions) -> dict[str, Tensor]:
    """A regression from the first half of the data decodes the sequences of the second half."""
    positions = data.dataset.collect_joint_positions()
    if positions is None:
        return {}
    values = torch.from_numpy(positions).float()
    features = JointFeatures(values.shape[1])
    features.fit(values, may_revolve=False)
    joints = data.transitions.resample(features.unwrap(values).numpy())
    half_count = predictions.indices.shape[1] // 2
    training = np.random.default_rng(0).permutation(predictions.indices[0, :half_count].numpy())
    regression = fit_pose_regression(data.step_latents.numpy()[training], joints[training])

    def decode_joints(latents: Tensor) -> Tensor:
        poses = [predict_poses(regression, each.numpy()) for each in latents[:, half_count:]]
        return torch.from_numpy(np.array(poses))

    held_out = predictions._replace(indices=predictions.indices[:, half_count:])
    return compute_errors(held_out, torch.from_numpy(joints), decode_joints)


def create_error_section(
    title: str, text: str, unit: str, errors: dict[str, Tensor], period: float
) -> Section:
    seconds = period * torch.arange(1, len(errors[MODEL]) + 1)
    figure, axes = create_plot((7, 3.5))
    for name, values in errors.items():
        axes.plot(seconds, values, label=name)
    top = 1.3 * max(float(errors[name].max()) for name in (MODEL, "Holding still"))
    axes.set(xlabel="Horizon (s)", ylabel=f"RMS error ({unit})", ylim=(0, top))
    axes.legend()
    rows = [
        {"Horizon (s)": round(float(seconds[step]), 2)}
        | {name: round(float(values[step]), 4) for name, values in errors.items()}
        for step in select_even_indices(len(seconds), TABLE_ROW_COUNT)
    ]
    return Section(title, text, rows, [figure])
