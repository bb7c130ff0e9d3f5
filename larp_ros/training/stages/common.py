"""The stages that both action spaces use."""

import torch
from torch import Tensor

from larp_ros.export.world_model import WorldModel
from larp_ros.training.background import BackgroundModel
from larp_ros.training.reference_embedding import (
    ReferenceEmbedding,
    compute_sample_weights,
    encode_in_batches,
    select_even_indices,
)
from larp_ros.training.run import TrainingRun

BACKGROUND_SAMPLE_COUNT = 700


def build_model(run: TrainingRun) -> None:
    """Create the networks that the metadata names, from any pretrained weights."""
    run.model = WorldModel(run.metadata, run.encoder)
    if run.pretrained:
        for name, module in run.model.named_children():
            if module is not run.encoder:
                run.pretrained.load_weights(module, name)


def set_reference(run: TrainingRun, embeddings: Tensor) -> None:
    """For an encoder that needs no silhouettes: the per-frame `embeddings` stand for them."""
    sample = run.frames[select_even_indices(len(run.frames), BACKGROUND_SAMPLE_COUNT)]
    run.reference = ReferenceEmbedding(
        BackgroundModel(sample),
        embeddings,
        lambda frames: encode_in_batches(run.model.compute_goal_latents, frames),
        embeddings,
        compute_sample_weights(embeddings),
    )


def encode_frames(run: TrainingRun) -> None:
    run.latents = encode_in_batches(run.model.encoder.eval(), *run.inputs)


@torch.no_grad()
def encode_goal(run: TrainingRun) -> None:
    if run.goal_frame is not None and run.metadata.uses_goal:
        run.model.encoder.eval()
        latents = run.model.compute_goal_latents(run.goal_frame)
        run.update_metadata(goal_latent=latents[0].tolist())
