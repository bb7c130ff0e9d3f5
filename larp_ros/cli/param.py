"""The `larp param` command."""

from typing import Annotated

import typer


def access_parameter(
    node: Annotated[str, typer.Argument(help="The node's full name, such as /latent.")],
    name: Annotated[
        str | None, typer.Argument(help="The parameter, such as mass. If omitted, show all.")
    ] = None,
    value: Annotated[
        str | None, typer.Argument(help="The new value. If omitted, show the current one.")
    ] = None,
) -> None:
    """Set or show a parameter of a running node, as `ros2 param` does."""
    from larp_ros.nodes.clients import get_parameters, set_parameter

    if name and value is not None:
        set_parameter(node, name, value)
        print(f"{node} {name} set to {value}")
    else:
        for key, current_value in get_parameters(node, name).items():
            print(f"{key}: {current_value}")
