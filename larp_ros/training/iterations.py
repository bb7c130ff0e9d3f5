"""Training in a simulator: random data first, and then data from each iteration's own planner."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial

from larp_ros.config.metadata import ModelMetadata
from larp_ros.config.planning import COLLECTION_NOISE
from larp_ros.data.dataset import Dataset, concatenate_datasets
from larp_ros.export.storage import read_model
from larp_ros.training.checkpoints import CheckpointManager
from larp_ros.training.collection import Collector, Policy, collect_dataset
from larp_ros.training.pipeline import TrainingJob, train_model
from larp_ros.training.representation_selection import select_representation
from larp_ros.training.trainer import ProgressFactory

SEED_STRIDE = 2**33
"""Between iterations, so that no two seeds collect the same episodes."""


def train_iteratively(
    job: TrainingJob,
    load_policy: Callable[..., Policy],
    is_unlabeled: bool = False,
    on_collection: Callable[[Dataset], None] = lambda _: None,
) -> ModelMetadata:
    """Each iteration collects an equal part of the frames, and trains on all so far.

    A finished iteration's model stays with the checkpoints, so a resumed run collects its episodes
    again but does not repeat its training.

    Args:
        job: Its pretrained model, if any, collects the first iteration's data.
        load_policy: `Agent.load`.
        is_unlabeled: Train without the properties' values, and start with random data.
        on_collection: Called with each iteration's new episodes.
    """
    settings = job.rig.training
    if settings.representation == "auto":
        settings = settings.replace_fields(representation=select_representation(job.rig, job.seed))
        job = replace(job, rig=job.rig.replace_fields(training=settings))
    encoder_entry = settings.get_encoder_entry(job.rig.command.action_space)
    if encoder_entry.is_online:
        return _train_online(job, on_collection)
    frame_count = settings.frames // settings.rounds
    collection_rig = job.rig.replace_fields(training=settings.replace_fields(frames=frame_count))
    dataset: Dataset | None = None
    model = job.pretrained
    for number in range(1, settings.rounds + 1):
        prefix = f"round {number}: " if settings.rounds > 1 else ""
        create_progress = partial(_create_prefixed_progress, job.create_progress, prefix)
        policy = None
        if model and (dataset or not is_unlabeled):
            policy = load_policy(model, noise=COLLECTION_NOISE)
        seed = job.seed + SEED_STRIDE * (number - 1)
        advance = create_progress("frames", frame_count)
        is_encoder_new = not dataset and not (is_unlabeled and model)
        renders_parts = is_encoder_new and encoder_entry.is_randomized
        collected = collect_dataset(collection_rig, seed, advance, policy, renders_parts)
        on_collection(collected)
        dataset = concatenate_datasets([dataset, collected]) if dataset else collected

        iteration_job = replace(job, pretrained=model, create_progress=create_progress)
        if number < settings.rounds:
            directory = job.checkpoints.get_path(f"round{number}")
            iteration_job = replace(
                iteration_job,
                output_directory=directory,
                checkpoints=CheckpointManager(directory, ""),
                seed=job.seed + number,
            )
        model = iteration_job.output_directory
        if not model.exists():
            train_model(iteration_job, dataset.remove_labels() if is_unlabeled else dataset)
    return read_model(job.output_directory)[0]


def _train_online(job: TrainingJob, on_collection: Callable[[Dataset], None]) -> ModelMetadata:
    """The recipe runs the iterations itself, so only the last model is exported."""
    with closing(Collector(job.rig, job.seed)) as collector:

        def collect(frame_count: int, policy: Policy | None) -> Dataset:
            dataset = collector.collect(frame_count, policy)
            on_collection(dataset)
            return dataset

        return train_model(job, collect(job.rig.training.random_frame_count, None), collect)


def _create_prefixed_progress(
    create_progress: ProgressFactory, prefix: str, title: str, total: int
) -> Callable[[int], None]:
    return create_progress(prefix + title, total)
