"""The parts of the control loop that depend on the action space. They are selected here, once."""

from collections.abc import Callable
from typing import Any, NamedTuple

from larp_ros.config.base import LarpError
from larp_ros.config.registry import ActionSpace
from larp_ros.control.continuous_estimator import ContinuousStateEstimator
from larp_ros.control.discrete_estimator import DiscreteStateEstimator
from larp_ros.control.state_estimator import StateEstimator
from larp_ros.data.lattice import find_move
from larp_ros.data.signals import Floats


class ControlComponents(NamedTuple):
    estimator_class: type[StateEstimator[Any]]
    to_action: Callable[[Floats], Any]
    """Converts a command, shape (motor_count,), to a Gymnasium action."""


def _to_move_index(command: Floats) -> int:
    move = find_move(command)
    if move is None:
        raise LarpError(
            "no move can be planned: each needs an image that was taken after the previous move, "
            "and a finite prediction for it"
        )
    return move


CONTROL_COMPONENTS: dict[ActionSpace, ControlComponents] = {
    "continuous": ControlComponents(ContinuousStateEstimator, lambda command: command),
    "discrete": ControlComponents(DiscreteStateEstimator, _to_move_index),
}
