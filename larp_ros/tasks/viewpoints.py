"""LARP's viewpoint-matching task, independent of the source of its images."""

from abc import abstractmethod
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from larp_ros.config.base import LarpError
from larp_ros.data.lattice import create_move_commands
from larp_ros.data.norb import AZIMUTH_COUNT, ELEVATION_COUNT, LIGHTING_COUNT, VIEW_COUNTS
from larp_ros.data.preprocessing import Image
from larp_ros.tasks.base import Task

Viewpoint = tuple[int, int, int]
"""The indices of azimuth, elevation and lighting."""

AZIMUTH_STEP = 20
"""Degrees between adjacent azimuths."""
ELEVATION_STEP = 5
"""Degrees between adjacent elevations."""
MIN_ELEVATION = 30
"""Degrees of elevation at index 0."""
MOVE_BUDGET_FACTOR = 2
"""Success requires fewer moves than this multiple of the shortest path's length."""


def compute_joint_angles(viewpoint: Viewpoint) -> NDArray[np.float64]:
    """Return the azimuth and the elevation, in radians."""
    azimuth, elevation, _ = viewpoint
    return np.radians([AZIMUTH_STEP * azimuth, MIN_ELEVATION + ELEVATION_STEP * elevation])


class ViewpointTask(Task):
    """Rotate an object and tilt a camera until the image equals `info["goal"]`.

    An episode terminates at the goal, and is truncated when its move budget is spent. The reward
    is the decrease in the shortest-path distance to the goal, in moves.
    """

    joint_names = ["azimuth", "elevation"]
    interface = "step"

    def __init__(
        self, image_shape: tuple[int, ...], lighting: bool, obstacles: bool, lamp: int | None
    ) -> None:
        """`lighting` adds a third axis of moves. `lamp` is a lighting index, or None for random."""
        if lamp not in (None, *range(LIGHTING_COUNT)):
            raise LarpError(f"lamp must be from 0 to {LIGHTING_COUNT - 1}, got {lamp!r}")
        self.motor_count = 3 if lighting else 2
        self._has_obstacles = obstacles
        self._lighting_index = lamp
        self._moves = create_move_commands(3)[: 2 * self.motor_count].tolist()
        self.action_space = gymnasium.spaces.Discrete(len(self._moves))
        self.observation_space = gymnasium.spaces.Box(0, 255, image_shape, np.uint8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Image, dict[str, Any]]:
        """`options` may set the `start` and the `goal`, each as a `Viewpoint`."""
        super().reset(seed=seed)
        self._sample_object()
        start, goal = self._sample_start_and_goal()
        options = options or {}
        self._viewpoint = self._validate_viewpoint(options.get("start", start))
        self._goal = self._validate_viewpoint(options.get("goal", goal))
        self._goal_distances = self._compute_goal_distances()
        if self._viewpoint not in self._goal_distances:
            raise LarpError(
                f"goal {self._goal} is unreachable from start {self._viewpoint}; without the "
                "lighting option, both need the same lighting index"
            )
        self._optimal_move_count = self._goal_distances[self._viewpoint]
        self._max_move_count = MOVE_BUDGET_FACTOR * self._optimal_move_count - 1
        self._move_count = 0
        self._goal_image = self.render_viewpoint(self._goal)
        return self.render(), self._get_info()

    def step(self, action: int) -> tuple[Image, float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise LarpError(
                f"action must be an int from 0 to {len(self._moves) - 1}, got {action!r}"
            )
        previous_distance = self._goal_distances[self._viewpoint]
        self._viewpoint = self._apply_move(self._viewpoint, self._moves[action])
        self._move_count += 1
        reward = previous_distance - self._goal_distances[self._viewpoint]
        is_terminated = self._viewpoint == self._goal
        is_truncated = not is_terminated and self._move_count >= self._max_move_count
        return self.render(), float(reward), is_terminated, is_truncated, self._get_info()

    def render(self) -> Any:
        return self.render_viewpoint(self._viewpoint)

    @abstractmethod
    def render_viewpoint(self, viewpoint: Viewpoint) -> Image:
        """Return the image of the current episode's object from `viewpoint`."""

    @abstractmethod
    def _sample_object(self) -> None: ...

    def _get_info(self) -> dict[str, Any]:
        is_within_budget = self._move_count <= self._max_move_count
        return {
            "goal": self._goal_image.copy(),
            "is_success": self._viewpoint == self._goal and is_within_budget,
            "least_steps": self._optimal_move_count,
            "view": list(self._viewpoint),
            "goal_view": list(self._goal),
            "state": np.concatenate([compute_joint_angles(self._viewpoint), np.zeros(2)]),
        }

    def _is_free(self, viewpoint: Viewpoint) -> bool:
        """The paper's obstacles are at multiples of 40 degrees azimuth and 10 degrees elevation."""
        return not self._has_obstacles or bool(viewpoint[0] % 2 or viewpoint[1] % 2)

    def _apply_move(self, viewpoint: Viewpoint, move: list[int]) -> Viewpoint:
        """Return the next viewpoint, or the same one if a limit or an obstacle blocks the move."""
        target = (
            (viewpoint[0] + move[0]) % AZIMUTH_COUNT,
            viewpoint[1] + move[1],
            (viewpoint[2] + move[2]) % LIGHTING_COUNT,
        )
        return target if 0 <= target[1] < ELEVATION_COUNT and self._is_free(target) else viewpoint

    def _validate_viewpoint(self, viewpoint: Any) -> Viewpoint:
        is_in_range = np.shape(viewpoint) == (3,) and all(
            index in range(count) for index, count in zip(viewpoint, VIEW_COUNTS, strict=True)
        )
        if not is_in_range or not self._is_free(viewpoint):
            raise LarpError(
                f"a viewpoint must be 3 ints below {VIEW_COUNTS} and not an obstacle, "
                f"got {viewpoint}"
            )
        return int(viewpoint[0]), int(viewpoint[1]), int(viewpoint[2])

    def _sample_start_and_goal(self) -> tuple[Viewpoint, Viewpoint]:
        """Sample two distinct free viewpoints, with a uniform distance along each axis."""
        rng = self.np_random
        distance_counts = [AZIMUTH_COUNT // 2 + 1, ELEVATION_COUNT, LIGHTING_COUNT // 2 + 1]
        while True:
            distances = rng.integers(distance_counts)
            distances[self.motor_count :] = 0
            lower = rng.integers(np.subtract(VIEW_COUNTS, [0, distances[1], 0]))
            if self._lighting_index is not None:
                lower[2] = self._lighting_index
            signs = [rng.choice([-1, 1]), 1, rng.choice([-1, 1])]
            upper = (lower + distances * signs) % VIEW_COUNTS
            start, goal = map(tuple, rng.permutation([lower, upper]).tolist())
            if distances.any() and self._is_free(start) and self._is_free(goal):
                return start, goal

    def _compute_goal_distances(self) -> dict[Viewpoint, int]:
        """Return the moves to the goal from each reachable viewpoint, by breadth-first search."""
        distances = {self._goal: 0}
        queue = [self._goal]
        for viewpoint in queue:
            for move in self._moves:
                neighbor = self._apply_move(viewpoint, move)
                if neighbor not in distances:
                    distances[neighbor] = distances[viewpoint] + 1
                    queue.append(neighbor)
        return distances
