"""The dynamics model for objects that are pushed in a plane."""

import torch
from torch import Tensor, nn

from larp_ros.config.metadata import ModelMetadata
from larp_ros.data.state import MotionState
from larp_ros.dynamics.moving_frame import MovingFrame
from larp_ros.dynamics.second_order import SecondOrderDynamics
from larp_ros.dynamics.workspace import Workspace
from larp_ros.encoders.base import Encoder
from larp_ros.encoders.layers import create_mlp

HIDDEN_LAYER_COUNT = 3
GATE_GAIN = 3


class PlanarDynamics(SecondOrderDynamics):
    """Free motion is linear. A network in a `MovingFrame` adds contact, through a gate per point.

    The gate closes away from contact, so an object that nothing touches does not drift.
    """

    is_force_conditioned = False

    def __init__(self, metadata: ModelMetadata, encoder: Encoder) -> None:
        super().__init__(metadata, encoder)
        size = self.sizes.latent
        self.frame = MovingFrame(size)
        self.workspace = Workspace(size)
        self.free_motion = nn.Linear(self.sizes.deltas + 2 * self.sizes[2], size, bias=False)
        nn.init.zeros_(self.free_motion.weight)
        input_size = 2 * self.frame.description_size + size + self.sizes.deltas + 4
        input_size += self.parameter_count
        width = metadata.training.width
        self.network = create_mlp(input_size, width, size + size // 2, HIDDEN_LAYER_COUNT)

    def fit_scales(self, sequences: Tensor) -> None:
        super().fit_scales(sequences)
        self.frame.fit(sequences)
        self.workspace.fit(sequences[:, 0])

    def predict_acceleration(
        self, state: MotionState[Tensor], features: Tensor, conditioning: list[Tensor]
    ) -> Tensor:
        frame = self.frame
        current, previous, *parameters = conditioning
        velocities = [self.normalize_velocity(delta) for delta in self.split_deltas(state)]
        free_velocity = 2 * self.free_motion(torch.cat([*velocities, current, previous], dim=1))
        pose = frame(state.latent)
        points = frame.transform_to_local(state.latent, pose)
        local_velocity = frame.rotate_to_local(free_velocity, pose)
        inputs = [
            *frame.describe_vectors(points),
            *frame.describe_vectors(points + self.velocity_scale * local_velocity),
            local_velocity,
            *(frame.rotate_to_local(velocity, pose) for velocity in velocities),
            frame.describe_pose(pose),
            *parameters,
        ]
        outputs = self.network(torch.cat(inputs, dim=1))
        contact, logits = outputs.split(self.sizes.latent, dim=1)
        contact = contact * (torch.sigmoid(GATE_GAIN * logits) @ frame.sum_matrix.T)
        velocity = free_velocity + 2 * frame.rotate_to_world(contact, pose)
        excess = self.workspace.compute_excess(state.latent + self.velocity_scale * velocity)
        velocity = velocity - excess / self.velocity_scale
        return (velocity - velocities[0]) * (self.velocity_scale / self.acceleration_scale)
