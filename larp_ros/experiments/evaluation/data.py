"""A recording, encoded by the model under evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from larp_ros.config.base import LarpError
from larp_ros.config.metadata import ModelMetadata
from larp_ros.config.rig import Camera, Joints, Rig
from larp_ros.data.dataset import Dataset, Transitions, align_transitions
from larp_ros.data.readers import open_recordings
from larp_ros.export.runtime import RuntimeModel
from larp_ros.export.weights import load_network
from larp_ros.export.world_model import WorldModel
from larp_ros.training.reference_embedding import encode_in_batches
from larp_ros.training.trainer import ProgressFactory


@dataclass(frozen=True)
class EvaluationData:
    model: RuntimeModel
    network: WorldModel
    dataset: Dataset
    transitions: Transitions
    frame_latents: Tensor
    anomaly_scores: Tensor
    """One per frame."""
    step_latents: Tensor
    """At the start of each of `transitions`."""

    @property
    def metadata(self) -> ModelMetadata:
        return self.model.metadata

    def get_model_inputs(self, indices: Tensor) -> tuple[Tensor, Tensor]:
        """The actions and the parameters of sequences of steps, shape (length, count)."""
        actions = torch.from_numpy(self.transitions.actions).float()[indices]
        labels = torch.from_numpy(self.transitions.properties).float()[indices[0]]
        names = list(self.dataset.properties)
        parameters = torch.zeros(len(labels), len(self.metadata.properties))
        for column, (name, limits) in enumerate(self.metadata.properties.items()):
            parameters[:, column] = (
                labels[:, names.index(name)] if name in names else limits.default
            )
        return actions, parameters


def create_training_rig(metadata: ModelMetadata) -> Rig:
    """The topics that the model was trained from."""
    if not metadata.camera_topics:
        raise LarpError("this model does not store its topics; name its rig file with --rig")
    return Rig(
        rate=metadata.rate,
        cameras={name: Camera(topic=topic) for name, topic in metadata.camera_topics.items()},
        command=metadata.limits or metadata.command,
        joints=Joints(topic=metadata.joint_topic, observe=bool(metadata.observed_joints)),
        properties=metadata.properties,
    )


def load_evaluation_data(
    model: RuntimeModel, rig: Rig, paths: Sequence[Path], create_progress: ProgressFactory
) -> EvaluationData:
    metadata = model.metadata
    if metadata.command.is_discrete:
        raise LarpError("`larp evaluate` needs continuous actions; use `larp trial viewpoint`")
    metadata.check_compatibility(rig)
    recordings = open_recordings(paths, rig, should_read_joints=True)
    advance = create_progress("frames", recordings.frame_counts[metadata.view.camera])
    dataset = recordings.read_dataset(metadata.views, advance, metadata.match_joint_names(rig))
    return encode_evaluation_data(model, rig, dataset)


@torch.no_grad()
def encode_evaluation_data(model: RuntimeModel, rig: Rig, dataset: Dataset) -> EvaluationData:
    metadata = model.metadata
    network = load_network(metadata, model.files).eval()

    def encode_frames(*inputs: Tensor) -> Tensor:
        outputs = network.encode(*inputs)
        return torch.cat([outputs["latent"], outputs["anomaly_score"][:, None]], dim=1)

    outputs = encode_in_batches(encode_frames, *map(torch.from_numpy, dataset.collect_inputs()))
    latents = outputs[:, :-1]
    transitions = align_transitions(dataset.episodes, rig, metadata.delay)
    step_latents = torch.from_numpy(transitions.resample(latents.numpy()))
    return EvaluationData(
        model, network, dataset, transitions, latents, outputs[:, -1], step_latents
    )
