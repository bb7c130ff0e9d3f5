"""Builds a model's torch network, and converts its weights to and from safetensors."""

from collections.abc import Mapping

import safetensors.numpy
import safetensors.torch
import torch

from larp_ros.config.base import LarpError
from larp_ros.config.metadata import ModelMetadata
from larp_ros.export.latent_override import LatentOverrideModel
from larp_ros.export.migrations import is_newer_tensor, migrate_weights
from larp_ros.export.storage import WEIGHTS_FILE
from larp_ros.export.world_model import WorldModel


def create_network(metadata: ModelMetadata) -> WorldModel:
    """The untrained network that `metadata` describes."""
    return LatentOverrideModel(metadata) if metadata.has_latent_override else WorldModel(metadata)


def serialize_weights(network: WorldModel) -> bytes:
    tensors = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    return safetensors.torch.save(tensors)


def load_network(metadata: ModelMetadata, files: Mapping[str, bytes]) -> WorldModel:
    """A saved model's network, in eval mode. The arguments are the result of `read_model`.

    Raises LarpError for any tensor that is missing, unexpected or of the wrong shape.
    """
    arrays = migrate_weights(safetensors.numpy.load(files[WEIGHTS_FILE]), metadata)
    network = create_network(metadata)
    tensors = {
        name: tensor
        for name, tensor in network.state_dict().items()
        if is_newer_tensor(name, metadata)
    }
    tensors |= {name: torch.tensor(array) for name, array in arrays.items()}
    try:
        network.load_state_dict(tensors)
    except RuntimeError as error:
        details = " ".join(str(error).split())
        raise LarpError(f"{WEIGHTS_FILE} does not match the model's metadata: {details}") from None
    return network.eval()
