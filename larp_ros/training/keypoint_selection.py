"""Trains a keypoint detector, and selects the candidates that make up the latent."""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from larp_ros.config.component_settings import MAX_LATENT_SIZE
from larp_ros.config.rig import Rig
from larp_ros.data.dataset import Dataset, align_transitions
from larp_ros.encoders.base import Encoder
from larp_ros.encoders.keypoints import (
    CANDIDATE_COUNT,
    LATENT_SCALE,
    KeypointDetector,
    KeypointEncoder,
)
from larp_ros.training.background import BackgroundModel
from larp_ros.training.losses.keypoint import KeypointLoss
from larp_ros.training.pretrained import PretrainedModel
from larp_ros.training.reference_embedding import (
    ReferenceEmbedding,
    compute_sample_weights,
    encode_in_batches,
    select_even_indices,
)
from larp_ros.training.sampler import SequenceSampler
from larp_ros.training.trainer import Trainer

BACKGROUND_SAMPLE_COUNT = 700
TRIPLET_COUNT = 2500
"""Sets of three consecutive frames that the detector is trained on."""
DETECTOR_STEPS = 2000
FINE_TUNING_STEPS = 500
SAMPLE_COUNT = 8000
FOURIER_FEATURE_COUNT = 200
PIXEL_SIZE = 0.03
"""In half images, the unit of all distances here."""
MIN_SCORE = 0.5
MIN_EXTRA_SCORE = 3.0
"""A keypoint's new information over its noise: up to one more than the motors, and after that."""


class _CandidateStatistics(NamedTuple):
    positions: Tensor
    """Shape (SAMPLE_COUNT, 2 * CANDIDATE_COUNT)."""
    property_ranks: Tensor
    """In [-1, 1], shape (SAMPLE_COUNT, property_count)."""
    noise: Tensor
    """Each candidate's error when predicted from the neighboring steps."""


def find_keypoints(
    rig: Rig, dataset: Dataset, trainer: Trainer, pretrained: PretrainedModel | None = None
) -> tuple[KeypointEncoder, ReferenceEmbedding]:
    frames = torch.from_numpy(dataset.frames)
    background = BackgroundModel(frames[select_even_indices(len(frames), BACKGROUND_SAMPLE_COUNT)])
    detector = _train_detector(dataset, background, trainer, pretrained)
    candidates = encode_in_batches(detector, frames)
    indices = _select_candidates(rig, _compute_statistics(rig, dataset, candidates.flatten(1)))
    encoder = KeypointEncoder(dataset.view, 2 * len(indices), rig.training)
    encoder.detector = detector
    encoder.selection.data = torch.eye(CANDIDATE_COUNT)[indices]
    latents = LATENT_SCALE * candidates[:, indices].flatten(1)
    return encoder, create_keypoint_reference(encoder, background, latents)


def create_keypoint_reference(
    encoder: Encoder, background: BackgroundModel, latents: Tensor
) -> ReferenceEmbedding:
    """The per-frame `latents` also stand for the silhouettes."""
    weights = compute_sample_weights(encoder.create_feature_layer()(latents))
    encode = partial(encode_in_batches, encoder)
    return ReferenceEmbedding(background, latents, encode, latents, weights)


def _train_detector(
    dataset: Dataset,
    background: BackgroundModel,
    trainer: Trainer,
    pretrained: PretrainedModel | None,
) -> KeypointDetector:
    detector = KeypointDetector(dataset.view.size)
    if pretrained:
        pretrained.load_weights(detector, "encoder.detector")
    detector.background.copy_(background.background)
    detector.contrast.copy_(background.contrast)
    starts = [episode.frame_indices[:-2] for episode in dataset.episodes]
    labels = np.repeat([each.properties for each in dataset.episodes], [*map(len, starts)], axis=0)
    choices = torch.randint(len(labels), (TRIPLET_COUNT,))
    triplets = torch.from_numpy(np.concatenate(starts))[choices] + torch.arange(3)[:, None]
    frames = torch.from_numpy(dataset.frames)
    properties = torch.from_numpy(labels)[choices].float()
    loss = KeypointLoss(detector, background, frames, triplets, properties)
    trainer.fit(loss, DETECTOR_STEPS if loss.is_untrained else FINE_TUNING_STEPS)
    return detector


def _compute_statistics(rig: Rig, dataset: Dataset, candidates: Tensor) -> _CandidateStatistics:
    """Sampled during motion: a part at rest on its goal would seem to follow from the goal."""
    transitions = align_transitions(dataset.episodes, rig, delay=0)
    speeds = candidates.diff(dim=0, append=candidates[-1:]).norm(dim=1)
    sampler = SequenceSampler(transitions, speeds.clamp(max=1) + 0.01, length=5)
    indices = sampler.sample(SAMPLE_COUNT).T
    sequences = torch.from_numpy(transitions.resample(candidates.numpy()))[indices]
    positions = sequences[:, 2]
    neighbors = [sequences[:, [0, 1, 3, 4]].flatten(1), sampler.actions[indices].flatten(1)]
    noise = _compute_residuals(torch.cat(neighbors, dim=1), positions) + PIXEL_SIZE / 6
    ranks = sampler.properties[indices[:, 2]].argsort(dim=0).argsort(dim=0) / SAMPLE_COUNT
    return _CandidateStatistics(positions, 2 * ranks - 1, noise)


def _select_candidates(rig: Rig, statistics: _CandidateStatistics) -> list[int]:
    """Greedily add the candidate that the selected ones predict worst, relative to its noise.

    The properties are predictors too. A candidate whose position only reveals a property would
    compete with the value that the user sets.
    """
    positions, ranks, noise = statistics
    thresholds = torch.linspace(-0.8, 0.8, 7)
    property_features = torch.tanh(6 * (ranks[..., None] - thresholds)).flatten(1)
    latent_size = rig.training.latent_size
    selected: list[int] = []
    while 2 * len(selected) < (latent_size or MAX_LATENT_SIZE):
        known = positions.unflatten(1, (CANDIDATE_COUNT, 2))[:, selected].flatten(1)
        frequencies = torch.randn(known.shape[1], FOURIER_FEATURE_COUNT)
        fourier = torch.cos(2 * known @ frequencies + torch.arange(FOURIER_FEATURE_COUNT))
        products = functional.pad(known, (0, 1), value=1)[..., None] * property_features[:, None]
        inputs = torch.cat([known, fourier, products.flatten(1)], dim=1)
        is_extra = len(selected) > rig.command.motor_count
        # A part at rest has almost no noise, which alone must not earn it an extra keypoint.
        min_noise = PIXEL_SIZE if is_extra else 0
        scores = (_compute_residuals(inputs, positions) - PIXEL_SIZE) / noise.clamp(min=min_noise)
        scores[selected] = -torch.inf
        min_score = MIN_EXTRA_SCORE if is_extra else MIN_SCORE
        if selected and not latent_size and scores.max() < min_score:
            break
        selected.append(int(scores.argmax()))
    return sorted(selected)


def _compute_residuals(inputs: Tensor, positions: Tensor) -> Tensor:
    """Each candidate's mean distance from its least-squares prediction from `inputs`."""
    inputs = (inputs - inputs.mean(dim=0)).double()
    positions = (positions - positions.mean(dim=0)).double()
    gram = inputs.T @ inputs + 1e-3 * torch.eye(inputs.shape[1])
    residuals = positions - inputs @ torch.linalg.solve(gram, inputs.T @ positions)
    return residuals.unflatten(1, (CANDIDATE_COUNT, 2)).norm(dim=2).mean(dim=0).float()
