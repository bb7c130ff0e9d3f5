"""The base of the policies that a planner can follow."""

import torch
from torch import Tensor, nn

from larp_ros.config.metadata import ModelMetadata
from larp_ros.dynamics.second_order import SecondOrderDynamics


class BoundedPolicy(nn.Module):
    """A subclass's `forward` maps a state and a context to the output that `to_action` bounds."""

    low: Tensor
    high: Tensor
    max_steps: Tensor

    def __init__(self, metadata: ModelMetadata, dynamics: SecondOrderDynamics) -> None:
        super().__init__()
        self._normalize_action = dynamics.action_normalizer.forward
        self._normalize_parameters = dynamics.parameter_normalizer.forward
        self._has_parameters = bool(metadata.properties)
        command = metadata.command
        max_rates = (metadata.limits or command).max_rates or []
        self.register_buffer("low", torch.tensor(command.low), persistent=False)
        self.register_buffer("high", torch.tensor(command.high), persistent=False)
        max_steps = metadata.period * torch.tensor(max_rates)
        self.register_buffer("max_steps", max_steps, persistent=False)

    def to_action(self, output: Tensor, previous_action: Tensor) -> Tensor:
        """It obeys the rig's range and rate limit."""
        normalized = torch.tanh(output)
        if len(self.max_steps):
            return (previous_action + normalized * self.max_steps).clamp(self.low, self.high)
        return self.low + (self.high - self.low) * (normalized + 1) / 2
