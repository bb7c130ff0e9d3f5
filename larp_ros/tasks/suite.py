"""The DeepMind Control Suite, rendered from each scene's first camera."""

import math
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from larp_ros.config.base import get_choice
from larp_ros.data.preprocessing import Image
from larp_ros.tasks.base import Task
from larp_ros.tasks.rendering import Camera, configure_fast_rendering

SUITE_EPISODE_LENGTH = 1000
"""Steps per episode in dm_control, before action repeat."""
MIN_SUCCESS_REWARD = 0.9
"""Mean reward per dm_control step at which a control step counts as at the goal."""


class Suite(Task):
    """Each action is applied for `repeat` dm_control steps, whose rewards are summed."""

    def __init__(
        self, task: str = "cartpole-swingup", repeat: int = 4, render_mode: str | None = None
    ) -> None:
        from dm_control import suite

        tasks = {"-".join(pair): pair for pair in suite.ALL_TASKS}
        self._env = suite.load(*get_choice(tasks, task, "dm_control task"))
        self.render_mode = render_mode
        self._action_repeat = repeat
        self.model = self._env.physics.model.ptr
        self.data = self._env.physics.data.ptr
        configure_fast_rendering(self.model)
        self._camera = Camera(self.model, self.model.camera(0).name)
        self.motor_count = self.model.nu
        self.period = repeat * self._env.control_timestep()
        self.episode_length = math.ceil(SUITE_EPISODE_LENGTH / repeat)
        spec = self._env.action_spec()
        self.action_space = gymnasium.spaces.Box(
            *np.array([spec.minimum, spec.maximum], np.float32)
        )
        self.observation_space = gymnasium.spaces.Box(0, 255, self._camera.shape, np.uint8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Image, dict[str, Any]]:
        super().reset(seed=seed)
        self._env.task.random.seed(self.np_random.integers(2**32))
        self._time_step = self._env.reset()
        return self.render(), self._get_info(0)

    def step(self, action: NDArray[np.floating]) -> tuple[Image, float, bool, bool, dict[str, Any]]:
        """As in dm_control, the time limit truncates the episode, and only LQR terminates."""
        reward = 0.0
        for _ in range(self._action_repeat):
            if not self._time_step.last():  # dm_control would start a new episode.
                self._time_step = self._env.step(np.ravel(action))
                reward += float(self._time_step.reward)
        is_terminated = bool(self._time_step.last() and self._time_step.discount == 0)
        is_truncated = self._time_step.last() and not is_terminated
        return self.render(), reward, is_terminated, is_truncated, self._get_info(reward)

    def render(self) -> Any:
        return self._camera.capture(self.data)

    def close(self) -> None:
        self._camera.close()

    def _get_info(self, reward: float) -> dict[str, Any]:
        is_success = bool(reward >= MIN_SUCCESS_REWARD * self._action_repeat)
        return {"state": np.zeros(0), "is_success": is_success}
