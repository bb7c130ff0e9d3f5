"""The file that describes a mechanism: a real rig, or a simulated task."""

import pkgutil
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    Field,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from larp_ros.config.base import ASSETS, DECIMAL_HINT, LarpError, LocalPath, Settings, check_size
from larp_ros.config.command import Command
from larp_ros.config.planning import PlannerSettings
from larp_ros.config.properties import NAME_PATTERN, Property, PropertyName
from larp_ros.config.simulator import Simulator
from larp_ros.config.topics import Topic, is_feature_key
from larp_ros.config.training import (
    CUSTOM_TASK_DEFAULTS,
    DEFAULT_ENCODER_DEFAULTS,
    ONLINE_DEFAULTS,
    PART_ENCODER_DEFAULTS,
    SHIPPED_TASK_DEFAULTS,
    TrainingSettings,
)
from larp_ros.config.view import DEFAULT_CAMERA
from larp_ros.config.yaml_file import read_yaml

MAX_FILE_BYTES = 64 * 1024
IMPLIED_KEYS = ("rate", "camera", "command")
"""The keys that a simulator can supply."""
IMPLIED_KEYS_FUNCTION = "larp_ros.tasks.factory:get_implied_keys"
"""Imported on first use, like a component, since it loads Gymnasium and MuJoCo."""
MAX_CAMERA_COUNT = 4

CameraName = Annotated[str, StringConstraints(pattern=NAME_PATTERN)]


class Camera(Settings):
    topic: Topic
    """A sensor_msgs Image or CompressedImage topic."""
    crop: tuple[int, int, int, int] | None = None
    """The left, top, right and bottom pixel of the model's input. The default is all that moves."""


class Goal(Settings):
    image: LocalPath | dict[CameraName, LocalPath]
    """An image from the camera with the mechanism at its goal, or such images by camera name."""


class Joints(Settings):
    topic: Topic = "/joint_states"
    """A sensor_msgs JointState topic."""
    observe: bool = False
    """Whether the joint positions are an input of the model."""
    limits: dict[str, tuple[float, float]] = {}
    """The minimum and maximum position of each joint that has a limit, by name."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        for name, (low, high) in self.limits.items():
            if not low < high:
                raise ValueError(
                    f"the limits of {name} are [minimum, maximum], not [{low}, {high}]"
                )
        return self


class Rig(Settings):
    rate: float = Field(ge=1, le=500)
    """The control rate in Hz. The camera may be faster."""
    camera: Camera | None = None
    cameras: dict[CameraName, Camera] = Field({}, max_length=MAX_CAMERA_COUNT)
    """Instead of `camera`, for more than one."""
    command: Command
    goal: Goal | None = None
    joints: Joints = Joints()
    simulator: Simulator | None = None
    properties: dict[PropertyName, Property] = {}
    """The physical properties that the model takes as parameters."""
    planning: PlannerSettings = PlannerSettings()
    training: TrainingSettings = Field(default_factory=dict, validate_default=True)

    @property
    def period(self) -> float:
        return 1 / self.rate

    @property
    def named_cameras(self) -> dict[str, Camera]:
        return {DEFAULT_CAMERA: self.camera} if self.camera else self.cameras

    @property
    def camera_topics(self) -> list[str]:
        return [camera.topic for camera in self.named_cameras.values()]

    @property
    def goal_paths(self) -> dict[str, Path]:
        """By camera name. Empty with no goal."""
        if not self.goal:
            return {}
        image = self.goal.image
        return image if isinstance(image, dict) else {next(iter(self.named_cameras)): image}

    @property
    def expects_repeated_frames(self) -> bool:
        """Whether equal frames between large changes are normal, and not a driver's duplicates."""
        return self.command.is_discrete or bool(self.simulator)

    @field_validator("command")
    @classmethod
    def _check_ranges(cls, command: Command) -> Command:
        """Not a rule of `Command`, since a model's range is empty for a motor that never moved."""
        for number, (low, high) in enumerate(zip(command.low, command.high, strict=True), 1):
            if low == high:
                raise ValueError(
                    f"low equals high ({low:g}) for motor {number} of {command.motor_count}. "
                    f"{DECIMAL_HINT}"
                )
        return command

    @field_validator("goal", mode="before")
    @classmethod
    def _nest_goal_map(cls, content: Any, info: ValidationInfo) -> Any:
        """The map from camera name to file may replace `goal` itself, or its `image`."""
        is_map = isinstance(content, dict) and "image" not in content and info.data.get("cameras")
        return {"image": content} if is_map else content

    @field_validator("training", mode="before")
    @classmethod
    def _apply_training_defaults(cls, content: Any, info: ValidationInfo) -> Any:
        command = info.data.get("command")
        if not isinstance(content, dict) or not command:
            return content
        simulator = info.data.get("simulator")
        default_name = "parts" if simulator and simulator.mjcf else None
        if content.get("representation", default_name) == "parts":
            return PART_ENCODER_DEFAULTS | content
        if content.get("representation") in ("pca", "auto"):
            return ONLINE_DEFAULTS | content
        if simulator and simulator.is_custom:
            return CUSTOM_TASK_DEFAULTS | content
        if command.is_discrete:
            return content
        if simulator:
            content = SHIPPED_TASK_DEFAULTS | content
        is_default = content.get("representation", "default") == "default"
        return DEFAULT_ENCODER_DEFAULTS | content if is_default else content

    @model_validator(mode="after")
    def _check_components(self) -> Self:
        if self.command.is_discrete and self.properties:
            raise ValueError("properties are not supported when command.interface is 'step'")
        self.planning.resolve(self.command.action_space)
        self.training.check_components(self.command.action_space)
        return self

    @model_validator(mode="after")
    def _check_sensors(self) -> Self:
        if bool(self.camera) == bool(self.cameras):
            raise ValueError("needs either camera: {topic: TOPIC} or cameras, and not both")
        if len(set(self.camera_topics)) < len(self.camera_topics):
            raise ValueError(f"cameras names a topic twice: {self.camera_topics}")
        if self.goal and self.goal_paths.keys() != self.named_cameras.keys():
            example = ", ".join(f"{name}: {name}.png" for name in self.named_cameras)
            raise ValueError(f"goal needs one image for each camera, as in image: {{{example}}}")
        entry = self.training.get_encoder_entry(self.command.action_space)
        if (self.cameras and self.simulator) or (
            (len(self.cameras) > 1 or self.joints.observe)
            and (self.simulator or not entry.fuses_sensors)
        ):
            raise ValueError(
                "cameras and joints.observe need continuous actions, the default "
                "training.representation and no simulator"
            )
        return self

    def with_option(self, name: str, value: object) -> Self:
        """A copy with another value, of the same type, for one of `simulator.options`."""
        assert self.simulator
        try:
            value = TypeAdapter(type(self.simulator.options[name])).validate_python(value)
        except ValidationError as error:
            raise LarpError(f"{name}: {error.errors()[0]['msg']} (got {value!r})") from None
        options = self.simulator.options | {name: value}
        return self.replace_fields(simulator=self.simulator.replace_fields(options=options))


def list_task_names() -> list[str]:
    return sorted(path.stem for path in (ASSETS / "config").glob("*.yaml"))


def resolve_rig_path(name: str | Path) -> Path:
    """The file of a shipped task, or the user's own."""
    if name in list_task_names():
        return ASSETS / "config" / f"{name}.yaml"
    path = Path(name).expanduser()
    if not path.is_file():
        raise LarpError(f"'{name}' is neither a file nor a task ({', '.join(list_task_names())})")
    return path.absolute()


def load_rig(name: str | Path, implied_keys: dict[str, Any] | None = None) -> Rig:
    """Read a shipped task or a rig file.

    A file with a simulator may omit `IMPLIED_KEYS`. They come from `implied_keys`, or else from
    the simulator, which is then loaded.
    """
    path = resolve_rig_path(name)
    check_size(path, MAX_FILE_BYTES, "a rig file")
    content = read_yaml(path)
    if isinstance(content, dict) and content.get("simulator"):
        content = {key: value for key, value in content.items() if value is not None}
        if not content.keys() >= set(IMPLIED_KEYS):
            simulator = Simulator.parse(content["simulator"], f"{path}: simulator", path.parent)
            implied_keys = implied_keys or pkgutil.resolve_name(IMPLIED_KEYS_FUNCTION)(simulator)
            content = implied_keys | content
    return Rig.parse(content or {}, path, path.parent)


def load_ros_rig(name: str | Path, implied_keys: dict[str, Any] | None = None) -> Rig:
    """Like `load_rig`, but raises LarpError unless each topic is a valid ROS name."""
    rig = load_rig(name, implied_keys)
    for topic in (*rig.camera_topics, rig.command.topic, rig.joints.topic):
        if is_feature_key(topic):
            raise LarpError(
                f"{name}: '{topic}' is a LeRobot feature key; this command needs a ROS topic name, "
                "which has no dots"
            )
    return rig
