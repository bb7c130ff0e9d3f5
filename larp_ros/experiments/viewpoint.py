"""The default method on small NORB: cars, human figures, obstacles and lighting."""

from itertools import product

import numpy as np

from larp_ros.experiments.folds import (
    HELD_OUT_SPLIT,
    HUMAN_SPLIT,
    TRAINING_SPLIT,
    Folds,
    compute_split_success_rate,
    compute_success_rates,
    evaluate_fold,
    pool_successes,
    summarize_searches,
)
from larp_ros.experiments.report import Section, estimate_mean
from larp_ros.experiments.runner import ExperimentRunner, Job, JobResult
from larp_ros.experiments.search_plots import plot_searches

TITLE = "Viewpoint matching on small NORB"
OBSTACLE_SPLITS = {split: f"{split}, obstacles" for split in (TRAINING_SPLIT, HELD_OUT_SPLIT)}


def run_experiment(runner: ExperimentRunner) -> list[Section]:
    folds = Folds(runner.settings)
    default_jobs = _create_default_jobs(folds)
    results = runner.map("models", evaluate_fold, default_jobs + _create_lighting_jobs(folds))
    default_results = results[: len(default_jobs)]
    lighting_results = results[len(default_jobs) :]

    car_count = len(folds.cars)
    groups = {"All": default_results}
    for seed in range(runner.settings.seeds):
        groups[f"Seed {seed}"] = default_results[seed * car_count : (seed + 1) * car_count]
    for index, car in enumerate(folds.cars):
        groups[f"Without {car}"] = default_results[index::car_count]
    searches = {
        "Default": summarize_searches(default_results, HELD_OUT_SPLIT),
        "With lighting": summarize_searches(lighting_results, HELD_OUT_SPLIT),
    }
    return [
        Section(
            "Success",
            f"{folds.protocol_description} Each car is held out once per training seed, and each "
            f"seed runs {folds.episode_count} episodes per split. No model is trained on human "
            "figures.",
            [
                {"Models": label}
                | compute_success_rates(group, TRAINING_SPLIT, HELD_OUT_SPLIT, HUMAN_SPLIT)
                for label, group in groups.items()
            ],
        ),
        Section(
            "Obstacles",
            "The same models without retraining, in the paper's checkerboard of invisible "
            "obstacles. The start and the goal are unobstructed, and the optimal number of moves "
            "includes the detours.",
            [_create_obstacle_row(default_results, split) for split in OBSTACLE_SPLITS],
        ),
        Section(
            "Lighting",
            "Two additional moves cycle through the six lighting conditions, and the goal may have "
            "any of them. The models cycle through the held-out cars and the training seeds.",
            [compute_success_rates(lighting_results, TRAINING_SPLIT, HELD_OUT_SPLIT)],
        ),
        Section(
            "Heat maps and errors",
            "On the held-out car. Brighter views rank higher in a search from the start view.",
            figures=[plot_searches(searches)],
        ),
    ]


def _create_default_jobs(folds: Folds) -> list[Job]:
    jobs = []
    for index, (seed, car) in enumerate(product(range(folds.settings.seeds), folds.cars)):
        splits = folds.get_splits(car)
        for split, obstacle_split in OBSTACLE_SPLITS.items():
            splits[obstacle_split] = splits[split] | {"obstacles": True}
        config = folds.create_config(splits[TRAINING_SPLIT])
        jobs.append(folds.create_job(config, seed, splits, index, len(folds.cars)))
    return jobs


def _create_lighting_jobs(folds: Folds) -> list[Job]:
    return folds.create_fold_jobs(
        lambda car: {
            split: folds.get_splits(car)[split] | {"lighting": True}
            for split in (TRAINING_SPLIT, HELD_OUT_SPLIT)
        }
    )


def _create_obstacle_row(results: list[JobResult], split: str) -> dict[str, object]:
    obstacle_split = OBSTACLE_SPLITS[split]
    differences = np.subtract(
        pool_successes(results, split), pool_successes(results, obstacle_split), dtype=float
    )
    return {
        "Toys": split,
        "Free": compute_split_success_rate(results, split),
        "Obstacles": compute_split_success_rate(results, obstacle_split),
        "Loss": estimate_mean((100 * differences).tolist(), " points"),
    }
