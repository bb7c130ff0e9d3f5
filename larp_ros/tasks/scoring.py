"""Scoring of an episode from the simulator's ground truth."""

from dataclasses import dataclass


@dataclass
class EpisodeScore:
    rate: float
    """Control steps per second."""
    dwell_time: float = 1.0
    """Seconds at the goal that success requires."""
    step_count: int = 0
    episode_return: float = 0.0
    goal_step_count: int = 0
    """Consecutive control steps at the goal, up to the latest."""

    def add_step(self, reward: float, is_at_goal: bool) -> None:
        self.step_count += 1
        self.episode_return += reward
        self.goal_step_count = self.goal_step_count + 1 if is_at_goal else 0

    @property
    def success(self) -> bool:
        """Whether the goal was held for the last `dwell_time`, and for at least one step."""
        return self.goal_step_count >= max(self.rate * self.dwell_time, 1)
