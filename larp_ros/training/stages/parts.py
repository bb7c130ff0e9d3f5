"""The stages that train a MuJoCo task's encoder under domain randomization."""

import numpy as np
import torch
from torch import Tensor

from larp_ros.config.cues import Cue
from larp_ros.config.metadata import PartLayout
from larp_ros.data.part_dataset import MOMENT_COUNT, PartDataset
from larp_ros.encoders.layers import create_property_normalizer
from larp_ros.encoders.parts import PartEncoder
from larp_ros.training.losses.part_regression import PartRegressionLoss, PoseHeadLoss
from larp_ros.training.pose_embedding import fit_pose_embedding
from larp_ros.training.reference_embedding import encode_in_batches
from larp_ros.training.run import TrainingRun
from larp_ros.training.scene_synthesis import SceneSynthesizer
from larp_ros.training.stages.common import set_reference
from larp_ros.training.stages.representation import REFINEMENT_LEARNING_RATE

NOMINAL_STRIDE = 4
HEAD_STEP_FRACTION = 0.3
"""Of `training.joint_steps`."""
MEDIAN_TO_STD = 1.48
"""For the magnitude of a normal variable."""
MIN_CUE_EXPLAINED_VARIANCE = 0.7
NOISE_FRACTION = 0.5
"""Of the greatest sensor noise, in the frames whose latents the dynamics model learns from."""


def train_part_encoder(run: TrainingRun) -> None:
    """A dataset with no `parts`, as in a later iteration, keeps the pretrained encoder."""
    assert run.rig.simulator
    run.update_metadata(randomization=run.rig.simulator.randomization)
    if run.dataset.parts:
        _fit_encoder(run, run.dataset.parts)
        return
    assert run.pretrained
    pretrained = run.pretrained.metadata
    run.update_metadata(
        latent_size=pretrained.latent_size,
        parts=pretrained.parts,
        cues=pretrained.cues if run.metadata.properties else {},
    )
    run.add_metrics(encoder_error=pretrained.metrics["encoder_error"])
    run.encoder = PartEncoder.from_metadata(run.metadata)
    run.pretrained.load_weights(run.encoder, "encoder")


def encode_noisy_frames(run: TrainingRun) -> None:
    """The state filter and the policy are fitted to the encoder's noise."""
    assert run.metadata.randomization
    noise_std = NOISE_FRACTION * run.metadata.randomization.noise

    def encode_batch(frames: Tensor) -> Tensor:
        noise = noise_std * torch.randn(frames.shape)
        return run.model.encoder.eval()((frames + noise).clamp(0, 255))

    run.latents = encode_in_batches(encode_batch, run.frames)
    set_reference(run, run.latents)


def _fit_encoder(run: TrainingRun, parts: PartDataset) -> None:
    canonical = torch.from_numpy(parts.canonical_moments)
    moments = torch.from_numpy(parts.moments)
    moving_count = canonical.shape[1]
    # A part that is hardly ever in view must not invalidate the frames.
    canonical = canonical[:, canonical[..., -1].mean(dim=0) >= canonical[..., -1].mean() / 2]
    is_valid = canonical[..., -1].all(dim=1).bool()
    features = canonical[..., :MOMENT_COUNT].flatten(1)
    embeddings = fit_pose_embedding(run.rig, run.dataset, features, is_valid)
    if run.pretrained:
        embeddings = run.pretrained.align_latents(embeddings, run.frames)
    size = embeddings.shape[1]
    layout = PartLayout(
        moving_count=moving_count,
        landmark_count=moments.shape[1] - moving_count,
        property_names=list(run.metadata.properties),
    )
    run.update_metadata(latent_size=size, parts=layout)
    run.encoder = encoder = PartEncoder.from_metadata(run.metadata)
    if run.pretrained:
        run.pretrained.load_weights(encoder, "encoder")

    labels = [
        np.tile(each.properties, (len(each.frame_indices), 1)) for each in run.dataset.episodes
    ]
    normalizer = create_property_normalizer(run.metadata.properties)
    targets = torch.cat([embeddings, normalizer(torch.tensor(np.vstack(labels)).float())], dim=1)
    targets[~is_valid | ~moments[:, :moving_count, -1].bool().any(dim=1)] = torch.nan
    assert run.metadata.randomization
    synthesizer = SceneSynthesizer(parts, run.metadata.randomization)
    step_count = run.rig.training.joint_steps
    loss = PartRegressionLoss(encoder, synthesizer, run.frames, moments, targets)
    if run.pretrained:
        loss.learning_rate = REFINEMENT_LEARNING_RATE
    run.trainer.fit(loss, step_count)
    encoder.eval()

    indices = targets[:, 0].isfinite().nonzero()[:, 0]
    detected = encode_in_batches(
        lambda batch: encoder.detector(synthesizer.create_images(batch)).features, indices
    )
    nominal = indices[::NOMINAL_STRIDE]
    clean = encode_in_batches(lambda batch: encoder.detector(run.frames[batch]).features, nominal)
    rows = torch.cat([indices, nominal])
    head_loss = PoseHeadLoss(encoder.head, torch.cat([detected, clean]), targets[rows], size)
    run.trainer.fit(head_loss, int(HEAD_STEP_FRACTION * step_count) + 1)
    errors = encode_in_batches(encoder.head, detected) - targets[indices]
    run.add_metrics(encoder_error=float(errors[:, :size].norm(dim=1).median()))
    stds = MEDIAN_TO_STD * errors.abs().median(dim=0).values[size:]
    limits = ((1 - MIN_CUE_EXPLAINED_VARIANCE) * targets[indices].var(dim=0)[size:]).sqrt()
    triples = zip(layout.property_names, stds.tolist(), limits.tolist(), strict=True)
    run.update_metadata(
        cues={name: Cue(error=std / 2) for name, std, limit in triples if std < limit}
    )
