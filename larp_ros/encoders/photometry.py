"""Image normalization. Each input is a batch, shape (batch, height, width, channels)."""

import torch
from torch import Tensor
from torch.nn import functional

THUMBNAIL_SIZE = 16
ILLUMINATION_TERM_COUNT = 7


def to_channels_first(images: Tensor) -> Tensor:
    """Float, shape (batch, channels, height, width). ONNX Runtime is faster in this layout."""
    return images.permute(0, 3, 1, 2).float()


def split_cameras(frames: Tensor) -> tuple[Tensor, ...]:
    """Each camera's color images, from frames that concatenate their channels."""
    return frames.split(3, dim=-1)


def tile_cameras(frames: Tensor) -> Tensor:
    """The cameras' images one below the other, for display."""
    return torch.cat(split_cameras(frames), dim=-3)


def normalize_exposure(images: Tensor) -> Tensor:
    """Channels first, with each channel's mean at 1. It removes exposure and white balance."""
    pixels = images.float()
    column_means = pixels.mean(dim=1, keepdim=True)
    # Dividing by whole rows is several times faster than broadcasting a pixel's three values.
    means = column_means.mean(dim=2, keepdim=True).repeat(1, 1, images.shape[2], 1)
    return to_channels_first(pixels / (means + 1))


def standardize_images(images: Tensor) -> Tensor:
    """Channels first, with zero mean per channel and a standard deviation of about 1."""
    pixels = to_channels_first(images)
    pixels = pixels - pixels.mean(dim=(2, 3), keepdim=True)
    return pixels / (pixels.square().mean(dim=(1, 2, 3), keepdim=True).sqrt() + 1)


def create_illumination_basis(background: Tensor) -> Tensor:
    """Quadratic gain fields and an offset, shape (channels, pixels, ILLUMINATION_TERM_COUNT).

    `background` has the shape (height, width, channels).
    """
    coordinates = (torch.linspace(-1, 1, size) for size in background.shape[:2])
    y, x = torch.meshgrid(*coordinates, indexing="ij")
    gains = torch.stack([torch.ones_like(x), x, y, x * x, x * y, y * y], dim=-1).flatten(0, 1)
    pixels = background.flatten(0, 1).T[..., None]
    return torch.cat([gains * pixels, torch.ones_like(pixels)], dim=-1)


def create_coordinate_grid(size: int) -> Tensor:
    """The x and y of each pixel in row-major order, from -1 to 1: shape (size**2, 2)."""
    coordinates = torch.linspace(-1, 1, size)
    return torch.cartesian_prod(coordinates, coordinates).flip(1)


def create_pooling_matrix(input_size: int, output_size: int = THUMBNAIL_SIZE) -> Tensor:
    """Adaptive average pooling of one axis, shape (input_size, output_size)."""
    return functional.adaptive_avg_pool1d(torch.eye(input_size), output_size)
