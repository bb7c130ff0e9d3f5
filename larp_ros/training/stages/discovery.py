"""The default encoder's first stage: it finds what the commands control."""

import copy

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from larp_ros.config.topics import is_feature_key
from larp_ros.data.dataset import align_transitions
from larp_ros.encoders.controllable import (
    FEATURE_SIZE,
    KEYPOINT_COUNT,
    ControllableEncoder,
    FeatureDetector,
    FeatureExtractor,
)
from larp_ros.encoders.joint_features import JointFeatures
from larp_ros.encoders.photometry import split_cameras
from larp_ros.training.background import BackgroundModel
from larp_ros.training.checks import check_controllability, check_joint_order
from larp_ros.training.controllability import select_controllable_dimensions
from larp_ros.training.controllability_probe import standardize
from larp_ros.training.losses.feature_detection import FeatureDetectionLoss
from larp_ros.training.moving_pixels import sample_moving_pixels
from larp_ros.training.pretrained import PretrainedModel
from larp_ros.training.projections import fit_rotation
from larp_ros.training.reference_embedding import (
    encode_in_batches,
    select_even_indices,
)
from larp_ros.training.run import TrainingRun
from larp_ros.training.sampler import find_sequences
from larp_ros.training.stages.common import BACKGROUND_SAMPLE_COUNT, set_reference

MAX_TRIPLET_COUNT = 3500
SEQUENCE_LENGTH = 6
"""Control steps. The last three are a triplet, and the commands of the others may still act."""
MOTION_SECONDS = 1.0
"""A pixel moves if it differs from the frame this much earlier or later."""
DETECTOR_STEP_FRACTION = 0.75
"""Of `training.joint_steps`."""
MIN_INHERITED_CORRELATION = 0.7


def discover_controllable_state(run: TrainingRun) -> None:
    """Train the detectors. What the commands control of the features is the reference embedding."""
    sample = run.frames[select_even_indices(len(run.frames), BACKGROUND_SAMPLE_COUNT)]
    backgrounds = [BackgroundModel(images) for images in split_cameras(sample)]
    detectors = FeatureExtractor(_train_detector(run, *each) for each in enumerate(backgrounds))
    run.features = encode_in_batches(detectors, run.frames)
    run.initial_detector_weights = copy.deepcopy(detectors.state_dict())
    run.keypoints = [
        features.unflatten(1, (-1, 2))[:, :KEYPOINT_COUNT]
        for features in run.features.split(FEATURE_SIZE, dim=1)
    ]
    joint_features = _append_joint_features(run) if run.dataset.observed_joints else None
    features = _exclude_moving_cameras(run.features, backgrounds)
    selection = select_controllable_dimensions(run.rig, run.dataset, features)
    check_controllability(selection)
    embeddings = selection.values
    if run.pretrained:
        embeddings = _inherit_embeddings(run.pretrained, embeddings, run.inputs)
    run.update_metadata(latent_size=embeddings.shape[1])
    encoder = ControllableEncoder.from_metadata(run.metadata)
    encoder.detectors = detectors
    encoder.joint_features = joint_features
    run.encoder = encoder
    set_reference(run, embeddings)


def _train_detector(run: TrainingRun, index: int, background: BackgroundModel) -> FeatureDetector:
    """`index` is the camera's."""
    frames = split_cameras(run.frames)[index]
    detector = FeatureDetector(run.dataset.view.size)
    if run.pretrained:
        run.pretrained.load_weights(detector, f"encoder.detectors.{index}")
    detector.background.copy_(background.background)
    transitions = align_transitions(run.dataset.episodes, run.rig, delay=0)
    sequences = find_sequences(transitions, SEQUENCE_LENGTH)
    sequences = sequences[select_even_indices(len(sequences), MAX_TRIPLET_COUNT)]
    triplets = torch.from_numpy(transitions.frame_indices[:, 0])[sequences[:, -3:].T]
    commands = standardize(torch.from_numpy(transitions.actions).float())[sequences[:, :-1]]
    frame_interval = np.median(np.diff(run.dataset.episodes[0].frame_times))
    gap = max(round(MOTION_SECONDS / frame_interval), 1)
    pixels = sample_moving_pixels(background, frames, triplets[1], gap)
    step_count = int(DETECTOR_STEP_FRACTION * run.rig.training.joint_steps) + 1
    loss = FeatureDetectionLoss(detector, frames, triplets, pixels, commands.flatten(1), step_count)
    if index:
        loss.title += f" of {run.dataset.views[index].camera}"
    run.trainer.fit(loss, step_count)
    return detector


def _exclude_moving_cameras(features: Tensor, backgrounds: list[BackgroundModel]) -> Tensor:
    """A wrist camera's features depend so irregularly on the pose that they would seem new."""
    is_moving = torch.tensor([each.is_camera_moving for each in backgrounds])
    is_excluded = (is_moving & ~is_moving.all()).repeat_interleave(FEATURE_SIZE)
    return features[:, ~functional.pad(is_excluded, (0, features.shape[1] - len(is_excluded)))]


def _append_joint_features(run: TrainingRun) -> JointFeatures:
    _, positions = run.inputs
    command = run.rig.command
    is_from_ros = not is_feature_key(command.topic)
    if command.is_positional and is_from_ros and not command.joints:
        check_joint_order(run.dataset)
    joint_features = JointFeatures(positions.shape[1])
    if run.pretrained:
        run.pretrained.load_weights(joint_features, "encoder.joint_features")
    else:
        joint_features.fit(positions, may_revolve=is_from_ros and not command.is_positional)
    run.features = torch.cat([run.features, joint_features(positions)], dim=1)
    return joint_features


def _inherit_embeddings(
    pretrained: PretrainedModel, embeddings: Tensor, inputs: list[Tensor]
) -> Tensor:
    """The pretrained latents if they still describe the scene, else `embeddings` rotated onto them.

    On-policy data stays at the goal, so a new selection may take other motion for a distractor's.
    """
    if pretrained.metadata.latent_size != embeddings.shape[1]:
        return embeddings
    latents = pretrained.encode_frames(*inputs)
    aligned = embeddings @ fit_rotation(embeddings, latents)
    correlations = (standardize(aligned) * standardize(latents)).mean(dim=0)
    return latents if correlations.mean() >= MIN_INHERITED_CORRELATION else aligned
