"""The episodes and success rule of run_rig.py, whose `evaluate_model` accepts only a model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bench.lab.external import LabRig
from larp_ros.data.signals import Floats

EPISODE_COUNT = 20
FIRST_GOAL_SEED = 1000
FIRST_START_SEED = 2000


class Goal(NamedTuple):
    image: NDArray[np.uint8]
    position: Floats
    """The argument of `rig.get_error`."""
    configuration: Floats
    """MuJoCo's `qpos` in the image."""


def reset_episode(rig: LabRig, episode_index: int) -> Goal:
    """Reset `rig` to the episode's initial state, and return the episode's goal."""
    image, position = rig.sample_goal(FIRST_GOAL_SEED + episode_index)
    goal = Goal(image, position, rig.data.qpos.copy())
    rig.reset(FIRST_START_SEED + episode_index)
    return goal


def get_step_count(rig: LabRig) -> int:
    return rig.episode_seconds * rig.rate


def compute_final_error(rig: LabRig, step_errors: Sequence[float]) -> float:
    """Return the largest error in the last `rig.hold_seconds` of an episode."""
    return max(step_errors[-rig.hold_seconds * rig.rate :])


def summarize_errors(rig: LabRig, final_errors: Sequence[float]) -> dict[str, float]:
    return {
        "episodes": len(final_errors),
        "success_rate": float(np.mean(np.array(final_errors) < rig.tolerance)),
        "median_error": round(float(np.median(final_errors)), 4),
        "max_error": round(max(final_errors), 4),
        "tolerance": rig.tolerance,
    }
