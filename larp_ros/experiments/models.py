"""Training and caching of the models that experiments evaluate."""

import resource
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from larp_ros.agent import Agent
from larp_ros.config.rig import Rig
from larp_ros.data.dataset import Dataset
from larp_ros.experiments.runner import JobResult, compute_cache_key
from larp_ros.export.storage import read_model
from larp_ros.tasks.factory import load_goal_image
from larp_ros.training import pipeline
from larp_ros.training.checkpoints import CheckpointManager
from larp_ros.training.iterations import train_iteratively

RigConfig = dict[str, Any]
"""The JSON-serializable contents of a rig file."""

MIN_FRAMES_PER_ITERATION = 640
"""Lower bound on the frames that each collect-then-train iteration keeps after scaling."""


def parse_rig_config(config: RigConfig) -> Rig:
    return Rig.parse(config, "the experiment's rig")


def create_training_config(rig: Rig, budget_scale: float, **training_overrides: Any) -> RigConfig:
    """Apply `training_overrides`, then multiply the frame and update counts by `budget_scale`."""
    training = rig.training.model_dump() | training_overrides
    min_frame_count = MIN_FRAMES_PER_ITERATION * training["rounds"]
    training["frames"] = max(round(budget_scale * training["frames"]), min_frame_count)
    for name, update_count in training.items():
        if name.endswith("_steps") and update_count:  # A disabled stage stays at 0 updates.
            training[name] = max(round(budget_scale * update_count), 1)
    return rig.model_dump(mode="json", exclude_unset=True) | {"training": training}


def train_cached_model(
    models_directory: Path,
    config: RigConfig,
    seed: int,
    is_unlabeled: bool = False,
    pretrained: str | None = None,
    on_collection: Callable[[Dataset], None] = lambda _: None,
) -> Path:
    """Return the directory of the model that `larp train` gives for `config`; train it if absent.

    Args:
        is_unlabeled: Whether to train without property labels.
        pretrained: Model to initialize the weights from.
        on_collection: As for `train_iteratively`.
    """
    rig = parse_rig_config(config)
    key = compute_cache_key([config, seed, is_unlabeled, pretrained])
    directory = models_directory / f"{rig.training.representation}-seed{seed}-{key}"
    if not directory.exists():
        checkpoints = CheckpointManager(directory, key)
        goal_image = load_goal_image(rig)
        job = pipeline.TrainingJob(rig, directory, seed, checkpoints, goal_image, pretrained)
        train_iteratively(job, Agent.load, is_unlabeled, on_collection)
    return directory


def run_training_job(
    models_directory: Path,
    config: RigConfig,
    seed: int = 0,
    is_unlabeled: bool = False,
    pretrained: str | None = None,
) -> JobResult:
    """Job: call `train_cached_model`, and summarize the model and its training cost.

    The reported memory is the worker's peak so far, which includes its previous jobs.
    """
    start_time = time.monotonic()
    directory = train_cached_model(models_directory, config, seed, is_unlabeled, pretrained)
    metadata = read_model(directory)[0]
    return {
        "model": directory.name,
        "properties": list(metadata.properties),
        "warnings": metadata.warnings,
        "cost": {
            "Frames": metadata.frame_count,
            "Latent": metadata.latent_size,
            "Training (s)": round(time.monotonic() - start_time),
            "Memory (MB)": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
        },
    }
