"""Checks docs/reference.md against the code."""

import re
from pathlib import Path
from typing import get_args

import pytest
import typer
from rcl_interfaces.srv import ListParameters

from larp_ros.cli import app
from larp_ros.cli.trial import EXPERIMENT_NAMES
from larp_ros.config import rig
from larp_ros.config.base import Settings
from larp_ros.config.planning import PlannerSettings
from larp_ros.config.training import DEFAULT_ENCODER_DEFAULTS
from larp_ros.data import images, recordings
from larp_ros.experiments import logs
from larp_ros.export import storage
from larp_ros.nodes.graph import NODE_NAMES
from larp_ros.nodes.parameters import RCLPY_PARAMETERS

ROOT = Path(__file__).parents[1]
REFERENCE = (ROOT / "docs/reference.md").read_text()


def parse_table(heading):
    """The cells of each body row of the table under `heading`."""
    section = REFERENCE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = [line for line in section.splitlines() if line.startswith("| ")][1:]
    return [[cell.strip() for cell in re.split(r"(?<!\\)\|", row)[1:-1]] for row in rows]


def find_code_spans(cell):
    return re.findall(r"`([^`]+)`", cell)


def iterate_defaults(settings_class, prefix=""):
    """Yield each dotted YAML key of `settings_class` with its default."""
    for name, field in settings_class.model_fields.items():
        types = [field.annotation, *get_args(field.annotation)]
        nested = next((t for t in types if isinstance(t, type) and issubclass(t, Settings)), None)
        if nested and field.default == {}:
            yield f"{prefix}{name}.NAME", None
        elif nested and nested is not PlannerSettings:
            yield from iterate_defaults(nested, f"{prefix}{name}.")
        else:
            yield prefix + name, field.default


def test_lists_every_command_and_option():
    usages = {find_code_spans(row[0])[0].split()[1]: row[0] for row in parse_table("Commands")}
    commands = typer.main.get_command(app).commands
    assert usages.keys() == commands.keys()
    for name, command in commands.items():
        options = {flag for p in command.params for flag in p.opts if flag.startswith("--")}
        assert set(re.findall(r"--[a-z-]+", usages[name])) == options, name


def test_lists_every_task_launch_file_and_experiment():
    documented = {name for row in parse_table("Experiments") for name in find_code_spans(row[0])}
    assert documented == set(EXPERIMENT_NAMES)
    launch_files = [path.name for path in (ROOT / "launch").glob("*.py")]
    assert launch_files
    for name in [*rig.list_task_names(), *launch_files]:
        assert f"`{name}`" in REFERENCE


def test_lists_every_image_encoding():
    documented = {name for row in parse_table("Images") for name in find_code_spans(row[1])}
    assert documented == {*images.ENCODINGS, *images.PLANAR_ENCODINGS}


def test_lists_every_rig_file_key_with_its_default():
    rows = parse_table("The rig file")
    documented = {key: row[1] for row in rows for key in find_code_spans(row[0])}
    defaults = dict(iterate_defaults(rig.Rig))
    assert documented.keys() == defaults.keys()
    for key, default in defaults.items():
        if isinstance(default, str | int | float):
            assert documented[key].split(" (")[0].strip("`") == str(default).lower().removesuffix(
                ".0"
            ), key
    for name, default in DEFAULT_ENCODER_DEFAULTS.items():
        assert f"({default})" in documented[f"training.{name}"].replace("`", "")


def test_lists_every_model_file_and_the_format_version():
    suffixes = (".onnx", ".json", ".safetensors")
    file_names = {value for value in vars(storage).values() if str(value).endswith(suffixes)}
    assert {find_code_spans(row[0])[0] for row in parse_table("The model directory")} == file_names
    assert f"The format ({storage.FORMAT})" in REFERENCE


@pytest.mark.parametrize(
    ("subject", "limit"),
    [
        ("A rig file", f"{rig.MAX_FILE_BYTES >> 10} KiB"),
        ("A frame or a goal image", f"{images.MAX_PIXELS:,} pixels"),
        ("An image file", f"{images.MAX_FILE_BYTES >> 20} MiB"),
        ("Recordings", f"{recordings.MIN_FRAME_COUNT} to {recordings.MAX_FRAME_COUNT:,} frames"),
        ("A model", f"{storage.MAX_METADATA_BYTES >> 20} MiB for its metadata"),
        ("A model", f"{storage.MAX_FILE_BYTES >> 30} GiB for each other file"),
        ("A pendulum's log", f"{logs.MAX_BYTES >> 20} MiB and {logs.MAX_DURATION} s"),
    ],
)
def test_states_input_limit(subject, limit):
    assert limit in dict(parse_table("Limits"))[subject]


def introspect_graph(harness, task):
    """Run `task`, and query its nodes.

    Returns:
        The (name, type) pair of each topic and service, and the value of each (node, parameter).
    """
    harness.wait_until(lambda: not set(NODE_NAMES) & set(harness.node.get_node_names()))
    run = harness.start_larp("run", task)
    harness.wait_until(lambda: "latency" in harness.read_output(run))
    harness.wait_until(lambda: set(NODE_NAMES) <= set(harness.node.get_node_names()))
    endpoints = set()
    parameters = {}
    for node in NODE_NAMES:
        for role in ("publisher", "subscriber", "service"):
            get_endpoints = getattr(harness.node, f"get_{role}_names_and_types_by_node")
            for name, types in get_endpoints(node, "/"):
                if not types[0].startswith(("rcl_", "type_")) and "/_action/" not in name:
                    endpoints.add((name[1:], re.sub("/(msg|srv)/", "/", types[0])))
        names = harness.call_service(ListParameters, f"/{node}/list_parameters").result.names
        for name in set(names) - set(RCLPY_PARAMETERS):
            parameters[f"/{node}", name] = harness.get_parameter(f"/{node}", name)
    run.terminate()
    run.wait()
    return endpoints, parameters


def test_lists_every_topic_service_and_parameter_of_running_graphs(harness):
    continuous_endpoints, continuous_parameters = introspect_graph(harness, "pendulum")
    discrete_endpoints, discrete_parameters = introspect_graph(harness, "turntable")
    endpoints = {
        (re.sub("properties/.+", "properties/NAME", name), type_name)
        for name, type_name in continuous_endpoints | discrete_endpoints
    }
    documented_endpoints = {
        (name.lstrip("/"), find_code_spans(row[1])[0])
        for row in parse_table("Topics and services")
        for name in find_code_spans(row[0])
    }
    assert documented_endpoints == endpoints

    parameters = discrete_parameters | continuous_parameters
    documented_defaults = {
        (find_code_spans(row[0])[0], name): row[2]
        for row in parse_table("Parameters")
        for name in find_code_spans(row[1])
    }
    assert documented_defaults.keys() == parameters.keys()
    # The task's rig file overrides the default horizon.
    del parameters["/planner", "horizon"]
    assert documented_defaults["/planner", "horizon"].startswith(str(PlannerSettings().horizon))
    for key, value in parameters.items():
        assert str(value).removesuffix(".0") in documented_defaults[key], key
