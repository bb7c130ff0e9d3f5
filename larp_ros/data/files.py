"""Writes files so that no data is lost."""

from pathlib import Path

from larp_ros.config.base import LarpError


def check_output_unused(path: Path) -> None:
    """Raises LarpError unless `path` is absent or an empty directory, so nothing is overwritten."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise LarpError(f"{path} already exists; name a new path, or move that one away")


def replace_file(path: Path, content: bytes) -> None:
    """Atomically: after a kill, `path` holds either all of the old content or all of the new."""
    temporary_path = path.with_name(path.name + ".new")
    temporary_path.write_bytes(content)
    temporary_path.replace(path)
