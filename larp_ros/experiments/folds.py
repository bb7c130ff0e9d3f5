"""Leave-one-car-out cross-validation on small NORB, shared by several experiments."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from larp_ros.agent import Agent
from larp_ros.config.base import LarpError
from larp_ros.config.rig import load_rig
from larp_ros.data.norb import list_toy_names, select_toys
from larp_ros.data.observation import Observation
from larp_ros.experiments.matching import evaluate_matching
from larp_ros.experiments.models import (
    RigConfig,
    create_training_config,
    parse_rig_config,
    train_cached_model,
)
from larp_ros.experiments.report import Estimate, estimate_success_rate
from larp_ros.experiments.runner import Job, JobResult
from larp_ros.experiments.search_plots import SearchSummary, compute_heatmaps
from larp_ros.experiments.settings import ExperimentSettings
from larp_ros.export.runtime import EncoderOutput, RuntimeModel
from larp_ros.tasks.factory import make_task

NORB_ENV_ID = "larp/Norb-v0"
TRAINING_SPLIT = "Training cars"
HELD_OUT_SPLIT = "Unseen car"
HUMAN_SPLIT = "Human figures"
DEFAULT_EPISODE_COUNT = 1000
"""Episodes per reported success rate."""
MAX_HEATMAP_EPISODE_COUNT = 60
"""Episodes per model that contribute to the heat maps."""

Splits = dict[str, dict[str, Any]]
"""Task options of each evaluation split, by split name."""


class Folds:
    """Creates the splits, configs and jobs of the cross-validation."""

    def __init__(self, settings: ExperimentSettings) -> None:
        if not settings.data:
            raise LarpError("this experiment requires --data DIR, the small NORB directory")
        self.settings = settings
        self.episode_count = settings.episodes or DEFAULT_EPISODE_COUNT
        self.cars = select_toys(settings.data, "car")
        if len(self.cars) < 2:
            raise LarpError(
                f"cross-validation requires at least 2 cars, but {settings.data} has "
                f"{len(self.cars)}. Set --data to the complete small NORB dataset"
            )
        self.humans = [toy for toy in list_toy_names(settings.data) if toy.startswith("human")]
        self.protocol_description = (
            f"Models are trained on {len(self.cars) - 1} cars; the paper used nine. Success means "
            "reaching the exact goal view in fewer than twice the optimal number of moves. "
            "Parentheses give 95% confidence intervals."
        )

    def list_folds(self, count: int | None = None) -> list[tuple[str, int]]:
        """Return `count` pairs of held-out car and training seed, cycling through both.

        By default, every car and every seed occurs at least once.
        """
        seed_count = self.settings.seeds
        count = count or max(len(self.cars), seed_count)
        return [(self.cars[index % len(self.cars)], index % seed_count) for index in range(count)]

    def get_splits(self, held_out_car: str, car_count: int | None = None) -> Splits:
        """Return the non-empty splits of the fold that holds out `held_out_car`.

        It trains on the `car_count` cars that follow that one, cyclically, or else on all others.
        """
        index = self.cars.index(held_out_car)
        other_cars = [*self.cars[index + 1 :], *self.cars[:index]]
        toys_by_split = {
            TRAINING_SPLIT: sorted(other_cars[:car_count]),
            HELD_OUT_SPLIT: [held_out_car],
            HUMAN_SPLIT: self.humans,
        }
        return {
            split: {"data": str(self.settings.data), "toys": " ".join(toys)}
            for split, toys in toys_by_split.items()
            if toys
        }

    def create_config(self, task_options: dict[str, Any], **training_overrides: Any) -> RigConfig:
        """Return the config that trains on the split with `task_options`."""
        config = load_rig("norb").model_dump(exclude_unset=True)
        config["simulator"]["options"] = task_options
        if task_options.get("lighting"):  # Lighting is a third command axis.
            config["command"] |= {"low": [-1] * 3, "high": [1] * 3}
        rig = parse_rig_config(config)
        return create_training_config(rig, self.settings.effort, **training_overrides)

    def get_seed_range(self, model_index: int, model_count: int) -> list[int]:
        """Return one model's episode seeds, when `model_count` models divide `episode_count`."""
        episodes_per_model = math.ceil(self.episode_count / model_count)
        return [model_index * episodes_per_model, (model_index + 1) * episodes_per_model]

    def create_job(
        self, config: RigConfig, seed: int, splits: Splits, model_index: int, model_count: int
    ) -> Job:
        """Return the arguments of `evaluate_fold`."""
        seed_range = self.get_seed_range(model_index, model_count)
        return {"config": config, "seed": seed, "splits": splits, "seed_range": seed_range}

    def create_fold_jobs(
        self, get_splits: Callable[[str], Splits], **training_overrides: Any
    ) -> list[Job]:
        """Return a job for each of `list_folds`. `get_splits` takes its held-out car."""
        cars_and_seeds = self.list_folds()
        jobs = []
        for index, (car, seed) in enumerate(cars_and_seeds):
            splits = get_splits(car)
            config = self.create_config(splits[TRAINING_SPLIT], **training_overrides)
            jobs.append(self.create_job(config, seed, splits, index, len(cars_and_seeds)))
        return jobs


class _CachingModel(RuntimeModel):
    """Caches encoder outputs, because NORB images repeat and VGG16 is slow."""

    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        self._output_cache: dict[int, EncoderOutput] = {}

    def encode_observation(self, observation: Observation) -> EncoderOutput:
        key = hash(observation.select_images(self.metadata.views)[0].tobytes())
        if key not in self._output_cache:
            self._output_cache[key] = super().encode_observation(observation)
        return self._output_cache[key]


def evaluate_fold(
    models_directory: Path, config: RigConfig, seed: int, splits: Splits, seed_range: list[int]
) -> JobResult:
    """Job: train one model, and evaluate it on each split.

    Returns:
        The `episodes` by split, the `latent_size`, and the `heatmaps` of the held-out car, or of
        the first split if there is no held-out car.
    """
    model = _CachingModel(train_cached_model(models_directory, config, seed))
    agent = Agent(model, model.metadata.planning)
    seeds = range(*seed_range)
    env_id = config["simulator"]["env"]
    tasks = {split: make_task(env_id, **options) for split, options in splits.items()}
    episodes = {
        split: [asdict(result) for result in evaluate_matching(agent, task, seeds)]
        for split, task in tasks.items()
    }
    heatmap_task = tasks.get(HELD_OUT_SPLIT, next(iter(tasks.values())))
    return {
        "episodes": episodes,
        "heatmaps": compute_heatmaps(model, heatmap_task, seeds[:MAX_HEATMAP_EPISODE_COUNT]),
        "latent_size": model.metadata.latent_size,
    }


def pool_successes(results: Sequence[JobResult], split: str) -> list[bool]:
    return [episode["success"] for result in results for episode in result["episodes"][split]]


def compute_split_success_rate(results: Sequence[JobResult], split: str) -> Estimate | str:
    """Return the pooled success rate, or an empty cell if `split` was not evaluated."""
    if split not in results[0]["episodes"]:
        return ""
    return estimate_success_rate(pool_successes(results, split))


def compute_success_rates(results: Sequence[JobResult], *splits: str) -> dict[str, object]:
    return {split: compute_split_success_rate(results, split) for split in splits}


def summarize_searches(results: Sequence[JobResult], split: str) -> SearchSummary:
    offsets = [
        episode["final_offset"] for result in results for episode in result["episodes"][split]
    ]
    return SearchSummary([result["heatmaps"] for result in results], np.array(offsets))
