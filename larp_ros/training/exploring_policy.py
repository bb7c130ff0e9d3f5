"""Acts with a model's stochastic policy during its training, before there is any ONNX graph."""

from collections import deque

import torch
from torch import Tensor

from larp_ros.config.metadata import ModelMetadata
from larp_ros.data.preprocessing import Image, preprocess_image
from larp_ros.data.signals import Floats
from larp_ros.export.world_model import WorldModel

NOISE_CORRELATION = 0.6
"""Between consecutive control steps. White noise would hardly move a mechanism with inertia."""


class ExploringPolicy:
    """Implements `collection.Policy`."""

    def __init__(self, network: WorldModel, metadata: ModelMetadata) -> None:
        self.metadata = metadata
        self._network = network
        self._properties = dict.fromkeys(metadata.properties, 0.0)
        self._latents: deque[Tensor] = deque(maxlen=metadata.training.history)
        self.reset()

    def reset(self) -> None:
        self._latents.clear()
        self._action = torch.tensor([self.metadata.command.safe_command])
        self._noise = torch.randn_like(self._action)

    def set_property(self, name: str, value: float) -> None:
        self._properties[name] = value

    def set_goal(self, image: Image, allow_unfamiliar: bool = False) -> None:
        raise TypeError("a policy that learns from rewards takes no goal image")

    @torch.no_grad()
    def act(self, image: Image) -> Floats:
        network = self._network
        frame = torch.from_numpy(preprocess_image(self.metadata.view, image))
        history_length = self.metadata.training.history
        self._latents.extend(
            [network.encoder(frame[None])] * (1 if self._latents else history_length)
        )
        actions = self._action.expand(history_length, 1, -1)
        state = network.dynamics.create_state(torch.stack([*self._latents]), actions)
        policy = network.cost.policy
        inputs = policy.compute_inputs(state, torch.tensor([[*self._properties.values()]]))
        innovation = (1 - NOISE_CORRELATION**2) ** 0.5 * torch.randn_like(self._noise)
        self._noise = NOISE_CORRELATION * self._noise + innovation
        action = policy.to_action(policy.sample_outputs(inputs, self._noise)[0], self._action)
        limits = self.metadata.limits
        self._action = action.round() if limits and limits.integer else action
        return self._action[0].numpy()
