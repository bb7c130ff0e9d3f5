"""The `larp inspect` command."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from larp_ros.config.base import LarpError

if TYPE_CHECKING:
    from larp_ros.config.metadata import ModelMetadata


def inspect_model_or_bag(
    name: Annotated[str, typer.Argument(metavar="MODEL|BAG|DATASET")],
    output_directory: Annotated[
        Path | None,
        typer.Option("--out", help="Directory for a model's report. Default: NAME-inspected"),
    ] = None,
) -> None:
    """Show a model's metadata and plot its latent space, or summarize a bag or dataset."""
    from larp_ros.data.lerobot_index import is_lerobot_dataset
    from larp_ros.export.storage import METADATA_FILE, WEIGHTS_FILE, read_model, resolve_model_path

    path = Path(name).expanduser()
    if is_lerobot_dataset(path):
        _inspect_dataset(path)
        return
    has_model_files = (path / METADATA_FILE).exists() or (path / WEIGHTS_FILE).exists()
    if path.exists() and not has_model_files:
        _inspect_bags(path)
        return
    metadata, _ = read_model(name)
    model_directory = resolve_model_path(name)
    _print_fields(_describe_model(model_directory, metadata))
    if not metadata.axes:
        _write_latent_report(name, model_directory.resolve().name, output_directory)


def _inspect_dataset(path: Path) -> None:
    from larp_ros.data.lerobot_index import LeRobotIndex

    index = LeRobotIndex(path)
    _print_fields(
        {
            "dataset": f"{path} (LeRobot {index.version})",
            "episodes": len(index.episodes),
            "frames": index.info.total_frames,
            "fps": f"{index.info.fps:g}",
        }
    )
    for key, feature in index.info.features.items():
        _print_fields({"feature": f"{key}: {feature.dtype} {feature.shape}"})


def _inspect_bags(path: Path) -> None:
    from larp_ros.data.bags import open_bags

    problems = []
    for bag in open_bags([path]):
        contents = bag.describe_contents()
        labels = ", ".join(f"{key}={value}" for key, value in bag.labels.items()) or "none"
        _print_fields(
            {"bag": bag.path, "length": f"{bag.duration:.1f} s", **contents, "labels": labels}
        )
        problems += [
            text for text in contents.values() if "missing: " in text or "broken: " in text
        ]
    if problems:
        raise LarpError(f"{path} has data that training cannot use: {'; '.join(problems)}")


def _describe_model(directory: Path, metadata: ModelMetadata) -> dict[str, object]:
    command = metadata.command
    views = [
        f"{view.camera} {list(view.box)} of {view.width}x{view.height}" for view in metadata.views
    ]
    validation = metadata.validation
    properties = [f"{name} {bounds.range_text}" for name, bounds in metadata.properties.items()]
    return {
        "model": f"{directory} (format {metadata.format})",
        "data": f"{metadata.frame_count} frames of {', '.join(metadata.sources)}, "
        f"seed {metadata.seed}",
        "rate": f"{metadata.rate:g} Hz",
        "command": f"{command.interface}, from {command.low} to {command.high}",
        "delay": f"{1000 * metadata.delay:.0f} ms",
        "view": f"{', '.join(views)}, resized to {metadata.view.size} pixels",
        "joints": ", ".join(metadata.observed_joints) or "not observed",
        "latent": (
            f"{metadata.latent_size} dimensions, {metadata.training.representation} representation"
        ),
        "objective": "a goal image" if metadata.uses_goal else "reward",
        "properties": ", ".join(properties) or "none",
        "cues": ", ".join(metadata.cues) or "none",
        "metrics": ", ".join(f"{key} {value:.3g}" for key, value in metadata.metrics.items()),
        "validation": f"{validation.verdict}: {validation.summarize()}" if validation else "none",
        "fine-tuned": metadata.fine_tuning.summarize() if metadata.fine_tuning else "no",
        "randomized": _describe_randomization(metadata),
        "warnings": "; ".join(metadata.warnings) or "none",
    }


def _describe_randomization(metadata: ModelMetadata) -> str:
    ranges = metadata.randomization.model_dump(mode="json") if metadata.randomization else {}
    return ", ".join(f"{name} {value}" for name, value in ranges.items()) or "no"


def _write_latent_report(model_name: str, short_name: str, output_directory: Path | None) -> None:
    from larp_ros.cli.tables import show_report
    from larp_ros.experiments.inspection import inspect_model
    from larp_ros.experiments.report import check_report_directory

    title = f"Inside the model {short_name}"
    output_directory = output_directory or Path(f"{short_name}-inspected")
    check_report_directory(output_directory, title)
    show_report(output_directory, title, {"model": model_name}, inspect_model(model_name))


def _print_fields(fields: dict[str, object]) -> None:
    for key, value in fields.items():
        print(f"{key:11}{value}")
