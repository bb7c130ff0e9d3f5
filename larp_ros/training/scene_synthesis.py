"""Composites a simulator's foregrounds over random backgrounds, as a real camera might see them."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from larp_ros.config.randomization import Randomization
from larp_ros.data.part_dataset import PartDataset

BACKGROUND_COUNT = 4000
BACKGROUND_BATCH_SIZE = 20
"""Backgrounds that share one scale of texture."""
PATCH_COUNT = 8
GRATING_PROBABILITY = 0.35
MAX_OBJECT_COUNT = 14
MAX_OBJECT_RADIUS = 0.11
"""In half images."""
NOISE_IMAGE_COUNT = 256
SHADOW_PROBABILITY = 0.4
MAX_SHADOW_DEPTH = 0.6
BLUR_FRACTION = 0.25
"""Of a batch."""
LOG_GAIN_STDS = (0.15, 0.05)
"""Of the exposure, and of each color channel."""


class SceneSynthesizer:
    def __init__(self, parts: PartDataset, settings: Randomization) -> None:
        self._settings = settings
        self.foregrounds = torch.from_numpy(parts.foregrounds)
        self.scenery = torch.from_numpy(parts.scenery)
        size = self.foregrounds.shape[1]
        batch_count = min(BACKGROUND_COUNT, len(self.foregrounds)) // BACKGROUND_BATCH_SIZE
        self.clutter = torch.cat([_create_backgrounds(size).byte() for _ in range(batch_count)])
        self.noise = torch.randn(NOISE_IMAGE_COUNT, size, size, 3)

    def create_images(self, indices: Tensor) -> Tensor:
        """One new image of each frame in `indices`: floats from 0 to 255, channels last."""
        count = len(indices)
        foregrounds = self.foregrounds[indices].float()
        coverage = foregrounds[..., 3:] / 255
        is_cluttered = torch.rand(count, 1, 1, 1) < self._settings.background
        clutter = _sample_rows(self.clutter, count)[..., torch.randperm(3)]
        clutter = clutter.transpose(1, 2) if torch.rand(()) < 0.5 else clutter
        backgrounds = torch.where(is_cluttered, clutter, _sample_rows(self.scenery, count))
        # Another frame's silhouette, mirrored and shifted, stands for a shadow.
        shifts = [0, *map(int, torch.randint(coverage.shape[1], (2,)))]
        shadows = coverage.flip(0, 1).roll(shifts, dims=(0, 1, 2))
        depths = (torch.rand(count, 1, 1, 1) - 1 + SHADOW_PROBABILITY).relu()
        depths *= is_cluttered * MAX_SHADOW_DEPTH / SHADOW_PROBABILITY
        images = foregrounds[..., :3] + backgrounds * ((1 - coverage) * (1 - depths * shadows))

        blurred = images[: int(BLUR_FRACTION * count)]
        for axis in (1, 2):
            neighbors = (blurred.roll(1, axis) + blurred.roll(-1, axis)) / 2
            blurred.lerp_(neighbors, 0.4 * torch.rand(len(blurred), 1, 1, 1))
        exposure_std, channel_std = LOG_GAIN_STDS
        log_gains = exposure_std * torch.randn(count, 1) + channel_std * torch.randn(count, 3)
        images *= (self._settings.lighting * log_gains).exp()[:, None, None]
        noise_stds = self._settings.noise * torch.rand(count, 1, 1, 1) ** 2
        return images.addcmul_(noise_stds, _sample_rows(self.noise, count)).clamp_(0, 255)


def _sample_rows(values: Tensor, count: int) -> Tensor:
    return values[torch.randint(len(values), (count,))]


def _sample_signed(*shape: int) -> Tensor:
    """Uniform in [-1, 1]."""
    return 2 * torch.rand(*shape) - 1


def _create_backgrounds(size: int) -> Tensor:
    """Overlapping colored shapes under a noise texture, shape (batch, size, size, 3)."""
    count = BACKGROUND_BATCH_SIZE
    masks = _sample_shapes(count, size)
    saturation = torch.rand(count, 1, 1).sqrt() * (torch.rand(count, 1, 1) < 0.9)
    gray = 0.1 + 0.8 * torch.rand(count, 1, 1)
    base_color = gray + 0.3 * torch.rand(count, 1, 1) * _sample_signed(count, 1, 3)
    brightness = 0.5 * _sample_signed(count, PATCH_COUNT, 1)
    colors = saturation * (brightness + 0.3 * _sample_signed(count, PATCH_COUNT, 3))
    cells = (int(torch.randint(3, size, ())),) * 2
    texture = torch.randn(count, 1, *cells) + 0.6 * torch.randn(count, 3, *cells)
    texture = functional.interpolate(texture, size, mode="bilinear").permute(0, 2, 3, 1)
    colors[:, -1] *= torch.rand(count, 1) < GRATING_PROBABILITY
    images = (base_color + masks.mT @ colors).view(count, size, size, 3)
    images = images + 0.15 * torch.rand(count, 1, 1, 1) ** 3 * texture
    return 255 * _add_objects(images).clamp(0, 1)


def _add_objects(images: Tensor) -> Tensor:
    """Small opaque boxes with two shades, which a detector could mistake for parts."""
    count, size = images.shape[:2]
    coordinates = torch.linspace(-1, 1, size)
    densities = 2 * torch.rand(count, 1, 1, 1)
    for _ in range(MAX_OBJECT_COUNT):
        offsets = coordinates - 0.85 * _sample_signed(2, count, 1)
        half_sizes = MAX_OBJECT_RADIUS * (0.2 + 0.8 * torch.rand(2, count, 1))
        rows, columns = ((half_sizes - offsets.abs()) * size / 2 + 0.5).clamp(0, 1)
        is_present = torch.rand(count, 1, 1, 1) < densities
        shading = 1 + 0.4 * _sample_signed(count, 1, 1, 1) * (offsets[0] > 0)[..., None, None]
        colors = shading * torch.rand(count, 1, 1, 3) * (0.3 + 0.7 * torch.rand(count, 1, 1, 1))
        images = images.lerp(colors, is_present * (rows[:, :, None] * columns[:, None])[..., None])
    return images


def _sample_shapes(count: int, size: int) -> Tensor:
    """Soft masks, shape (count, PATCH_COUNT, size**2): two disks, rectangles and a grating."""
    coordinates = torch.linspace(-1, 1, size)
    pixels = torch.cartesian_prod(coordinates, coordinates)
    shape = (count, PATCH_COUNT, 1)
    angles = math.tau * torch.rand(shape) * (torch.rand(shape) < 0.6)
    normals = torch.cat([angles.cos(), angles.sin(), -angles.sin(), angles.cos()], dim=2)
    projections = normals.view(count, 2 * PATCH_COUNT, 2) @ pixels.T
    distances = (projections - _sample_signed(count, 2 * PATCH_COUNT, 1)).abs()
    half_sizes = torch.rand(count, PATCH_COUNT, 2, 1).pow(torch.tensor([[4.0], [1]]))
    coverage = (0.015 + half_sizes.flatten(1, 2) - distances) * size / 2 + 0.5
    masks = coverage.clamp(0, 1).view(count, PATCH_COUNT, 2, -1).prod(dim=2)
    radii = 0.03 + 0.3 * torch.rand(count, 2, 1) ** 2
    distances = torch.cdist(_sample_signed(count, 2, 2), pixels.expand(count, -1, -1))
    masks[:, :2] = ((radii - distances) * size / 2 + 0.5).clamp(0, 1)
    waves = (projections[:, -2:] * (4 + 36 * torch.rand(count, 2, 1))).cos()
    waves[::2, 0] = 1  # Stripes, and otherwise tiles.
    masks[:, -1] = (3 * waves.prod(dim=1) + 0.5).clamp(0, 1)
    return masks
