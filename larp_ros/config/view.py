"""The part of a camera's image that a model sees."""

from larp_ros.config.base import Settings

DEFAULT_CAMERA = "camera"
"""The name of a rig's only camera."""


class View(Settings):
    """A crop of one camera's image, resized to a small square."""

    camera: str = DEFAULT_CAMERA
    width: int
    height: int
    """Of the training images, in pixels."""
    box: tuple[int, int, int, int]
    """The crop's left, top, right and bottom, in those pixels."""
    size: int
    """The square's side, in pixels."""
    channels: int = 3
    """3 for color, and 2 for a grayscale stereo pair."""
    may_be_blank: bool = False
    """Whether a blank image is normal, as for a wrist camera over a plain table."""
    may_be_wider: bool = False
    """Whether only the vertical field of view is known, so a wider image is center-cropped."""
