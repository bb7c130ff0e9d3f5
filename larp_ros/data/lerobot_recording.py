"""Reads a LeRobot dataset's frames and commands as episodes."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from larp_ros.config.base import LarpError
from larp_ros.config.rig import Rig
from larp_ros.config.topics import is_feature_key
from larp_ros.data.dataset import Episode
from larp_ros.data.frame_buffer import FrameBuffer
from larp_ros.data.labels import parse_labels
from larp_ros.data.lerobot_features import read_frames, read_numbers
from larp_ros.data.lerobot_index import LeRobotIndex
from larp_ros.data.observation import Observation
from larp_ros.data.preprocessing import Image
from larp_ros.data.recordings import MIN_EPISODE_FRAME_COUNT, Advance, Recording
from larp_ros.data.signals import Floats

JOINT_KEY = "observation.state"
"""Unless `joints.topic` names a feature."""
WRAP_PERIODS = {"360 degrees": 360.0, "2 pi radians": math.tau}
WRAP_TOLERANCE = 0.1
"""The relative difference from a period within which a step is a wrap."""
MIN_WRAP_FRACTION = 0.25
"""Of the motor's range, so that a step of 6 degrees is not a wrap in radians."""


class LeRobotRecording(Recording):
    def __init__(self, index: LeRobotIndex, rig: Rig, should_read_joints: bool = False) -> None:
        self.path = index.path
        self.frame_counts = dict.fromkeys(rig.named_cameras, index.info.total_frames)
        self.labels = parse_labels({}, rig.properties)
        self._index = index
        self._rig = rig
        self._check_features()
        self._commands = list(self._read_episode_commands())
        key = rig.joints.topic if is_feature_key(rig.joints.topic) else JOINT_KEY
        has_joints = rig.joints.observe or (should_read_joints and key in index.info.features)
        self._joints = read_numbers(index, key) if has_joints else None
        self.joint_names = self._name_joints(key) if rig.joints.observe else []

    def read_commands(self) -> Iterator[Floats]:
        for commands in self._commands:
            yield from commands

    def sample_frames(self, camera: str, stride: int, advance: Advance) -> Iterator[Image]:
        observations = islice(self._read_observations([camera], advance), 0, None, stride)
        return (observation.images[camera] for observation in observations)

    def read_episodes(
        self, buffer: FrameBuffer, joint_names: Sequence[str], advance: Advance
    ) -> list[Episode]:
        if len(joint_names) != len(self.joint_names):
            raise LarpError(
                f"{self.path} has {len(self.joint_names)} joint(s), and the model observes "
                f"{len(joint_names)}"
            )
        first_index = offset = buffer.frame_count
        for observation in self._read_observations(buffer.camera_names, advance):
            buffer.add_observation(observation)
        episodes = []
        for commands in self._commands:
            indices = range(first_index, first_index + len(commands))
            first_index = indices.stop
            if len(indices) < MIN_EPISODE_FRAME_COUNT:
                buffer.skip_counts["its episode is too short"] += len(indices)
                continue
            times = np.arange(len(indices)) / self._index.info.fps
            rows = slice(indices.start - offset, indices.stop - offset)
            joints = None if self._joints is None else self._joints[rows]
            episodes.append(Episode(indices, times, commands, times, np.zeros(0), None, joints))
        return episodes

    def _read_observations(self, cameras: Sequence[str], advance: Advance) -> Iterator[Observation]:
        keys = [self._rig.named_cameras[name].topic for name in cameras]
        for images in zip(*(read_frames(self._index, key) for key in keys), strict=True):
            advance(1)
            yield Observation(dict(zip(cameras, images, strict=True)))

    def _name_joints(self, key: str) -> list[str]:
        """`command.joints` if there are as many, else the feature's own names, else indices."""
        joints = self._joints
        if joints is None or joints.ndim != 2 or not np.isfinite(joints).all():
            raise LarpError(f"{self.path}: joints.observe needs finite joint positions in {key}")
        for names in (self._rig.command.joints, self._index.get_feature(key).names):
            if isinstance(names, list) and len(set(map(str, names))) == joints.shape[1]:
                return list(map(str, names))
        return [f"{key}[{index}]" for index in range(joints.shape[1])]

    def _check_features(self) -> None:
        for key in self._rig.camera_topics:
            dtype = self._index.get_feature(key).dtype
            if dtype not in ("video", "image"):
                raise LarpError(f"{self.path}: camera.topic {key} is {dtype}, not video or image")
            if dtype == "video":
                for episode in self._index.episodes:
                    self._index.locate_file(episode, key)
        command = self._rig.command
        shape = self._index.get_feature(command.topic).shape
        if shape != [command.motor_count]:
            raise LarpError(
                f"{self.path}: {command.topic} has shape {shape}, and the rig has "
                f"{command.motor_count} motor(s)"
            )

    def _read_episode_commands(self) -> Iterator[Floats]:
        command = self._rig.command
        values = read_numbers(self._index, command.topic)
        for episode in self._index.episodes:
            commands, values = np.split(values, [episode["length"]])
            source = f"{self.path}: {command.topic} in episode {episode['episode_index']}"
            if not np.isfinite(commands).all():
                raise LarpError(f"{source} has a value that is not finite")
            if command.is_positional:
                self._check_unwrapped(commands, source)
            yield commands

    def _check_unwrapped(self, commands: Floats, source: str) -> None:
        limits = self._rig.command
        steps = np.abs(np.diff(commands, axis=0))
        is_large = steps > MIN_WRAP_FRACTION * np.subtract(limits.high, limits.low)
        for name, period in WRAP_PERIODS.items():
            is_wrap = is_large & (np.abs(steps - period) < WRAP_TOLERANCE * period)
            if is_wrap.any():
                row, motor = np.argwhere(is_wrap)[0]
                raise LarpError(
                    f"{source} wraps at {name}: motor {motor + 1} jumps from "
                    f"{commands[row, motor]:g} to {commands[row + 1, motor]:g} at frame {row + 1}. "
                    "Set command.topic to a feature with unwrapped positions"
                )
