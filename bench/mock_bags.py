"""Bags of the mock rig, written without larp_ros's bag writer and faster than real time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from rosbags.rosbag2 import Writer

from bench.mock_rig.topics import CAMERA_TOPIC, COMMAND_TOPIC
from bench.mock_rig.world import CONTROL_RATE, FRAME_RATE, World
from larp_ros.commands.float_array import FloatArrayAdapter
from larp_ros.config.rig import Rig
from larp_ros.control.exploration import ContinuousExploration
from larp_ros.data.bags import TYPESTORE
from larp_ros.data.preprocessing import Image

TICK_RATE = 60
"""A common multiple of the control rate and the frame rate, in Hz."""

Message = tuple[str, bytes]
"""Message type and CDR data."""
Row = tuple[float, str, Message]
"""Receive time in s, topic and message."""


def serialize_message(message_type: str, *fields: Any) -> Message:
    """Serialize a message from its `fields`, given in the order of its definition."""
    message = TYPESTORE.types[message_type](*fields)
    return message_type, bytes(TYPESTORE.serialize_cdr(message, message_type))


def _create_header(time: float) -> object:
    stamp = TYPESTORE.types["builtin_interfaces/msg/Time"](*divmod(round(time * 1e9), 10**9))
    return TYPESTORE.types["std_msgs/msg/Header"](stamp, "")


def create_command_message(values: Sequence[float]) -> Message:
    layout = TYPESTORE.types["std_msgs/msg/MultiArrayLayout"]([], 0)
    return serialize_message(FloatArrayAdapter.message_type, layout, np.array(values, float))


def create_raw_image(time: float, pixels: Image, encoding: str = "rgb8") -> Message:
    height, width, channel_count = pixels.shape
    fields = (height, width, encoding, 0, channel_count * width, pixels.ravel())
    return serialize_message("sensor_msgs/msg/Image", _create_header(time), *fields)


def create_jpeg_image(time: float, bgr: Any) -> Message:
    data = cv2.imencode(".jpg", bgr)[1].ravel()
    return serialize_message("sensor_msgs/msg/CompressedImage", _create_header(time), "jpeg", data)


def create_joint_state(names: Sequence[str], positions: Sequence[float]) -> Message:
    fields = (list(names), np.array(positions, float), *np.zeros((2, 0)))
    return serialize_message("sensor_msgs/msg/JointState", _create_header(0), *fields)


def create_yuyv_row(time: float, yuyv: Image) -> Row:
    return time, CAMERA_TOPIC, create_raw_image(time, yuyv, "yuyv")


def write_bag(path: Path, rows: Iterable[Row], **options: Any) -> Path:
    """Write a bag and return `path`. `options` are passed to the rosbags `Writer`."""
    with Writer(path, version=9, **options) as writer:
        connections = {}
        for time, topic, (message_type, data) in rows:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message_type, typestore=TYPESTORE)
            writer.write(connections[topic], round(time * 1e9), data)
    return path


def generate_exploration_rows(
    world: World,
    rig: Rig,
    start_time: float,
    duration: int,
    create_frame_row: Callable[[float, Image], Row],
) -> Iterator[Row]:
    """Yield the commands and frames of `duration` seconds of exploration in `world`.

    `create_frame_row` converts a time and a YUYV frame to a row.
    """
    exploration = ContinuousExploration(rig, seed=0)
    for tick in range(TICK_RATE * duration):
        now = start_time + tick / TICK_RATE
        if tick % (TICK_RATE // CONTROL_RATE) == 0:
            values = exploration.sample_command().tolist()
            world.send_command(values, now)
            yield now, COMMAND_TOPIC, create_command_message(values)
        if tick % (TICK_RATE // FRAME_RATE) == 0:
            yield create_frame_row(now, world.render_frame(now))


def write_rig(world: World, directory: Path, extra_yaml: str = "") -> Path:
    """Write goal.png, which shows the zero pose, and rig.yaml. Return the rig file's path."""
    goal = world.render_pose([0] * len(world.mechanism.joint_names), 0)
    bgr = cv2.cvtColor(goal, cv2.COLOR_YUV2BGR_YUY2)
    cv2.imencode(".png", bgr)[1].tofile(directory / "goal.png")
    rig_path = directory / "rig.yaml"
    rig_path.write_text(world.create_rig_file() + extra_yaml)
    return rig_path
