"""Viewpoint-matching episodes, by the LARP paper's protocol."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from larp_ros.data.preprocessing import Image
from larp_ros.tasks.base import Task

TRAINING_SEED_OFFSET = 2**31
"""Added to the seeds of a baseline's training episodes, so that evaluation never repeats one."""


class GoalPolicy(Protocol):
    """A policy that is conditioned on a goal image."""

    def reset(self) -> None: ...
    def set_goal(self, image: Image) -> None: ...
    def act(self, image: Image) -> Any: ...


@dataclass(frozen=True)
class MatchingResult:
    success: bool
    """Whether the policy reached the goal view in fewer than twice the optimal number of moves."""
    final_offset: list[int]
    """Final viewpoint minus goal viewpoint: azimuth, elevation and lighting indices."""
    step_count: int
    episode_return: float


def evaluate_matching(policy: GoalPolicy, task: Task, seeds: Iterable[int]) -> list[MatchingResult]:
    """Run one episode for each seed."""
    results = []
    for seed in seeds:
        image, info = task.reset(seed=seed)
        policy.reset()
        policy.set_goal(info["goal"])
        rewards = []
        is_done = False
        while not is_done:
            image, reward, is_terminated, is_truncated, info = task.step(policy.act(image))
            is_done = is_terminated or is_truncated
            rewards.append(float(reward))
        offset = [final - goal for final, goal in zip(info["view"], info["goal_view"], strict=True)]
        results.append(MatchingResult(info["is_success"], offset, len(rewards), sum(rewards)))
    return results


def evaluate_successes(policy: GoalPolicy, task: Task, seeds: Iterable[int]) -> list[bool]:
    """Return only the success flags of `evaluate_matching`."""
    return [result.success for result in evaluate_matching(policy, task, seeds)]
