"""The LARP paper's figures 10 and 11: sample efficiency compared with reinforcement learning."""

from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np

from larp_ros.data.preprocessing import Image
from larp_ros.experiments.folds import (
    NORB_ENV_ID,
    TRAINING_SPLIT,
    Folds,
    evaluate_fold,
    pool_successes,
)
from larp_ros.experiments.matching import evaluate_successes
from larp_ros.experiments.model_free import evaluate_model_free
from larp_ros.experiments.report import Estimate, Section, create_plot, estimate_success_rate
from larp_ros.experiments.runner import ExperimentRunner, Job
from larp_ros.experiments.world_models import evaluate_world_models
from larp_ros.tasks.factory import make_task

TITLE = "Viewpoint matching beside reinforcement learning"
FRAME_COUNTS = (3200, 25_600)
"""Dataset sizes at which the default method is evaluated."""
MODEL_FREE_ALGORITHMS = ("PPO", "DQN")
MODEL_FREE_SAMPLE_COUNTS = ((12_288, 26_624, 40_960), (0, 10_240))
"""Evaluation points without obstacles, then with them. Each is a multiple of PPO's rollout size."""
GENERATION_COUNTS = (10, 50)
"""CMA-ES generations at which World Models is evaluated."""
WORLD_MODELS_TRAINING = {"image_size": 32, "reconstruction": "l2", "kl": "clipped"}
MOVE_COUNT = 4
"""Size of the action space: two directions each in azimuth and elevation."""

Curve = dict[int, Estimate]
"""Success rate by number of training samples."""


class _RandomPolicy:
    def __init__(self) -> None:
        self._rng = np.random.default_rng(0)

    def reset(self) -> None:
        """The policy has no episode state."""

    def set_goal(self, image: Image) -> None:
        """The policy ignores the goal."""

    def act(self, image: Image) -> int:
        return int(self._rng.integers(MOVE_COUNT))


def evaluate_random_policy(
    _models_directory: Path, task_options: dict[str, Any], episode_count: int
) -> list[bool]:
    """Job: evaluate uniformly random moves."""
    task = make_task(NORB_ENV_ID, **task_options)
    return evaluate_successes(_RandomPolicy(), task, range(episode_count))


def run_experiment(runner: ExperimentRunner) -> list[Section]:
    folds = Folds(runner.settings)
    seed_count = runner.settings.seeds
    # Every method trains on the same splits, and is evaluated on the same episodes.
    runs: list[Job] = [
        {
            "task_options": folds.get_splits(car)[TRAINING_SPLIT],
            "seed": seed,
            "seed_range": folds.get_seed_range(index, seed_count),
        }
        for index, (car, seed) in enumerate(folds.list_folds(seed_count))
    ]
    default_curve, obstacle_rate = _run_default_method(runner, folds, runs)
    free_curves, obstacle_curves = _run_model_free_baselines(runner, runs)
    free_curves["World Models"] = _run_world_models(runner, folds, runs)
    random_job = {"task_options": runs[0]["task_options"], "episode_count": folds.episode_count}
    (random_successes,) = runner.map("random steps", evaluate_random_policy, [random_job])
    free_curves["Random steps"] = {0: estimate_success_rate(random_successes)}
    return [
        _create_curve_section(
            "Success against samples",
            f"{folds.protocol_description} Each result pools {folds.episode_count} episodes of "
            f"{seed_count} training seeds, on the training cars. PPO and DQN use the defaults of "
            "stable-baselines3. They and World Models observe the goal image with the current "
            "image, and are rewarded for each move toward the goal. The samples of World Models "
            "are the training frames of its VAE and LSTM, plus the environment steps of CMA-ES. "
            "The default method uses no reward.",
            {"Default": default_curve} | free_curves,
        ),
        _create_curve_section(
            "Retraining among obstacles",
            "Success with the checkerboard of obstacles, by the number of additional samples.",
            {"Default, not retrained": {0: obstacle_rate}} | obstacle_curves,
        ),
    ]


def _run_default_method(
    runner: ExperimentRunner, folds: Folds, runs: list[Job]
) -> tuple[Curve, Estimate]:
    """Return the curve without obstacles, and the largest dataset's success rate with them."""
    jobs = []
    for frame_count in FRAME_COUNTS:
        for index, run in enumerate(runs):
            options = run["task_options"]
            splits = {TRAINING_SPLIT: options, "obstacles": options | {"obstacles": True}}
            config = folds.create_config(options, frames=frame_count)
            jobs.append(folds.create_job(config, run["seed"], splits, index, len(runs)))
    groups = list(batched(runner.map("default", evaluate_fold, jobs), len(runs)))
    curve = {}
    for job, results in zip(jobs[:: len(runs)], groups, strict=True):
        scaled_frame_count = job["config"]["training"]["frames"]
        curve[scaled_frame_count] = estimate_success_rate(pool_successes(results, TRAINING_SPLIT))
    return curve, estimate_success_rate(pool_successes(groups[-1], "obstacles"))


def _run_model_free_baselines(
    runner: ExperimentRunner, runs: list[Job]
) -> tuple[dict[str, Curve], dict[str, Curve]]:
    """Return the curves by algorithm, without obstacles and with them."""
    sample_counts = [
        [round(runner.settings.effort * count) for count in stage]
        for stage in MODEL_FREE_SAMPLE_COUNTS
    ]
    jobs = [
        run | {"algorithm": algorithm, "sample_counts": sample_counts}
        for algorithm in MODEL_FREE_ALGORITHMS
        for run in runs
    ]
    groups = batched(runner.map("PPO and DQN", evaluate_model_free, jobs), len(runs))
    free_curves: dict[str, Curve] = {}
    obstacle_curves: dict[str, Curve] = {}
    for algorithm, results in zip(MODEL_FREE_ALGORITHMS, groups, strict=True):
        for stage, curves in enumerate((free_curves, obstacle_curves)):
            pooled = np.concatenate([result[stage] for result in results], axis=1).tolist()
            rates = [estimate_success_rate(successes) for successes in pooled]
            curves[algorithm] = dict(zip(sample_counts[stage], rates, strict=True))
    return free_curves, obstacle_curves


def _run_world_models(runner: ExperimentRunner, folds: Folds, runs: list[Job]) -> Curve:
    generation_counts = sorted(
        {max(round(runner.settings.effort * count), 1) for count in GENERATION_COUNTS}
    )
    jobs = [
        {
            "config": folds.create_config(run["task_options"], **WORLD_MODELS_TRAINING),
            "seed": run["seed"],
            "generation_counts": generation_counts,
            "seed_range": run["seed_range"],
        }
        for run in runs
    ]
    curve = {}
    for points in zip(*runner.map("World Models", evaluate_world_models, jobs), strict=True):
        mean_sample_count = round(np.mean([sample_count for sample_count, _ in points]))
        pooled = [success for _, successes in points for success in successes]
        curve[mean_sample_count] = estimate_success_rate(pooled)
    return curve


def _create_curve_section(title: str, text: str, curves: dict[str, Curve]) -> Section:
    figure, axes = create_plot((7, 3.5))
    for name, curve in curves.items():
        rates = curve.values()
        (line,) = axes.plot(list(curve), [rate.mean for rate in rates], "o-", label=name)
        lows = [rate.low for rate in rates]
        highs = [rate.high for rate in rates]
        axes.vlines(list(curve), lows, highs, line.get_color())
    axes.set(xlabel="samples", ylabel="success (%)", ylim=(0, 102))
    axes.set_xscale("symlog", linthresh=10_000)
    axes.legend()
    rows = [
        {"Method": name, "Samples": sample_count, "Success": rate}
        for name, curve in curves.items()
        for sample_count, rate in curve.items()
    ]
    return Section(title, text, rows, [figure])
