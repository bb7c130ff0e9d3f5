"""An axis of a discrete action space."""

from larp_ros.config.base import Settings


class Axis(Settings):
    """Training infers it from the moves and the images."""

    size: int
    """The moves in a full turn if it wraps, or else the number of signed offsets along it."""
    wraps: bool
