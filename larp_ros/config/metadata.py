"""The content of a model's model.json."""

from pydantic import Field

from larp_ros.config.base import LarpError, Settings
from larp_ros.config.command import Command
from larp_ros.config.components import CostComponent, EncoderComponent
from larp_ros.config.cues import Cue
from larp_ros.config.lattice import Axis
from larp_ros.config.planning import PlannerSettings
from larp_ros.config.properties import Property, PropertyName
from larp_ros.config.randomization import Randomization
from larp_ros.config.registry import Component
from larp_ros.config.rig import Rig
from larp_ros.config.training import TrainingSettings
from larp_ros.config.validation import FineTuningResult, Validation
from larp_ros.config.view import View

FORMAT = 9

type Comparison = tuple[str, object, object]
"""A setting's name, the model's value and the rig's."""


class PoseRegression(Settings):
    """Kernel ridge regression from a latent to the position command that holds its pose."""

    centers: list[list[float]]
    """Shape (center_count, latent_size)."""
    bandwidth: float
    weights: list[list[float]]
    """Shape (center_count + latent_size + 1, motor_count)."""


class PartLayout(Settings):
    """What the part encoder detects and regresses."""

    moving_count: int
    landmark_count: int
    property_names: list[PropertyName]


class ModelMetadata(Settings):
    """A model's architecture, its training data and its training results."""

    format: int = FORMAT
    """The format that the model was saved in."""
    rate: float
    command: Command
    """The range of the commands in the training data."""
    limits: Command | None = None
    """The rig's own limits. None only for a fine-tuned model of format 3."""
    properties: dict[PropertyName, Property]
    cues: dict[PropertyName, Cue] = {}
    """The properties that can be estimated from one image."""
    camera_topics: dict[str, str] = {}
    joint_topic: str = "/joint_states"
    """The rig file's, for `larp evaluate`. Before format 6 they are not stored."""
    views: list[View] = Field(min_length=1)
    """One per camera, in the order of a frame's channels. The first camera times observations."""
    observed_joints: list[str] = []
    """The names of the joint positions that the encoder takes."""
    latent_size: int
    has_goal_encoder: bool = False
    parts: PartLayout | None = None
    randomization: Randomization | None = None
    """The ranges that training covered. Control estimates the delay and the actuator in them."""
    delay: float = 0.0
    """Seconds from a command to the first image that shows its effect."""
    motor_gain: float = 1.0
    """The factor on each command that fine-tuning found."""
    dead_band: float = 0.0
    """The fraction of the full command that fine-tuning found to have no effect."""
    filter_gains: list[list[float]] = []
    """The state filter's alpha and beta for each latent dimension. Empty for no filter."""
    cost: str = "reward"
    """A name in the registry of costs."""
    goal_latent: list[float] = []
    """Of the rig file's goal image."""
    axes: list[Axis] = []
    """The lattice of a discrete action space."""
    match_threshold: float = 0.0
    """For discrete actions: two latents within this distance show the same lattice node."""
    planning: PlannerSettings
    training: TrainingSettings
    seed: int
    sources: list[str]
    """Simulators and bags. The first is the source of the dynamics model."""
    simulator_options: dict[str, bool | int | float | str] = {}
    frame_count: int
    metrics: dict[str, float] = {}
    validation: Validation | None = None
    """None before format 5."""
    fine_tuning: FineTuningResult | None = None
    """For a model that was trained from another, on a recording."""
    pose_regression: PoseRegression | None = None
    """For a position interface."""
    warnings: list[str] = []
    """From training."""
    sha256: dict[str, str] = {}
    """The digest of each other file in the model's directory."""

    @property
    def period(self) -> float:
        return 1 / self.rate

    @property
    def view(self) -> View:
        """The first camera's. All views have the same size."""
        return self.views[0]

    @property
    def camera_names(self) -> list[str]:
        return [view.camera for view in self.views]

    @property
    def encoder_entry(self) -> EncoderComponent:
        return self.training.get_encoder_entry(self.command.action_space)

    @property
    def dynamics_entry(self) -> Component:
        return self.training.get_dynamics_entry(self.command.action_space)

    @property
    def cost_entry(self) -> CostComponent:
        return self.training.get_cost_entry(self.command.action_space, self.cost)

    @property
    def uses_goal(self) -> bool:
        return self.cost_entry.uses_goal

    @property
    def context_size(self) -> int:
        goal_size = self.latent_size if self.uses_goal else 0
        return len(self.properties) + self.has_authority_input + goal_size

    @property
    def min_authority(self) -> float:
        """The authority is the fraction of the trained range that the motors can deliver."""
        return self.gain_range[0] * (1 - self.max_dead_band)

    @property
    def has_authority_input(self) -> bool:
        """Whether the terminal value reads the authority, as the context's last entry."""
        return self.min_authority < 1 and not self.uses_goal

    @property
    def gain_range(self) -> tuple[float, float]:
        """Of the motor gain that is estimated. A position has no gain."""
        if self.randomization and not self.command.is_positional:
            return self.randomization.motor_gain
        return (1.0, 1.0)

    @property
    def max_dead_band(self) -> float:
        """Of the dead band that is estimated, as a fraction of the full command."""
        ranges = self.randomization
        return ranges.dead_band if ranges and not self.command.is_positional else 0.0

    @property
    def has_latent_override(self) -> bool:
        """Whether the parameters overwrite dimensions of the latent."""
        return any(cue.unit is not None for cue in self.cues.values())

    @property
    def has_cues_in_latent(self) -> bool:
        """Whether the dynamics model sees each cue, and so never saw a parameter contradict one."""
        return bool(self.cues) and self.encoder_entry.has_cues_in_latent

    @property
    def is_simulated(self) -> bool:
        """Whether the dynamics model comes from a simulator. No bag's name has a slash."""
        return "/" in self.sources[0]

    @property
    def is_fine_tuned(self) -> bool:
        return self.is_simulated and len(self.sources) > 1

    @property
    def validation_failure(self) -> str:
        """Why this model must not drive any motor, or ""."""
        return self.validation.describe_failure() if self.validation else ""

    def match_joint_names(self, rig: Rig) -> list[str]:
        """The rig's names for `observed_joints`. A dataset may have had other names."""
        names = rig.command.joints or []
        is_renamed = len(names) == len(self.observed_joints) and {*names} != {*self.observed_joints}
        return names if is_renamed else self.observed_joints

    def check_compatibility(self, rig: Rig) -> None:
        """Raises LarpError if this model must not drive `rig`."""
        if reason := self.describe_incompatibility(rig):
            raise LarpError(reason)

    def describe_incompatibility(self, rig: Rig) -> str:
        """Why this model must not drive `rig`, or ""."""
        comparisons: list[Comparison] = [
            ("rate", self.rate, rig.rate),
            ("interface", self.command.interface, rig.command.interface),
            ("number of motors", self.command.motor_count, rig.command.motor_count),
            *self._compare_sensors(rig),
        ]
        is_twist = self.command.axes or rig.command.axes
        trained_names, names = (
            list(each.twist_axes) if is_twist else each.joints or []
            for each in (self.command, rig.command)
        )
        if sorted(trained_names) == sorted(names):  # A dataset may have other names than the rig.
            comparisons.append(("the motor order", trained_names, names))
        return _describe_differences(comparisons)

    def describe_sensor_mismatch(self, rig: Rig) -> str:
        """Why this model cannot encode what `rig` senses, or ""."""
        return _describe_differences(self._compare_sensors(rig))

    def _compare_sensors(self, rig: Rig) -> list[Comparison]:
        return [
            ("the cameras", sorted(self.camera_names), sorted(rig.named_cameras)),
            ("joints.observe", bool(self.observed_joints), rig.joints.observe),
        ]


def _describe_differences(comparisons: list[Comparison]) -> str:
    return "; ".join(
        f"the model was trained for {name} {trained}, and the rig has {actual}"
        for name, trained, actual in comparisons
        if trained != actual
    )
