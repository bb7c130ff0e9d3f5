"""The whole controller in one object, for scripts and evaluation."""

from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from larp_ros.config.base import LarpError
from larp_ros.config.command import Command
from larp_ros.config.metadata import ModelMetadata
from larp_ros.config.planning import PlannerSettings
from larp_ros.config.rig import load_rig
from larp_ros.control.action_spaces import CONTROL_COMPONENTS
from larp_ros.control.gate import STALE_PERIODS
from larp_ros.control.limits import (
    clip_to_range,
    describe_unreachable_pose,
    get_stop_command,
    is_valid_command,
    limit_command,
)
from larp_ros.control.overrides import ParameterOverrides
from larp_ros.control.start_pose import estimate_start_pose
from larp_ros.data.observation import Images, Observation
from larp_ros.data.signals import Floats
from larp_ros.data.state import Context
from larp_ros.export.runtime import RuntimeModel
from larp_ros.planners import make_planner


class Agent:
    """Call `act` once in each control step, and apply what it returns."""

    def __init__(
        self,
        model: RuntimeModel,
        planning: PlannerSettings,
        delay: float | None = None,
        limits: Command | None = None,
    ) -> None:
        """`limits` are the rig's. The default is those stored with the model."""
        metadata = model.metadata
        self.model = model
        self._delay = delay
        self._limits = limits or metadata.limits
        self._components = CONTROL_COMPONENTS[metadata.command.action_space]
        self._overrides = ParameterOverrides(metadata)
        self._uses_goal = metadata.uses_goal
        self._goal_latent: Floats = np.array(metadata.goal_latent)
        self.planner = make_planner(model, planning, self._limits or metadata.command)
        self.reset()

    @classmethod
    def load(
        cls,
        name: str | Path,
        delay: float | None = None,
        rig: str | Path | None = None,
        **planning: object,
    ) -> Self:
        """Load a saved model.

        Args:
            name: A shipped model, or a model's directory.
            delay: Seconds from a command to its first image. By default, a model that was
                trained for a range of delays estimates it, and any other uses its own.
            rig: A rig file, whose command limits replace those stored with the model.
            planning: Planner settings, such as `planner="shooting"`.
        """
        model = RuntimeModel(name)
        limits = None
        if rig:
            config = load_rig(rig)
            model.metadata.check_compatibility(config)
            limits = config.command
        settings = model.metadata.planning.model_dump() | planning
        return cls(model, PlannerSettings.parse(settings, "Agent.load"), delay, limits)

    def reset(self) -> None:
        """Start an episode. The estimates restart; the set properties and the goal stay."""
        self.estimator = self._components.estimator_class(self.model, self._delay, 0.0)
        self.planner.reset()
        self._step_count = 0
        self._last_command: list[float] | None = None

    def set_property(self, name: str, value: float | str) -> None:
        """A number, "auto" to estimate the property from the motion, or "cue" from the image."""
        self._overrides.set_value(name, value)

    def set_goal(self, image: Images, allow_unfamiliar: bool = False) -> None:
        """Seek the pose in an image from the same camera, or in such images by camera name.

        An image that is out of distribution raises LarpError, unless `allow_unfamiliar`.
        """
        self._goal_latent = self.model.encode_goal(image, allow_unfamiliar)

    @property
    def metadata(self) -> ModelMetadata:
        return self.model.metadata

    @property
    def properties(self) -> dict[str, float]:
        """The value in use for each property, whether set or estimated."""
        values = self.estimator.parameter_estimator.resolve(self._get_overrides()).properties
        return dict(zip(self.model.metadata.properties, values.tolist(), strict=True))

    @property
    def estimates(self) -> dict[str, tuple[float, float]]:
        """Each property's estimate and its standard deviation, whatever value was set."""
        estimator = self.estimator.parameter_estimator
        pairs = zip(estimator.values.tolist(), estimator.deviations.tolist(), strict=True)
        return dict(zip(self.model.metadata.properties, pairs, strict=True))

    @property
    def actuator_estimates(self) -> dict[str, tuple[float, float]]:
        """The `delay` (s), the `motor_gain` and the `dead_band`, each with its deviation."""
        return self.estimator.parameter_estimator.resolve(self._get_overrides()).summary

    @property
    def warnings(self) -> list[str]:
        """Any failed validation, and each set property that the motion contradicts."""
        failure = self.model.metadata.validation_failure
        warnings = self.estimator.parameter_estimator.describe_disagreements(self._get_overrides())
        return [failure, *warnings] if failure else warnings

    @property
    def arrived(self) -> bool:
        """Whether the last images matched the goal. For discrete actions, skip the move if so."""
        return self.estimator.has_arrived

    def encode_observation(self, image: Images, joint_positions: ArrayLike | None = None) -> Floats:
        """The latent, shape (latent_size,). The agent's state does not change."""
        if joint_positions is None:
            return self.model.encode_image(image)
        return self.model.encode_observation(_create_observation(image, joint_positions)).latent

    def act(self, image: Images | None, joint_positions: ArrayLike | None = None) -> Any:
        """Plan one control step.

        Args:
            image: uint8, shape (height, width, channels), or such images by camera name. None is
                a lost frame: the model bridges a few, and then the stop command follows.
            joint_positions: Shape (motor_count,). A position interface starts each episode from
                them, or else from the pose that the model estimates from the first image. A model
                that observes joints needs them with each image, in the order of its training.

        Returns:
            The command, shape (motor_count,). For discrete actions, the index of a move: 0 and 1
            step the first axis up and down, 2 and 3 the second, and so on.
        """
        limits = self._limits
        if not limits:
            raise LarpError(
                "this fine-tuned model of format 3 does not store its rig's command limits; load "
                'it with Agent.load(model, rig="rig.yaml")'
            )
        if self._uses_goal and not len(self._goal_latent):
            raise LarpError("this model was trained with no goal image; call set_goal first")
        now = self._step_count * self.model.metadata.period
        observation = _create_observation({} if image is None else image, joint_positions, now)
        if observation.images:
            self._add_observation(observation)
        if self._last_command is None:
            self._last_command = self._find_start_command(limits, observation)
            self.estimator.set_initial_command(self._last_command)
        command = _to_float32(self._plan_command(limits, self._last_command, now), limits)
        action = self._components.to_action(command)
        self._last_command = command.tolist()
        self.estimator.add_command(now, command.astype(float))
        self._step_count += 1
        return action

    def _get_overrides(self) -> Floats:
        """Each parameter's set value or cue, and NaN for each that is to be estimated."""
        return self._overrides.get_parameters(self.estimator.encoder_output.cues)

    def _add_observation(self, observation: Observation) -> None:
        output = self.model.encode_observation(observation)
        context = Context(self._overrides.get_parameters(output.cues), self._goal_latent)
        self.estimator.add_observation(observation.stamp, output, context)

    def _plan_command(self, limits: Command, previous: list[float], now: float) -> list[float]:
        """The planned command within `limits`, or the stop command if there is no plan."""
        estimator = self.estimator
        period = self.model.metadata.period
        if now - estimator.latest_time >= STALE_PERIODS * period or not estimator.is_settled:
            return get_stop_command(limits, previous)
        state = estimator.estimate_state(now)
        self.planner.set_actuator(estimator.actuator)
        plan = self.planner.plan(state, estimator.context)
        estimator.update_parameters()
        if plan is None:
            return get_stop_command(limits, previous)
        action = self.planner.select_action(plan, state)
        self.planner.prepare()
        return limit_command(limits, action.tolist(), previous, period)

    def _find_start_command(self, limits: Command, observation: Observation) -> list[float]:
        if not limits.is_positional:
            return limits.safe_command
        is_pose = len(self.model.metadata.observed_joints) in (0, limits.motor_count)
        if observation.joint_positions is not None and is_pose:
            pose = observation.joint_positions.tolist()
            if not is_valid_command(limits, pose):
                raise LarpError(
                    f"joint_positions must be {limits.motor_count} finite number(s), got {pose}"
                )
            if fault := describe_unreachable_pose(limits, pose, self.model.metadata.period):
                raise LarpError(fault)
        elif observation.images:
            latent = self.estimator.encoder_output.latent
            pose = estimate_start_pose(self.model, latent, self.estimator.context).tolist()
        else:
            raise LarpError("the first call of an episode needs an image or joint_positions")
        return clip_to_range(limits, pose)


def _create_observation(
    images: Images, joint_positions: ArrayLike | None, stamp: float = 0.0
) -> Observation:
    positions = None if joint_positions is None else np.asarray(joint_positions, float).ravel()
    return Observation.from_images(images, positions, stamp)


def _to_float32(command: list[float], limits: Command) -> Floats:
    """Rounded inwards at the ends of the range: the float32 nearest to 0.3 is above 0.3."""
    action = np.array(command, np.float32)
    action = np.where(action > np.array(limits.high), np.nextafter(action, -np.inf), action)
    return np.where(action < np.array(limits.low), np.nextafter(action, np.inf), action)
