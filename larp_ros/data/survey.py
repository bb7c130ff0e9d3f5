"""Finds the cameras, commands and limits in a recording, for `larp init`."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from larp_ros.commands import (
    create_adapter,
    find_type_name,
    get_implied_interface,
    list_message_types,
)
from larp_ros.commands.base import CommandAdapter
from larp_ros.config.base import LarpError
from larp_ros.config.command import Command
from larp_ros.config.rig_template import CommandSurvey, RigSurvey
from larp_ros.config.urdf import Range, parse_joint_limits
from larp_ros.data.bag_joints import JOINT_STATE_TYPE
from larp_ros.data.bags import Bag, open_bags
from larp_ros.data.images import IMAGE_TYPES
from larp_ros.data.lerobot_features import read_numbers
from larp_ros.data.lerobot_index import LeRobotIndex, is_lerobot_dataset
from larp_ros.data.lerobot_recording import JOINT_KEY
from larp_ros.data.signals import Floats

LEROBOT_COMMAND_KEY = "action"


def survey_recording(path: Path) -> RigSurvey:
    """Of a LeRobot dataset, or of the first bag at `path`."""
    path = path.expanduser()
    if is_lerobot_dataset(path):
        return _survey_dataset(LeRobotIndex(path))
    return _survey_bag(open_bags([path])[0])


def _survey_dataset(index: LeRobotIndex) -> RigSurvey:
    survey = RigSurvey(f"the dataset {index.path.name}")
    for key, feature in index.info.features.items():
        if feature.dtype in ("video", "image"):
            survey.frame_rates[key] = index.info.fps
        elif key == LEROBOT_COMMAND_KEY:
            ranges = _compute_ranges(read_numbers(index, key))
            survey.commands[key] = CommandSurvey(None, recorded_ranges=ranges)
        elif key == JOINT_KEY:
            survey.joint_topics.append(key)
    return survey


def _survey_bag(bag: Bag) -> RigSurvey:
    survey = RigSurvey(f"the bag {bag.path.name}")
    for topic in bag.find_topics(IMAGE_TYPES):
        times = [time for _, time, _ in bag.read_messages([topic])]
        intervals = np.diff(times)
        # The median ignores pauses, and the mean of those near it averages out the jitter.
        regular = intervals[intervals <= 2 * np.median(intervals)] if len(times) > 1 else intervals
        survey.frame_rates[topic] = len(regular) / regular.sum() if regular.any() else 0.0
    for topic in bag.find_topics(list_message_types()):
        survey.commands[topic] = _survey_commands(bag, topic)
    survey.joint_topics = bag.find_topics([JOINT_STATE_TYPE])
    topics = bag.find_topics(["std_msgs/msg/String"])
    descriptions = [topic for topic in topics if topic.endswith("/robot_description")]
    if len(descriptions) == 1:
        topic, _, data = next(bag.read_messages(descriptions))
        survey.joint_limits = parse_joint_limits(bag.deserialize(topic, data).data)
    return survey


def _survey_commands(bag: Bag, topic: str) -> CommandSurvey:
    type_name = find_type_name([bag.topics[topic].message_type])
    survey = CommandSurvey(type_name, get_implied_interface(type_name))
    adapter = None
    commands = []
    for _, _, data in bag.read_messages([topic]):
        with suppress(LarpError):
            message = bag.deserialize(topic, data)
            survey.joints = survey.joints or list(getattr(message, "joint_names", [])) or None
            adapter = adapter or _create_reader(topic, survey)
            commands.append(adapter.read_message(message))
    if commands:
        rows = [command for command in commands if len(command) == len(commands[-1])]
        survey.recorded_ranges = _compute_ranges(np.array(rows))
    return survey


def _create_reader(topic: str, survey: CommandSurvey) -> CommandAdapter:
    """Reading needs no limits. Their count must match the default twist's two axes."""
    fields: dict[str, Any] = {
        "type": survey.type,
        "interface": survey.interface,
        "joints": survey.joints,
    }
    return create_adapter(Command.model_construct(None, topic=topic, low=[0, 0], **fields), 0)


def _compute_ranges(values: Floats) -> list[Range]:
    return list(zip(values.min(axis=0).tolist(), values.max(axis=0).tolist(), strict=True))
