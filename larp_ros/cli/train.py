"""larp train"""

from __future__ import annotations

import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from larp_ros.cli.options import RigName
from larp_ros.config.base import LarpError

if TYPE_CHECKING:
    from larp_ros.config.metadata import ModelMetadata
    from larp_ros.config.rig import Rig
    from larp_ros.data.dataset import Dataset


def train(
    task: RigName,
    output_directory: Annotated[
        Path, typer.Option("--out", help="The model's directory, which must be new.")
    ],
    data: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH...",
            help="Bags, directories of bags, LeRobot datasets, or a task's image files.",
        ),
    ] = None,
    extra_data: Annotated[list[Path] | None, typer.Argument(hidden=True, metavar="BAG")] = None,
    model: Annotated[str | None, typer.Option(help="A model to fine-tune.")] = None,
    rounds: Annotated[
        int | None, typer.Option(help="Collect-then-train iterations, in a simulator.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32)] = 0,
    device: Annotated[str, typer.Option(help="cpu or cuda. auto takes any CUDA GPU.")] = "auto",
) -> None:
    """Train a world model. Run the same command again to resume."""
    from larp_ros.cli.progress import ProgressBars
    from larp_ros.config.rig import load_rig
    from larp_ros.config.training import DEFAULT_ENCODER_DEFAULTS, TrainingSettings
    from larp_ros.data.files import check_output_unused
    from larp_ros.data.observation import Observation
    from larp_ros.data.readers import open_recordings
    from larp_ros.export.storage import read_model
    from larp_ros.tasks.factory import load_goal_image

    start_time = time.monotonic()
    rig = load_rig(task)
    check_output_unused(output_directory)
    paths = [*(data or []), *(extra_data or [])]
    if rig.simulator and "data" in rig.simulator.options and paths:
        if len(paths) > 1:
            raise LarpError(f"{rig.simulator.env} takes one directory of images as --data")
        rig = rig.with_option("data", str(paths.pop()))
    if not paths and not rig.simulator:
        raise LarpError("name the recordings with --data; `larp record` makes one")
    if rounds is not None:
        if paths:
            raise LarpError(
                "with --data, a round is `larp record --model`, then `larp train --model`"
            )
        settings = rig.training.model_dump() | {"rounds": rounds}
        rig = rig.replace_fields(training=TrainingSettings.parse(settings, "--rounds"))
    pretrained = read_model(model)[0] if model else None
    if pretrained:
        rig = _inherit_encoder(rig, pretrained)
    elif paths and _is_randomized(rig):  # That encoder learns only from a simulator's own images.
        rig = _replace_encoder(rig, DEFAULT_ENCODER_DEFAULTS | {"representation": "default"})
    recordings = open_recordings(paths, rig) if paths else None
    goal_image = load_goal_image(rig)

    # Importing torch takes seconds, so the checks above come first.
    from larp_ros.agent import Agent
    from larp_ros.training.checkpoints import CheckpointManager
    from larp_ros.training.device import select_device
    from larp_ros.training.iterations import train_iteratively
    from larp_ros.training.pipeline import TrainingJob, read_recordings, train_model

    torch_device = select_device(device)
    output_directory.parent.mkdir(parents=True, exist_ok=True)
    goal_images = Observation.from_images({} if goal_image is None else goal_image).images
    goal_bytes = [image.tobytes() for image in goal_images.values()]
    identity = repr((rig, seed, recordings and recordings.identity, pretrained, goal_bytes))
    checkpoints = CheckpointManager(output_directory, identity)
    if checkpoints.is_resumed:
        print("Resuming the interrupted run.", flush=True)
    with ProgressBars() as bars:
        job = TrainingJob(
            rig, output_directory, seed, checkpoints, goal_image, model, bars.add_bar, torch_device
        )
        dataset = read_recordings(job, recordings) if recordings else None
        metadata = train_model(job, dataset) if dataset else train_iteratively(job, Agent.load)
    seconds = time.monotonic() - start_time
    _print_summary(f"Saved {output_directory} after {seconds:.0f} s on {torch_device}", metadata)
    if dataset and not rig.command.is_discrete:
        _print_verdict(output_directory, rig, dataset)


def _inherit_encoder(rig: Rig, pretrained: ModelMetadata) -> Rig:
    """The rig with the model's kind of encoder. Raises LarpError if the two do not match."""
    from larp_ros.config.training import DEFAULT_ENCODER_DEFAULTS

    pretrained.check_compatibility(rig)
    representation = pretrained.training.representation
    if representation == rig.training.representation:
        return rig
    if rig.training.representation == "auto" and representation in ("keypoints", "pca"):
        return _replace_encoder(rig, {"representation": representation})
    if pretrained.parts:
        layers = pretrained.training.model_dump(
            include={"representation", "image_size", "predictor"}
        )
        return rig.replace_fields(training=rig.training.replace_fields(**layers))
    if rig.training.representation != "default" and not _is_randomized(rig):
        raise LarpError(
            f"to fine-tune this model, the rig file needs training.representation: {representation}"
        )
    keys = ("representation", *DEFAULT_ENCODER_DEFAULTS)
    changes = {key: getattr(pretrained.training, key) for key in keys}
    return _replace_encoder(rig, changes)


def _replace_encoder(rig: Rig, settings: Mapping[str, object]) -> Rig:
    """Apply `settings`, except where the rig file departs from its own encoder's defaults."""
    from larp_ros.config.training import DEFAULT_ENCODER_DEFAULTS, PART_ENCODER_DEFAULTS

    defaults = PART_ENCODER_DEFAULTS if _is_randomized(rig) else DEFAULT_ENCODER_DEFAULTS
    changes = {
        key: value
        for key, value in settings.items()
        if key == "representation" or getattr(rig.training, key) == defaults[key]
    }
    return rig.replace_fields(training=rig.training.replace_fields(**changes))


def _is_randomized(rig: Rig) -> bool:
    return rig.training.get_encoder_entry(rig.command.action_space).is_randomized


def _print_summary(heading: str, metadata: ModelMetadata) -> None:
    metrics = metadata.metrics
    facts = [f"{metadata.frame_count} frames", f"latent size {metadata.latent_size}"]
    if "aliasing_rate" in metrics:
        facts.append(f"{metrics['aliasing_rate']:.1%} of poses aliased")
    facts.append(f"prediction error {metrics['prediction_error']:.4f}")
    facts.append(f"delay {1000 * metadata.delay:.0f} ms")
    print(f"{heading}: {', '.join(facts)}.")
    for warning in metadata.warnings:
        print(f"Warning: {warning}.")
    assert metadata.validation
    result = metadata.validation_failure or f"passed, with {metadata.validation.summarize()}"
    print(f"Validation: {result}.")
    if metadata.fine_tuning:
        print(f"Fine-tuning: {metadata.fine_tuning.summarize()}.")


def _print_verdict(directory: Path, rig: Rig, dataset: Dataset) -> None:
    from larp_ros.experiments.evaluation.data import encode_evaluation_data
    from larp_ros.experiments.evaluation.verdict import summarize_verdict
    from larp_ros.export.runtime import RuntimeModel

    print(
        "This verdict uses the training data. `larp evaluate` tests another recording.", flush=True
    )
    try:
        text = summarize_verdict(encode_evaluation_data(RuntimeModel(directory), rig, dataset))
    except LarpError as error:  # The model is saved, so this is not the command's failure.
        text = f"none, since {error}."
    print(f"Verdict: {text}")
