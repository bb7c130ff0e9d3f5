"""The graph's processes with their arguments and parameters, for launch files and `larp run`."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from larp_ros.config.base import LarpError, format_valid_names, parse_bool
from larp_ros.config.metadata import ModelMetadata
from larp_ros.config.planning import COLLECTION_NOISE, PlannerSettings
from larp_ros.config.rig import IMPLIED_KEYS, Rig, load_ros_rig, resolve_rig_path
from larp_ros.control.gate import RESUME_TIMEOUT
from larp_ros.control.overrides import parse_override
from larp_ros.export.storage import read_model, resolve_task_model
from larp_ros.nodes.isolation import claim_graph
from larp_ros.nodes.transport import check_localhost_support

CONTROL_NODE_NAMES = ("encoder", "latent", "dynamics", "planner", "gate")
"""The pipeline from image to command, in order."""
NODE_NAMES = ("sim", *CONTROL_NODE_NAMES)
VIEWER_NAME = "viewer"
"""An optional process outside the control loop. The graph keeps running if it exits."""
SIM_TIME_PARAMETER = "use_sim_time"
CONFIG_ERROR_STATUS = 2
"""The exit status of a node with invalid settings. Such a node is not restarted."""
STATE_ROOT = "/dev/shm"
"""In memory: the gate saves its mode before a command, and a write to a busy disk can block."""

type ParameterValues = dict[str, str | bool]


@dataclass(frozen=True)
class ProcessSpec:
    name: str
    arguments: list[str]
    parameters: ParameterValues

    @property
    def restart_delay(self) -> float:
        """Seconds. Other nodes wait until the gate has latched its stop, so no motion resumes."""
        return 0.0 if self.name == "gate" else RESUME_TIMEOUT


@dataclass(frozen=True)
class Graph:
    rig: Rig
    metadata: ModelMetadata
    processes: list[ProcessSpec]

    @property
    def warnings(self) -> list[str]:
        """Warnings about the model, to show before it drives the rig."""
        metadata = self.metadata
        warnings = [*metadata.warnings, metadata.validation_failure]
        if not metadata.validation and not self.rig.simulator:
            warnings.append(f"this model of format {metadata.format} was never validated")
        return [warning for warning in warnings if warning]

    def describe_viewer(self, output_file: Path | None) -> ProcessSpec:
        """The process that writes a Rerun recording to `output_file`, or else opens a window."""
        parameters: ParameterValues = {"file": str(output_file or "")}
        return ProcessSpec(VIEWER_NAME, self.processes[0].arguments, parameters)


def describe_graph(
    rig_name: str,
    model: str | Path | None,
    settings: Mapping[str, str],
    network: bool = False,
    arm: bool = False,
) -> Graph:
    """Validate the rig file, the model and the settings, and list the processes to start.

    Args:
        rig_name: A shipped task's name or a rig file.
        model: A shipped model's name or a model directory. None selects the task's model.
        settings: Values by `NODE.NAME`, or by the bare name of a planner setting, of
            `use_sim_time` or of a property. A bare property sets the override in /latent and,
            if the value is a number, the true value in /sim.
        network: Whether a simulation may be visible beyond localhost.
        arm: Whether the gate of a real rig arms at the first valid plan.
    """
    rig = load_ros_rig(rig_name)
    model_directory = resolve_task_model(rig_name, model)
    metadata, _ = read_model(model_directory)
    metadata.check_compatibility(rig)
    if metadata.validation_failure and (arm or rig.simulator):
        raise LarpError(metadata.validation_failure)
    node_names = NODE_NAMES if rig.simulator else CONTROL_NODE_NAMES
    parameters = _route_settings(settings, node_names, metadata)
    arguments = _build_arguments(rig_name, rig, model_directory, network, arm)
    processes = [ProcessSpec(name, arguments, parameters[name]) for name in node_names]
    return Graph(rig, metadata, processes)


def describe_recording_processes(
    rig_name: str, rig: Rig, labels: Mapping[str, float], network: bool, model: str | None
) -> list[ProcessSpec]:
    """The processes of `larp record`: the gate, and any simulator with `labels` as its properties.

    With a `model` they are the whole graph, and each label in the model's range is an override.
    """
    label_texts = {name: str(value) for name, value in labels.items()}
    if model:
        settings = {f"sim.{name}": text for name, text in label_texts.items() if rig.simulator}
        for name, limits in read_model(model)[0].properties.items():
            if name in labels and limits.low <= labels[name] <= limits.high:
                settings[f"latent.{name}"] = label_texts[name]
        if not rig.command.is_discrete:
            settings["noise"] = str(COLLECTION_NOISE)
        return describe_graph(rig_name, model, settings, network, arm=True).processes
    arguments = _build_arguments(rig_name, rig, "", network, arm=True)
    processes = [ProcessSpec("gate", arguments, {})]
    if rig.simulator:
        processes.append(ProcessSpec("sim", arguments, dict(label_texts)))
    return processes


@contextmanager
def prepare_run(rig: Rig, namespace: str = "/") -> Iterator[tuple[str, list[str]]]:
    """Lock the graph's names. Yields the graph id, and additional arguments for every node."""
    with (
        claim_graph(rig, namespace) as graph_id,
        TemporaryDirectory("", "larp-", STATE_ROOT, ignore_cleanup_errors=True) as state_directory,
    ):
        arguments = [
            f"--graph-id={graph_id}",
            f"--memory={state_directory}",
            f"--parent={os.getpid()}",
        ]
        yield graph_id, arguments


def _route_settings(
    settings: Mapping[str, str], node_names: tuple[str, ...], metadata: ModelMetadata
) -> dict[str, ParameterValues]:
    """The ROS parameters of each node. `NODE.NAME` takes precedence over a bare `NAME`."""
    parameters: dict[str, ParameterValues] = {name: {} for name in node_names}
    for key, value in settings.items():
        prefix, _, name = key.rpartition(".")
        if prefix in node_names:
            targets = [prefix]
        elif key in metadata.properties:
            is_number = isinstance(parse_override(metadata, key, value), float)
            targets = ["latent", "sim"] if is_number else ["latent"]
        elif key in PlannerSettings.model_fields:
            targets = ["planner"]
        elif key == SIM_TIME_PARAMETER:
            targets = list(node_names)
        else:
            valid_names = [*metadata.properties, *PlannerSettings.model_fields, SIM_TIME_PARAMETER]
            raise LarpError(
                f"unknown setting '{key}'; {format_valid_names(valid_names)}, or NODE.NAME for "
                f"one of {', '.join(node_names)}"
            )
        for target in parameters.keys() & targets:
            if prefix or name not in parameters[target]:
                is_boolean = name == SIM_TIME_PARAMETER
                parameters[target][name] = parse_bool(key, value) if is_boolean else value
    return parameters


def _build_arguments(
    rig_name: str, rig: Rig, model: str | Path, network: bool, arm: bool
) -> list[str]:
    check_localhost_support(rig, network)
    arguments = [f"--rig={resolve_rig_path(rig_name)}", f"--model={model}"]
    if network:
        arguments.append("--network")
    if arm:
        arguments.append("--arm")
    if rig.simulator:
        # With these keys given, only /sim has to load the simulator.
        implied_keys = rig.model_dump_json(include=set(IMPLIED_KEYS), exclude_none=True)
        arguments.append(f"--implied={implied_keys}")
    return arguments
