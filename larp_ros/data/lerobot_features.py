"""Streams one feature of a LeRobot dataset, in episode order."""

from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

from larp_ros.config.base import LarpError
from larp_ros.data.images import decode_image
from larp_ros.data.lerobot_index import (
    EpisodeRow,
    LeRobotIndex,
    read_parquet_rows,
    report_invalid_file,
)
from larp_ros.data.preprocessing import Image
from larp_ros.data.signals import Floats


def read_column(index: LeRobotIndex, key: str) -> Iterator[Any]:
    """Yields one parquet value per frame."""
    for path, episodes in groupby(index.episodes, index.locate_file):
        expected = (each["episode_index"] for each in episodes for _ in range(each["length"]))
        for row in read_parquet_rows(path, ["episode_index", key]):
            if row["episode_index"] != next(expected, None):
                raise LarpError(f"{path}: the frames per episode differ from the lengths in meta/")
            yield row[key]
        if (episode_index := next(expected, None)) is not None:
            raise LarpError(f"{path}: episode {episode_index} has fewer frames than meta/ lists")


def read_numbers(index: LeRobotIndex, key: str) -> Floats:
    """Shape (frame_count, size)."""
    with report_invalid_file(index.path):
        values = np.array(list(read_column(index, key)), float)
        return values.reshape(index.info.total_frames, *index.get_feature(key).shape)


def read_frames(index: LeRobotIndex, key: str) -> Iterator[Image]:
    """Yields one RGB image per frame."""
    if index.get_feature(key).dtype == "video":
        for path, episodes in groupby(index.episodes, lambda row: index.locate_file(row, key)):
            yield from _read_video(index, key, path, list(episodes))
        return
    for value in read_column(index, key):
        if not isinstance(value, dict) or not value.get("bytes"):
            raise LarpError(f"{index.path}: an image of {key} is not embedded in the parquet file")
        yield decode_image(SimpleNamespace(data=value["bytes"], format=key))


def _read_video(
    index: LeRobotIndex, key: str, path: Path, episodes: list[EpisodeRow]
) -> Iterator[Image]:
    is_shared = index.version != "v2.1"
    with closing(_VideoReader(path)) as video:
        for episode in episodes:
            with report_invalid_file(index.path / "meta"):
                start_time = episode[f"videos/{key}/from_timestamp"] if is_shared else 0
                start = round(start_time * index.info.fps)
            yield from map(video.read_frame, range(start, start + episode["length"]))
        if not is_shared and video.capture.grab():
            raise LarpError(f"{path} has more than the {video.position} frames that meta/ lists")


class _VideoReader:
    """Decodes sequentially, since OpenCV's seeking is not frame-accurate."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.capture = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG)
        self.position = 0

    def read_frame(self, frame_index: int) -> Image:
        if frame_index < self.position:
            self.capture.open(str(self._path), cv2.CAP_FFMPEG)
            self.position = 0
        while self.position <= frame_index and self.capture.grab():
            self.position += 1
        is_decoded, bgr = self.capture.retrieve()
        if not is_decoded or self.position != frame_index + 1:
            raise LarpError(
                f"{self._path} is truncated or has an unsupported codec: {self.position} frames "
                f"were decoded, and meta/ lists frame index {frame_index}"
            )
        return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB).astype("uint8", copy=False)

    def close(self) -> None:
        self.capture.release()
