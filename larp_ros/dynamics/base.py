"""The dynamics interface. Each tensor's first axis is the batch."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from larp_ros.config.metadata import ModelMetadata
from larp_ros.encoders.base import Encoder


class Dynamics[State](nn.Module, ABC):
    state_size: int
    """Of the packed state."""

    def __init__(self, metadata: ModelMetadata, encoder: Encoder) -> None:
        super().__init__()

    @abstractmethod
    def forward(self, state: State, action: Tensor, parameters: Tensor) -> State:
        """The state one control step later. `action` and `parameters` are in their own units."""

    @abstractmethod
    def unpack_state(self, vector: Tensor) -> State: ...

    @abstractmethod
    def pack_state(self, state: State) -> Tensor: ...


class DiscreteDynamics(Dynamics[Tensor]):
    """For discrete actions, where the state is one vector that each new image corrects."""

    @abstractmethod
    def correct_state(
        self,
        state: Tensor,
        latent: Tensor,
        goal_latent: Tensor,
        previous_latent: Tensor,
        action: Tensor,
    ) -> Tensor:
        """Update the predicted `state` with the `latent` that `action` made of `previous_latent`.

        A zero `action` starts a search, and then `state` and `previous_latent` are ignored.
        """

    def unpack_state(self, vector: Tensor) -> Tensor:
        return vector

    def pack_state(self, state: Tensor) -> Tensor:
        return state

    @staticmethod
    def to_one_hot(action: Tensor) -> Tensor:
        """Map commands, shape (batch, axis_count), to moves, shape (batch, 2 * axis_count)."""
        return torch.stack([action, -action], dim=2).flatten(1).relu()
