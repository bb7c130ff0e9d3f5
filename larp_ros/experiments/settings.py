"""The options of `larp trial`. The field names are keys of results.json."""

from pathlib import Path

from pydantic import Field

from larp_ros.config.base import Settings


class ExperimentSettings(Settings):
    episodes: int | None = Field(None, ge=1, le=100_000)
    """Episodes per reported result. None selects the experiment's default."""
    seeds: int = Field(3, ge=1, le=20)
    """Number of training seeds."""
    effort: float = Field(1.0, gt=0, le=20)
    """Multiplier of the frame count and the update counts of every training run."""
    data: Path | None = None
    """Directory of the small NORB files, or of pendulum logs."""
    rig: str | None = None
    """Task name or rig file for sim2real. None selects the pendulum."""
    model: str | None = None
    """Model that sim2real evaluates. None selects the task's shipped model."""
    labels: dict[str, str] = {}
    """True property values of a real rig."""
    seconds: float = Field(10.0, ge=2, le=600)
    """Duration of each episode on a real rig."""
