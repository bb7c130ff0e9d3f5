"""The `larp arm` and `larp stop` commands."""

from typing import Annotated

import typer

from larp_ros.config.base import LarpError

GateName = Annotated[str, typer.Argument(help="The gate node's full name.")]


def arm_gate(gate: GateName = "/gate") -> None:
    """Let a running graph drive the motors."""
    _call_service(f"{gate}/arm")


def stop_gate(gate: GateName = "/gate") -> None:
    """Stop the motors of a running graph, until it is armed again."""
    _call_service(f"{gate}/stop")


def _call_service(service: str) -> None:
    from larp_ros.nodes.clients import call_trigger

    is_successful, message = call_trigger(service)
    if not is_successful:
        raise LarpError(message)
    print(message)
