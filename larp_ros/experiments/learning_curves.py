"""The return of the episodes that a training collects, against its frames and its time."""

import json
import time
from pathlib import Path

from larp_ros.agent import Agent
from larp_ros.data.dataset import Dataset
from larp_ros.data.files import replace_file
from larp_ros.experiments.episodes import FIRST_SEED, run_episodes
from larp_ros.experiments.models import RigConfig, train_cached_model
from larp_ros.experiments.runner import JobResult, compute_cache_key


def evaluate_returns(
    models_directory: Path, model: str, env_id: str, episode_count: int
) -> list[float]:
    """Job: run episodes with the simulator's options that `model` was trained with."""
    agent = Agent.load(models_directory / model)
    seeds = range(FIRST_SEED, FIRST_SEED + episode_count)
    scores = run_episodes(agent, env_id, agent.model.metadata.simulator_options, seeds)
    return [score.episode_return for score in scores]


def train_with_curve(models_directory: Path, config: RigConfig, seed: int) -> JobResult:
    """Job: train, with a point for each iteration's episodes.

    The seconds exclude an interrupted iteration's work before it resumed.
    """
    path = models_directory / f"curve-{compute_cache_key([config, seed])}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    points = json.loads(path.read_bytes()) if path.exists() else []
    frame_count = 0
    start_time = time.monotonic()

    def compute_seconds() -> float:
        return round(time.monotonic() - start_time + (points[-1]["seconds"] if points else 0), 1)

    def add_point(dataset: Dataset) -> None:
        nonlocal frame_count, start_time
        frame_count += len(dataset.frames)
        if not points or frame_count > points[-1]["frames"]:
            rewards = [each.rewards for each in dataset.episodes if each.rewards is not None]
            returns = [round(float(each.sum()), 1) for each in rewards]
            points.append({"frames": frame_count, "seconds": compute_seconds(), "returns": returns})
            replace_file(path, json.dumps(points).encode())
        start_time = time.monotonic()

    directory = train_cached_model(models_directory, config, seed, on_collection=add_point)
    return {"model": directory.name, "seconds": compute_seconds(), "curve": points}
