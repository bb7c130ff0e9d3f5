"""Drafts a rig file from what a live graph or a recording shows."""

import json
import math
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from larp_ros.config.command import DEFAULT_TRAVERSE_SECONDS, DEFAULT_TWIST_AXES
from larp_ros.config.rig import MAX_CAMERA_COUNT
from larp_ros.config.urdf import JointLimits, Range

MAX_RATE = 20
"""Hz. The data that a model needs grows with the rate, and few mechanisms need more."""
RATE_TOLERANCE = 1.02
"""A camera of 14.9 Hz serves a rate of 15."""
COMMENT_WIDTH = 96


@dataclass
class CommandSurvey:
    """One topic that could be the command topic."""

    type: str | None
    """None for a dataset's feature."""
    interface: str | None = None
    joints: list[str] | None = None
    ranges: list[Range] | None = None
    """Limits that the controller itself declares."""
    recorded_ranges: list[Range] | None = None
    is_preferred: bool = False
    """Whether it is chosen over topics that are not."""


@dataclass
class RigSurvey:
    source: str
    frame_rates: dict[str, float] = field(default_factory=dict)
    """In Hz, by camera topic."""
    commands: dict[str, CommandSurvey] = field(default_factory=dict)
    joint_topics: list[str] = field(default_factory=list)
    joint_limits: Mapping[str, JointLimits] = field(default_factory=dict)


class RigTemplate:
    """A value that the survey does not determine is left empty, so the file does not load."""

    def __init__(self, survey: RigSurvey) -> None:
        self._survey = survey
        self.missing_keys: list[str] = []
        self._lines = list(_format_comment(f"Written by `larp init` from {survey.source}.", 0))
        names = self._add_cameras()
        self._add_command()
        image = {name: f"goal_{name}.png" for name in names} or "goal.png"
        self._add_key("goal", {"image": image}, "`larp doctor --save-goal` takes the image.")

    @property
    def text(self) -> str:
        return "\n".join(self._lines) + "\n"

    def _add_cameras(self) -> list[str]:
        """Returns their names, if there are several."""
        rates = self._survey.frame_rates
        # image_transport publishes each frame twice, and the compressed one makes smaller bags.
        topics = [topic for topic in rates if f"{topic}/compressed" not in rates]
        highest_rate = max((rates[topic] for topic in topics), default=0)
        rate = min(math.floor(highest_rate * RATE_TOLERANCE), MAX_RATE) or None
        self._add_key("rate", rate, "The control rate in Hz, at most the fastest camera's.")
        choices = ", ".join(f"{topic} ({rates[topic]:.0f} Hz)" for topic in topics)
        if 1 < len(topics) <= MAX_CAMERA_COUNT:
            names = _name_cameras(topics)
            self._lines += _format_comment(f"Keep those that show the task. Found: {choices}.", 0)
            self._lines.append("cameras:")
            for name, topic in zip(names, topics, strict=True):
                self._add_key(f"cameras.{json.dumps(name)}", {"topic": topic})
            return names
        self._lines.append("camera:")
        comment = f"A fixed camera that sees the whole travel. Found: {choices or 'none'}."
        self._add_key("camera.topic", _get_only(topics), comment)
        return []

    def _add_command(self) -> None:
        commands = self._survey.commands
        topic = _get_only([name for name in commands if commands[name].is_preferred] or [*commands])
        command = commands[topic] if topic else CommandSurvey(None)
        interface = command.interface
        self._lines.append("command:")
        comment = f"The topic that the motors follow. Found: {', '.join(commands) or 'none'}."
        self._add_key("command.topic", topic, comment)
        if command.type:
            self._add_key("command.type", command.type)
        self._add_key("command.interface", interface, "effort, velocity or position.")
        if command.joints or command.type == "joint_trajectory":
            self._add_key("command.joints", command.joints, "In the order of low and high.")
        elif command.type in ("twist", "twist_stamped"):
            self._add_key("command.axes", DEFAULT_TWIST_AXES, "In the order of low and high.")
        limits = {name: self._survey.joint_limits.get(name, {}) for name in command.joints or []}
        self._add_ranges(command, interface, list(limits.values()))
        self._add_joints(limits, interface)

    def _add_ranges(
        self, command: CommandSurvey, interface: str | None, limits: Sequence[JointLimits]
    ) -> None:
        ranges = command.ranges or _get_ranges(limits, interface)
        if ranges:
            comment = (
                f"From {'the controller' if command.ranges else 'robot_description'}. `larp record "
                "--arm` uses the whole range, so narrow it to what is safe and free of collisions."
            )
        else:
            comment = (
                "One limit for each motor. Neither the controller nor the robot declares them."
            )
        if command.recorded_ranges:
            lows, highs = (
                ", ".join(f"{value:.3g}" for value in values)
                for values in zip(*command.recorded_ranges, strict=True)
            )
            comment += f" The recording spans [{lows}] to [{highs}]."
        self._add_key("command.low", ranges and [low for low, _ in ranges], comment)
        self._add_key("command.high", ranges and [high for _, high in ranges])
        if ranges and interface == "position" and (speeds := _get_ranges(limits, "velocity")):
            rates = [
                min(speed, (high - low) / DEFAULT_TRAVERSE_SECONDS)
                for (low, high), (_, speed) in zip(ranges, speeds, strict=True)
            ]
            self._add_key("command.rate_limit", rates, "Per second, within each joint's velocity.")

    def _add_joints(self, limits: Mapping[str, JointLimits], interface: str | None) -> None:
        topics = self._survey.joint_topics
        travel = {name: each["position"] for name, each in limits.items() if "position" in each}
        if interface == "position":
            travel = {}  # The command's range is the travel.
        if not travel and not (topics and interface == "position"):
            return
        self._lines.append("joints:")
        comment = f"The joint states. Found: {', '.join(topics) or 'none'}."
        self._add_key("joints.topic", _get_only(topics) or "/joint_states", comment)
        if topics:
            self._add_key("joints.observe", False, "Whether they are an input of the model.")
        if travel:
            self._add_key("joints.limits", travel, "From robot_description. The gate stops beyond.")

    def _add_key(self, key: str, value: Any, comment: str = "") -> None:
        """JSON is valid YAML, and keeps any name a string."""
        indent = 2 * key.count(".")
        if value is None:
            self.missing_keys.append(key)
        text = "# FILL IN" if value is None else json.dumps(value)
        self._lines += _format_comment(comment, indent)
        self._lines.append(f"{' ' * indent}{key.rpartition('.')[2]}: {text}")


def _format_comment(text: str, indent: int) -> Iterator[str]:
    printable = "".join(each if each.isprintable() else " " for each in text)
    for line in textwrap.wrap(printable, COMMENT_WIDTH, break_long_words=False):
        yield f"{' ' * indent}# {line}"


def _name_cameras(topics: Sequence[str]) -> list[str]:
    """The first word of each topic that no other has, or else a number."""
    words = [re.findall(r"[A-Za-z]\w*", topic, re.ASCII) for topic in topics]
    counts = Counter(word for each in words for word in {*each})
    return [
        next((word for word in each if counts[word] == 1), f"camera_{number}")
        for number, each in enumerate(words, 1)
    ]


def _get_only(names: Sequence[str]) -> str | None:
    return names[0] if len(names) == 1 else None


def _get_ranges(limits: Sequence[JointLimits], interface: str | None) -> list[Range] | None:
    """None unless every joint has one."""
    ranges = [each[interface] for each in limits if interface in each and interface]
    return ranges if ranges and len(ranges) == len(limits) else None
