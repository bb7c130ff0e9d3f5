"""The stages that train the default encoder for continuous actions."""

import torch
from torch import Tensor

from larp_ros.encoders.controllable import (
    HEAD_INPUT_GAIN,
    ControllableEncoder,
    LatentHead,
)
from larp_ros.encoders.goal_encoder import GoalEncoder
from larp_ros.training.augmentation import disturb_scenes
from larp_ros.training.losses.encoder_dynamics import RobustEncoderDynamicsLoss
from larp_ros.training.losses.goal_distillation import BATCH_SIZE as GOAL_BATCH_SIZE
from larp_ros.training.losses.goal_distillation import GoalDistillationLoss
from larp_ros.training.reference_embedding import (
    encode_in_batches,
)
from larp_ros.training.regression import compute_ridge_inverse
from larp_ros.training.run import TrainingRun
from larp_ros.training.stages.representation import REFINEMENT_LEARNING_RATE, normalize_dynamics

GOAL_STEP_FRACTION = 0.55
JOINT_GOAL_STEP_FRACTION = 1.8
"""Of `training.joint_steps`. With observed joints, no stage before has learned to do without."""
HEAD_BATCH_SIZE = 128
ENCODER_BATCH_SIZE = 6
"""Sequences."""


def train_latent_head(run: TrainingRun) -> None:
    """Train the head and the dynamics model on fixed features, which is cheap."""
    head = _get_encoder(run).head
    embeddings = run.reference.embeddings
    if run.pretrained and run.pretrained.metadata.latent_size == embeddings.shape[1]:
        run.pretrained.load_weights(head, "encoder.head")
    else:
        _fit_linear_head(head, run.features, embeddings)
    _, latents, sampler = run.encode_dataset(embeddings)
    normalize_dynamics(run.model.dynamics, latents, sampler)
    loss = RobustEncoderDynamicsLoss(run.model, head, run.features, embeddings, sampler)
    loss.title = "latent head"
    loss.batch_size = HEAD_BATCH_SIZE
    run.trainer.fit(loss, run.rig.training.joint_steps)


def refine_encoder(run: TrainingRun) -> None:
    """Train the whole encoder for predictability, under other light and among distractors."""
    encoder = _get_encoder(run)

    def augment(frames: Tensor) -> Tensor:
        return disturb_scenes(frames, encoder.detectors.backgrounds, should_relight=False)

    sampler = run.encode_dataset(encode_in_batches(encoder.head, run.features)).sampler
    embeddings = run.reference.embeddings
    frames, *joints = run.inputs
    loss = RobustEncoderDynamicsLoss(
        run.model, encoder, frames, embeddings, sampler, augment, *joints
    )
    loss.batch_size = ENCODER_BATCH_SIZE
    loss.learning_rate = REFINEMENT_LEARNING_RATE
    run.trainer.fit(loss, run.rig.training.joint_steps)


def train_goal_encoder(run: TrainingRun) -> None:
    """It starts as a copy of the encoder, less the joints."""
    encoder = _get_encoder(run)
    goal_encoder = GoalEncoder(run.metadata)
    student = goal_encoder.encoder
    loss = GoalDistillationLoss(goal_encoder, run.frames, run.latents)
    fraction = GOAL_STEP_FRACTION
    if encoder.joint_features:
        # Refinement may have suppressed what the detectors see of the observed joints.
        student.detectors.load_state_dict(run.initial_detector_weights)
        _fit_linear_head(
            student.head, run.features[:, : student.head.linear.in_features], run.latents
        )
        fraction = JOINT_GOAL_STEP_FRACTION
        loss.clean_count = GOAL_BATCH_SIZE // 2  # It must be precise in the training light too.
    else:
        student.load_state_dict(encoder.state_dict())
    run.trainer.fit(loss, int(fraction * run.rig.training.joint_steps) + 1)
    loss.calibrate_tolerance()
    run.model.goal_encoder = goal_encoder
    run.update_metadata(has_goal_encoder=True)


@torch.no_grad()
def _fit_linear_head(head: LatentHead, features: Tensor, embeddings: Tensor) -> None:
    head.feature_mean.copy_(features.mean(dim=0))
    inputs = HEAD_INPUT_GAIN * (features - head.feature_mean)
    head.linear.weight.copy_((compute_ridge_inverse(inputs, 10) @ embeddings).T)


def _get_encoder(run: TrainingRun) -> ControllableEncoder:
    assert isinstance(run.encoder, ControllableEncoder)
    return run.encoder
