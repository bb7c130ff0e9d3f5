"""Reads the parameters of the ros2_control controller behind a command topic."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python

from larp_ros.nodes.base import LarpNode

LOOKUP_INTERVAL = 0.5
"""Seconds between requests, until each has a value."""


def get_controller_name(topic: str) -> str:
    """A controller subscribes to a topic below its own name. `topic` is absolute."""
    return topic.rpartition("/")[0]


class ControllerParameters:
    def __init__(self, node: LarpNode, topic: str, names: Sequence[str]) -> None:
        self.values: dict[str, Any] = {}
        """Those of `names` that the controller has reported."""
        self._names = names
        controller = get_controller_name(node.resolve_topic_name(topic))
        if controller and names:
            self._client = node.create_client(GetParameters, f"{controller}/get_parameters")
            node.create_steady_timer(LOOKUP_INTERVAL, self._request_values)

    def _request_values(self) -> None:
        """One request per name, since a node returns no values if one name is undeclared."""
        for name in self._names:
            if name not in self.values and self._client.service_is_ready():
                future = self._client.call_async(GetParameters.Request(names=[name]))
                future.add_done_callback(partial(self._on_response, name))

    def _on_response(self, name: str, future: Any) -> None:
        for value in map(parameter_value_to_python, future.result().values):
            if value is not None:
                self.values[name] = value
