"""The cost interface. Each tensor's first axis is the batch, and each result is (batch,)."""

from abc import ABC, abstractmethod
from typing import Any

from torch import Tensor, nn

from larp_ros.config.metadata import ModelMetadata
from larp_ros.costs.policy import BoundedPolicy
from larp_ros.costs.terminal_value import TerminalValue
from larp_ros.data.state import Context, MotionState
from larp_ros.dynamics.base import Dynamics
from larp_ros.dynamics.second_order import SecondOrderDynamics


class Cost[State](nn.Module, ABC):
    """A plan's cost is the sum of `forward` over its steps, plus its last state's terminal value.

    A cost may keep bound methods of `dynamics`. Keeping the module would store its weights twice.
    """

    def __init__(self, metadata: ModelMetadata, dynamics: Dynamics[Any]) -> None:
        super().__init__()
        self.policy: BoundedPolicy | None = None
        """The policy that the terminal value was fitted to, if a planner can follow it."""

    @abstractmethod
    def forward(self, state: State, action: Tensor, context: Context[Tensor]) -> Tensor:
        """The non-negative cost of taking `action` in `state`."""

    @abstractmethod
    def compute_terminal_value(self, state: State, context: Context[Tensor]) -> Tensor:
        """The cost-to-go from `state`."""


class ContinuousCost(Cost[MotionState[Tensor]]):
    """A subclass implements `forward`, and training fits the terminal value to it."""

    def __init__(self, metadata: ModelMetadata, dynamics: SecondOrderDynamics) -> None:
        super().__init__(metadata, dynamics)
        self.normalize_action = dynamics.action_normalizer.forward
        """Maps each motor's range to [-1, 1]."""
        self.terminal_value = TerminalValue(metadata, dynamics)

    def compute_terminal_value(
        self, state: MotionState[Tensor], context: Context[Tensor]
    ) -> Tensor:
        return self.terminal_value(state, context)
