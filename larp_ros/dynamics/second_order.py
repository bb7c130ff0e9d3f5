"""The base of the dynamics models for continuous actions."""

from abc import abstractmethod
from typing import ClassVar

import torch
from torch import Tensor, nn

from larp_ros.config.metadata import ModelMetadata
from larp_ros.data.state import MotionState, get_motion_state_sizes
from larp_ros.dynamics.base import Dynamics
from larp_ros.encoders.base import Encoder
from larp_ros.encoders.layers import RangeNormalizer, create_mlp, create_property_normalizer

RESPONSE_HIDDEN_SIZE = 32
LOG_GAIN_SCALE = 2
FORCE_SCALE = 0.15
"""Of a parameter that acts as a force, relative to a motor's half range."""
DIRECTION_SHARPNESS = 8
"""Steepness of the smooth sign of the velocity, on which dry friction depends."""
DIRECT_INPUT_SCALE = 0.1
"""Of the raw action and parameters. It is small, so that the network relies on the forces."""


class SecondOrderDynamics(Dynamics[MotionState[Tensor]]):
    """Predicts the latent's acceleration and integrates it. A subclass supplies the network.

    Physical parameters enter as a learned gain on the actions, and as extra forces. Part of the
    acceleration is linear in those forces, so a friction seen under light loads holds for heavy.
    """

    is_force_conditioned: ClassVar[bool] = True
    """If not, `conditioning` is the action, the previous one and any parameters, as they are."""
    velocity_scale: Tensor
    """Root mean square change of the latent in one control step."""
    acceleration_scale: Tensor
    """Root mean square second difference of the latent."""

    def __init__(self, metadata: ModelMetadata, encoder: Encoder) -> None:
        super().__init__(metadata, encoder)
        ranges = list(metadata.properties.values())
        motor_count = metadata.command.motor_count
        self.history_length = metadata.training.history
        self.sizes = get_motion_state_sizes(metadata)
        self.state_size = sum(self.sizes)
        self.parameter_count = len(ranges)
        self.register_buffer("velocity_scale", torch.ones(()))
        self.register_buffer("acceleration_scale", torch.ones(()))

        self.feature_layer = encoder.create_feature_layer()
        self.feature_size: int = self.feature_layer(torch.zeros(1, self.sizes.latent)).shape[1]
        self.action_normalizer = RangeNormalizer(metadata.command.low, metadata.command.high)
        self.parameter_normalizer = create_property_normalizer(metadata.properties)

        # Parameters mostly scale the motors' effect, by factors too large for an MLP to fit well.
        self.log_gains = nn.Parameter(torch.zeros(len(ranges), motor_count))
        # A parameter that can be zero, such as a friction, acts as one more force.
        self._force_indices = [i for i, each in enumerate(ranges) if not each.is_logarithmic]
        force_count = 2 * motor_count + len(self._force_indices)
        self.conditioning_size = motor_count + force_count + len(ranges)
        if ranges and self.is_force_conditioned:
            self.force_response = create_mlp(
                self.feature_size + self.sizes.latent,
                RESPONSE_HIDDEN_SIZE,
                self.sizes.latent * force_count,
            )

    @abstractmethod
    def predict_acceleration(
        self, state: MotionState[Tensor], features: Tensor, conditioning: list[Tensor]
    ) -> Tensor:
        """The acceleration in units of `acceleration_scale`, shape (batch, latent_size).

        Args:
            state: The current state.
            features: `feature_layer` of its latent, shape (batch, feature_size).
            conditioning: Normalized actions, forces and parameters; `conditioning_size` columns.
        """

    def forward(
        self, state: MotionState[Tensor], action: Tensor, parameters: Tensor
    ) -> MotionState[Tensor]:
        deltas = self.split_deltas(state)
        features = self.feature_layer(state.latent)
        current = self.action_normalizer(action)
        previous = self.action_normalizer(state.previous_action)
        if not self.is_force_conditioned:
            conditioning = [current, previous]
            if self.parameter_count:
                conditioning.append(self.parameter_normalizer(parameters))
            acceleration = self.predict_acceleration(state, features, conditioning)
        elif self.parameter_count:
            normalized = self.parameter_normalizer(parameters)
            forces = self._compute_forces(current, previous, normalized)
            conditioning = [DIRECT_INPUT_SCALE * current, forces, DIRECT_INPUT_SCALE * normalized]
            response = self._compute_response(features, deltas[0], forces)
            acceleration = self.predict_acceleration(state, features, conditioning) + response
        else:
            acceleration = self.predict_acceleration(state, features, [current, current, previous])
        delta = deltas[0] + self.acceleration_scale * acceleration
        next_deltas = torch.cat([delta, *deltas[:-1]], dim=1) if len(deltas) > 1 else delta
        return MotionState(state.latent + delta, next_deltas, action)

    def create_state(self, latents: Tensor, actions: Tensor) -> MotionState[Tensor]:
        """The state after the first `history_length` steps of sequences (length, batch, size)."""
        last = self.history_length - 1
        deltas = latents[: last + 1].diff(dim=0).flip(0)
        return MotionState(latents[last], torch.cat([*deltas], dim=1), actions[last - 1])

    def split_deltas(self, state: MotionState[Tensor]) -> tuple[Tensor, ...]:
        """One tensor per control step of the history, newest first."""
        if self.history_length == 2:
            return (state.deltas,)
        return state.deltas.split(self.sizes.latent, dim=1)

    def compute_motion_features(self, state: MotionState[Tensor]) -> list[Tensor]:
        """Normalized inputs for a cost's network: `feature_size + sizes.deltas` columns."""
        return [self.feature_layer(state.latent), state.deltas / self.velocity_scale]

    def normalize_velocity(self, delta: Tensor) -> Tensor:
        """One control step's change of the latent, at a magnitude of about 1."""
        return delta / self.velocity_scale

    def normalize_errors(self, errors: Tensor) -> Tensor:
        """Errors of the latent, relative to its typical acceleration."""
        return errors / self.acceleration_scale

    def fit_scales(self, sequences: Tensor) -> None:
        """Set the normalization from latent sequences, shape (batch, length, latent_size)."""
        self.velocity_scale.copy_(sequences.diff(dim=1).square().mean().sqrt())
        self.acceleration_scale.copy_(sequences.diff(n=2, dim=1).square().mean().sqrt())

    def unpack_state(self, vector: Tensor) -> MotionState[Tensor]:
        return MotionState(*vector.split(list(self.sizes), dim=1))

    def pack_state(self, state: MotionState[Tensor]) -> Tensor:
        return torch.cat(list(state), dim=1)

    def _compute_forces(self, current: Tensor, previous: Tensor, parameters: Tensor) -> Tensor:
        """From normalized actions and parameters."""
        gains = torch.exp(LOG_GAIN_SCALE * parameters @ self.log_gains)
        parameter_forces = [
            FORCE_SCALE * (parameters[:, index, None] + 1) * gains[:, :1]
            for index in self._force_indices
        ]
        return torch.cat([gains * current, gains * previous, *parameter_forces], dim=1)

    def _compute_response(self, features: Tensor, delta: Tensor, forces: Tensor) -> Tensor:
        """The acceleration that is linear in `forces`, with state-dependent coefficients."""
        direction = torch.tanh(delta * (DIRECTION_SHARPNESS / self.velocity_scale))
        coefficients = self.force_response(torch.cat([features, direction], dim=1))
        return (coefficients.unflatten(1, (self.sizes.latent, -1)) * forces[:, None]).sum(dim=2)
