"""Background subtraction that is robust to smooth changes of illumination."""

import torch
from torch import Tensor

from larp_ros.config.base import LarpError
from larp_ros.encoders.photometry import create_illumination_basis, normalize_exposure
from larp_ros.training.point_sampling import select_farthest_indices

BATCH_SIZE = 64
DIVERSE_FRAME_COUNT = 41
"""Frames whose median is the background."""
NOISE_FACTOR = 3
MIN_NOISE_FLOOR = 0.02
"""The noise floor is that factor times the median difference, plus this."""
MAX_NOISE = 0.06
"""A greater median difference is the camera's own motion, as on a wrist."""
MIN_CONTRAST_RATIO = 1.5
"""Of the foreground's contrast to the noise floor."""
RESIDUAL_LIMITS = (0.3, 0.1, 0.05, 0.03)
"""One per iteration of the illumination fit. Clipping keeps the mechanism out of the fit."""


class BackgroundModel:
    def __init__(self, frames: Tensor) -> None:
        """`frames`, shape (count, height, width, 3), are a sample of the recording."""
        self.background = _estimate_background(normalize_exposure(frames).permute(0, 2, 3, 1))
        """The exposure-normalized scene without its moving parts, shape (height, width, 3)."""
        self._basis = create_illumination_basis(self.background)
        self._basis_inverse = torch.linalg.pinv(self._basis, rtol=1e-4)
        batches = frames.split(BATCH_SIZE)
        differences = torch.cat([self._compute_differences(each) for each in batches]).flatten(1)
        noise = differences.median()
        self.is_camera_moving = bool(noise > MAX_NOISE)
        self._noise_floor = NOISE_FACTOR * noise.clamp(max=MAX_NOISE) + MIN_NOISE_FLOOR
        self.contrast = differences.amax(dim=1).median()
        min_contrast = MIN_CONTRAST_RATIO * self._noise_floor
        if self.contrast < min_contrast:
            raise LarpError(
                f"no foreground motion detected: contrast {self.contrast:.2f} is below the minimum "
                f"{min_contrast:.2f}. Check camera.crop, the lighting, and that command.topic "
                "drives the motors"
            )

    def compute_foreground(self, frames: Tensor) -> Tensor:
        """A soft mask in [0, 1], shape (count, height, width)."""
        return self._to_mask(self._compute_differences(frames))

    def compute_motion(self, frames: Tensor) -> Tensor:
        """The same mask for the change between consecutive frames, which ignores slow lighting."""
        changes = self._compute_residuals(frames).diff(dim=1)
        return self._to_mask(changes.square().mean(dim=0).sqrt())

    def compute_moving_foreground(self, frames: Tensor, neighbors: Tensor) -> Tensor:
        """The foreground that changes both before and after `frames`, unlike a relocated object.

        `neighbors` are earlier and later frames, shape (2, gap_count, count, height, width, 3).
        """
        residuals = self._compute_residuals(frames)
        others = self._compute_residuals(neighbors.flatten(0, 2)).unflatten(1, neighbors.shape[:3])
        changes = (others - residuals[:, None, None]).square().mean(dim=0).amax(dim=1).amin(dim=0)
        return self._to_mask(torch.minimum(residuals.square().mean(dim=0), changes).sqrt())

    def _to_mask(self, differences: Tensor) -> Tensor:
        return torch.tanh(2 * (differences - self._noise_floor).relu() / self.contrast)

    def _compute_differences(self, frames: Tensor) -> Tensor:
        return self._compute_residuals(frames).square().mean(dim=0).sqrt()

    def _compute_residuals(self, frames: Tensor) -> Tensor:
        """Frames less the background under the best fitting light, shape (3, count, h, w)."""
        differences = normalize_exposure(frames) - self.background.permute(2, 0, 1)
        residuals = differences.flatten(2).transpose(0, 1).contiguous()
        for limit in RESIDUAL_LIMITS:
            residuals -= residuals.clamp(-limit, limit) @ self._basis_inverse.mT @ self._basis.mT
        return residuals.unflatten(2, frames.shape[1:3])


def _estimate_background(images: Tensor) -> Tensor:
    """The median of a farthest-point sample. Over all frames, a resting part would be in it."""
    indices = select_farthest_indices(images.flatten(1), DIVERSE_FRAME_COUNT)
    return images[indices].median(dim=0).values
