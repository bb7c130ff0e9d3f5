"""Push-T by goal image, on the physics and the renderer of the public `gym-pusht` environment."""

import math
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from larp_ros.config.base import LarpError
from larp_ros.data.preprocessing import Image
from larp_ros.data.signals import Floats
from larp_ros.tasks.base import Task

PERIOD = 0.1
"""Seconds per control step."""
IMAGE_SIZE = 224
ACTION_SCALE = 100
"""Pixels from the pusher to its servo's target, at an action of 1. The table has 512 a side."""
TARGET_RANGE = (20, 492)
"""Pixels. It keeps the pusher inside the walls."""
TABLE_RANGE = (5, 506)
"""Pixels, of the walls' center lines."""
POSITION_TOLERANCE = 20
"""Pixels, on the norm of the pusher's and the block's errors together."""
ANGLE_TOLERANCE = math.radians(20)
MAX_GOAL_STEPS = 200
MAX_LEAD_STEPS = 30
"""Of the reference trajectory, before the episode's start."""
WAYPOINT_RANGE = 80
"""Pixels from the block's center, on each axis."""
WAYPOINT_STEP_RANGE = (4, 16)
REFERENCE_ACTION_RANGE = (0.1, 0.4)


def are_poses_close(pose: Floats, other: Floats) -> bool:
    """A pose is any positions in pixels, and then the block's angle in radians."""
    angle_error = abs(math.remainder(pose[-1] - other[-1], math.tau))
    return math.dist(pose[:-1], other[:-1]) < POSITION_TOLERANCE and angle_error < ANGLE_TOLERANCE


class PushT(Task):
    """An action is the offset of the pusher's target from its position. There is no reward.

    `info["goal"]` is the goal image. With `goal_steps`, the start and the goal lie that many steps
    apart on a reference trajectory of random pushes. Without, they are two independent resets.
    """

    metadata = Task.metadata | {"render_fps": round(1 / PERIOD)}
    period = PERIOD
    dwell_time = 0.0
    motor_count = 2
    interface = "velocity"
    joint_names = ["pusher_x", "pusher_y", "block_x", "block_y", "block_angle"]

    def __init__(self, goal_steps: int = 0, render_mode: str | None = None) -> None:
        try:
            from gym_pusht.envs import PushTEnv
        except ImportError as error:
            raise LarpError(
                f"Push-T needs gym-pusht ({error}); see the extra 'pusht' in docs/install.md"
            ) from None
        if not isinstance(goal_steps, int) or not 0 <= goal_steps <= MAX_GOAL_STEPS:
            raise LarpError(f"goal_steps must be from 0 to {MAX_GOAL_STEPS}, got {goal_steps!r}")
        self.render_mode = render_mode
        self._goal_steps = goal_steps
        self._env = PushTEnv("state", observation_width=IMAGE_SIZE, observation_height=IMAGE_SIZE)
        self.action_space = gymnasium.spaces.Box(-1, 1, (2,))
        self.observation_space = gymnasium.spaces.Box(0, 255, (IMAGE_SIZE, IMAGE_SIZE, 3), np.uint8)

    @property
    def must_move_block(self) -> bool:
        """Whether the block alone is outside the tolerances of its goal."""
        return not are_poses_close(self._env.get_obs()[2:], self.goal_pose[2:])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Image, dict[str, Any]]:
        super().reset(seed=seed)
        actions = None
        while actions is None:
            start_seed, goal_seed = self.np_random.integers(2**32, size=2).tolist()
            self._env.reset(seed=start_seed if self._goal_steps else goal_seed)
            lead_count = int(self.np_random.integers(MAX_LEAD_STEPS)) if self._goal_steps else 0
            actions = self._run_reference(lead_count + self._goal_steps)
        self.goal_pose = self._env.get_obs()
        self._goal_image = self.render()
        self._env.reset(seed=start_seed)
        for action in actions[:lead_count]:
            self._apply_action(action)
        return self.render(), self._get_info()

    def step(self, action: NDArray[np.floating]) -> tuple[Image, float, bool, bool, dict[str, Any]]:
        action = np.ravel(action)
        if action.shape != (2,) or not np.isfinite(action).all():
            raise LarpError(f"action must be 2 finite numbers, got {action}")
        self._apply_action(action)
        return self.render(), 0.0, False, False, self._get_info()

    def render(self) -> Any:
        """The environment's observation. Its own `render` would also draw the last action."""
        self._env.obs_type = "pixels"
        image = self._env.get_obs()
        self._env.obs_type = "state"
        return image

    def _apply_action(self, action: Floats) -> None:
        target = self._env.get_obs()[:2] + ACTION_SCALE * np.clip(action, -1, 1)
        self._env.step(target.clip(*TARGET_RANGE))

    def _run_reference(self, step_count: int) -> list[Floats] | None:
        """Move the pusher between random waypoints around the block.

        Returns the actions, or None if the pusher, which nothing stops, forced it into a wall.
        """
        rng = self.np_random
        actions: list[Floats] = []
        while len(actions) < step_count:
            block = self._env.block
            center = np.array(block.local_to_world(block.center_of_gravity))
            waypoint = center + rng.uniform(-WAYPOINT_RANGE, WAYPOINT_RANGE, 2)
            speed = rng.uniform(*REFERENCE_ACTION_RANGE)
            for _ in range(min(int(rng.integers(*WAYPOINT_STEP_RANGE)), step_count - len(actions))):
                offset = (waypoint - self._env.get_obs()[:2]) / ACTION_SCALE
                actions.append(offset * speed / max(math.hypot(*offset), speed))
                self._apply_action(actions[-1])
                corners = self._env.get_keypoints(block.shapes)
                if corners.min() < TABLE_RANGE[0] or corners.max() > TABLE_RANGE[1]:
                    return None
        return actions

    def _get_info(self) -> dict[str, Any]:
        pose = self._env.get_obs()
        is_success = are_poses_close(pose, self.goal_pose)
        return {"state": pose, "is_success": is_success, "goal": self._goal_image}
