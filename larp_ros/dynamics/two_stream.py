"""The LARP paper's predictor."""

import torch
from torch import Tensor, nn

from larp_ros.config.metadata import ModelMetadata
from larp_ros.dynamics.base import DiscreteDynamics
from larp_ros.encoders.base import Encoder

ACTION_GAIN = 3
"""Gives a one-hot move about the weight of a whitened latent."""


class TwoStreamDynamics(DiscreteDynamics):
    """The state is the latent. The latent and the action each have their own input layer."""

    def __init__(self, metadata: ModelMetadata, encoder: Encoder) -> None:
        super().__init__(metadata, encoder)
        hidden_size = metadata.training.width
        self.state_size = metadata.latent_size
        self.latent_stream = nn.Linear(self.state_size, hidden_size)
        self.action_stream = nn.Linear(2 * metadata.command.motor_count, hidden_size)
        self.trunk = nn.Sequential(
            nn.SiLU(),
            nn.Linear(2 * hidden_size, 2 * hidden_size),
            nn.SiLU(),
            nn.Linear(2 * hidden_size, self.state_size),
        )

    def forward(self, state: Tensor, action: Tensor, parameters: Tensor) -> Tensor:
        return state + self.predict_delta(state, action)

    def predict_delta(self, latent: Tensor, action: Tensor) -> Tensor:
        latent_features = self.latent_stream(latent)
        action_features = self.action_stream(ACTION_GAIN * self.to_one_hot(action))
        return self.trunk(torch.cat([latent_features, action_features], dim=1))

    @torch.no_grad()
    def transform_latent_space(self, scale: Tensor, shift: Tensor) -> None:
        """Change the weights to predict the same motion of `scale * latent + shift`."""
        self.latent_stream.weight.div_(scale)
        self.latent_stream.bias.sub_(self.latent_stream.weight @ shift)
        for parameter in self.trunk[-1].parameters():
            parameter.mul_(scale)

    def correct_state(
        self,
        state: Tensor,
        latent: Tensor,
        goal_latent: Tensor,
        previous_latent: Tensor,
        action: Tensor,
    ) -> Tensor:
        return latent.clone()
