"""Push, with the mass known, misspecified, read from the ball's color, or estimated."""

from collections.abc import Iterable
from itertools import product
from pathlib import Path

from larp_ros.agent import Agent
from larp_ros.config.rig import load_rig
from larp_ros.experiments.clips import record_clip
from larp_ros.experiments.episodes import FIRST_SEED, run_episodes
from larp_ros.experiments.models import create_training_config, run_training_job
from larp_ros.experiments.report import Section, create_plot, estimate_mean, estimate_success_rate
from larp_ros.experiments.runner import ExperimentRunner, Job, JobResult

TITLE = "Push"
ENV_ID = "larp/Push-v0"
MASSES = (0.1, 0.27, 0.74, 2.0)
"""True masses to evaluate, in kg."""
HIDDEN_CUE_CONTROLLER = "auto, with the cue hidden"
CONTROLLERS = ("told", "wrongly told", "cue", "auto", HIDDEN_CUE_CONTROLLER)
DEFAULT_EPISODE_COUNT = 100
"""Episodes per controller and training seed, over all masses."""
MAX_MASS_RATIO = 2
"""A mass estimate is accurate if it is within this factor of the true mass."""


def evaluate_push(
    models_directory: Path, model: str, controller: str, mass: float, episode_count: int
) -> list[JobResult]:
    """Job: run the episodes of `mass`. The `episode_count` seeds cycle through `MASSES`."""
    agent = Agent.load(models_directory / model)
    if controller == "cue" and not agent.model.metadata.cues:  # A short training may find no cue.
        return []
    wrong_mass = MASSES[0] if mass > MASSES[1] else MASSES[-1]
    overrides: dict[str, float | str] = {"told": mass, "wrongly told": wrong_mass, "cue": "cue"}
    agent.set_property("mass", overrides.get(controller, "auto"))
    task_options = {"mass": mass, "cue": controller != HIDDEN_CUE_CONTROLLER}
    results = []
    for seed in range(MASSES.index(mass), episode_count, len(MASSES)):
        (score,) = run_episodes(agent, ENV_ID, task_options, [FIRST_SEED + seed])
        ratio = agent.properties["mass"] / mass
        results.append(
            {
                "success": score.success,
                "return": score.episode_return,
                "is_mass_accurate": 1 / MAX_MASS_RATIO < ratio < MAX_MASS_RATIO,
            }
        )
    return results


def run_experiment(runner: ExperimentRunner) -> list[Section]:
    episode_count = runner.settings.episodes or DEFAULT_EPISODE_COUNT
    config = create_training_config(load_rig("push"), runner.settings.effort)
    seeds = range(runner.settings.seeds)
    training_jobs = [{"config": config, "seed": FIRST_SEED + seed} for seed in seeds]
    models = runner.map("models", run_training_job, training_jobs)
    cases = list(product(CONTROLLERS, seeds, MASSES))
    jobs: list[Job] = [
        {
            "model": models[seed]["model"],
            "controller": controller,
            "mass": mass,
            "episode_count": episode_count,
        }
        for controller, seed, mass in cases
    ]
    results = dict(zip(cases, runner.map("episodes", evaluate_push, jobs), strict=True))

    def select_outcomes(
        key: str, controller: str, seeds: Iterable[int] = seeds, masses: Iterable[float] = MASSES
    ) -> list[bool]:
        selected_cases = product([controller], seeds, masses)
        return [episode[key] for case in selected_cases for episode in results[case]]

    figure, axes = create_plot((7, 3.5))
    rows = []
    for controller in CONTROLLERS:
        row: dict[str, object] = {"Mass": controller}
        row["Success"] = estimate_success_rate(select_outcomes("success", controller))
        for seed in seeds:
            rate = estimate_success_rate(select_outcomes("success", controller, seeds=[seed]))
            row[f"Seed {seed}"] = rate.format_mean()
        mean_rates = []
        for mass in MASSES:
            rate = estimate_success_rate(select_outcomes("success", controller, masses=[mass]))
            row[f"{mass} kg"] = rate.format_mean()
            mean_rates.append(rate.mean)
        row["Return"] = estimate_mean(select_outcomes("return", controller))
        accuracy = estimate_success_rate(select_outcomes("is_mass_accurate", controller))
        row["Mass within x2"] = accuracy.format_mean()
        rows.append(row)
        axes.semilogx(MASSES, mean_rates, "o-", label=controller)
    axes.set(xlabel="true mass (kg)", ylabel="success (%)", ylim=(0, 102))
    axes.legend()
    return [
        Section(
            "Success",
            "Success means that the ball is within 5 cm of its goal after 12 s. Each training seed "
            f"is evaluated on the same {episode_count} held-out episodes. The wrongly told "
            "controller receives the opposite end of the mass range. The last column refers to "
            "the mass in use at the end of an episode.",
            rows,
            [figure],
            _record_clips(runner, models[0]["model"]),
        ),
        Section(
            "Training",
            "Each model was trained on one core.",
            [{"Seed": seed} | model["cost"] for seed, model in enumerate(models)],
        ),
    ]


def _record_clips(runner: ExperimentRunner, model: str) -> dict[str, str]:
    jobs: list[Job] = [
        {
            "model": model,
            "env_id": ENV_ID,
            "task_options": {"mass": mass},
            "overrides": {"mass": mass},
        }
        for mass in MASSES
    ]
    captions = [f"{mass} kg, told" for mass in MASSES]
    return dict(zip(captions, runner.map("clips", record_clip, jobs), strict=True))
