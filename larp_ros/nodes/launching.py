"""The graph as a ROS 2 launch description."""

import atexit
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.logging import get_logger
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from larp_ros.config.base import LarpError
from larp_ros.config.properties import parse_assignments
from larp_ros.export.storage import read_model, resolve_task_model
from larp_ros.nodes.graph import (
    CONFIG_ERROR_STATUS,
    SIM_TIME_PARAMETER,
    describe_graph,
    prepare_run,
)
from launch import LaunchContext, LaunchDescription


def create_launch_description(task: str | None) -> LaunchDescription:
    """`task` is the default of the `rig` argument. If it is None, that argument is required."""
    arguments = [
        DeclareLaunchArgument("rig", default_value=task, description="A task or a rig file"),
        DeclareLaunchArgument(
            "model", default_value="", description="A directory from `larp train`"
        ),
        DeclareLaunchArgument("namespace", default_value="", description="Namespace of the nodes"),
        DeclareLaunchArgument(
            "set", default_value="", description="Settings, as in 'mass=0.8 sim.seed=3'"
        ),
        _declare_flag("arm", "Drive a real rig's motors from the first valid plan"),
        _declare_flag("use_sim_time", "Follow /clock, which /sim then publishes"),
        _declare_flag("network", "Make a simulated run visible to other machines"),
    ]
    start_nodes = OpaqueFunction(
        function=_create_nodes, args=[[argument.name for argument in arguments]]
    )
    properties = read_model(resolve_task_model(task, None))[0].properties if task else {}
    for name, limits in properties.items():
        description = f"The {name} that the controller assumes: {limits.range_text}, or auto"
        arguments.append(DeclareLaunchArgument(name, default_value="", description=description))
    return LaunchDescription([*arguments, start_nodes])


def _declare_flag(name: str, description: str) -> DeclareLaunchArgument:
    return DeclareLaunchArgument(
        name,
        default_value="false",
        description=description,
        choices=["true", "false", "True", "False"],
    )


def _create_nodes(context: LaunchContext, argument_names: list[str]) -> list[Node]:
    values = context.launch_configurations
    network = values["network"].lower() == "true"
    arm = values["arm"].lower() == "true"
    # A property is a launch argument too, but its name comes from the model's metadata.
    metadata = read_model(resolve_task_model(values["rig"], values["model"]))[0]
    _check_argument_names(context, [*argument_names, *metadata.properties])
    settings = {name: values[name] for name in metadata.properties if values.get(name)}
    settings |= {SIM_TIME_PARAMETER: values[SIM_TIME_PARAMETER]} | parse_assignments(
        values["set"].split()
    )
    graph = describe_graph(values["rig"], values["model"], settings, network, arm)
    # PushRosNamespace in an including launch file sets ros_namespace.
    namespace = PurePosixPath(values.get("ros_namespace", "/"), values["namespace"])
    resources = ExitStack()
    atexit.register(resources.close)
    _, run_arguments = resources.enter_context(prepare_run(graph.rig, str(namespace)))
    for warning in graph.warnings:
        get_logger("larp_ros").warning(warning)
    return [
        Node(
            package="larp_ros",
            executable=process.name,
            name=process.name,
            namespace=values["namespace"] or None,
            arguments=[*process.arguments, *run_arguments],
            parameters=[_create_parameter_values(process.parameters)],
            # Each simulator keeps its own time, so two graphs must not share a clock.
            remappings=[("/clock", "clock")] if graph.rig.simulator else None,
            output="screen",
            respawn=True,
            respawn_delay=process.restart_delay or None,
            on_exit=_check_exit_status,
        )
        for process in graph.processes
    ]


def _check_argument_names(context: LaunchContext, valid_names: list[str]) -> None:
    """launch accepts any NAME:=VALUE. An including launch file may declare others, so skip it."""
    launch_file = Path(context.get_locals_as_dict().get("current_launch_file_path", ""))
    if not any(launch_file.name == Path(token).name for token in sys.argv[1:]):
        return
    for name in (argument.partition(":=")[0] for argument in context.argv):
        if name not in valid_names:
            raise LarpError(
                f"unknown launch argument '{name}'; valid names: {', '.join(valid_names)}. "
                "Give other settings as set:='NAME=VALUE'"
            )


def _create_parameter_values(parameters: Mapping[str, str | bool]) -> dict[str, ParameterValue]:
    return {
        name: ParameterValue(value, value_type=type(value)) for name, value in parameters.items()
    }


def _check_exit_status(event: Any, _: LaunchContext) -> None:
    """An exception shuts the launch down with a non-zero status, which `Shutdown` would not."""
    if event.returncode == CONFIG_ERROR_STATUS:
        raise LarpError(f"{event.process_name} exited because its settings are invalid")
