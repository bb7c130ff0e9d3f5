"""The default for discrete actions: classify the offset between any two views of a trajectory."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from larp_ros.dynamics.belief import BeliefDynamics
from larp_ros.encoders.descriptor import DescriptorEncoder
from larp_ros.training.augmentation import augment_images, mirror_views
from larp_ros.training.losses.rotation_equivariance import compute_phase_error
from larp_ros.training.trainer import Loss
from larp_ros.training.trajectories import TRAJECTORY_LENGTH, DiscreteTrajectories

VIEW_COUNT = 12
GROUP_COUNT = 8
AUGMENTED_GROUP_COUNT = 5
"""With fewer groups left unaugmented, front and back become aliased again."""
MAX_NEIGHBOR_DISTANCE = 4
"""In moves. Half of a group's views are this close to one of the other half."""
PRIOR_GROUP_COUNT = 4000
METRIC_GROUP_COUNT = 64
LOG_DISTANCE_STD = 0.25
"""The image's change in one move differs between objects, so it is randomly scaled."""
EQUIVARIANCE_WEIGHT = 3
ALIASED_TURN_FRACTION = 0.4


class OffsetClassificationLoss(Loss):
    """A batch is groups of views, each from one trajectory. Each pair in a group is a sample."""

    title = "encoder and dynamics"
    learning_rate = 3e-3

    def __init__(
        self,
        encoder: DescriptorEncoder,
        dynamics: BeliefDynamics,
        trajectories: DiscreteTrajectories,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.dynamics = dynamics
        self.trajectories = trajectories
        # Some offsets are more frequent. Adding that prior to the logits keeps it out of the model.
        targets = self._compute_targets(self._sample_groups(PRIOR_GROUP_COUNT)[1])
        self._log_prior = (targets.bincount(minlength=trajectories.lattice.node_count) + 1).log()

    def get_trainable_parameters(self) -> Iterable[nn.Parameter]:
        return [*self.encoder.parameters(), *self.dynamics.classifier.parameters()]

    def compute_loss(self) -> Tensor:
        indices, positions = self._sample_groups(GROUP_COUNT)
        images = self.trajectories.frames[indices].float()
        images[:AUGMENTED_GROUP_COUNT] = augment_images(images[:AUGMENTED_GROUP_COUNT])
        is_augmented = torch.arange(GROUP_COUNT) < AUGMENTED_GROUP_COUNT
        mirror_views(images, positions, (torch.rand(GROUP_COUNT) < 0.5) & is_augmented)
        embeddings, logits = self._predict(images)
        targets = self._compute_targets(positions)
        loss = functional.cross_entropy(logits.flatten(0, 2) + self._log_prior, targets)
        axis = self.trajectories.axes[0]
        if not axis.wraps:
            return loss
        phase_error = compute_phase_error(embeddings, positions[..., 0], axis.size)
        return loss + EQUIVARIANCE_WEIGHT * phase_error

    @torch.no_grad()
    def compute_metrics(self) -> dict[str, float]:
        """The mean error in moves, and the fraction of predictions that are half a turn off."""
        indices, positions = self._sample_groups(METRIC_GROUP_COUNT)
        lattice = self.trajectories.lattice
        axis = self.trajectories.axes[0]
        predicted = self._predict(self.trajectories.frames[indices])[1].argmax(dim=3).flatten()
        differences = lattice.offsets[predicted] - lattice.offsets[self._compute_targets(positions)]
        errors = abs(lattice.wrap_offsets(differences))
        is_aliased = axis.wraps & (errors[:, 0] > ALIASED_TURN_FRACTION * axis.size)
        return {
            "prediction_error": float(errors.sum(axis=1).mean()),
            "aliasing_rate": float(is_aliased.mean()),
        }

    def _predict(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Each view's embedding, and each pair's logits."""
        embeddings = self.encoder.compute_embeddings(images.flatten(0, 1))
        embeddings = embeddings.unflatten(0, (-1, VIEW_COUNT))
        logits = self.dynamics.predict_offset_logits(
            embeddings[:, :, None], embeddings[:, None], self._compute_pair_features(images)
        )
        return embeddings, logits

    def _sample_groups(self, count: int) -> tuple[Tensor, Tensor]:
        """Frame indices, shape (count, VIEW_COUNT), and those frames' positions."""
        rows = torch.randint(len(self.trajectories.frame_indices), (count, 1))
        anchors = torch.randint(TRAJECTORY_LENGTH + 1, (count, VIEW_COUNT // 2))
        shifts = torch.randint_like(anchors, -MAX_NEIGHBOR_DISTANCE, MAX_NEIGHBOR_DISTANCE + 1)
        columns = torch.cat([anchors, (anchors + shifts).clamp(0, TRAJECTORY_LENGTH)], dim=1)
        positions = self.trajectories.positions[rows, columns]
        return self.trajectories.frame_indices[rows, columns], positions

    def _compute_targets(self, positions: Tensor) -> Tensor:
        """The lattice index of each pair's offset, flattened."""
        return self.trajectories.compute_pair_nodes(positions).flatten()

    def _compute_pair_features(self, images: Tensor) -> Tensor:
        """From groups of images, shape (count, VIEW_COUNT, size, size, channels)."""
        thumbnails = self.dynamics.thumbnail(images.flatten(0, 1)).unflatten(0, (-1, VIEW_COUNT))
        distances, rotations = self.dynamics.thumbnail.compare(thumbnails, thumbnails)
        scales = (LOG_DISTANCE_STD * torch.randn(len(distances), 1, 1)).exp()
        return self.dynamics.create_pair_features(distances * scales, rotations)
