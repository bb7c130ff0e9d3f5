"""The six standard tasks of the DeepMind Control Suite, with the same training settings."""

from itertools import chain, product
from statistics import mean

from larp_ros.config.rig import load_rig
from larp_ros.experiments.clips import record_clip
from larp_ros.experiments.episodes import FIRST_SEED
from larp_ros.experiments.learning_curves import evaluate_returns, train_with_curve
from larp_ros.experiments.models import RigConfig, create_training_config
from larp_ros.experiments.report import Section, create_panels, estimate_mean
from larp_ros.experiments.runner import ExperimentRunner, Job
from larp_ros.tasks.factory import get_implied_keys
from larp_ros.tasks.suite import SUITE_EPISODE_LENGTH

TITLE = "DeepMind Control from pixels"
ENV_ID = "larp/Suite-v0"
PUBLISHED_RETURNS = {
    "ball_in_cup-catch": 955,
    "cartpole-swingup": 816,
    "cheetah-run": 482,
    "finger-spin": 981,
    "reacher-easy": 920,
    "walker-walk": 710,
}
"""The best of any published method on each task, from pixels at 100,000 steps."""
TASKS = tuple(PUBLISHED_RETURNS)
STEP_COUNT = 100_000
DEFAULT_ACTION_REPEAT = 4
ACTION_REPEATS = {"cartpole-swingup": 8, "finger-spin": 2, "walker-walk": 2}
"""As in the published results."""
DEFAULT_EPISODE_COUNT = 20
"""Episodes per task and training seed."""


def create_task_config(task: str, budget_scale: float) -> RigConfig:
    """Return the walker's config, with the action repeat and the command space of `task`."""
    repeat = ACTION_REPEATS.get(task, DEFAULT_ACTION_REPEAT)
    rig = load_rig("walker").with_option("task", task).with_option("repeat", repeat)
    assert rig.simulator
    lengths = {"frames": STEP_COUNT // repeat, "episode": SUITE_EPISODE_LENGTH // repeat}
    return create_training_config(rig, budget_scale, **lengths) | get_implied_keys(rig.simulator)


def run_experiment(runner: ExperimentRunner) -> list[Section]:
    episode_count = runner.settings.episodes or DEFAULT_EPISODE_COUNT
    seeds = range(runner.settings.seeds)
    configs = {task: create_task_config(task, runner.settings.effort) for task in TASKS}
    cases = list(product(seeds, TASKS))
    jobs: list[Job] = [{"config": configs[task], "seed": FIRST_SEED + seed} for seed, task in cases]
    models = dict(zip(cases, runner.map("models", train_with_curve, jobs), strict=True))
    jobs = [
        {"model": model["model"], "env_id": ENV_ID, "episode_count": episode_count}
        for model in models.values()
    ]
    returns = dict(zip(cases, runner.map("episodes", evaluate_returns, jobs), strict=True))

    figure, panels = create_panels(2, len(TASKS), (2.6, 2.4))
    rows = []
    for task, (step_axes, time_axes) in zip(TASKS, panels.T, strict=True):
        pooled_returns = list(chain.from_iterable(returns[seed, task] for seed in seeds))
        row: dict[str, object] = {"Task": task, "Return": estimate_mean(pooled_returns)}
        repeat = configs[task]["simulator"]["options"]["repeat"]
        for seed in seeds:
            row[f"Seed {seed}"] = round(mean(returns[seed, task]))
            curve = models[seed, task]["curve"]
            means = [mean(point["returns"]) for point in curve]
            step_axes.plot([repeat * point["frames"] / 1000 for point in curve], means, "o-")
            time_axes.plot([point["seconds"] / 60 for point in curve], means, "o-")
        row["Best published"] = PUBLISHED_RETURNS[task]
        row["Minutes"] = round(max(models[seed, task]["seconds"] for seed in seeds) / 60)
        rows.append(row)
        for axes, label in [(step_axes, "environment steps (1,000)"), (time_axes, "minutes")]:
            axes.axhline(PUBLISHED_RETURNS[task], color="grey", linestyle="--")
            axes.set(title=task, xlabel=label, ylabel="return", ylim=(-20, 1020))
    jobs = [
        {
            "model": models[0, task]["model"],
            "env_id": ENV_ID,
            "task_options": configs[task]["simulator"]["options"],
            "overrides": {},
        }
        for task in TASKS
    ]
    clips = dict(zip(TASKS, runner.map("clips", record_clip, jobs), strict=True))
    episodes = [
        {"task": task, "training_seed": seed, "returns": returns[seed, task]} | models[seed, task]
        for seed, task in cases
    ]
    return [
        Section(
            "Returns",
            f"{episode_count} episodes per training seed, with the usual action repeats. Images "
            "are 64 x 64 from the suite's first camera, rendered without shadows or reflections "
            "and with coarser meshes. Each curve is one training on one core, and each of its "
            "points is an iteration's episodes, with their exploration noise. The dashed line is "
            "the best published return at 100,000 steps.",
            rows,
            [figure],
            clips,
            episodes,
        )
    ]
