"""An adapter from any Gymnasium environment with `rgb_array` rendering to a task."""

import difflib
import math
import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from larp_ros.config.base import LarpError
from larp_ros.data.preprocessing import Image
from larp_ros.tasks.base import DEFAULT_PERIOD, Task
from larp_ros.tasks.gymnasium_spaces import ActionAdapter, convert_frame
from larp_ros.tasks.rendering import Camera, configure_fast_rendering, mujoco

# pygame, which renders Gymnasium's classic tasks, then needs no display or audio device.
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
os.environ.setdefault("SDL_AUDIODRIVER", "dummy")


class GymnasiumTask(Task):
    """Uses the environment's rendered images and rewards, and discards its observations.

    After termination the image is constant and the reward is zero, so the return equals
    Gymnasium's. An image in the `info["goal"]` of `reset` is the episode's goal.
    """

    def __init__(
        self, env_id: str, camera: str | None, period: float | None, options: dict[str, Any]
    ) -> None:
        self._env_id = env_id
        self._env = _make_env(env_id, options)
        time_step = self._get_time_step()
        self._action_repeat = max(round((period or time_step) / time_step), 1)
        self.period = self._action_repeat * time_step
        self._camera = None
        self._frame_shape: tuple[int, ...] | None = None
        if max_step_count := gymnasium.spec(self.simulator.spec.id).max_episode_steps:
            self.episode_length = math.ceil(max_step_count / self._action_repeat)
        self._action_adapter = ActionAdapter(env_id, self._env.action_space)
        self.action_space = self._action_adapter.box
        self.is_integer = self._action_adapter.is_integer
        self.motor_count = self._action_adapter.box.shape[0]
        if camera:
            if not isinstance(getattr(self.simulator, "model", None), mujoco.MjModel):
                raise LarpError(f"{env_id} is not a MuJoCo environment; remove simulator.camera")
            configure_fast_rendering(self.simulator.model)
            self._camera = Camera(self.simulator.model, camera)

    @property
    def simulator(self) -> Any:
        return self._env.unwrapped

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Image, dict[str, Any]]:
        with _report_errors(self._env_id, "reset() -> (observation, info)"):
            _, info = self._env.reset(seed=seed, options=options)
            task_info = _convert_info(info)
        self._is_terminated = False
        image = self.render()
        goal = info.get("goal")
        is_image = isinstance(goal, np.ndarray) and goal.shape[:2] == image.shape[:2]
        self._goal_info = {"goal": convert_frame(self._env_id, goal)} if is_image else {}
        return image, task_info | self._goal_info

    def step(self, action: NDArray[np.floating]) -> tuple[Image, float, bool, bool, dict[str, Any]]:
        total_reward = 0.0
        info: dict[str, Any] = {}
        env_action = self._action_adapter.convert_command(np.ravel(action))
        signature = "step() -> (observation, reward, terminated, truncated, info)"
        with _report_errors(self._env_id, signature):
            for _ in range(self._action_repeat):
                if not self._is_terminated:
                    _, reward, terminated, _, info = self._env.step(env_action)
                    total_reward += np.asarray(reward, float).item()
                    self._is_terminated = bool(terminated)
            task_info = _convert_info(info) | self._goal_info
        if not math.isfinite(total_reward):
            raise LarpError(
                f"{self._env_id}: step() returned the reward {total_reward}; it must be finite"
            )
        return self.render(), total_reward, self._is_terminated, False, task_info

    def render(self) -> Any:
        if self._camera:
            return self._camera.capture(self.simulator.data)
        with _report_errors(self._env_id, "render()"):
            image = convert_frame(self._env_id, self._env.render())
        self._frame_shape = self._frame_shape or image.shape
        if image.shape != self._frame_shape:
            raise LarpError(
                f"{self._env_id}: render() changed shape from {self._frame_shape} to {image.shape}"
            )
        return image

    def close(self) -> None:
        if self._camera:
            self._camera.close()
        self._env.close()

    def _get_time_step(self) -> float:
        """Return the environment's `dt` in seconds, or else the period of its `render_fps`."""
        seconds = getattr(self.simulator, "dt", None)
        if isinstance(seconds, Real) and float(seconds) > 0:
            return float(seconds)
        frame_rate = self._env.metadata.get("render_fps")
        return 1 / frame_rate if frame_rate else DEFAULT_PERIOD


@contextmanager
def _report_errors(env_id: str, call: str) -> Iterator[None]:
    """Convert an exception in a user's environment to a LarpError with its file and line."""
    try:
        yield
    except LarpError:
        raise
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise LarpError(
            f"{env_id}: {call} failed at {frame.filename}:{frame.lineno} with "
            f"{type(error).__name__}: {error}"
        ) from error


def _convert_info(info: dict[str, Any]) -> dict[str, Any]:
    return {"state": np.zeros(0), "is_success": bool(info.get("is_success"))}


def _make_env(env_id: str, options: dict[str, Any]) -> gymnasium.Env[Any, Any]:
    with _report_errors(env_id, "gymnasium.make(render_mode='rgb_array')"):
        try:
            env = gymnasium.make(
                env_id,
                max_episode_steps=-1,
                disable_env_checker=True,
                **options | {"render_mode": "rgb_array"},
            )
        except gymnasium.error.UnregisteredEnv:
            valid_ids = list(gymnasium.registry)
            valid_ids.sort(key=lambda name: -difflib.SequenceMatcher(None, name, env_id).ratio())
            raise LarpError(
                f"unknown simulator '{env_id}'; valid ids: {', '.join(valid_ids)}"
            ) from None
        if not isinstance(env.action_space, gymnasium.Space):
            raise LarpError(f"{env_id}: action_space is {env.action_space!r}, not a Space")
    if "rgb_array" not in env.metadata.get("render_modes", []):
        raise LarpError(f"{env_id} cannot render images: its render_modes lack 'rgb_array'")
    return env
