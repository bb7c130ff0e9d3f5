"""Creation of a task from a Gymnasium id or a rig file."""

import inspect
from contextlib import closing
from typing import Any, cast

import gymnasium
from gymnasium.envs.registration import load_env_creator

from larp_ros.config.base import LarpError, get_choice
from larp_ros.config.rig import Rig
from larp_ros.config.simulator import Simulator
from larp_ros.data.images import read_images
from larp_ros.data.observation import Images
from larp_ros.tasks.base import DEFAULT_PERIOD, Task
from larp_ros.tasks.bindings import create_property_setter
from larp_ros.tasks.gymnasium_task import GymnasiumTask
from larp_ros.tasks.mjcf import MjcfTask
from larp_ros.tasks.rendering import IMAGE_SIZE

DEFAULT_SETTLING_TIME = 0.06
"""Seconds per move of a simulator with discrete actions."""


def make_task(env_id: str, **options: Any) -> Task:
    """Create a built-in task without Gymnasium's wrappers."""
    specs = {name: spec for name, spec in gymnasium.registry.items() if name.startswith("larp/")}
    spec = get_choice(specs, env_id, "simulator")
    task_class = cast(type[Task], load_env_creator(str(spec.entry_point)))
    arguments = inspect.signature(task_class).parameters.values()
    valid_names = [argument.name for argument in arguments if argument.kind != argument.VAR_KEYWORD]
    valid_names += task_class.property_ranges
    if unknown_names := options.keys() - valid_names:
        raise LarpError(
            f"{env_id} has no option '{min(unknown_names)}'; "
            f"valid options: {', '.join(valid_names)}"
        )
    task = task_class(**options)
    task.episode_length = spec.max_episode_steps or task.episode_length
    return task


def make_simulator_task(simulator: Simulator, period: float | None, image_size: int = 0) -> Task:
    """`period` is the seconds per control step, or None for the simulator's default.

    An MJCF task's images have at least `image_size` pixels on each side.
    """
    if simulator.mjcf:
        return MjcfTask(simulator, period or DEFAULT_PERIOD, max(image_size, IMAGE_SIZE))
    if simulator.is_custom:
        return GymnasiumTask(simulator.name, simulator.camera, period, simulator.options)
    if simulator.camera:
        raise LarpError(f"{simulator.name} has a fixed camera; remove simulator.camera")
    return make_task(simulator.name, **simulator.options)


def make_rig_task(rig: Rig) -> Task:
    """Create the rig's simulator, check that it accepts the rig's commands, and bind properties."""
    if not rig.simulator:
        raise LarpError("the rig file has no simulator section")
    task = make_simulator_task(rig.simulator, rig.period, rig.training.image_size)
    is_discrete = isinstance(task.action_space, gymnasium.spaces.Discrete)
    if task.motor_count != rig.command.motor_count:
        raise LarpError(
            f"{rig.simulator.name} needs {task.motor_count} number(s) in command.low and "
            f"command.high, got {rig.command.motor_count}"
        )
    if is_discrete != rig.command.is_discrete:
        raise LarpError(
            f"{rig.simulator.name} needs command.interface '{task.interface}', got "
            f"'{rig.command.interface}'"
        )
    if task.is_integer and not rig.command.integer:
        raise LarpError(f"{rig.simulator.name} takes integer actions; set command.integer to true")
    for name, binding in rig.simulator.properties.items():
        training_range = get_choice(rig.properties, name, "property (declare it under properties)")
        task.bind_property(name, training_range, create_property_setter(task.simulator, binding))
    if unbound_names := rig.properties.keys() - task.property_ranges:
        raise LarpError(
            f"{rig.simulator.name} has no property '{min(unbound_names)}' (available: "
            f"{', '.join(task.property_ranges) or 'none'}); bind it under simulator.properties"
        )
    return task


def load_goal_image(rig: Rig) -> Images | None:
    """Read `goal.image` if it is set, or else render the goal pose of `simulator.mjcf`."""
    if rig.goal:
        return read_images(rig.goal_paths)
    if not (rig.simulator and rig.simulator.mjcf):
        return None
    with closing(make_rig_task(rig)) as task:
        return task.render_goal()


def get_implied_keys(simulator: Simulator) -> dict[str, Any]:
    """Return the rig file's `rate`, `camera` and `command` as derived from the simulator."""
    with closing(make_simulator_task(simulator, None)) as task:
        command: dict[str, Any] = {"topic": "command", "interface": task.interface}
        if isinstance(task.action_space, gymnasium.spaces.Box):
            command["low"] = task.action_space.low.tolist()
            command["high"] = task.action_space.high.tolist()
            command["integer"] = task.is_integer
        else:
            command["low"] = [-1] * task.motor_count
            command["high"] = [1] * task.motor_count
            command["settle"] = DEFAULT_SETTLING_TIME
        rate = round(1 / task.period, 6)
        return {"rate": rate, "camera": {"topic": "camera/image_raw"}, "command": command}
