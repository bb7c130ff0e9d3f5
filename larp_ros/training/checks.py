"""Tests whether the data and the latent are fit for control. A low loss does not show that."""

import numpy as np
import torch
from torch import Tensor

from larp_ros.config.base import LarpError
from larp_ros.config.metadata import ModelMetadata
from larp_ros.data.dataset import Dataset
from larp_ros.data.signals import average_held_signal
from larp_ros.training.controllability import MIN_CONTROLLABILITY, Selection
from larp_ros.training.delay import DelayEstimate
from larp_ros.training.reference_embedding import (
    MAX_ALIASING_RATE,
    ReferenceEmbedding,
    select_even_indices,
)

MIN_LATENT_STD = 0.05
"""A whitened latent has 1."""
MAX_TRANSFER_ERROR_RATIO = 0.8
"""Of a frozen dynamics model's rollout error to that of constant velocity."""
MIN_EXPLAINED_VARIANCE = 0.05
"""Of the commands, by the motion."""
NEAR_GOAL_DISTANCE = 0.35
MIN_NEAR_GOAL_COUNT = 10
AREA_SAMPLE_COUNT = 500
MIN_GOAL_AREA_FRACTION = 0.25
"""Of the smallest foreground areas in the data."""


def check_latents(
    latents: Tensor, reference: ReferenceEmbedding, allows_unused_dimensions: bool = False
) -> dict[str, float]:
    """Returns metrics of the per-frame `latents`. Raises LarpError for collapse or aliasing."""
    variances = torch.linalg.eigvalsh(torch.atleast_2d(latents.T.cov()))
    std = float(variances[-1 if allows_unused_dimensions else 0].clamp(min=0).sqrt())
    if not std >= MIN_LATENT_STD:
        raise LarpError(
            f"the latent collapsed: its standard deviation {std:.3f} is below the minimum "
            f"{MIN_LATENT_STD}. No model was saved. Raise training.joint_steps, or try another "
            "--seed"
        )
    aliasing_rate = reference.compute_aliasing_rate(latents)
    if aliasing_rate > MAX_ALIASING_RATE:
        raise LarpError(
            f"latent aliasing rate {aliasing_rate:.2f} exceeds the maximum {MAX_ALIASING_RATE}: "
            "distinct poses map to the same latent. No model was saved. Record more data, set "
            f"camera.crop, or increase training.latent_size (currently {latents.shape[1]})"
        )
    return {"latent_std": std, "aliasing_rate": aliasing_rate}


def check_delay(estimate: DelayEstimate) -> float:
    """Returns the delay in seconds. Raises LarpError if the motion ignores the commands."""
    if not estimate.explained_variance >= MIN_EXPLAINED_VARIANCE:
        raise LarpError(
            "the motion does not follow the commands at any delay up to 1 s: it explains "
            f"{estimate.explained_variance:.0%} of their variance, below the minimum "
            f"{MIN_EXPLAINED_VARIANCE:.0%}. Check that the motors were on and that command.topic "
            "drives them, and set camera.crop if other things move"
        )
    return estimate.seconds


def check_controllability(selection: Selection) -> None:
    """Raises LarpError if no dimension was selected."""
    if not selection.values.shape[1]:
        best = max(candidate.controllability for candidate in selection.candidates)
        raise LarpError(
            "the motion does not follow the commands: they reduce the prediction error of no clear "
            f"feature by the minimum {MIN_CONTROLLABILITY:.0%} (at best {best:.0%}). Check that "
            "the motors were on, that command.topic drives them, and that the camera sees them"
        )


def check_joint_order(dataset: Dataset) -> None:
    """For position commands: `Agent` takes one list as both the joints and the starting pose."""
    positions = dataset.collect_joint_positions()
    commands = np.concatenate(
        [
            average_held_signal(each.command_times, each.commands, each.frame_times, 0.1)
            for each in dataset.episodes
        ]
    )
    if positions is None or len(positions[0]) != len(commands[0]):
        return
    indices = np.concatenate([each.frame_indices for each in dataset.episodes])
    errors = np.abs(positions[indices, :, None] - commands[:, None]).mean(axis=0)
    if (errors.diagonal() > 2 * errors.min(axis=0)).any():
        raise LarpError(
            f"the joint states list {', '.join(dataset.observed_joints)}, and the commands have "
            "another order; name the commands' joints in command.joints"
        )


def check_goal_shows_mechanism(
    goal_frame: Tensor | None, frames: Tensor, reference: ReferenceEmbedding
) -> None:
    """Raises LarpError if the goal has far less foreground than the frames have."""
    if goal_frame is None:
        return
    compute_foreground = reference.background_model.compute_foreground
    sample = frames[select_even_indices(len(frames), AREA_SAMPLE_COUNT)]
    areas = compute_foreground(sample).sum(dim=(1, 2))
    goal_area = float(compute_foreground(goal_frame).sum())
    if goal_area < MIN_GOAL_AREA_FRACTION * areas.quantile(0.01):
        raise LarpError(
            f"the goal image does not show the mechanism: its foreground covers {goal_area:.0f} "
            f"pixels, and a recorded frame's {areas.median():.0f}. Take goal.image again"
        )


def check_goal_coverage(goal_frame: Tensor, reference: ReferenceEmbedding) -> list[str]:
    """A warning if too few frames resemble `goal_frame`, shape (1, size, size, 3)."""
    near_count = int((reference.compute_distances(goal_frame) < NEAR_GOAL_DISTANCE).sum())
    if near_count >= MIN_NEAR_GOAL_COUNT:
        return []
    return [
        f"the data {'hardly' if near_count else 'never'} comes near the goal ({near_count} frames "
        f"resemble the goal image, and {MIN_NEAR_GOAL_COUNT} are needed), so control will probably "
        "not reach it. Record more, with the mechanism passing through the goal, and keep the "
        "camera where it was for the goal image"
    ]


def check_reward_variation(rewards: Tensor) -> list[str]:
    if rewards.max() > rewards.min():
        return []
    return ["every reward was the same, so the model seeks rare poses. Train with more --rounds"]


def check_transfer_fit(metadata: ModelMetadata, sequences: Tensor) -> list[str]:
    """A warning if a frozen dynamics model hardly beats constant velocity on the rig.

    `sequences` are latents, shape (batch, length, latent_size).
    """
    history_length = metadata.training.history
    horizon = sequences.shape[1] - history_length
    current = sequences[:, history_length - 1]
    velocity = current - sequences[:, history_length - 2]
    baseline = (current + horizon * velocity - sequences[:, -1]).norm(dim=1).mean()
    error = metadata.metrics["rollout_error"]
    if error < MAX_TRANSFER_ERROR_RATIO * baseline:
        return []
    return [
        "the simulator's dynamics do not fit this rig at any trained property value: the rollout "
        f"error is {error:.3g}, against {baseline:.3g} for constant velocity. Widen the "
        "properties' ranges in the simulator, or record ten minutes and train without --model"
    ]
