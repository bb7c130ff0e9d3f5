"""Duration of a complete plan call against that of pytorch-mppi, each on one thread."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from statistics import mean

import numpy as np
import torch

from bench.speed.reference_mppi import ReferenceMppi
from larp_ros.agent import Agent
from larp_ros.config.planning import PlannerSettings
from larp_ros.data.signals import Floats
from larp_ros.data.state import Context
from larp_ros.experiments.episodes import run_episodes
from larp_ros.experiments.pendulum_evaluation import MASSES, PENDULUM_ENV_ID
from larp_ros.export.runtime import RuntimeModel
from larp_ros.export.storage import ROLLOUT_INT8_FILE
from larp_ros.planners.base import ContinuousPlanner
from larp_ros.planners.mppi import Mppi

PROBLEM_SIZES = ((128, 8, 64), (512, 15, 128), (1024, 30, 256))
"""Sample count, horizon and hidden size of each equal-size comparison."""
TARGET_RETURN = -115
"""Mean return that both planners must reach in the equal-return comparison."""
CANDIDATE_SIZES = ((8, 1), (16, 1), (32, 1), (64, 1), (16, 2), (32, 2), (64, 2), (64, 4), (128, 8))
"""Sample count and horizon, in order of increasing plan time."""
NOISE_STDS = (0.7, 2.0, 5.0)
"""Grid of pytorch-mppi's noise standard deviation, in N m."""
TEMPERATURES = (1e-3, 0.02, 0.3)
"""Grid of pytorch-mppi's `lambda_`."""
TUNING_SEEDS = range(1000, 1004)
EVALUATION_SEEDS = range(20)
CONSECUTIVE_CALL_COUNT = 5
"""Calls to one planner before the next planner runs, so that most calls have warm caches."""
WORKER_COUNT = 2
"""Processes that run episodes."""

Metrics = dict[str, object]
PlannerFactory = Callable[[], ContinuousPlanner]


def measure_plan_times(planners: Sequence[ContinuousPlanner], duration: float = 6) -> list[float]:
    """Return each planner's median plan time in ms, alternating them for `duration` seconds."""
    state = planners[0].unpack_state(np.array([0.5, -1, 0.1, 0.05, 0], np.float32))
    context = Context[Floats](np.array([0.8, 1, 0.05], np.float32), np.zeros(0))
    for planner in planners:
        planner.plan(state, context)
    times_ms: list[list[float]] = [[] for _ in planners]
    end_time = time.monotonic() + duration
    while time.monotonic() < end_time:
        for planner, planner_times in zip(planners, times_ms, strict=True):
            for _ in range(CONSECUTIVE_CALL_COUNT):
                start_time = time.perf_counter()
                planner.plan(state, context)
                planner_times.append(1000 * (time.perf_counter() - start_time))
    return [float(np.median(planner_times)) for planner_times in times_ms]


def _compare_plan_times(
    model: RuntimeModel, settings: PlannerSettings, reference_settings: PlannerSettings
) -> Metrics:
    """The speedup is relative to the faster of eager and compiled pytorch-mppi."""
    torch.set_num_threads(1)
    eager = ReferenceMppi(model, reference_settings)
    compiled = ReferenceMppi(model, reference_settings, is_compiled=True)
    mppi = Mppi(model, settings, model.metadata.command)
    mppi_ms, eager_ms, compiled_ms = measure_plan_times([mppi, eager, compiled])
    return {
        "ours_ms": mppi_ms,
        "peer_ms": eager_ms,
        "compiled_peer_ms": compiled_ms,
        "speedup": min(eager_ms, compiled_ms) / mppi_ms,
    }


def _create_settings(sample_count: int, horizon: int) -> PlannerSettings:
    """Use one MPPI iteration per plan, as pytorch-mppi does."""
    return PlannerSettings(samples=sample_count, horizon=horizon, rounds=1)


def _create_mppi(
    model_directory: Path, settings: PlannerSettings, allow_int8: bool = True
) -> ContinuousPlanner:
    model = RuntimeModel(model_directory)
    if not allow_int8:
        del model.files[ROLLOUT_INT8_FILE]
    return Mppi(model, settings, model.metadata.command)


def _create_reference_mppi(
    model_directory: Path, settings: PlannerSettings, noise_std: float, temperature: float
) -> ContinuousPlanner:
    torch.set_num_threads(1)
    return ReferenceMppi(RuntimeModel(model_directory), settings, noise_std, temperature)


def _collect_returns(create_planner: PlannerFactory, seeds: range) -> list[float]:
    planner = create_planner()
    assert isinstance(planner.model, RuntimeModel)
    agent = Agent(planner.model, planner.model.metadata.planning)
    agent.planner = planner
    returns = []
    for mass in MASSES:
        agent.set_property("mass", mass)
        scores = run_episodes(agent, PENDULUM_ENV_ID, {"mass": mass}, seeds)
        returns += [score.episode_return for score in scores]
    return returns


def compute_mean_returns(factories: Sequence[PlannerFactory], seeds: range) -> list[float]:
    """Return each planner's mean return over `MASSES` and `seeds`, with the mass known."""
    seed_shards = [seeds[offset::WORKER_COUNT] for offset in range(WORKER_COUNT)]
    with ProcessPoolExecutor(WORKER_COUNT, get_context("spawn")) as pool:
        futures_by_planner = [
            [pool.submit(_collect_returns, factory, shard) for shard in seed_shards]
            for factory in factories
        ]
        return [
            mean(value for future in futures for value in future.result())
            for futures in futures_by_planner
        ]


def compare_at_equal_size(model_directory: Path, sample_count: int, horizon: int) -> Metrics:
    """Compare plan times. If the model supports int8, add the returns with and without it."""
    model = RuntimeModel(model_directory)
    settings = _create_settings(sample_count, horizon)
    metrics = _compare_plan_times(model, settings, settings)
    if model.supports_int8:
        factories = [
            partial(_create_mppi, model_directory, model.metadata.planning, allow_int8)
            for allow_int8 in (True, False)
        ]
        returns = compute_mean_returns(factories, EVALUATION_SEEDS)
        metrics["int8_return"], metrics["float_return"] = returns
    return metrics


def _tune_reference(model_directory: Path, settings: PlannerSettings) -> tuple[float, float]:
    """Return the noise standard deviation and temperature with the best return in tuning."""
    grid = list(product(NOISE_STDS, TEMPERATURES))
    factories = [
        partial(_create_reference_mppi, model_directory, settings, *point) for point in grid
    ]
    return grid[np.argmax(compute_mean_returns(factories, TUNING_SEEDS))]


def compare_at_equal_return(model_directory: Path) -> Metrics:
    """Compare plan times, with each planner at its fastest size that reaches `TARGET_RETURN`.

    pytorch-mppi is tuned again at each size.
    """
    selected_settings = {}
    metrics: Metrics = {}
    for name in ("ours", "peer"):
        for sample_count, horizon in CANDIDATE_SIZES:
            settings = _create_settings(sample_count, horizon)
            description = f"{name}, {sample_count} x {horizon}"
            if name == "ours":
                factory = partial(_create_mppi, model_directory, settings)
            else:
                tuned = _tune_reference(model_directory, settings)
                factory = partial(_create_reference_mppi, model_directory, settings, *tuned)
                metrics["peer_spread_and_temperature"] = tuned
                description += f" {tuned}"
            (mean_return,) = compute_mean_returns([factory], EVALUATION_SEEDS)
            print(f"{description}: {mean_return:.1f}", flush=True)
            if mean_return >= TARGET_RETURN:
                break
        selected_settings[name] = settings
        metrics[f"{name}_size"] = f"{sample_count} x {horizon}"
        metrics[f"{name}_return"] = mean_return
    model = RuntimeModel(model_directory)
    timing = _compare_plan_times(model, selected_settings["ours"], selected_settings["peer"])
    return metrics | timing
