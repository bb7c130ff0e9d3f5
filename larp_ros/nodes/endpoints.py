"""Checks of the other publishers and subscribers in the ROS graph. Each returns a reason or ""."""

from typing import Any

from rclpy.node import Node

from larp_ros.nodes.controller_parameters import get_controller_name
from larp_ros.nodes.deadman import NODE_PREFIX

OWN_SUBSCRIBERS = ("gate", "recorder")
"""The larp_ros nodes that subscribe to the command topic without driving a motor."""
TYPE_REMEDY = "Use a controller that takes that type, or correct command.topic or command.type"


def get_controllers(node: Node, topic: str) -> list[Any]:
    """The subscribers of the command `topic`, except those of larp_ros."""
    subscribers = node.get_subscriptions_info_by_topic(topic)
    return [each for each in subscribers if each.node_name not in OWN_SUBSCRIBERS]


def get_node_name(endpoint: Any) -> str:
    """With its namespace."""
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"


def get_publisher_names(node: Node, topic: str) -> list[str]:
    """The sorted node names, except deadmen: each belongs to a gate that is listed itself."""
    names = (publisher.node_name for publisher in node.get_publishers_info_by_topic(topic))
    return sorted(name for name in names if not name.startswith(NODE_PREFIX))


def check_single_publisher(node: Node, topic: str) -> str:
    names = get_publisher_names(node, topic)
    return f"{topic} has more than one publisher: {', '.join(names)}" if len(names) > 1 else ""


def check_command_type(node: Node, topic: str, message_type: str) -> str:
    """Fails if other nodes use `topic` with another type and no controller takes `message_type`."""
    controllers = get_controllers(node, topic)
    endpoints = [*controllers, *node.get_publishers_info_by_topic(topic)]
    other_types = {endpoint.topic_type for endpoint in endpoints} - {message_type}
    if not other_types or any(each.topic_type == message_type for each in controllers):
        return ""
    return (
        f"{topic} has the type {', '.join(sorted(other_types))}, and larp_ros needs "
        f"{message_type}. {TYPE_REMEDY}"
    )


def check_controller_present(node: Node, topic: str) -> str:
    """A controller that appeared later would get its first command in mid-motion."""
    return "" if get_controllers(node, topic) else f"no controller subscribes to {topic}"


def check_no_real_controller(node: Node, topic: str) -> str:
    for subscriber in get_controllers(node, topic):
        name = get_node_name(subscriber)
        if name == get_controller_name(topic) and subscriber.node_name != "sim":
            return (
                f"the controller {name} would follow the simulation; remove `simulator` from "
                "the rig file, or name another command.topic"
            )
    return ""
