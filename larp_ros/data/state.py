"""States and contexts, as named parts. Messages and ONNX graphs carry them as flat vectors."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from larp_ros.config.metadata import ModelMetadata
from larp_ros.data.signals import Floats

INVERSE_SLOPE = 8
"""Of the dead band's compensation near zero."""


class MotionState[Array](NamedTuple):
    """The state under continuous actions, as NumPy arrays or as batches of torch tensors."""

    latent: Array
    deltas: Array
    """The latent's change in each control step of the history, newest first, concatenated."""
    previous_action: Array


class SearchState(NamedTuple):
    """The state under discrete actions. Positions count moves since the search began."""

    model_state: Floats
    position: Floats
    previous_position: Floats
    previous_action: Floats
    """Zero before the first move."""


class Context[Array](NamedTuple):
    """The inputs of a rollout that stay constant over its horizon."""

    parameters: Array
    """The value of each physical property, in its own unit."""
    goal_latent: Array
    """Empty if the cost uses no goal."""


class Actuator(NamedTuple):
    """Converts a command to the action that the model sees. Arrays in it broadcast as a batch."""

    gain: float | Floats = 1.0
    offset: Floats = np.zeros(1)
    """In the command's units, per motor. It stands for a sag, a bias or a tilted camera."""
    dead_band: Floats = np.zeros(1)
    """Per motor: the magnitude up to which a command has no effect."""

    def to_action(self, command: Floats) -> Floats:
        return self.gain * remove_dead_band(command, self.dead_band) + self.offset

    def to_command(self, action: Floats) -> Floats:
        command = (action - self.offset) / self.gain
        # The inverse is continuous, so that an action near zero causes no chatter.
        return command + np.clip(INVERSE_SLOPE * command, -self.dead_band, self.dead_band)


def remove_dead_band(command: Any, dead_band: Any) -> Any:
    """For arrays or tensors. A negative `dead_band` amplifies, so that its slope exists at zero."""
    return (command - dead_band).clip(min=0) + (command + dead_band).clip(max=0)


def pack(parts: Sequence[Floats]) -> Floats:
    """The flat float32 vector of a state or a context."""
    return np.concatenate(parts, dtype=np.float32)


def create_motion_state(latent: Floats, deltas: Floats | list[Floats], action: Floats) -> Floats:
    """A packed `MotionState`. `deltas` has one row per control step, oldest first."""
    return pack([latent, *deltas[::-1], action])


def get_motion_state_sizes(metadata: ModelMetadata) -> MotionState[int]:
    delta_size = (metadata.training.history - 1) * metadata.latent_size
    return MotionState(metadata.latent_size, delta_size, metadata.command.motor_count)


def unpack_motion_state(vector: Floats, metadata: ModelMetadata) -> MotionState[Floats]:
    latent_end = metadata.latent_size
    action_start = -metadata.command.motor_count
    return MotionState(vector[:latent_end], vector[latent_end:action_start], vector[action_start:])


def unpack_search_state(vector: Floats, metadata: ModelMetadata) -> SearchState:
    odometry_start = -3 * metadata.command.motor_count
    return SearchState(vector[:odometry_start], *vector[odometry_start:].reshape(3, -1))


def unpack_context(vector: Floats, metadata: ModelMetadata) -> Context[Floats]:
    parameter_count = len(metadata.properties)
    return Context(vector[:parameter_count], vector[parameter_count:])


def compute_goal_distance(latent: Floats, goal_latent: Floats) -> float:
    """The root mean square offset, or NaN for an empty `goal_latent`."""
    return float(np.sqrt(np.square(latent - goal_latent).mean())) if len(goal_latent) else np.nan
