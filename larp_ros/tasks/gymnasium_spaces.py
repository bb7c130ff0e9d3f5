"""Conversions between the actions and frames of a user's environment and those of a task."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete, Space

from larp_ros.config.base import LarpError
from larp_ros.data.preprocessing import Image
from larp_ros.data.signals import Floats


class ActionAdapter:
    """Presents an action space as a flat, bounded `box`.

    The actions of a `Discrete` space map, in order, to equal intervals of one command in [-1, 1].
    """

    def __init__(self, env_id: str, space: Space[Any]) -> None:
        self._space = space
        if isinstance(space, Discrete):
            low = np.array([-1.0])
            high = np.array([1.0])
        elif isinstance(space, MultiDiscrete):
            low = space.start
            high = space.start + space.nvec - 1
        elif isinstance(space, MultiBinary):
            low = np.zeros(space.shape)
            high = np.ones(space.shape)
        elif isinstance(space, Box) and space.is_bounded():
            low = space.low
            high = space.high
        else:
            raise LarpError(
                f"{env_id} has the unsupported action space {space}; use a bounded Box, Discrete, "
                "MultiDiscrete or MultiBinary"
            )
        self.box = Box(low.ravel().astype(float), high.ravel().astype(float), dtype=np.float64)
        self.is_integer = not isinstance(space, Discrete) and np.dtype(space.dtype).kind != "f"

    def convert_command(self, command: Floats) -> Any:
        """Return the environment's action for a command of shape (motor_count,)."""
        space = self._space
        if isinstance(space, Discrete):
            return int(space.start + np.clip((command[0] + 1) / 2 * space.n, 0, space.n - 1))
        action = np.clip(command, self.box.low, self.box.high).reshape(space.shape or ())
        return (action.round() if self.is_integer else action).astype(space.dtype)


def convert_frame(env_id: str, frame: Any) -> Image:
    """Convert the result of `render` to uint8, shape (height, width, 3).

    `frame` may be grayscale, RGB or RGBA, and may be floating point in [0, 1] or [0, 255].
    """
    pixels = np.asarray(frame)
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    is_image = pixels.ndim == 3 and pixels.shape[2] in (1, 3, 4) and pixels.dtype.kind in "biuf"
    if not is_image or not pixels.size:
        actual = "None" if frame is None else f"{pixels.dtype} of shape {np.shape(frame)}"
        raise LarpError(
            f"{env_id}: render() returned {actual}. With render_mode='rgb_array' it must return an "
            "array of shape (height, width, 3)"
        )
    if pixels.dtype != np.uint8:
        if not 0 <= pixels.min() <= pixels.max() <= 255:
            raise LarpError(
                f"{env_id}: render() returned values from {pixels.min()} to {pixels.max()}; they "
                "must be from 0 to 255, or from 0 to 1"
            )
        scale = 255 if pixels.dtype.kind in "bf" and pixels.max() <= 1 else 1
        pixels = np.rint(scale * pixels).astype(np.uint8)
    channel_indices = [0, 0, 0] if pixels.shape[2] == 1 else [0, 1, 2]
    # A copy, because an environment may render each frame into the same buffer.
    return pixels[..., channel_indices].copy()
