"""Service clients for a running graph, for machines without the `ros2` command."""

import os
import time
from typing import Any

from rcl_interfaces.srv import GetParameters, ListParameters, SetParameters
from rclpy.parameter import Parameter, parameter_value_to_python
from std_srvs.srv import Trigger

from larp_ros.config.base import LarpError
from larp_ros.nodes.base import LarpNode
from larp_ros.nodes.session import Session

SERVICE_TIMEOUT = 5.0
"""Seconds to wait for a service's discovery and response together."""
RETRY_INTERVAL = 0.5
"""Seconds between repeats of a request that has no response yet."""


def call_service(service: str, service_class: Any, request: Any) -> Any:
    """Call `service` from a temporary node, and return its response.

    `request` must be idempotent. It is repeated, because DDS can lose a request or its response
    while the client and the server are still matching.
    """
    session = Session()
    with session.open_context():
        node = LarpNode(f"larp_client_{os.getpid()}")
        try:
            client = node.create_client(service_class, service)
        except Exception as error:
            raise LarpError(f"'{service}' is not a valid ROS name") from error
        deadline = time.monotonic() + SERVICE_TIMEOUT
        session.spin(node, lambda: client.service_is_ready() or time.monotonic() > deadline)
        futures = [client.call_async(request)]
        node.create_steady_timer(RETRY_INTERVAL, lambda: futures.append(client.call_async(request)))
        session.spin(
            node, lambda: any(future.done() for future in futures) or time.monotonic() > deadline
        )
        responses = [future.result() for future in futures if future.done()]
        node_names = [
            f"{namespace.rstrip('/')}/{name}"
            for name, namespace in node.get_node_names_and_namespaces()
            if name != node.get_name()
        ]
        node.close()
    if not responses:
        raise LarpError(
            f"{service} did not respond within {SERVICE_TIMEOUT:g} s. Nodes in ROS_DOMAIN_ID "
            f"{os.environ.get('ROS_DOMAIN_ID', '0')}: {', '.join(sorted(node_names)) or 'none'}"
        )
    return responses[0]


def call_trigger(service: str) -> tuple[bool, str]:
    """Call a Trigger service. Returns the response's `success` and `message`."""
    response = call_service(service, Trigger, Trigger.Request())
    return response.success, response.message


def set_parameter(node_name: str, name: str, text: str) -> None:
    """`text` is sent as a bool if it is true or false, else as a string that the node parses."""
    value = {"true": True, "false": False}.get(text.lower(), text)
    request = SetParameters.Request(parameters=[Parameter(name, value=value).to_parameter_msg()])
    (result,) = call_service(f"{node_name}/set_parameters", SetParameters, request).results
    if not result.successful:
        raise LarpError(result.reason)


def get_parameters(node_name: str, name: str | None) -> dict[str, object]:
    """The value of the parameter `name`, or of every parameter if `name` is None."""
    listing = call_service(f"{node_name}/list_parameters", ListParameters, ListParameters.Request())
    names = listing.result.names
    if name and name not in names:
        raise LarpError(f"{node_name} has no parameter '{name}'; valid names: {', '.join(names)}")
    request = GetParameters.Request(names=[name] if name else names)
    values = call_service(f"{node_name}/get_parameters", GetParameters, request).values
    return dict(zip(request.names, map(parameter_value_to_python, values), strict=True))
