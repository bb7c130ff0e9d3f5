"""Reads the joint positions in a bag."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from larp_ros.config.base import LarpError
from larp_ros.config.rig import Rig
from larp_ros.data.bags import Bag
from larp_ros.data.signals import Floats

JOINT_STATE_TYPE = "sensor_msgs/msg/JointState"
NAME_SAMPLE_COUNT = 2000
"""Positions from the start of a bag, in which each joint's name should occur."""


def find_joint_names(bag: Bag, rig: Rig) -> list[str]:
    """`command.joints`, or else all in the messages' order. Raises LarpError if any is missing."""
    samples = islice(_read_samples(bag, rig), NAME_SAMPLE_COUNT)
    names = list(dict.fromkeys(name for name, _, _ in samples))
    if not names or not {*names} >= {*(rig.command.joints or [])}:
        raise LarpError(
            f"joints.observe needs the positions of {rig.command.joints or 'some joints'} on "
            f"{rig.joints.topic}, and {bag.path} has {names or 'none'}"
        )
    return rig.command.joints or names


def read_joint_positions(bag: Bag, rig: Rig, times: Floats) -> Floats | None:
    """At each arrival time in `times`, shape (count, joint_count). None if the bag has none.

    The joints are `command.joints`, or else all in order of name.
    """
    samples: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
    for name, time, position in _read_samples(bag, rig):
        samples[name].append((time, position))
    names = rig.command.joints or sorted(samples)
    if not names or not samples.keys() >= set(names):
        return None
    return np.stack([np.interp(times, *np.array(samples[name]).T) for name in names], axis=1)


def _read_samples(bag: Bag, rig: Rig) -> Iterator[tuple[str, float, float]]:
    """Yields the joint's name, the arrival time and each finite position."""
    topic = bag.resolve_topic(rig.joints.topic)
    for _, time, data in bag.read_messages({topic} & {*bag.find_topics([JOINT_STATE_TYPE])}):
        with suppress(LarpError):
            message = bag.deserialize(topic, data)
            for name, position in zip(message.name, message.position, strict=False):
                if np.isfinite(position):
                    yield name, time, position
