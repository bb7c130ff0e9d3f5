"""Runs a recipe's stages on a dataset, and saves the model."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from larp_ros.config.metadata import ModelMetadata
from larp_ros.config.rig import Rig
from larp_ros.config.view import View
from larp_ros.data.dataset import Dataset
from larp_ros.data.observation import Images, Observation
from larp_ros.data.preprocessing import has_blank_view, is_blank
from larp_ros.data.recordings import Recordings
from larp_ros.export.onnx_export import export_model
from larp_ros.export.runtime import RuntimeModel, describe_unfamiliar_goal
from larp_ros.export.storage import write_model
from larp_ros.training.checkpoints import CheckpointManager
from larp_ros.training.collection import Collect
from larp_ros.training.cropping import detect_crop, select_transfer_view
from larp_ros.training.device import CPU
from larp_ros.training.diagnosis import illustrate_errors
from larp_ros.training.pretrained import PretrainedModel
from larp_ros.training.recipes import is_transfer, select_stages
from larp_ros.training.run import TrainingRun
from larp_ros.training.trainer import ProgressFactory, Trainer, create_silent_progress

CROP_SAMPLE_COUNT = 900
"""Full frames that crop detection reads."""
MAX_DATASET_BYTES = 1_500_000_000
"""A longer recording is read at a lower resolution."""
BLANK_SAMPLE_COUNT = 1000
MAX_BLANK_FRACTION = 0.002


@dataclass(frozen=True)
class TrainingJob:
    """Everything that defines a training, except its data."""

    rig: Rig
    output_directory: Path
    seed: int
    checkpoints: CheckpointManager
    goal_image: Images | None = None
    pretrained: str | Path | None = None
    """The model that supplies the initial weights."""
    create_progress: ProgressFactory = create_silent_progress
    device: torch.device = CPU


def read_recordings(job: TrainingJob, recordings: Recordings) -> Dataset:
    """Read the frames through a pretrained encoder's crops, or else through detected ones."""
    pretrained = RuntimeModel(job.pretrained) if job.pretrained else None
    if pretrained and not is_transfer(job.rig, pretrained.metadata):
        views = pretrained.metadata.views
        joint_names = pretrained.metadata.match_joint_names(job.rig)
    else:
        advance = job.create_progress("survey", sum(recordings.frame_counts.values()))
        views = []
        for name in recordings.camera_names:
            images = recordings.sample_frames(name, CROP_SAMPLE_COUNT, advance)
            views.append(
                select_transfer_view(images, job.rig, pretrained, name)
                if pretrained
                else detect_crop(images, job.rig, name)
            )
        joint_names = recordings.joint_names
    frame_count = recordings.frame_counts[views[0].camera]
    max_area = MAX_DATASET_BYTES // (frame_count * sum(view.channels for view in views))
    size = min(job.rig.training.image_size, math.isqrt(max_area) // 8 * 8)
    if pretrained and is_transfer(job.rig, pretrained.metadata):
        size = pretrained.metadata.view.size
    views = [view.replace_fields(size=size) for view in views]
    if job.goal_image is not None:  # Refuses a wrong aspect ratio before the long read.
        Observation.from_images(job.goal_image).create_frame(views)
    return recordings.read_dataset(views, job.create_progress("frames", frame_count), joint_names)


def train_model(
    job: TrainingJob, dataset: Dataset, collect: Collect | None = None
) -> ModelMetadata:
    torch.manual_seed(job.seed)
    pretrained = PretrainedModel(job.pretrained) if job.pretrained else None
    run = TrainingRun(
        job.rig,
        dataset,
        _create_metadata(job, dataset),
        Trainer(job.checkpoints, job.create_progress, job.device),
        pretrained=pretrained,
        collect=collect,
    )
    goal = None if job.goal_image is None else Observation.from_images(job.goal_image)
    if goal:
        run.goal_frame = torch.from_numpy(goal.create_frame(dataset.views))[None]
    with illustrate_errors(job.output_directory, dataset, lambda: run.keypoints):
        metadata = pretrained.metadata if pretrained else None
        for stage in select_stages(job.rig, metadata, dataset.is_recorded):
            stage(run)
    if dataset.is_recorded and goal:
        _discard_unfamiliar_goal(run, goal)
    write_model(job.output_directory, run.metadata, export_model(run.model, run.metadata))
    job.checkpoints.discard()
    return run.metadata


def _create_metadata(job: TrainingJob, dataset: Dataset) -> ModelMetadata:
    """A latent size of 0 is left for a stage to choose."""
    rig = job.rig
    action_space = rig.command.action_space
    encoder_class = rig.training.get_encoder_entry(action_space).load_class()
    return ModelMetadata(
        rate=rig.rate,
        command=rig.command,
        limits=rig.command,
        properties=dataset.properties,
        camera_topics={name: camera.topic for name, camera in rig.named_cameras.items()},
        joint_topic=rig.joints.topic,
        views=_mark_blank_views(dataset),
        observed_joints=list(dataset.observed_joints),
        latent_size=encoder_class.get_latent_size(dataset.view, rig.training) or 0,
        cost="goal",
        planning=rig.planning.resolve(action_space),
        training=rig.training,
        seed=job.seed,
        sources=dataset.sources,
        simulator_options=rig.simulator.options
        if rig.simulator and not dataset.is_recorded
        else {},
        frame_count=len(dataset.frames),
        warnings=list(dataset.warnings),
    )


def _mark_blank_views(dataset: Dataset) -> list[View]:
    """Some camera must always show something, or a covered lens would go unnoticed."""
    sample = dataset.frames[:: len(dataset.frames) // BLANK_SAMPLE_COUNT + 1]
    cameras = np.split(sample, len(dataset.views), axis=3)
    flags = [sum(map(is_blank, images)) > MAX_BLANK_FRACTION * len(sample) for images in cameras]
    pairs = zip(dataset.views, flags, strict=True)
    return [view.replace_fields(may_be_blank=flag and not all(flags)) for view, flag in pairs]


@torch.no_grad()
def _discard_unfamiliar_goal(run: TrainingRun, goal: Observation) -> None:
    """The model is still usable with a new goal image, so it is saved with a warning."""
    assert run.goal_frame is not None
    anomaly_score = float(run.model.eval().encode_goal(run.goal_frame).get("anomaly_score", 0))
    if has_blank_view(run.metadata.views, run.goal_frame[0].numpy()):
        anomaly_score = torch.inf
    if not anomaly_score <= 1:
        reason = describe_unfamiliar_goal(goal.images.values(), anomaly_score)
        run.update_metadata(goal_latent=[])
        run.add_warnings([f"the model is saved with no goal, since {reason}"])
