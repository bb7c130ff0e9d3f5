"""The saved model that supplies a training's initial weights."""

import logging
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from larp_ros.config.metadata import ModelMetadata
from larp_ros.data.preprocessing import Image, resize_image
from larp_ros.export.runtime import RuntimeModel
from larp_ros.export.weights import load_network
from larp_ros.export.world_model import WorldModel
from larp_ros.training.projections import fit_rotation
from larp_ros.training.reference_embedding import encode_in_batches, select_even_indices

ALIGNMENT_SAMPLE_COUNT = 2000

logger = logging.getLogger(__name__)


class PretrainedModel:
    def __init__(self, name: str | Path) -> None:
        self._model = RuntimeModel(name)
        self.metadata = self._model.metadata

    @cached_property
    def _weights(self) -> dict[str, Tensor]:
        return load_network(self.metadata, self._model.files).state_dict()

    def create_network(self, metadata: ModelMetadata) -> WorldModel:
        """A new copy of the whole network. `metadata` must describe the same layers."""
        return load_network(metadata.replace_fields(format=self.metadata.format), self._model.files)

    def load_weights(self, module: nn.Module, name: str) -> None:
        """Initialize `module` from the pretrained submodule `name`, such as "encoder.detector".

        New settings or new data can change a layer's shape. Such a layer keeps its random
        weights, and is logged.
        """
        stored = {
            key.removeprefix(f"{name}."): tensor
            for key, tensor in self._weights.items()
            if key.startswith(f"{name}.")
        }
        current = module.state_dict()
        shared_keys = [key for key in current if key in stored]
        matching = {
            key: stored[key] for key in shared_keys if stored[key].shape == current[key].shape
        }
        module.load_state_dict(current | matching)
        if mismatches := sorted((stored.keys() | current.keys()) - matching.keys()):
            logger.warning(
                "The %s differs from the pretrained one, so these tensors are not reused: %s",
                name,
                ", ".join(mismatches),
            )

    def encode_frames(self, frames: Tensor, *joint_positions: Tensor) -> Tensor:
        """This model's latents of frames of any size."""
        views = self.metadata.views

        def resize_frame(frame: Image) -> Image:
            parts = np.dsplit(frame, len(views))
            return np.dstack([resize_image(part, views[0].size) for part in parts])

        def encode_batch(batch: Tensor, *others: Tensor) -> Tensor:
            inputs = [np.stack([*map(resize_frame, batch.numpy())]), *map(np.asarray, others)]
            return torch.from_numpy(self._model.encode_frames(*inputs))

        return encode_in_batches(encode_batch, frames, *joint_positions)

    def align_latents(self, embeddings: Tensor, frames: Tensor) -> Tensor:
        """Rotate whitened `embeddings` onto this model's latents of `frames`."""
        if self.metadata.latent_size != embeddings.shape[1]:
            return embeddings
        indices = select_even_indices(len(frames), ALIGNMENT_SAMPLE_COUNT)
        return embeddings @ fit_rotation(embeddings[indices], self.encode_frames(frames[indices]))
