"""Writes a standard MCAP bag that is readable at every moment."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml
from mcap.writer import CompressionType, Writer

from larp_ros.data.bag_files import INDEX, INDEX_ROOT, OWN_RECORD
from larp_ros.data.bags import LABEL_PREFIX, TYPESTORE
from larp_ros.data.files import check_output_unused, replace_file

SEGMENT_SECONDS = 30


@dataclass(frozen=True)
class BagMessage:
    topic: str
    message_type: str
    time: int
    """Nanoseconds."""
    data: bytes


class _McapFile:
    """It has a temporary name until it is finished."""

    def __init__(self, path: Path, custom_data: dict[str, str]) -> None:
        self.path = path
        self.message_counts = Counter[tuple[str, str]]()
        """By topic and message type."""
        self.start_time = 2**63
        self.end_time = 0
        self._temporary_path = path.with_suffix(".open")
        self._channel_ids: dict[str, int] = {}
        self._writer = Writer(
            str(self._temporary_path), compression=CompressionType.NONE, enable_crcs=False
        )
        self._writer.start("ros2")
        self._writer.add_metadata(OWN_RECORD, custom_data)

    def add_messages(self, messages: Sequence[BagMessage]) -> None:
        for message in messages:
            if message.topic not in self._channel_ids:
                self._register_channel(message.topic, message.message_type)
            channel_id = self._channel_ids[message.topic]
            self._writer.add_message(channel_id, message.time, message.data, message.time)
            self.start_time = min(self.start_time, message.time)
            self.end_time = max(self.end_time, message.time)
            self.message_counts[message.topic, message.message_type] += 1

    def finish(self) -> None:
        self._writer.finish()
        del self._writer  # It holds an index of every message.
        self._temporary_path.replace(self.path)

    def _register_channel(self, topic: str, message_type: str) -> None:
        definition, _ = TYPESTORE.generate_msgdef(message_type, ros_version=2)
        schema_id = self._writer.register_schema(message_type, "ros2msg", definition.encode())
        metadata = {"offered_qos_profiles": ""}
        self._channel_ids[topic] = self._writer.register_channel(topic, "cdr", schema_id, metadata)


class BagWriter:
    """An MCAP file is readable only once it is finished, and a killed process finishes nothing.

    So each batch is written twice: to a batch file of its own, and to a segment file that replaces
    the batch files when it is full. The index lists only finished files.
    """

    def __init__(self, directory: Path, labels: Mapping[str, float]) -> None:
        check_output_unused(directory)
        directory.mkdir(parents=True, exist_ok=True)
        self._directory = directory
        self._custom_data = {LABEL_PREFIX + name: str(value) for name, value in labels.items()}
        self._segments: list[_McapFile] = []
        self._batch_files: list[_McapFile] = []
        self._open_segment: _McapFile | None = None

    def write(self, batch: Sequence[BagMessage]) -> None:
        """When this returns, the batch survives a kill."""
        if not batch:
            return
        stem = f"part_{len(self._segments):04}"
        batch_file = self._create_file(f"{stem}_{len(self._batch_files):03}")
        batch_file.add_messages(batch)
        batch_file.finish()
        self._batch_files.append(batch_file)
        self._write_index()
        segment = self._open_segment or self._create_file(stem)
        self._open_segment = segment
        segment.add_messages(batch)
        if segment.end_time - segment.start_time >= SEGMENT_SECONDS * 1e9:
            self.consolidate()

    def consolidate(self) -> None:
        """Replace the batch files with their segment. Call it at the end of a recording."""
        if not self._open_segment:
            return
        self._open_segment.finish()
        self._segments.append(self._open_segment)
        self._open_segment = None
        obsolete_files = self._batch_files
        self._batch_files = []
        self._write_index()
        for file in obsolete_files:
            file.path.unlink()

    def _create_file(self, stem: str) -> _McapFile:
        return _McapFile(self._directory / f"{stem}.mcap", self._custom_data)

    def _write_index(self) -> None:
        files = self._segments + self._batch_files
        message_counts = Counter[tuple[str, str]]()
        for file in files:
            message_counts.update(file.message_counts)
        topics = [
            {
                "topic_metadata": {
                    "name": topic,
                    "type": message_type,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": "",
                    "type_description_hash": "",
                },
                "message_count": count,
            }
            for (topic, message_type), count in message_counts.items()
        ]
        index = {
            "version": 8,
            "storage_identifier": "mcap",
            **_summarize_files(files),
            "topics_with_message_count": topics,
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [file.path.name for file in files],
            "files": [{"path": file.path.name, **_summarize_files([file])} for file in files],
            "custom_data": self._custom_data,
            "ros_distro": "jazzy",
        }
        text = yaml.dump({INDEX_ROOT: index}, Dumper=yaml.CSafeDumper)
        replace_file(self._directory / INDEX, text.encode())


def _summarize_files(files: Sequence[_McapFile]) -> dict[str, object]:
    start_time = min(file.start_time for file in files)
    end_time = max(file.end_time for file in files)
    return {
        "starting_time": {"nanoseconds_since_epoch": start_time},
        "duration": {"nanoseconds": end_time - start_time},
        "message_count": sum(file.message_counts.total() for file in files),
    }
