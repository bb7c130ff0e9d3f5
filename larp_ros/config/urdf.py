"""Reads the joint limits of a robot_description."""

import math
from xml.etree import ElementTree

from larp_ros.config.base import LarpError

type Range = tuple[float, float]
type JointLimits = dict[str, Range]
"""By command interface: position, velocity and effort."""


def parse_joint_limits(urdf: str) -> dict[str, JointLimits]:
    """By joint name. A zero limit is left out, since exporters write it for an unknown one."""
    try:
        joints = ElementTree.fromstring(urdf.strip()).findall("joint")
        return {joint.attrib["name"]: _parse_limits(joint) for joint in joints}
    except (ElementTree.ParseError, KeyError, ValueError) as error:
        raise LarpError(f"robot_description is not valid URDF: {error}") from None


def _parse_limits(joint: ElementTree.Element) -> JointLimits:
    limit = joint.find("limit")
    if limit is None:
        return {}
    lower, upper, velocity, effort = (
        float(limit.get(name, 0)) for name in ("lower", "upper", "velocity", "effort")
    )
    ranges = {"velocity": (-velocity, velocity), "effort": (-effort, effort)}
    if joint.get("type") != "continuous":
        ranges["position"] = (lower, upper)
    return {name: (low, high) for name, (low, high) in ranges.items() if 0 < high - low < math.inf}
