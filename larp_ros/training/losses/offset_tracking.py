"""Trains the offset tracker as a filter, through sequences of moves."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from larp_ros.dynamics.belief import BeliefDynamics
from larp_ros.dynamics.offset_tracker import DISTANCE_COUNT, FEATURE_SIZE
from larp_ros.training.augmentation import augment_images, mirror_views
from larp_ros.training.trainer import Loss
from larp_ros.training.trajectories import TRAJECTORY_LENGTH, DiscreteTrajectories

BATCH_SIZE = 128
MOVE_COUNT = 8
UPDATES_PER_TRAJECTORY = 2
MAX_TRAJECTORY_COUNT = 1000
"""Augmented trajectories, whose pair features are computed once. Each takes about 0.1 MB."""
UNAUGMENTED_PROBABILITY = 0.25
MIN_GOAL_SEPARATION = 7
"""Moves from the middle of a sequence to its goal. Otherwise its moves would point at the goal."""
COMMON_SCALE_STD = 0.7
SEPARATE_SCALE_STD = 0.35
"""Of the shift of all log distances, and of each. Their scales differ between objects."""


class OffsetTrackingLoss(Loss):
    """The cross-entropy of the goal's offset after each move. The goal is any other view."""

    title = "offset tracker"
    learning_rate = 1e-2
    weight_decay = 0.01

    def __init__(
        self, dynamics: BeliefDynamics, trajectories: DiscreteTrajectories, step_count: int
    ) -> None:
        super().__init__()
        self.dynamics = dynamics
        count = min(step_count // UPDATES_PER_TRAJECTORY + 1, MAX_TRAJECTORY_COUNT)
        samples = (self._sample_trajectory(trajectories) for _ in range(count))
        self.features, self.positions = map(torch.stack, zip(*samples, strict=True))
        self.targets = trajectories.compute_pair_nodes(self.positions)
        """The offset from each state to each other one, as a node."""
        # A random walk favors small offsets. These weights give its goals the model's prior.
        counts = self.targets.flatten().bincount(minlength=dynamics.state_size)
        self.node_weights = dynamics.log_prior.exp() / (counts + 1)

    def get_trainable_parameters(self) -> Iterable[nn.Parameter]:
        return self.dynamics.tracker.parameters()

    def compute_loss(self) -> Tensor:
        dynamics = self.dynamics
        rows, states, goals = self._sample_sequences()
        shifts = COMMON_SCALE_STD * torch.randn(BATCH_SIZE, 1, 1)
        shifts = shifts + SEPARATE_SCALE_STD * torch.randn(BATCH_SIZE, 1, DISTANCE_COUNT)
        shifts = functional.pad(shifts, (0, FEATURE_SIZE - DISTANCE_COUNT))
        features = self.features[rows, states, goals] + shifts
        move_features = self.features[rows, states[:, :-1], states[:, 1:]] + shifts
        actions = self.positions[rows, states].diff(dim=1).float()
        moves = dynamics.to_one_hot(actions.flatten(0, 1)).unflatten(0, actions.shape[:2])
        retentions, evidence = dynamics.tracker.predict_update(
            features[:, 1:], features[:, :-1], move_features, moves
        )
        initial_logits = dynamics.tracker.initial_head(features[:, 0]) + dynamics.log_prior
        beliefs = [initial_logits.log_softmax(dim=1)]
        steps = (each.unbind(dim=1) for each in (actions, retentions, evidence))
        for action, retention, step_evidence in zip(*steps, strict=True):
            logits = retention * dynamics.shift_belief(beliefs[-1], action) + step_evidence
            has_moved = action.any(dim=1, keepdim=True)
            beliefs.append(torch.where(has_moved, logits.log_softmax(dim=1), beliefs[-1]))
        targets = self.targets[rows, states, goals]
        return functional.nll_loss(torch.cat(beliefs), targets.T.flatten())

    @torch.no_grad()
    def _sample_trajectory(self, trajectories: DiscreteTrajectories) -> tuple[Tensor, Tensor]:
        """The pair features of a random trajectory's states, and their positions."""
        row = torch.randint(len(trajectories.frame_indices), (1,))
        images = trajectories.frames[trajectories.frame_indices[row]].float()
        positions = trajectories.positions[row]
        if torch.rand(()) > UNAUGMENTED_PROBABILITY:
            images = augment_images(images)
            mirror_views(images, positions, torch.rand(1) < 0.5)
        thumbnails = self.dynamics.thumbnail(images[0])
        return self.dynamics.tracker.compute_pair_features(thumbnails[None])[0], positions[0]

    def _sample_sequences(self) -> tuple[Tensor, Tensor, Tensor]:
        """Each sequence's trajectory, its states, forwards or backwards, and its goal state."""
        rows = torch.randint(len(self.features), (BATCH_SIZE, 1))
        starts = torch.randint(TRAJECTORY_LENGTH - MOVE_COUNT + 1, (BATCH_SIZE, 1))
        states = starts + torch.arange(MOVE_COUNT + 1)
        states = torch.where(torch.rand(BATCH_SIZE, 1) < 0.5, states, states.flip(1))
        separations = (torch.arange(TRAJECTORY_LENGTH + 1) - starts - MOVE_COUNT // 2).abs()
        weights = self.node_weights[self.targets[rows[:, 0], states[:, 0]]]
        return rows, states, (weights * (separations >= MIN_GOAL_SEPARATION)).multinomial(1)
