"""Evaluation of pendulum controllers at five masses, shared by several experiments."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from larp_ros.agent import Agent
from larp_ros.experiments.clips import record_clip
from larp_ros.experiments.episodes import run_episodes
from larp_ros.experiments.report import Estimate, estimate_mean, estimate_success_rate
from larp_ros.experiments.runner import ExperimentRunner, Job
from larp_ros.tasks.plant import Plant
from larp_ros.tasks.scoring import EpisodeScore

PENDULUM_ENV_ID = "larp/Pendulum-v0"
MASSES = (0.05, 0.3625, 0.675, 0.9875, 1.3)
"""True masses to evaluate, in kg."""
DEFAULT_EPISODE_COUNT = 100
"""Episodes per controller and mass."""
EPISODES_PER_JOB = 20
"""Also the episode count of the secondary conditions."""
MASS_CHANGE_STEP = 200
"""Control step at which the true mass changes."""
RECOVERY_STEPS = 100
"""Control steps from the mass change to the end of the episode."""

EpisodeResults = list[dict[str, Any]]
"""Per episode: `return`, `upright` (success), and `estimate` (the mass in use after 1 s)."""


def evaluate_pendulum(
    models_directory: Path,
    model: str,
    truth: dict[str, float],
    seed_range: list[int],
    told: float | str | None = None,
    planning: dict[str, Any] | None = None,
    changed_mass: float | None = None,
) -> EpisodeResults:
    """Job: run one pendulum episode for each seed in `range(*seed_range)`.

    Args:
        truth: Options and true property values of the task.
        told: The agent's mass override: a value in kg, or "cue".
        planning: Planner settings that replace the model's.
        changed_mass: True mass from `MASS_CHANGE_STEP` onward. The agent is not notified.
    """
    agent = Agent.load(models_directory / model, **planning or {})
    if told is not None:
        agent.set_property("mass", told)
    estimates = []

    def on_step(plant: Plant, score: EpisodeScore) -> None:
        if score.step_count == score.rate:
            estimates.append(agent.properties.get("mass"))
        if changed_mass and score.step_count == MASS_CHANGE_STEP:
            plant.task.set_properties(mass=changed_mass)

    step_count = MASS_CHANGE_STEP + RECOVERY_STEPS if changed_mass else None
    seeds = range(*seed_range)
    scores = run_episodes(
        agent, PENDULUM_ENV_ID, truth, seeds, step_count=step_count, on_step=on_step
    )
    return [
        {"return": score.episode_return, "upright": score.success, "estimate": estimate}
        for score, estimate in zip(scores, estimates, strict=True)
    ]


def evaluate_cases(
    runner: ExperimentRunner, title: str, cases: Mapping[Any, tuple[Job, int]]
) -> dict[Any, EpisodeResults]:
    """Run each case from seed 0, split into jobs of `EPISODES_PER_JOB` episodes.

    Args:
        cases: For each key, the arguments of `evaluate_pendulum` and the episode count.
    """
    keys = []
    jobs = []
    for key, (arguments, episode_count) in cases.items():
        for first_seed in range(0, episode_count, EPISODES_PER_JOB):
            end_seed = min(first_seed + EPISODES_PER_JOB, episode_count)
            keys.append(key)
            jobs.append(arguments | {"seed_range": [first_seed, end_seed]})
    results: dict[Any, EpisodeResults] = {key: [] for key in cases}
    for key, episodes in zip(keys, runner.map(title, evaluate_pendulum, jobs), strict=True):
        results[key] += episodes
    return results


def record_mass_clips(
    runner: ExperimentRunner, model: str, task_options: dict[str, Any]
) -> dict[str, str]:
    """Record one episode at each mass, with no override. Returns GIFs by caption."""
    jobs: list[Job] = [
        {
            "model": model,
            "env_id": PENDULUM_ENV_ID,
            "task_options": task_options | {"mass": mass},
            "overrides": {},
        }
        for mass in MASSES
    ]
    captions = [f"{mass} kg, auto" for mass in MASSES]
    return dict(zip(captions, runner.map("clips", record_clip, jobs), strict=True))


def estimate_return(episodes: EpisodeResults) -> Estimate:
    return estimate_mean([episode["return"] for episode in episodes])


def estimate_return_difference(episodes: EpisodeResults, baselines: EpisodeResults) -> Estimate:
    """Estimate the paired difference `episodes - baselines`, over the seeds that both have."""
    pairs = zip(episodes, baselines, strict=False)
    return estimate_mean([episode["return"] - baseline["return"] for episode, baseline in pairs])


def create_return_row(name: str, episodes_by_mass: Sequence[EpisodeResults]) -> dict[str, object]:
    """Create a controller's table row from its episodes at each of `MASSES`."""
    row: dict[str, object] = {"Controller": name, "Seeds": f"0-{len(episodes_by_mass[0]) - 1}"}
    for mass, episodes in zip(MASSES, episodes_by_mass, strict=True):
        row[f"{mass} kg"] = round(estimate_return(episodes).mean)
    pooled = [episode for episodes in episodes_by_mass for episode in episodes]
    row["Mean"] = estimate_return(pooled)
    row["Upright"] = estimate_success_rate([episode["upright"] for episode in pooled])
    return row
