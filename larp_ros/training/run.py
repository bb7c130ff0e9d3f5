"""The state that one training passes from stage to stage."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from larp_ros.config.metadata import ModelMetadata
from larp_ros.config.rig import Rig
from larp_ros.data.dataset import Dataset
from larp_ros.encoders.base import Encoder
from larp_ros.export.world_model import WorldModel
from larp_ros.training.collection import Collect
from larp_ros.training.encoded_dataset import EncodedDataset, PlantFit, create_encoded_dataset
from larp_ros.training.pretrained import PretrainedModel
from larp_ros.training.reference_embedding import ReferenceEmbedding
from larp_ros.training.trainer import Trainer
from larp_ros.training.trajectories import DiscreteTrajectories


@dataclass
class TrainingRun:
    """A field with `init=False` is set by the stage that its docstring names."""

    rig: Rig
    dataset: Dataset
    metadata: ModelMetadata
    trainer: Trainer
    goal_frame: Tensor | None = None
    """The preprocessed goal image, shape (1, size, size, channels)."""
    pretrained: PretrainedModel | None = None
    collect: Collect | None = None
    """For a recipe that collects more data itself."""
    encoder: Encoder | None = None
    """If a stage sets this, `build_model` uses it and loads no pretrained weights into it."""
    plant: PlantFit | None = None
    """If a stage sets this, it replaces the estimated delay and the recordings' labels."""
    keypoints: list[Tensor] = field(default_factory=list)
    """Per camera, shape (frame_count, keypoint_count, 2), to illustrate an error."""

    model: WorldModel = field(init=False)
    """By `build_model`."""
    latents: Tensor = field(init=False)
    """By `encode_frames` or `discover_shapes`: shape (frame_count, latent_size)."""
    reference: ReferenceEmbedding = field(init=False)
    """By `fit_reference`, `discover_keypoints` or `discover_controllable_state`."""
    features: Tensor = field(init=False)
    """By `discover_controllable_state`: each frame's image features, then its joints'."""
    initial_detector_weights: dict[str, Tensor] = field(init=False)
    """By `discover_controllable_state`: those that gave `features`."""
    encoded: EncodedDataset = field(init=False)
    """By `resample_latents`."""
    trajectories: DiscreteTrajectories = field(init=False)
    """By `extract_trajectories`."""
    labeled_dataset: Dataset = field(init=False)
    """By `remove_labels`."""

    @property
    def frames(self) -> Tensor:
        """uint8, shape (frame_count, size, size, channels)."""
        return torch.from_numpy(self.dataset.frames)

    @property
    def inputs(self) -> list[Tensor]:
        """The encoder's arguments: the frames, and any joint positions."""
        return list(map(torch.from_numpy, self.dataset.collect_inputs()))

    def encode_dataset(
        self, latents: Tensor, sample_weights: Tensor | None = None
    ) -> EncodedDataset:
        """Resample per-frame `latents`. The default `sample_weights` are the reference's."""
        weights = self.reference.sample_weights if sample_weights is None else sample_weights
        delay = self.plant.delay if self.plant else None
        encoded = create_encoded_dataset(self.rig, self.dataset, latents, weights, delay)
        if self.plant:
            sampler = encoded.sampler
            sampler.properties = self.plant.parameters[sampler.label_indices]
            sampler.actions = self.plant.actuator.to_actions(sampler.actions, self.metadata.command)
        return encoded

    def update_metadata(self, **changes: Any) -> None:
        self.metadata = self.metadata.replace_fields(**changes)

    def set_planning_defaults(self, defaults: Mapping[str, object]) -> None:
        """The rig file's own `planning` keys take precedence."""
        settings = {**defaults, **self.rig.planning.model_dump(exclude_unset=True)}
        self.update_metadata(planning=self.metadata.planning.replace_fields(**settings))

    def add_metrics(self, **metrics: float) -> None:
        self.update_metadata(metrics=self.metadata.metrics | metrics)

    def add_warnings(self, warnings: list[str]) -> None:
        self.update_metadata(warnings=[*self.metadata.warnings, *warnings])


type Stage = Callable[[TrainingRun], None]
