"""Finds the storage files of bags, and their custom data, with or without metadata.yaml."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import yaml
from mcap.reader import make_reader

from larp_ros.config.base import LarpError

INDEX = "metadata.yaml"
INDEX_ROOT = "rosbag2_bagfile_information"
STORAGE_SUFFIXES = (".mcap", ".db3")
OWN_RECORD = "larp_ros"
"""The MCAP metadata record in which `larp record` repeats the index's custom data."""
OWN_FILE_PATTERN = "part_[0-9][0-9][0-9][0-9]*.mcap"


def read_index(directory: Path) -> dict[str, Any]:
    """The content of metadata.yaml, or {} if there is none."""
    if not (directory / INDEX).exists():
        return {}
    return yaml.load((directory / INDEX).read_bytes(), yaml.CSafeLoader)[INDEX_ROOT]


def find_readable_paths(path: Path) -> list[Path]:
    """What rosbags must open for the bag at `path`. It refuses an empty `storage_identifier`."""
    if path.is_file() or (index := read_index(path)).get("storage_identifier"):
        return [path]
    return [path / Path(name).name for name in index["relative_file_paths"]]


def read_custom_data(path: Path) -> dict[str, str]:
    """Of a bag's directory, or of one storage file: from an index that lists it, else its own."""
    if path.is_dir():
        return read_index(path).get("custom_data") or {}
    index = read_index(path.parent)
    if path.name in (Path(name).name for name in index.get("relative_file_paths", [])):
        return index.get("custom_data") or {}
    return _read_mcap_custom_data(path) if path.suffix == ".mcap" else _read_db3_custom_data(path)


def _read_mcap_custom_data(path: Path) -> dict[str, str]:
    with path.open("rb") as file:
        records = {each.name: each.metadata for each in make_reader(file).iter_metadata()}
    if OWN_RECORD in records:
        return records[OWN_RECORD]
    if "rosbag2" in records:
        return _parse_custom_data(records["rosbag2"]["serialized_metadata"])
    if path.match(OWN_FILE_PATTERN):
        raise LarpError(
            f"{path} has no {INDEX} beside it, and an earlier release stored its labels only "
            f"there. Restore that file, or run `ros2 bag reindex` and add any labels as custom_data"
        )
    return {}


def _read_db3_custom_data(path: Path) -> dict[str, str]:
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
        if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'metadata'").fetchone():
            return {}
        row = database.execute("SELECT metadata FROM metadata ORDER BY id DESC").fetchone()
    return _parse_custom_data(row[0]) if row else {}


def _parse_custom_data(serialized_metadata: str) -> dict[str, str]:
    return yaml.load(serialized_metadata, yaml.CSafeLoader).get("custom_data") or {}
