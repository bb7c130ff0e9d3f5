"""Reads the metadata of a LeRobot dataset, and locates each episode's files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, PositiveInt

from larp_ros.config.base import LarpError

INFO_FILE = "meta/info.json"
VERSIONS = ("v2.1", "v3.0")
LFS_SIGNATURE = b"version https://git-lfs"

type EpisodeRow = dict[str, Any]
"""One episode's metadata."""


class Feature(BaseModel):
    dtype: str
    shape: list[int]
    names: Any = None


class Info(BaseModel):
    fps: float = Field(gt=0, allow_inf_nan=False)
    total_frames: PositiveInt
    chunks_size: PositiveInt = 1000
    data_path: str
    video_path: str | None = None
    features: dict[str, Feature]


def is_lerobot_dataset(path: Path) -> bool:
    return (path / INFO_FILE).is_file()


@contextmanager
def report_invalid_file(path: Path) -> Iterator[None]:
    """Converts the exceptions that malformed content causes to LarpError."""
    try:
        yield
    except LarpError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise LarpError(f"{path} is truncated or invalid: {error!r}") from None


def check_file(path: Path) -> Path:
    if not path.is_file():
        raise LarpError(f"{path} is missing; download the dataset again")
    with path.open("rb") as file:
        if file.read(len(LFS_SIGNATURE)) == LFS_SIGNATURE:
            raise LarpError(f"{path} is a Git LFS pointer; run `git lfs pull` in the dataset")
    return path


def read_parquet_rows(path: Path, columns: list[str] | None = None) -> Iterator[dict[str, Any]]:
    """Reads in small batches, since a column may hold images."""
    from pyarrow.parquet import ParquetFile

    with (
        report_invalid_file(path),
        ParquetFile(check_file(path), buffer_size=2**20, pre_buffer=False) as file,
    ):
        if missing := set(columns or []) - set(file.schema_arrow.names):
            raise LarpError(f"{path} has no column {', '.join(sorted(missing))}")
        for batch in file.iter_batches(64, columns=columns):
            yield from batch.to_pylist()


class LeRobotIndex:
    def __init__(self, path: Path) -> None:
        self.path = path
        with report_invalid_file(path / INFO_FILE):
            content = json.loads(check_file(path / INFO_FILE).read_bytes())
            self.version = content.get("codebase_version")
            if self.version not in VERSIONS:
                raise LarpError(
                    f"{path} has the unsupported codebase_version {self.version}; "
                    f"convert it to {' or '.join(VERSIONS)}"
                )
            self.info = Info.model_validate(content)
        with report_invalid_file(path / "meta"):
            self.episodes = sorted(self._read_episodes(), key=lambda row: row["episode_index"])
            frame_count = sum(row["length"] for row in self.episodes)
        if frame_count != self.info.total_frames:
            raise LarpError(
                f"{path}: the episodes in meta/ have {frame_count} frames, and total_frames is "
                f"{self.info.total_frames}"
            )

    def get_feature(self, key: str) -> Feature:
        if key not in self.info.features:
            keys = ", ".join(self.info.features)
            raise LarpError(f"{self.path} has no feature '{key}'; use one of {keys}")
        return self.info.features[key]

    def locate_file(self, episode: EpisodeRow, video_key: str | None = None) -> Path:
        """The video of `video_key`, or else the parquet file."""
        prefix = f"videos/{video_key}" if video_key else "data"
        template = self.info.video_path if video_key else self.info.data_path
        with report_invalid_file(self.path / INFO_FILE):
            index = episode["episode_index"]
            if self.version == "v2.1":
                fields = {"episode_index": index, "episode_chunk": index // self.info.chunks_size}
            else:
                fields = {key: episode[f"{prefix}/{key}"] for key in ("chunk_index", "file_index")}
            name = Path(str(template).format(video_key=video_key, **fields))
        # Symbolic links are not resolved, since the Hugging Face cache consists of them.
        if name.is_absolute() or ".." in name.parts:
            raise LarpError(f"{self.path / INFO_FILE}: {name} is outside the dataset directory")
        return check_file(self.path / name)

    def _read_episodes(self) -> Iterator[EpisodeRow]:
        if self.version == "v2.1":
            lines = check_file(self.path / "meta/episodes.jsonl").read_bytes().splitlines()
            yield from (json.loads(line) for line in lines if line.strip())
            return
        for path in self.path.glob("meta/episodes/chunk-*/file-*.parquet"):
            for row in read_parquet_rows(path):
                yield {key: value for key, value in row.items() if not key.startswith("stats/")}
