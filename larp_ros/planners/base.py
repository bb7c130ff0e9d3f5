"""The planner interface, and its base class for each action space."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from larp_ros.config.command import Command
from larp_ros.config.component_settings import SamplingSettings
from larp_ros.config.metadata import ModelMetadata
from larp_ros.data.lattice import create_move_commands
from larp_ros.data.signals import Floats
from larp_ros.data.state import (
    Actuator,
    Context,
    MotionState,
    SearchState,
    pack,
    unpack_motion_state,
    unpack_search_state,
)

AUTHORITY_EXPONENT = 2
"""Overstates a loss of authority, since a plan that needs all of the estimate may stall."""
NOISE_SKEW = 3
"""Exploration noise is scaled by a uniform number to this power, so it is rarely large."""


class Rollout(NamedTuple):
    states: Floats
    """The packed state after each action, shape (horizon, sample_count, state_size)."""
    costs: Floats
    """Shape (horizon, sample_count)."""
    terminal_values: Floats
    """The cost-to-go after the last action, shape (sample_count,)."""


class PlanningModel(Protocol):
    """The part of `export.runtime.RuntimeModel` that a planner uses."""

    metadata: ModelMetadata

    def rollout(
        self, state: Floats, actions: Floats, context: Floats, quantized: bool = False
    ) -> Rollout: ...

    @property
    def has_policy(self) -> bool: ...

    def rollout_policy(self, state: Floats, residuals: Floats, context: Floats) -> Rollout: ...


class Planner[State](ABC):
    """A planner derives from `ContinuousPlanner` or `DiscretePlanner`, and implements `plan`."""

    def __init__(self, model: PlanningModel, settings: SamplingSettings, limits: Command) -> None:
        self.model = model
        self.settings = settings
        self.rng = np.random.default_rng(settings.seed)
        self.actuator = Actuator()

    @abstractmethod
    def plan(self, state: State, context: Context[Floats]) -> Floats | None:
        """The best actions found, shape (length, motor_count), or None if no cost is finite."""

    @abstractmethod
    def unpack_state(self, vector: Floats) -> State: ...

    def reset(self) -> None:
        """Discard earlier plans. The same states then give the same plans."""
        self.rng = np.random.default_rng(self.settings.seed)

    def set_actuator(self, actuator: Actuator) -> None:
        """Plans are in the actions that `actuator` makes of the commands."""
        self.actuator = actuator

    def prepare(self) -> None:  # noqa: B027
        """Called while idle, to do any part of the next `plan` that needs no new state."""

    def select_action(self, plan: Floats, state: State) -> Floats:
        """The command to send now."""
        return plan[0]


class ContinuousPlanner(Planner[MotionState[Floats]]):
    def __init__(self, model: PlanningModel, settings: SamplingSettings, limits: Command) -> None:
        super().__init__(model, settings, limits)
        trained = model.metadata.command
        self._command_bounds = np.array([limits.low, limits.high])
        self._trained_bounds = np.array([trained.low, trained.high])
        self.set_actuator(self.actuator)
        self._max_step = np.array(limits.max_rates or [], np.float32) * model.metadata.period
        self._is_integer = limits.integer
        self._noise_rng = np.random.default_rng(settings.seed)
        exponents = np.arange(settings.horizon + 1, dtype=np.float32)
        self._discounts = np.float32(model.metadata.training.discount) ** exponents

    def set_actuator(self, actuator: Actuator) -> None:
        super().set_actuator(actuator)
        # The model is not valid beyond the actions that it was trained on.
        bounds = actuator.to_action(self._command_bounds).clip(*self._trained_bounds)
        self.low, self.high = bounds.astype(np.float32)

    def pack_context(self, context: Context[Floats]) -> Floats:
        """With the motors' authority, if the model reads it."""
        metadata = self.model.metadata
        if not metadata.has_authority_input:
            return pack(context)
        authority = (self.high - self.low).sum() / np.ptp(self._trained_bounds, axis=0).sum()
        return pack(
            [*context, np.array([max(authority**AUTHORITY_EXPONENT, metadata.min_authority)])]
        )

    def unpack_state(self, vector: Floats) -> MotionState[Floats]:
        return unpack_motion_state(vector, self.model.metadata)

    def select_action(self, plan: Floats, state: MotionState[Floats]) -> Floats:
        """The command for the plan's first action, with any exploration noise."""
        action = plan[0]
        if noise := self.settings.noise:
            std = noise * self._noise_rng.random() ** NOISE_SKEW * (self.high - self.low)
            action = action + std * self._noise_rng.standard_normal(len(std), np.float32)
            action = self.clip_actions(action[None, None], state.previous_action)[0, 0]
        return self.actuator.to_command(action).astype(np.float32)

    def compute_total_costs(self, rollout: Rollout) -> Floats:
        """Each sample's discounted costs plus its terminal value, shape (sample_count,)."""
        with np.errstate(invalid="ignore", over="ignore"):
            terminal_values = self._discounts[-1] * rollout.terminal_values
            return self._discounts[:-1] @ rollout.costs + terminal_values

    def clip_actions(self, actions: Floats, previous_action: Floats) -> Floats:
        """Apply the gate's limits to `actions`, shape (horizon, sample_count, motor_count)."""
        if len(self._max_step):
            actions = actions.copy()
            previous = previous_action
            for step in actions:
                np.clip(step, previous - self._max_step, previous + self._max_step, out=step)
                previous = step
        actions = np.minimum(np.maximum(actions, self.low), self.high)
        return actions.round() if self._is_integer else actions


class DiscretePlanner(Planner[SearchState]):
    def __init__(self, model: PlanningModel, settings: SamplingSettings, limits: Command) -> None:
        super().__init__(model, settings, limits)
        self.moves = create_move_commands(limits.motor_count).astype(np.float32)
        """The command of each move, shape (move_count, motor_count)."""

    def unpack_state(self, vector: Floats) -> SearchState:
        return unpack_search_state(vector, self.model.metadata)


def sort_finite_costs(costs: Floats) -> NDArray[np.intp]:
    """The indices of the finite costs, lowest cost first."""
    order = costs.argsort()
    return order[np.isfinite(costs[order])]
