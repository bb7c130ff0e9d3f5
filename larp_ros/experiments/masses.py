"""Pendulum controllers with fixed, randomized, known and estimated mass, across true masses."""

from itertools import product

from larp_ros.config.rig import load_rig
from larp_ros.experiments.models import create_training_config, run_training_job
from larp_ros.experiments.pendulum_evaluation import (
    DEFAULT_EPISODE_COUNT,
    EPISODES_PER_JOB,
    MASSES,
    EpisodeResults,
    create_return_row,
    estimate_return,
    estimate_return_difference,
    evaluate_cases,
    record_mass_clips,
)
from larp_ros.experiments.report import Section, create_plot, estimate_success_rate
from larp_ros.experiments.runner import ExperimentRunner, Job

TITLE = "The pendulum across masses"
FIXED_MASSES = (1.0, 0.3)
"""Training masses of the baselines that have no properties, in kg."""
MASS_CHANGES = (
    (0.05, 0.15),
    (0.3625, 1.0875),
    (0.675, 0.225),
    (0.9875, 0.3292),
    (1.3, 0.4333),
    (0.15, 0.05),
    (0.4333, 1.3),
)
"""True mass before and after a change by a factor of 3, in kg."""
ESTIMATE_TOLERANCE = 0.1
"""Maximum relative error of an accurate mass estimate."""
PRIMARY_CONTROLLERS = ("Told", "Auto", "Randomised")
"""Controllers that run the full episode count. The others run at most `EPISODES_PER_JOB`."""


def run_experiment(runner: ExperimentRunner) -> list[Section]:
    episode_count = runner.settings.episodes or DEFAULT_EPISODE_COUNT
    reduced_count = min(episode_count, EPISODES_PER_JOB)
    models = _train_models(runner)
    cases = {}
    for (name, model), mass in product(models.items(), MASSES):
        arguments: Job = {"model": model, "truth": {"mass": mass}}
        if name.startswith("Told"):
            arguments["told"] = mass
        count = episode_count if name in PRIMARY_CONTROLLERS else reduced_count
        cases[name, mass] = (arguments, count)
    results = evaluate_cases(runner, "controllers", cases)
    episodes = {name: [results[name, mass] for mass in MASSES] for name in models}
    mass_change_section = _evaluate_mass_changes(runner, models["Auto"], reduced_count)
    return [
        _create_return_section(episodes, record_mass_clips(runner, models["Auto"], {})),
        _create_estimate_section(episodes["Auto"]),
        mass_change_section,
        _evaluate_override_grid(runner, models["Told"], episode_count),
    ]


def _train_models(runner: ExperimentRunner) -> dict[str, str]:
    """Return the model name of each controller."""
    config = create_training_config(load_rig("pendulum"), runner.settings.effort)
    jobs: dict[str, Job] = {
        "Told": {"config": config},
        "Randomised": {"config": config, "is_unlabeled": True},
    }
    for mass in FIXED_MASSES:
        simulator = config["simulator"] | {"options": {"mass": mass}}
        jobs[f"Fixed at {mass} kg"] = {
            "config": config | {"properties": {}, "simulator": simulator}
        }
    for seed in range(1, runner.settings.seeds):
        jobs[f"Told, training seed {seed}"] = {"config": config, "seed": seed}
    results = runner.map("models", run_training_job, list(jobs.values()))
    models = {name: result["model"] for name, result in zip(jobs, results, strict=True)}
    return {"Told": models["Told"], "Auto": models["Told"]} | models


def _create_return_section(
    episodes_by_controller: dict[str, list[EpisodeResults]], clips: dict[str, str]
) -> Section:
    figure, axes = create_plot((7, 4))
    rows = []
    for name, episodes_by_mass in episodes_by_controller.items():
        rows.append(create_return_row(name, episodes_by_mass))
        means = [estimate_return(episodes).mean for episodes in episodes_by_mass]
        axes.plot(MASSES, means, "o-", label=name)
    axes.set(xlabel="true mass (kg)", ylabel="return")
    axes.legend()
    return Section(
        "Returns",
        "Return over 200 control steps, with 95% confidence intervals in parentheses. Upright "
        "means within 0.3 rad throughout the last second. All models use the same training "
        "settings. Told receives the true mass, and estimates the length and the friction. Auto "
        "estimates all three. Randomised was trained on the same data as Told, without labels.",
        rows,
        [figure],
        clips,
    )


def _create_estimate_section(episodes_by_mass: list[EpisodeResults]) -> Section:
    rows: list[dict[str, object]] = []
    all_outcomes = []
    for mass, episodes in zip(MASSES, episodes_by_mass, strict=True):
        outcomes = [
            abs(episode["estimate"] / mass - 1) <= ESTIMATE_TOLERANCE for episode in episodes
        ]
        rows.append({"True mass": mass, "Within 10%": estimate_success_rate(outcomes)})
        all_outcomes += outcomes
    rows.append({"True mass": "All", "Within 10%": estimate_success_rate(all_outcomes)})
    text = "Mass estimate of the Auto controller. The mass is not visible in the image."
    return Section("The estimate after 1 s", text, rows)


def _evaluate_mass_changes(runner: ExperimentRunner, model: str, episode_count: int) -> Section:
    cases = {}
    for before, after in MASS_CHANGES:
        arguments = {"model": model, "truth": {"mass": before}, "changed_mass": after}
        cases[before, after] = (arguments, episode_count)
    rows = []
    for (before, after), episodes in evaluate_cases(runner, "changes of mass", cases).items():
        success_rate = estimate_success_rate([episode["upright"] for episode in episodes])
        rows.append({"From": before, "To": after, "Upright from 4 to 5 s later": success_rate})
    text = "The Auto controller. After 10 s the true mass changes by a factor of 3."
    return Section("An unannounced change of mass", text, rows)


def _evaluate_override_grid(runner: ExperimentRunner, model: str, episode_count: int) -> Section:
    """Evaluate each pair of true mass and mass override."""

    def evaluate_cells(
        cells: list[tuple[float, float]], count: int
    ) -> dict[tuple[float, float], EpisodeResults]:
        cases = {
            (mass, override): ({"model": model, "truth": {"mass": mass}, "told": override}, count)
            for mass, override in cells
        }
        return evaluate_cases(runner, "true against told", cases)

    grid = evaluate_cells(list(product(MASSES, MASSES)), min(episode_count, EPISODES_PER_JOB))
    # A cell that is significantly worse than its row's diagonal cell needs no more episodes.
    undecided_cells = [
        (mass, override)
        for mass, override in grid
        if estimate_return_difference(grid[mass, override], grid[mass, mass]).high >= 0
    ]
    grid |= evaluate_cells(undecided_cells, episode_count)

    figure, axes = create_plot((7, 4))
    rows = []
    for mass in MASSES:
        baseline = grid[mass, mass]
        baseline_return = estimate_return(baseline).mean
        differences = {
            override: estimate_return_difference(grid[mass, override], baseline)
            for override in MASSES
        }
        means = {override: baseline_return + differences[override].mean for override in MASSES}
        best_override = max(means, key=means.__getitem__)
        row: dict[str, object] = {"True mass": mass}
        row |= {f"Told {override}": round(mean) for override, mean in means.items()}
        row["Best"] = best_override
        row["Its lead on the truth"] = differences[best_override]
        row["Truth within it"] = differences[best_override].low <= 0
        rows.append(row)
        axes.plot(MASSES, list(means.values()), "o-", label=f"true {mass} kg")
    axes.set(xlabel="mass override (kg)", ylabel="return")
    axes.legend()
    return Section(
        "True against told mass",
        "Each cell is the return with the correct override, plus the paired difference over "
        f"{episode_count} seeds, or over {EPISODES_PER_JOB} where the cell was already "
        "significantly worse.",
        rows,
        [figure],
    )
