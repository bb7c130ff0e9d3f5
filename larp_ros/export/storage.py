"""A saved model: a directory with metadata, weights and ONNX graphs, written atomically."""

import hashlib
import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from larp_ros.config.base import ASSETS, LarpError, check_size
from larp_ros.config.metadata import FORMAT, ModelMetadata
from larp_ros.config.rig import list_task_names
from larp_ros.data.files import check_output_unused
from larp_ros.export.migrations import migrate_metadata

MAX_METADATA_BYTES = 2**24
MAX_FILE_BYTES = 2**31
METADATA_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
ENCODER_FILE = "encoder.onnx"
GOAL_ENCODER_FILE = "goal-encoder.onnx"
ROLLOUT_FILE = "rollout.onnx"
ROLLOUT_INT8_FILE = "rollout-int8.onnx"
POLICY_ROLLOUT_FILE = "rollout-policy.onnx"
MOTION_FILE = "motion.onnx"
DECODER_FILE = "decoder.onnx"
OBSERVE_FILE = "observe.onnx"
REQUIRED_FILES = (WEIGHTS_FILE, ENCODER_FILE, ROLLOUT_FILE)
OPTIONAL_FILES = (
    GOAL_ENCODER_FILE,
    ROLLOUT_INT8_FILE,
    POLICY_ROLLOUT_FILE,
    MOTION_FILE,
    DECODER_FILE,
    OBSERVE_FILE,
)
"""A model has those that its metadata lists."""


def list_shipped_models() -> list[str]:
    return sorted(path.parent.name for path in (ASSETS / "models").glob(f"*/{METADATA_FILE}"))


def resolve_model_path(name: str | Path) -> Path:
    """The directory of a shipped model, or of the user's own."""
    shipped = list_shipped_models()
    if name in shipped:
        return ASSETS / "models" / name
    path = Path(name).expanduser()
    if not (path / METADATA_FILE).is_file():
        raise LarpError(
            f"'{name}' is neither a directory with a {METADATA_FILE} nor a shipped model "
            f"({', '.join(shipped)})"
        )
    return path.absolute()


def resolve_task_model(task: str, model: str | Path | None) -> Path:
    """`model`, or else the one shipped for `task` or for the task that it is a variant of."""
    if model:
        return resolve_model_path(model)
    names = [name for name in (task, task.partition("-")[0]) if name in list_shipped_models()]
    if not names or task not in list_task_names():
        raise LarpError("name the model to run, a directory written by `larp train`")
    return resolve_model_path(names[0])


def read_model(name: str | Path) -> tuple[ModelMetadata, dict[str, bytes]]:
    """A model's metadata, and its other files by name. Each file's digest is verified."""
    directory = resolve_model_path(name)
    metadata = _read_metadata(directory / METADATA_FILE)
    names = [*REQUIRED_FILES, *(each for each in OPTIONAL_FILES if each in metadata.sha256)]
    return metadata, {each: _read_file(directory / each, metadata) for each in names}


def write_model(directory: Path, metadata: ModelMetadata, files: Mapping[str, bytes]) -> None:
    """Create `directory` atomically: it is either complete or absent."""
    check_output_unused(directory)
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    text = metadata.replace_fields(sha256=digests).model_dump_json(indent=2) + "\n"
    directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".larp-", dir=directory.parent) as parent:
        staging_directory = Path(parent) / "model"
        staging_directory.mkdir()
        for name, content in {**files, METADATA_FILE: text.encode()}.items():
            with (staging_directory / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        staging_directory.rename(directory)


def _read_metadata(path: Path) -> ModelMetadata:
    check_size(path, MAX_METADATA_BYTES, "a model's metadata")
    try:
        content = json.loads(path.read_bytes())
        is_supported = content["format"] <= FORMAT
        if is_supported:
            content = migrate_metadata(content)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise LarpError(f"{path} is truncated or damaged: {error}") from None
    if not is_supported:
        raise LarpError(
            f"{path.parent} has model format {content['format']}, and this larp_ros reads up to "
            f"{FORMAT}; upgrade larp_ros"
        )
    return ModelMetadata.parse(content, path)


def _read_file(path: Path, metadata: ModelMetadata) -> bytes:
    if not path.is_file():
        raise LarpError(f"{path} is missing; copy the whole model directory again")
    check_size(path, MAX_FILE_BYTES, "a model's file")
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != metadata.sha256.get(path.name):
        raise LarpError(
            f"{path} is truncated or damaged: its SHA-256 differs; copy the model again"
        )
    return content
