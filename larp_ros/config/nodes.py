"""The ROS parameters of /dynamics and /sim, beside their properties."""

from typing import Annotated, Final, Literal

from pydantic import Field

from larp_ros.config.base import Settings
from larp_ros.config.component_settings import MAX_SEED

MAX_DELAY = 2.0
AUTO: Final = "auto"
"""The value of a parameter that the controller is to estimate."""


class DynamicsSettings(Settings):
    delay: Annotated[float, Field(ge=0, le=MAX_DELAY)] | Literal["auto"] = AUTO
    """Seconds from a command to the first image that shows it, from 0 to 2, or auto."""


class SimSettings(Settings):
    seed: int = Field(0, ge=0, le=MAX_SEED)
    """Seed of the first episode. Each reset takes the next one."""
    delay: float = Field(0.0, ge=0, le=MAX_DELAY)
    """Seconds that a command takes to reach the simulated motor."""
