"""The `simulator.randomization` section of a rig file."""

from typing import Self

from pydantic import Field, model_validator

from larp_ros.config.base import Settings
from larp_ros.config.nodes import MAX_DELAY


class Randomization(Settings):
    """The ranges within which a real rig may differ from its simulator."""

    camera_rotation: float = Field(4.0, ge=0, le=20)
    """The greatest rotation about each of the camera's axes, in degrees."""
    camera_translation: float = Field(0.06, ge=0, le=0.5)
    """The greatest translation along each axis, as a fraction of the distance to the mechanism."""
    lighting: float = Field(0.8, ge=0, le=1)
    """The fraction of images with random lights."""
    colors: float = Field(0.3, ge=0, le=1)
    """The probability that a color of the model is replaced by a random one."""
    background: float = Field(0.8, ge=0, le=1)
    """The fraction of images with random clutter in place of the floor and the walls."""
    noise: float = Field(10.0, ge=0, le=50)
    """The greatest standard deviation of the sensor noise, in levels of 255."""
    delay: tuple[float, float] = (0.0, 0.15)
    """The least and the greatest time from a command to its first image, in seconds."""
    motor_gain: tuple[float, float] = (0.7, 1.2)
    """The least and the greatest factor on an effort or a velocity."""
    dead_band: float = Field(0.2, ge=0, le=0.5)
    """The greatest fraction of the full effort or velocity that may have no effect."""

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        if not 0 <= self.delay[0] <= self.delay[1] <= MAX_DELAY:
            raise ValueError(
                f"delay is [minimum, maximum] from 0 to {MAX_DELAY:g} s, not {list(self.delay)}"
            )
        if not 0 < self.motor_gain[0] <= 1 <= self.motor_gain[1]:
            raise ValueError(
                "motor_gain is [minimum, maximum] with 0 < minimum <= 1 <= maximum, not "
                f"{list(self.motor_gain)}"
            )
        return self
