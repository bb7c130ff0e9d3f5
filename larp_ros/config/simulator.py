"""The `simulator` section of a rig file."""

from typing import Self

from pydantic import PositiveFloat, model_validator

from larp_ros.config.base import LocalPath, Settings
from larp_ros.config.properties import PropertyName
from larp_ros.config.randomization import Randomization


class Binding(Settings):
    """The number in a simulator that a property sets."""

    body: str | None = None
    joint: str | None = None
    geom: str | None = None
    attribute: str | None = None
    """Of a Gymnasium environment."""
    field: str | None = None
    """The default is a body's mass, a joint's frictionloss or a geom's friction."""

    @property
    def targets(self) -> dict[str, str]:
        return self.model_dump(exclude={"field"}, exclude_none=True)

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        if len(self.targets) != 1:
            raise ValueError("needs exactly one of body, joint, geom and attribute")
        return self


class Tolerance(Settings):
    """The greatest errors at the goal. Only what it names counts for success."""

    bodies: dict[str, PositiveFloat] = {}
    sites: dict[str, PositiveFloat] = {}
    """Meters from its position in the goal keyframe, by name."""
    joints: dict[str, PositiveFloat] = {}
    """Radians for a hinge and meters for a slide, by name."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if not (self.bodies or self.sites or self.joints):
            raise ValueError("needs bodies, sites or joints, as in bodies: {payload: 0.05}")
        return self


class Simulator(Settings):
    env: str | None = None
    """A Gymnasium id."""
    options: dict[str, bool | int | float | str] = {}
    """Its keyword arguments."""
    mjcf: LocalPath | None = None
    """A MuJoCo model file, in place of env."""
    camera: str | None = None
    """The name of the MuJoCo camera that renders the images."""
    goal: str | None = None
    """For mjcf: the keyframe to seek. The default is the one named goal, or else qpos0."""
    properties: dict[PropertyName, Binding] = {}
    """What each of the rig's properties sets."""
    tolerance: Tolerance | None = None
    """For mjcf. The default is 5% of each joint's range."""
    randomization: Randomization = Randomization()

    @property
    def name(self) -> str:
        return self.mjcf.name if self.mjcf else str(self.env)

    @property
    def is_custom(self) -> bool:
        """Whether it is a user's own, and not one of our tasks."""
        return not self.name.startswith("larp/")

    @property
    def source(self) -> str:
        """Its name in a model's metadata."""
        return (
            self.name if "/" in self.name else f"{'mjcf' if self.mjcf else 'gymnasium'}/{self.name}"
        )

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if bool(self.env) == bool(self.mjcf):
            raise ValueError("needs either env (a Gymnasium id) or mjcf (a MuJoCo file)")
        if self.mjcf and self.options:
            raise ValueError("options is only valid with env, not with mjcf")
        if self.env and self.goal:
            raise ValueError("goal names a keyframe, and is only valid with mjcf")
        if self.env and self.tolerance:
            raise ValueError("tolerance is only valid with mjcf; an environment defines success")
        return self
