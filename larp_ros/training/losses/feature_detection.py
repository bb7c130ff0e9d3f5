"""Trains the default encoder's detector, from images and commands alone."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from larp_ros.encoders.controllable import (
    APPEARANCE_SCALE,
    APPEARANCE_SIZE,
    KEYPOINT_COUNT,
    FeatureDetector,
)
from larp_ros.encoders.layers import create_mlp
from larp_ros.training.augmentation import add_distractors
from larp_ros.training.moving_pixels import MovingPixels
from larp_ros.training.point_sampling import select_diverse_rows
from larp_ros.training.regression import compute_outer_products
from larp_ros.training.trainer import Loss

BATCH_SIZE = 10
"""Triplets of consecutive control steps."""
INITIAL_RADIUS = 0.4
FINAL_RADIUS = 0.05
"""Of each mixture component, in half images."""
ANNEALING_FRACTION = 0.35
"""Of the updates."""
COLOR_VARIANCE = 0.15
OUTLIER_LOG_LIKELIHOOD = -11.0
"""A pixel that is less likely than this attracts no keypoint."""
SMOOTHNESS_WEIGHT = 3
APPEARANCE_DECAY = 0.01
CORRECTION_HIDDEN_SIZE = 32
CENTER_GAIN = 3
COLOR_POOL_SIZE = 3000


class FeatureDetectionLoss(Loss):
    """Three terms.

    - Each moving pixel is near a keypoint of its color, under a Student's t mixture.
    - The features change smoothly.
    - The appearance predicts how the commands move the keypoints.
    """

    title = "keypoints"
    learning_rate = 4e-3
    optimizer = "soap"
    radius: Tensor
    displacement_scale: Tensor

    def __init__(
        self,
        detector: FeatureDetector,
        frames: Tensor,
        triplets: Tensor,
        pixels: MovingPixels,
        commands: Tensor,
        step_count: int,
    ) -> None:
        """
        Args:
            detector: An untrained one starts with wide components, which then shrink.
            frames: All of the dataset's.
            triplets: Frame indices, shape (3, count).
            pixels: Of the middle frame of each triplet.
            commands: The standardized recent commands of each triplet, shape (count, size).
            step_count: The number of updates.
        """
        super().__init__()
        self.detector = detector
        self.frames = frames
        self.triplets = triplets
        self.commands = commands
        self.positions, self.colors, self.frame_weights = pixels
        self.response = nn.Linear((APPEARANCE_SIZE + 1) * commands.shape[1], 2, bias=False)
        self.correction = create_mlp(4, CORRECTION_HIDDEN_SIZE, 2)
        is_untrained = not detector.colors.any()
        self._radius_step = (INITIAL_RADIUS - FINAL_RADIUS) / (ANNEALING_FRACTION * step_count)
        self.register_buffer("radius", torch.tensor(INITIAL_RADIUS if is_untrained else 0.0))
        self.register_buffer("displacement_scale", torch.tensor(FINAL_RADIUS))
        if is_untrained:
            rows = torch.multinomial(pixels.frame_weights + 1e-9, COLOR_POOL_SIZE, True)
            pool = pixels.colors[rows, 0]
            detector.colors.data = select_diverse_rows(pool, KEYPOINT_COUNT, KEYPOINT_COUNT // 2)

    def get_trainable_parameters(self) -> Iterable[nn.Parameter]:
        return self.parameters()

    def compute_loss(self) -> Tensor:
        self.radius.sub_(self._radius_step).clamp_(min=FINAL_RADIUS)
        batch = torch.randint(self.triplets.shape[1], (BATCH_SIZE,))
        images = add_distractors(
            self.frames[self.triplets[:, batch].flatten()], self.detector.background
        )
        features = self.detector(images).view(3, BATCH_SIZE, -1)
        pairs = features.unflatten(2, (-1, 2))
        keypoints = pairs[:, :, :KEYPOINT_COUNT]
        appearance = features[..., -APPEARANCE_SIZE:] / APPEARANCE_SCALE
        roughness = (pairs.diff(n=2, dim=0).square().sum(dim=3) + 1e-5).sqrt().mean()
        return (
            self._compute_mixture_loss(keypoints[1], batch)
            + SMOOTHNESS_WEIGHT * roughness
            + self._compute_response_loss(keypoints.detach(), appearance, batch)
        )

    def _compute_mixture_loss(self, keypoints: Tensor, batch: Tensor) -> Tensor:
        distances = torch.cdist(self.positions[batch], keypoints).square()
        color_distances = torch.cdist(self.colors[batch], self.detector.colors).square()
        terms = -4 * torch.log1p(distances / (6 * self.radius**2))
        terms = terms - 3 * torch.log1p(color_distances / COLOR_VARIANCE)
        terms = functional.pad(terms, (0, 1), value=OUTLIER_LOG_LIKELIHOOD)
        return -(terms.logsumexp(dim=2).mean(dim=1) * self.frame_weights[batch]).mean()

    def _compute_response_loss(
        self, keypoints: Tensor, appearance: Tensor, batch: Tensor
    ) -> Tensor:
        """The error of a displacement that is bilinear in the appearance and the commands."""
        displacements = keypoints[2] - keypoints[0]
        self.displacement_scale.lerp_(displacements.abs().mean() + 1e-4, 0.02)
        gains = functional.pad(appearance, (0, 1), value=1)
        predicted = self.response(compute_outer_products(gains, self.commands[batch]))
        # Else the appearance would also encode where a wall or the perspective shortens a move.
        centers = keypoints.mean(dim=2) * CENTER_GAIN
        predicted = predicted + self.correction(torch.cat([predicted, centers], dim=2))
        errors = predicted[:, :, None] - displacements / self.displacement_scale
        return errors.norm(dim=3).mean() + APPEARANCE_DECAY * appearance.square().mean()
