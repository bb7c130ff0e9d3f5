"""Image augmentations. Each takes and returns channels-last images."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional

from larp_ros.encoders.photometry import normalize_exposure, split_cameras, standardize_images

AFFINE_STDS = ((0.25, 0.2, 0.06), (0.2, 0.2, 0.06))
"""Of each entry of the 2 x 3 affine matrix. The diagonal is on a log scale."""
ELASTIC_STD = 0.06
"""Of the elastic warp's 4 x 4 control points, in half images."""
COLOR_MIXING_STD = 0.3
ILLUMINATION_STD = 0.06
"""Of the gain's slope across half the image, and of the black level over the mean level."""
DISTRACTOR_PROBABILITY = 0.4
DISTRACTOR_RADII = (0.03, 0.35)
"""In half images."""
MAX_DISTRACTOR_LEVEL = 200
BACKGROUND_DISTANCE = 0.25
"""An exposure-normalized pixel this close to the background may be covered by a distractor."""
MAX_SHADOW_CHROMA = 0.15
MAX_SHADOW_LOG_RATIOS = (1.0, 0.2)
"""A pixel is the lit or shaded background within this log darkening, and this brightening."""
MAX_SHADOW_GAIN = 1.3
LIGHT_FIELD = (4, 0.08)
SHADING_FIELD = (10, 0.12)
"""The cells per side and the log standard deviation of a gain: on all, and on the foreground."""


def augment_images(groups: Tensor) -> Tensor:
    """Simulate new objects: one random warp and color map for all the views in each group.

    `groups` has the shape (group_count, view_count, size, size, channels). The result is for
    encoders that standardize their input.
    """
    group_count, view_count, size, _, channel_count = groups.shape
    affine = torch.randn(group_count, 2, 3) * torch.tensor(AFFINE_STDS)
    affine.diagonal(dim1=1, dim2=2).exp_()
    control_points = ELASTIC_STD * torch.randn(group_count, 2, 4, 4)
    elastic = functional.interpolate(control_points, size, mode="bicubic")
    grid = functional.affine_grid(affine, [group_count, 1, size, size], align_corners=False)
    images = functional.grid_sample(
        standardize_images(groups.flatten(0, 1)).reshape(group_count, -1, size, size),
        grid + elastic.permute(0, 2, 3, 1),
        padding_mode="border",
        align_corners=False,
    ).view(group_count, view_count, channel_count, size, size)
    if channel_count == 3:
        permutations = torch.eye(3)[torch.rand(group_count, 3).argsort()]
        mixing = permutations + COLOR_MIXING_STD * torch.randn(group_count, 3, 3)
        images = torch.einsum("gdc,gvchw->gvdhw", mixing, images)
    linear, absolute, sine = torch.randn(3, group_count, 1, 1, 1, 1)
    images = linear * images + 0.5 * absolute * images.abs() + 0.5 * sine * (2 * images).sin()
    return 100 * images.permute(0, 1, 3, 4, 2)


def mirror_views(groups: Tensor, positions: Tensor, is_mirrored: Tensor) -> None:
    """Mirror the groups of views that `is_mirrored` selects, and their `positions`, in place.

    In a mirror image the first axis is reversed, and a stereo pair's images are swapped.
    """
    groups[is_mirrored] = groups[is_mirrored].flip(3, 4)
    positions[is_mirrored, :, 0] *= -1


def randomize_illumination(frames: Tensor) -> Tensor:
    """Give each frame, shape (size, size, 3), its own linear gain field and black level."""
    x_slope, y_slope, black_level = ILLUMINATION_STD * torch.randn(3, len(frames), 1, 1, 1)
    coordinates = torch.linspace(-1, 1, frames.shape[1])
    gains = 1 + x_slope * coordinates[:, None] + y_slope * coordinates[:, None, None]
    return (frames * gains + black_level * frames[0].float().mean()).clamp(min=0)


def disturb_scenes(frames: Tensor, backgrounds: Iterable[Tensor], should_relight: bool) -> Tensor:
    """Distractors and other illumination, for each camera with its background."""
    parts = []
    for images, background in zip(split_cameras(frames), backgrounds, strict=True):
        images = randomize_shadows(images, background) if should_relight else images
        parts.append(randomize_illumination(add_distractors(images, background)))
    return torch.cat(parts, dim=3)


def randomize_shadows(frames: Tensor, background: Tensor) -> Tensor:
    """Simulate a moved lamp: fade each frame's shadows, add another's, and vary the shading."""
    count, size = frames.shape[:2]
    pixels = normalize_exposure(frames).permute(0, 2, 3, 1)
    log_ratios = ((pixels + 0.05) / (background + 0.05)).log()
    gains = log_ratios.mean(dim=3, keepdim=True)
    chroma = (log_ratios - gains).norm(dim=3, keepdim=True)
    darkening, brightening = MAX_SHADOW_LOG_RATIOS
    margins = (
        20 * (MAX_SHADOW_CHROMA - chroma),
        5 * (darkening + gains),
        10 * (brightening - gains),
    )
    is_background = torch.stack(margins).clamp(0, 1).prod(dim=0)
    shadows = is_background * gains.clamp(max=0)

    def sample_field(cell_count: int, std: float) -> Tensor:
        cells = std * torch.randn(count, 1, cell_count, cell_count)
        return functional.interpolate(cells, size, mode="bilinear").permute(0, 2, 3, 1)

    own_weights, other_weights = torch.rand(2, count, 1, 1, 1)
    other_shadows = MAX_SHADOW_GAIN * other_weights * shadows.roll(1, dims=0)
    shading = sample_field(*SHADING_FIELD) + sample_field(1, SHADING_FIELD[1])
    log_gains = (own_weights**3 - 1) * shadows + sample_field(*LIGHT_FIELD)
    log_gains += torch.lerp(shading, other_shadows, is_background)
    return (frames * log_gains.exp()).clamp(max=255).byte()


def add_distractors(frames: Tensor, background: Tensor) -> Tensor:
    """Draw an ellipse of a random color behind the foreground of some frames."""
    indices = (torch.rand(len(frames)) < DISTRACTOR_PROBABILITY).nonzero()[:, 0]
    return frames.index_copy(0, indices, _draw_ellipses(frames[indices], background))


def _draw_ellipses(frames: Tensor, background: Tensor) -> Tensor:
    count = len(frames)
    low, high = DISTRACTOR_RADII
    centers = 2.4 * torch.rand(2, count, 1) - 1.2
    radii = low + (high - low) * torch.rand(2, count, 1).square()
    rows, columns = ((torch.linspace(-1, 1, frames.shape[1]) - centers) / radii).square()
    is_covered = rows[:, :, None] + columns[:, None] < 1
    foreground = normalize_exposure(frames).permute(0, 2, 3, 1) - background
    is_covered &= foreground.square() @ torch.ones(3) < BACKGROUND_DISTANCE**2
    colors = torch.randint(MAX_DISTRACTOR_LEVEL, (count, 1, 1, 3), dtype=frames.dtype)
    return torch.where(is_covered[..., None], colors, frames)
