"""Reads a bag's frames and commands as episodes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from larp_ros.commands import create_adapter
from larp_ros.config.base import LarpError
from larp_ros.config.rig import Rig
from larp_ros.data.bag_joints import find_joint_names, read_joint_positions
from larp_ros.data.bag_sensors import BagSensors
from larp_ros.data.bags import Bag
from larp_ros.data.clock import get_stamp
from larp_ros.data.command_timeline import CommandTimeline, check_command
from larp_ros.data.dataset import Episode
from larp_ros.data.frame_buffer import FrameBuffer
from larp_ros.data.images import IMAGE_TYPES, decode_image
from larp_ros.data.labels import parse_labels
from larp_ros.data.preprocessing import Image
from larp_ros.data.recordings import MIN_EPISODE_FRAME_COUNT, Advance, Recording
from larp_ros.data.signals import Floats
from larp_ros.data.timeline import accumulate_stamps, find_duplicates, has_simulated_stamps

REWARD_TOPIC = "/reward"
EPISODE_GAP = 2.0
"""Seconds without a frame that end an episode."""


class _Logs(NamedTuple):
    """One row per message. The first column is its time."""

    frames: Floats
    """The `FrameClock` time, the stamp, the arrival time, 1 if the image changed, and then any
    observed joint positions."""
    commands: Floats
    rewards: Floats


class BagRecording(Recording):
    def __init__(self, bag: Bag, rig: Rig, should_read_joints: bool = False) -> None:
        self._should_read_joints = should_read_joints
        self.bag = bag
        self.path = bag.path
        self._rig = rig
        self.command_topic = bag.resolve_topic(rig.command.topic)
        info = bag.topics.get(self.command_topic)
        self._adapter = create_adapter(rig.command, rig.period, [info.message_type] if info else [])
        self.camera_topics = {
            name: self._find_camera_topic(bag.resolve_topic(camera.topic))
            for name, camera in rig.named_cameras.items()
        }
        self.frame_counts = {
            name: bag.topics[topic].message_count for name, topic in self.camera_topics.items()
        }
        self.joint_names = find_joint_names(bag, rig) if rig.joints.observe else []
        try:
            self.labels = parse_labels(bag.labels, rig.properties)
        except LarpError as error:
            raise LarpError(f"{bag.path}: {error}") from None

    def read_commands(self) -> Iterator[Floats]:
        for topic, _, data in self.bag.read_messages([self.command_topic]):
            with suppress(LarpError):
                command = self._adapter.read_message(self.bag.deserialize(topic, data))
                yield check_command(command, self._rig.command.motor_count)

    def sample_frames(self, camera: str, stride: int, advance: Advance) -> Iterator[Image]:
        has_frame = False
        topic = self.camera_topics[camera]
        for index, (_, _, data) in enumerate(self.bag.read_messages([topic])):
            advance(1)
            if index % stride == 0 or not has_frame:
                with suppress(LarpError):
                    image = decode_image(self.bag.deserialize(topic, data))
                    has_frame = True
                    yield image
        if not has_frame:
            raise LarpError(f"{self.path}: {self.bag.describe_camera(topic)}")

    def open_sensors(self, camera_names: Sequence[str], joint_names: Sequence[str]) -> BagSensors:
        topics = {name: self.camera_topics[name] for name in camera_names}
        return BagSensors(self.bag, self._rig, topics, joint_names)

    def read_episodes(
        self, buffer: FrameBuffer, joint_names: Sequence[str], advance: Advance
    ) -> list[Episode]:
        first_index = buffer.frame_count
        sensors = self.open_sensors(buffer.camera_names, joint_names)
        logs = self._read_logs(buffer, sensors, advance)
        times, stamps, arrival_times, changes, *observed_joints = logs.frames.T
        if has_simulated_stamps(stamps, arrival_times):
            # Commands have no stamp, so they follow the frames from one clock to the other.
            times = accumulate_stamps(stamps, 2 * EPISODE_GAP)
            for log in (logs.commands, logs.rewards):
                log[:, 0] = np.interp(log[:, 0], arrival_times, times)
        is_kept = np.diff(np.maximum.accumulate(times), prepend=-np.inf) > 0
        buffer.skip_counts["it is no later than the frame before"] += int((~is_kept).sum())
        if not self._rig.expects_repeated_frames:
            is_noisy = sensors.synchronizer.lead.check_freeze.is_noisy
            is_duplicate = is_kept & find_duplicates(times, changes > 0, is_noisy)
            buffer.skip_counts["it is a duplicate of the frame before"] += int(is_duplicate.sum())
            is_kept &= ~is_duplicate
        buffer.filter_frames(first_index, is_kept)
        joints = None
        if observed_joints:
            joints = np.column_stack(observed_joints)[is_kept]
        elif self._should_read_joints:
            joints = read_joint_positions(self.bag, self._rig, arrival_times[is_kept])
        return list(self._split_episodes(first_index, times[is_kept], logs, joints))

    def _find_camera_topic(self, topic: str) -> str:
        """Raises LarpError unless the bag has both frames and commands, of the right types."""
        bag = self.bag
        command_types = [self._adapter.message_type]
        for name, expected in ((self.command_topic, command_types), (topic, IMAGE_TYPES)):
            if name in bag.topics and bag.topics[name].message_type not in expected:
                raise LarpError(
                    f"{bag.path}: {name} holds {bag.topics[name].message_type}, and larp_ros reads "
                    f"{' or '.join(expected)}"
                )
        # People often record only image_transport's compressed copy of the camera's topic.
        candidates = (topic, f"{topic}/compressed")
        cameras = [name for name in candidates if name in bag.find_topics(IMAGE_TYPES)]
        missing = []
        if not cameras:
            missing.append(f"frames on {topic}")
        if self.command_topic not in bag.find_topics(command_types):
            missing.append(f"commands on {self.command_topic}")
        if missing:
            contents = "; ".join(f"{key}: {text}" for key, text in bag.describe_contents().items())
            raise LarpError(f"{bag.path} has no {' and no '.join(missing)}. It holds {contents}")
        return cameras[0]

    def _read_logs(self, buffer: FrameBuffer, sensors: BagSensors, advance: Advance) -> _Logs:
        topics = [*sensors.topics, self.command_topic]
        if self._rig.simulator and not self._rig.goal:
            topics.append(REWARD_TOPIC)
        lead = sensors.synchronizer.lead
        frames = []
        commands = CommandTimeline(self._adapter)
        rewards = []
        for topic, arrival_time, data in self.bag.read_messages(topics):
            try:
                message = self.bag.deserialize(topic, data)
                if topic == topics[0]:
                    advance(1)
                if topic == self.command_topic:
                    commands.add_message(message, arrival_time)
                elif topic not in sensors.topics:
                    rewards.append((arrival_time, message.data))
                elif observation := sensors.add_message(topic, message, arrival_time):
                    buffer.add_observation(observation)
                    times = (lead.time, get_stamp(lead.message), lead.arrival_time)
                    joints = observation.joint_positions
                    is_changed = lead.change_time == lead.time
                    frames.append((*times, is_changed, *([] if joints is None else joints)))
            except LarpError as error:
                buffer.skip_counts[str(error)] += 1
        commands.advance(self.bag.end_time)
        if not frames or not commands.rows:
            reason = next(iter(+buffer.skip_counts), "the files do not hold what the index lists")
            raise LarpError(f"{self.path} has no usable frames or commands: {reason}")
        return _Logs(np.array(frames), np.array(commands.rows), np.array(rewards).reshape(-1, 2))

    def _split_episodes(
        self, first_index: int, times: Floats, logs: _Logs, joints: Floats | None
    ) -> Iterator[Episode]:
        gap_indices = np.flatnonzero(np.diff(times) > EPISODE_GAP) + 1
        for indices in np.split(np.arange(len(times)), gap_indices):
            start_time, end_time = times[indices[[0, -1]]]
            start, stop = np.searchsorted(logs.commands[:, 0], [start_time - EPISODE_GAP, end_time])
            rows = logs.commands[max(start - 1, 0) : stop]
            if len(indices) < MIN_EPISODE_FRAME_COUNT or not len(rows):
                continue
            rewards = None
            if len(logs.rewards):
                rewards = np.interp(rows[:, 0] + self._rig.period, *logs.rewards.T)
            # Seconds since 1970 have too few digits left for the alignment's tolerances.
            yield Episode(
                frame_indices=range(first_index + indices[0], first_index + indices[-1] + 1),
                frame_times=times[indices] - start_time,
                commands=rows[:, 1:],
                command_times=rows[:, 0] - start_time,
                properties=np.zeros(0),
                rewards=rewards,
                joint_positions=None if joints is None else joints[indices],
            )
