"""A two-link arm pushes an irregular ball to a goal position on a table."""

import copy
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from larp_ros.config.properties import Property
from larp_ros.data.preprocessing import Image
from larp_ros.tasks.physics import MujocoTask
from larp_ros.tasks.rendering import mujoco

PERIOD = 0.1
"""Seconds per control step."""
GOAL_TOLERANCE = 0.05
"""Meters from the goal within which the ball is at the goal."""
WORKSPACE_HALF_WIDTH = 0.3
"""Half the side of the square that confines the finger, in meters."""
SPAWN_HALF_WIDTH = 0.18
"""Half the side of the square in which the ball and the goal are sampled, in meters."""
MIN_GOAL_DISTANCE = 0.10
"""Smallest initial distance between the ball and the goal, in meters."""
MAX_GOAL_DISTANCE = 0.25
"""Largest initial distance between the ball and the goal, in meters."""
MIN_FINGER_DISTANCE = 0.07
"""Smallest initial distance between the centers of the finger and the ball, in meters."""
BALL_HEIGHT = 0.042
"""Initial height of the ball's center, in meters."""
FINGER_COST_WEIGHT = 0.2
"""Weight of the finger-to-ball distance in the reward, relative to the ball-to-goal distance."""
MASS_RANGE = Property(low=0.1, high=2.0, default=0.5, unit="kg")
"""The masses that the color cue spans: from a wooden ball to a steel one."""
YELLOW = np.array([1.0, 0.85, 0.1, 1])
BLUE = np.array([0.1, 0.25, 1.0, 1])


class Push(MujocoTask):
    """An action is the finger's planar velocity, in m/s.

    The reward is minus the weighted sum of the ball-to-goal and finger-to-ball distances. With
    `cue`, the ball's color goes from yellow to blue as its mass increases. Without it, the color
    is fixed at the midpoint.

    With `goal_image` there is no mark on the table and no reward. `info["goal"]` then shows the
    ball at its goal, and the finger anywhere.
    """

    scene = "push.xml"
    metadata = MujocoTask.metadata | {"render_fps": round(1 / PERIOD)}
    period = PERIOD
    dwell_time = 0.0
    property_ranges = {"mass": MASS_RANGE.replace_fields(low=0.02, high=5.0)}

    def __init__(
        self,
        cue: bool = True,
        render_mode: str | None = None,
        goal_image: bool = False,
        **properties: float,
    ) -> None:
        self._has_cue = cue
        self._goal_image: Image | None = None
        self._has_reward = not goal_image
        super().__init__(render_mode, **properties)
        self.joint_names += ["ball_x", "ball_y", "goal_x", "goal_y"]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Image, dict[str, Any]]:
        image, _ = super().reset(seed=seed, options=options)
        if not self._has_reward:
            self._goal_image = self._render_goal_arrangement()
        return image, self._get_info()

    def solve_ik(self, finger_position: NDArray[np.float64]) -> tuple[float, float]:
        """Return the shoulder and elbow angles, in radians, for a finger position (x, y)."""
        x, y = finger_position - self.model.body("upper").pos[:2]
        link_length = self.model.body("fore").pos[0]
        half_elbow_angle = math.acos(math.hypot(x, y) / (2 * link_length))
        return math.atan2(y, x) - half_elbow_angle, 2 * half_elbow_angle

    @property
    def _finger_position(self) -> NDArray[np.float64]:
        return self.data.site("finger").xpos[:2]

    @property
    def _ball_position(self) -> NDArray[np.float64]:
        return self.data.joint("ball").qpos[:2]

    @property
    def _goal_position(self) -> NDArray[np.float64]:
        return self.data.mocap_pos[0, :2]

    @property
    def _goal_distance(self) -> float:
        return math.dist(self._ball_position, self._goal_position)

    def _render_goal_arrangement(self) -> Image:
        finger = goal = self._goal_position
        while math.dist(goal, finger) <= MIN_FINGER_DISTANCE:
            finger = self.np_random.uniform(-WORKSPACE_HALF_WIDTH, WORKSPACE_HALF_WIDTH, 2)
        data = copy.copy(self.data)
        data.qpos[:4] = [*self.solve_ik(finger), *goal]
        return self._camera.capture(data)

    def _configure_model(self) -> None:
        self.model.geom_rgba[self.model.body("goal").geomadr, 3] = self._has_reward

    def _get_info(self) -> dict[str, Any]:
        return super()._get_info() | ({} if self._has_reward else {"goal": self._goal_image})

    def _get_joint_state(self) -> NDArray[np.float64]:
        ball_state = [self._ball_position, self.data.joint("ball").qvel[:2]]
        goal_state = [self._goal_position, np.zeros(2)]
        return np.hstack([super()._get_joint_state(), ball_state, goal_state])

    def _apply_properties(self, **properties: float) -> None:
        mass = properties["mass"]
        body = self.model.body("ball")
        body.mass = mass
        body.inertia = 0.4 * mass * self.model.geom("ball").size[0] ** 2  # A solid sphere.
        blue_fraction = np.clip(MASS_RANGE.normalize(mass), 0, 1) if self._has_cue else 0.5
        color = YELLOW + blue_fraction * (BLUE - YELLOW)
        self.model.geom_rgba[self.model.geom_bodyid == body.id] = color

    def _sample_initial_state(self) -> NDArray[np.float64]:
        rng = self.np_random
        while True:
            ball, goal = rng.uniform(-SPAWN_HALF_WIDTH, SPAWN_HALF_WIDTH, (2, 2))
            finger = rng.uniform(-WORKSPACE_HALF_WIDTH, WORKSPACE_HALF_WIDTH, 2)
            is_goal_in_range = MIN_GOAL_DISTANCE <= math.dist(ball, goal) <= MAX_GOAL_DISTANCE
            if is_goal_in_range and math.dist(ball, finger) > MIN_FINGER_DISTANCE:
                break
        self.data.mocap_pos[0, :2] = goal
        quaternion = rng.normal(size=4)
        quaternion /= np.linalg.norm(quaternion)
        positions = [*self.solve_ik(finger), *ball, BALL_HEIGHT, *quaternion]
        return np.r_[positions, np.zeros(self.model.nv)]

    def _simulate_step(self) -> float:
        # Like an arm's driver, limit the velocity so that the finger stays in its workspace.
        bounds = np.array([[-WORKSPACE_HALF_WIDTH], [WORKSPACE_HALF_WIDTH]])
        min_velocity, max_velocity = (bounds - self._finger_position) / (2 * PERIOD)
        self.data.ctrl = np.clip(self.data.ctrl, min_velocity, max_velocity)
        mujoco.mj_step(self.model, self.data, round(PERIOD / self.model.opt.timestep))
        finger_distance = math.dist(self._finger_position, self._ball_position)
        cost = self._goal_distance + FINGER_COST_WEIGHT * finger_distance
        return -cost if self._has_reward else 0.0

    def _is_at_goal(self) -> bool:
        return self._goal_distance <= GOAL_TOLERANCE
