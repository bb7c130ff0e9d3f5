"""The `training` section of a rig file."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from larp_ros.config.component_settings import EncoderSettings
from larp_ros.config.components import COSTS, DYNAMICS, ENCODERS, CostComponent, EncoderComponent
from larp_ros.config.registry import ActionSpace, Component, combine_settings

MIN_FRAMES_PER_ITERATION = 500
PLANNED_EPISODE_LENGTH = 100
RANDOM_FRACTION = 0.08
REMOVED_KEYS = ("looks_steps",)
CUSTOM_TASK_DEFAULTS = {
    "representation": "keypoints",
    "image_size": 64,
    "rounds": 2,
    "joint_steps": 600,
    "dynamics_steps": 5000,
    "value_steps": 4000,
    "picture_steps": 1000,
}
"""The defaults for a user's own Gymnasium environment, whose scene is unknown."""
SHIPPED_TASK_DEFAULTS = {"representation": "cnn"}
"""For the package's own environments with continuous actions, whose scenes are plain."""
PART_ENCODER_DEFAULTS = {
    "representation": "parts",
    "image_size": 64,
    "predictor": "conditioned_mlp",
    "frames": 20_000,
    "episode": 32,
    "joint_steps": 4500,
    "dynamics_steps": 1500,
    "value_steps": 2000,
    "picture_steps": 500,
}
"""The defaults for an MJCF file, and for any task that names the part encoder."""
ONLINE_DEFAULTS = {
    "image_size": 64,
    "frames": 50_000,
    "rounds": 4,
    "history": 3,
    "width": 128,
    "discount": 0.98,
    "joint_steps": 1300,
    "dynamics_steps": 4000,
    "reward_steps": 2000,
    "value_steps": 3000,
    "picture_steps": 500,
}
"""The defaults for the representations `pca` and `auto`."""
DEFAULT_ENCODER_DEFAULTS = {
    "image_size": 80,
    "predictor": "scaled_mlp",
    "joint_steps": 1600,
    "dynamics_steps": 1500,
    "value_steps": 2000,
    "picture_steps": 2000,
}
"""The defaults that go with the default encoder for continuous actions."""


class TrainingSettings(combine_settings(ENCODERS, DYNAMICS, COSTS), EncoderSettings):  # type: ignore[misc]
    """The choice of components, the data budget and each stage's number of updates."""

    representation: Annotated[str, AfterValidator(ENCODERS.check_name)] = "default"
    """The encoder, and with it the training stages."""
    predictor: Annotated[str, AfterValidator(DYNAMICS.check_name)] = "mlp"
    """The dynamics model, for continuous actions."""
    cost: Annotated[str, AfterValidator(COSTS.check_name)] | None = None
    """For continuous actions. The default is reward if there are rewards and no goal, else goal."""
    frames: int = Field(10_000, ge=MIN_FRAMES_PER_ITERATION, le=200_000)
    """Frames to collect from a simulator, over all iterations."""
    rounds: int = Field(1, ge=1, le=100)
    """Collect-then-train iterations. The first collects at random, the rest with the planner."""
    episode: int | None = Field(None, ge=10, le=5000)
    """Control steps per collected episode. The default is 20 at random and 100 with the planner."""
    joint_steps: int = Field(3000, ge=1)
    """Updates of the encoder, together with the dynamics model."""
    dynamics_steps: int = Field(8000, ge=1)
    """Further updates of the dynamics model alone."""
    reward_steps: int = Field(5000, ge=1)
    """Updates of the reward model."""
    value_steps: int = Field(9000, ge=1)
    """Updates of the terminal value."""
    policy_steps: int = Field(50_000, ge=1)
    """Updates of the policy and its critic, with the cost actor_critic."""
    picture_steps: int = Field(3500, ge=1)
    """Updates of the decoder, whose reconstruction error detects out-of-distribution images."""

    @model_validator(mode="before")
    @classmethod
    def _drop_removed_keys(cls, content: Any) -> Any:
        """Stored rig files and models may have them."""
        if not isinstance(content, dict):
            return content
        return {key: value for key, value in content.items() if key not in REMOVED_KEYS}

    @model_validator(mode="after")
    def _check_frame_count(self) -> Self:
        min_count = self.rounds * self.min_iteration_frames
        if self.frames < min_count:
            raise ValueError(
                f"{self.rounds} round(s) need at least {min_count} frames, got {self.frames}"
            )
        return self

    @property
    def min_iteration_frames(self) -> int:
        return max(MIN_FRAMES_PER_ITERATION, self.episode or 0)

    @property
    def random_frame_count(self) -> int:
        """The frames of an online training that are collected before there is a policy."""
        return max(int(RANDOM_FRACTION * self.frames), self.min_iteration_frames)

    @property
    def planned_episode_length(self) -> int:
        return self.episode or PLANNED_EPISODE_LENGTH

    def get_encoder_entry(self, action_space: ActionSpace) -> EncoderComponent:
        return ENCODERS.get_entry(self.representation, action_space)

    def get_dynamics_entry(self, action_space: ActionSpace) -> Component:
        required = self.get_encoder_entry(action_space).dynamics
        return DYNAMICS.get_entry(required or self.predictor, action_space)

    def get_cost_entry(self, action_space: ActionSpace, name: str | None) -> CostComponent:
        required = self.get_encoder_entry(action_space).cost
        return COSTS.get_entry(required or name, action_space)

    def check_components(self, action_space: ActionSpace) -> None:
        """Raises ValueError unless the components suit `action_space` and accept the values."""
        if self.cost:
            COSTS.get_entry(self.cost, action_space)
        encoder = self.get_encoder_entry(action_space)
        dynamics = self.get_dynamics_entry(action_space)
        cost = self.get_cost_entry(action_space, self.cost)
        if cost.dynamics not in (None, dynamics.name):
            raise ValueError(f"training.cost '{cost.name}' needs predictor '{cost.dynamics}'")
        if self.cost and (self.cost == "actor_critic") != encoder.is_online:
            raise ValueError(
                "training.cost 'actor_critic' and representation 'pca' need each other"
            )
        if dynamics.name == "planar" and not encoder.has_keypoints:
            raise ValueError("training.predictor 'planar' needs representation keypoints or shapes")
        for entry in (encoder, dynamics, cost):
            entry.settings.check_values(self)
