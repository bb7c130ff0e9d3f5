"""The ways in which a plant differs from the simulator that a model was trained in."""

from typing import Literal

from pydantic import Field

from larp_ros.config.base import Settings


class DomainShiftConfig(Settings):
    """Each episode's seed selects its lighting, its background and its camera's rotation."""

    gain: float = Field(1.0, gt=0)
    """Multiplies each command."""
    dead_band: float = Field(0.0, ge=0, lt=1)
    """As a fraction of the greatest command."""
    delay: int = Field(0, ge=0)
    """Control steps before a command acts."""
    frame_loss: float = Field(0.0, ge=0, lt=1)
    """The fraction of frames that never arrive."""
    lighting: bool = False
    background: bool = False
    recolored: bool = False
    """Whether the moving parts have other colors."""
    noise: float = Field(0.0, ge=0)
    """The sensor noise's standard deviation, in levels of 255."""
    camera_rotation: float = Field(0.0, ge=0)
    """Degrees, about `axis`."""
    axis: Literal["any", "roll", "pan"] = "any"
    appearance_seed: int | None = None
    """Selects one appearance for all episodes instead."""
