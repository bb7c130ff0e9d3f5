"""The reward's cost, with a policy and a terminal value that are learned from real transitions."""

import math

import torch
from torch import Tensor, nn

from larp_ros.config.metadata import ModelMetadata
from larp_ros.costs.policy import BoundedPolicy
from larp_ros.costs.reward import RewardCost
from larp_ros.data.state import Context, MotionState
from larp_ros.dynamics.second_order import SecondOrderDynamics
from larp_ros.encoders.layers import create_normalized_mlp

POLICY_HIDDEN_SIZE = 128
INITIAL_OUTPUT_GAIN = 0.1
LOG_STD_RANGE = (-5.0, 1.0)
VELOCITY_GAIN = 0.3
PREVIOUS_ACTION_GAIN = 0.5
"""These inputs change in every step, and learning is slower with them at full scale."""
ACTION_GAIN = 2
"""Of the critic's few action inputs, beside its many others."""
RETURN_GAIN = 0.1
"""The critic's output unit, as a fraction of the greatest return."""


class GaussianPolicy(BoundedPolicy):
    """Training samples its output. Control uses the mean."""

    def __init__(self, metadata: ModelMetadata, dynamics: SecondOrderDynamics) -> None:
        super().__init__(metadata, dynamics)
        self._compute_motion_features = dynamics.compute_motion_features
        motor_count = metadata.command.motor_count
        self.input_size = dynamics.feature_size + dynamics.sizes.deltas + motor_count
        self.input_size += dynamics.parameter_count
        self.network = create_normalized_mlp(self.input_size, POLICY_HIDDEN_SIZE, 2 * motor_count)
        self.network.get_parameter(f"{len(self.network) - 1}.weight").data *= INITIAL_OUTPUT_GAIN

    def compute_inputs(self, state: MotionState[Tensor], parameters: Tensor) -> Tensor:
        """Of this network and the critic's, shape (batch, input_size)."""
        features, velocities = self._compute_motion_features(state)
        previous_action = self._normalize_action(state.previous_action)
        inputs = [features, VELOCITY_GAIN * velocities, PREVIOUS_ACTION_GAIN * previous_action]
        if self._has_parameters:
            inputs.append(self._normalize_parameters(parameters))
        return torch.cat(inputs, dim=1)

    def forward(self, state: MotionState[Tensor], context: Context[Tensor]) -> Tensor:
        return self.network(self.compute_inputs(state, context.parameters))[:, : len(self.low)]

    def sample_outputs(self, inputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Outputs for standard normal `noise`, and each one's entropy per motor after its tanh."""
        means, logits = self.network(inputs).chunk(2, dim=1)
        low, high = LOG_STD_RANGE
        log_stds = low + (high - low) * torch.sigmoid(2 * logits + 2)
        outputs = means + log_stds.exp() * noise
        log_slopes = 2 * (math.log(2) - torch.logaddexp(outputs, -outputs))
        entropies = log_stds + noise.square() / 2 + math.log(math.tau) / 2 + log_slopes
        return outputs, entropies.mean(dim=1)


class Critic(nn.Module):
    """The discounted sum of rewards that are scaled to [0, 1], after an action."""

    def __init__(
        self, metadata: ModelMetadata, dynamics: SecondOrderDynamics, input_size: int
    ) -> None:
        super().__init__()
        self.max_return = 1 / (1 - metadata.training.discount)
        self.action_normalizer = dynamics.action_normalizer
        input_size += metadata.command.motor_count
        width = 2 * metadata.training.width
        self.network = create_normalized_mlp(input_size, width, 1 + metadata.latent_size)

    def forward(self, inputs: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """The return, and the latent's normalized velocity: a dense target for the same layers."""
        action_inputs = ACTION_GAIN * self.action_normalizer(action)
        outputs = self.network(torch.cat([inputs, action_inputs], dim=1))
        return RETURN_GAIN * self.max_return * outputs[:, 0], outputs[:, 1:]


class ActorCriticCost(RewardCost):
    """For more motors than value iteration can search."""

    policy: GaussianPolicy
    reward_range: Tensor
    """The greatest reward in the data less the least."""

    def __init__(self, metadata: ModelMetadata, dynamics: SecondOrderDynamics) -> None:
        super().__init__(metadata, dynamics)
        self.policy = GaussianPolicy(metadata, dynamics)
        self.critic = Critic(metadata, dynamics, self.policy.input_size)
        self.register_buffer("reward_range", torch.ones(()))
        del self.terminal_value.network  # The critic replaces it.

    def compute_terminal_value(
        self, state: MotionState[Tensor], context: Context[Tensor]
    ) -> Tensor:
        action = self.policy.to_action(self.policy(state, context), state.previous_action)
        returns, _ = self.critic(self.policy.compute_inputs(state, context.parameters), action)
        return self.reward_range * (self.critic.max_return - returns).relu()
