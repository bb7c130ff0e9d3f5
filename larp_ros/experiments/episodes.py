"""Runs an agent in a simulator synchronously, without ROS."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from typing import Any, Protocol

from larp_ros.agent import Agent
from larp_ros.config.domain_shift import DomainShiftConfig
from larp_ros.data.preprocessing import Image
from larp_ros.tasks.factory import make_task
from larp_ros.tasks.plant import Plant
from larp_ros.tasks.scoring import EpisodeScore

FIRST_SEED = 10_000
"""Of a benchmark's trainings and episodes. No setting is tuned on these."""

StepCallback = Callable[[Plant, EpisodeScore], None]
"""Called after the agent selects each command, and before the plant applies it."""


def run_episodes(
    agent: Agent,
    env_id: str,
    task_options: Mapping[str, object],
    seeds: Iterable[int],
    delay_steps: int = 0,
    step_count: int | None = None,
    on_step: StepCallback = lambda *_: None,
) -> list[EpisodeScore]:
    """Create the task `env_id`, and run one episode for each seed.

    Args:
        task_options: Options and true property values of the task.
        delay_steps: Control steps before a command takes effect.
        step_count: Control steps per episode. None selects the task's episode length.
    """
    with closing(make_task(env_id, **task_options)) as task:
        plant = Plant(task, DomainShiftConfig(delay=delay_steps))
        return run_plant_episodes(agent, plant, seeds, step_count, on_step)


class Controller(Protocol):
    def reset(self) -> None: ...
    def act(self, image: Image | None) -> Any: ...


def run_plant_episodes(
    agent: Controller,
    plant: Plant,
    seeds: Iterable[int],
    step_count: int | None = None,
    on_step: StepCallback = lambda *_: None,
) -> list[EpisodeScore]:
    """Run one episode for each seed. Each starts from the plant's initial property values."""
    task = plant.task
    initial_properties = task.properties
    scores = []
    for seed in seeds:
        agent.reset()
        task.set_properties(**initial_properties)
        image: Image | None = plant.reset(seed)
        score = EpisodeScore(round(1 / task.period, 6), task.dwell_time)
        for _ in range(step_count or task.episode_length):
            command = agent.act(image)
            on_step(plant, score)
            image, reward, is_at_goal = plant.step(command)
            score.add_step(reward, is_at_goal)
        scores.append(score)
    return scores
