"""Reads ROS 2 bags from any recorder."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

from rosbags.rosbag2 import Reader
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from larp_ros.commands import list_message_types
from larp_ros.config.base import LarpError
from larp_ros.data.bag_files import INDEX, STORAGE_SUFFIXES, find_readable_paths, read_custom_data
from larp_ros.data.images import IMAGE_TYPES, decode_image

MAX_SPLIT_GAP = 1.0
"""Seconds between two storage files that still count as one recording."""
PROBE_FRAME_COUNT = 5
"""Frames that are tried before a camera topic is reported as broken."""
LABEL_PREFIX = "larp."
"""Of the keys in a bag's custom data that give a property's value."""
TYPESTORE = get_typestore(Stores.ROS2_JAZZY)


class TopicInfo(NamedTuple):
    message_type: str
    message_count: int


class Bag:
    """A bag's directory, or one or more consecutive .mcap or .db3 files."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.topics: dict[str, TopicInfo] = {}
        self.start_time = math.inf
        self.end_time = -math.inf
        with _reporting_errors(path):
            self._sources = find_readable_paths(path)
            custom_data = read_custom_data(path)
            for source in self._sources:
                with Reader(source) as reader:
                    topics = {
                        name: TopicInfo(topic.connections[0].msgtype, topic.msgcount)
                        for name, topic in reader.topics.items()
                    }
                    self._add_contents(topics, reader.start_time / 1e9, reader.end_time / 1e9)
        self.labels = {
            key.removeprefix(LABEL_PREFIX): value
            for key, value in custom_data.items()
            if key.startswith(LABEL_PREFIX)
        }

    @property
    def duration(self) -> float:
        """Seconds."""
        return max(self.end_time - self.start_time, 0)

    def try_append(self, other: "Bag") -> bool:
        """Merge `other` into this bag, if it is the next storage file of the same recording."""
        is_next = (
            {self._sources[-1].suffix, other.path.suffix} <= set(STORAGE_SUFFIXES)
            and self._sources[-1].parent == other.path.parent
            and self.labels == other.labels
            and self.start_time < other.start_time
            and abs(other.start_time - self.end_time) < MAX_SPLIT_GAP
        )
        if is_next:
            self.path = other.path.parent
            self._sources += other._sources
            self._add_contents(other.topics, other.start_time, other.end_time)
        return is_next

    def read_messages(self, topics: Collection[str]) -> Iterator[tuple[str, float, bytes]]:
        """Yields each message's topic, arrival time in seconds, and serialized data."""
        for source in self._sources:
            with _reporting_errors(source), Reader(source) as reader:
                connections = [each for each in reader.connections if each.topic in topics]
                # With no connection, rosbags would yield every topic.
                for connection, time, data in reader.messages(connections) if connections else ():
                    yield connection.topic, time / 1e9, data

    def deserialize(self, topic: str, data: bytes) -> Any:
        try:
            return TYPESTORE.deserialize_cdr(data, self.topics[topic].message_type)
        except SerdeError as error:
            raise LarpError(f"a message on {topic} is damaged: {error}") from None

    def resolve_topic(self, name: str) -> str:
        """The absolute name. A relative one may be in any namespace, if only one has it."""
        absolute = "/" + name.lstrip("/")
        topics = {topic.removesuffix("/compressed") for topic in self.topics} | set(self.topics)
        matches = [topic for topic in topics if topic.endswith(f"/{name}")]
        return matches[0] if len(matches) == 1 else absolute

    def find_topics(self, message_types: Collection[str]) -> list[str]:
        """The topics that hold messages of one of `message_types`."""
        return [
            name
            for name, info in self.topics.items()
            if info.message_type in message_types and info.message_count
        ]

    def describe_camera(self, topic: str) -> str:
        """The size of the topic's frames, or the error in its first few."""
        description = "no frame can be read"
        for _, _, data in islice(self.read_messages([topic]), PROBE_FRAME_COUNT):
            try:
                height, width, _ = decode_image(self.deserialize(topic, data)).shape
                return f"{width}x{height}"
            except LarpError as error:
                description = f"broken: {error}"
        return description

    def describe_contents(self) -> dict[str, str]:
        """The camera topics and the command topics."""
        cameras = [
            f"{name} ({self.topics[name].message_count} frames, {self.describe_camera(name)})"
            for name in self.find_topics(IMAGE_TYPES)
        ]
        command_types = list_message_types()
        commands = [
            f"{name} ({self.topics[name].message_count} messages)"
            for name in self.find_topics(command_types)
        ]
        type_names = ", ".join(name.rpartition("/")[2] for name in command_types)
        return {
            "camera": ", ".join(cameras) or "missing: no Image or CompressedImage topic",
            "commands": ", ".join(commands) or f"missing: no command topic ({type_names})",
        }

    def _add_contents(
        self, topics: Mapping[str, TopicInfo], start_time: float, end_time: float
    ) -> None:
        self.start_time = min(self.start_time, start_time)
        self.end_time = max(self.end_time, end_time)
        for name, (message_type, count) in topics.items():
            previous_count = self.topics[name].message_count if name in self.topics else 0
            self.topics[name] = TopicInfo(message_type, previous_count + count)


@contextmanager
def _reporting_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except LarpError:
        raise
    except Exception as error:  # Each storage plugin and each codec raises its own types.
        raise LarpError(
            f"{path} cannot be read as a ROS 2 bag: {error} If its recorder was killed, "
            "run `mcap recover` on its last file and `ros2 bag reindex` on the directory"
        ) from None


def open_bags(paths: Iterable[Path]) -> list[Bag]:
    """Each path is a bag, a storage file, or a directory of either."""
    unique_paths: dict[Path, None] = {}
    for argument in paths:
        path = (argument.parent if argument.name == INDEX else argument).expanduser().resolve()
        if not path.exists():
            raise LarpError(f"{path} does not exist")
        bag_paths = _find_bag_paths(path)
        if bag_paths != [path]:
            for child in sorted(path.glob("*/")):
                bag_paths += _find_bag_paths(child)
        if not bag_paths:
            raise LarpError(f"{path} is not a bag: it has no {INDEX}, .mcap or .db3 file")
        unique_paths |= dict.fromkeys(bag_paths)
    bags: list[Bag] = []
    for _, group in groupby(unique_paths, lambda path: path.parent if path.is_file() else path):
        for bag in sorted(map(Bag, group), key=lambda bag: bag.start_time):
            if not (bags and bags[-1].try_append(bag)):
                bags.append(bag)
    return bags


def _find_bag_paths(path: Path) -> list[Path]:
    if path.is_file() or (path / INDEX).exists():
        return [path]
    return sorted(file for file in path.iterdir() if file.suffix in STORAGE_SUFFIXES)
