"""Manipulation by goal image, with no reward and no demonstration: Push-T and Push."""

import time
from contextlib import closing
from itertools import count, product
from pathlib import Path

import numpy as np

from larp_ros.agent import Agent
from larp_ros.config.base import LarpError
from larp_ros.config.rig import load_rig
from larp_ros.data.preprocessing import Image
from larp_ros.experiments.clips import encode_clip
from larp_ros.experiments.episodes import FIRST_SEED
from larp_ros.experiments.models import create_training_config, run_training_job
from larp_ros.experiments.push import ENV_ID as PUSH_ENV_ID
from larp_ros.experiments.push import MASSES
from larp_ros.experiments.report import Section, create_plot, estimate_success_rate
from larp_ros.experiments.runner import ExperimentRunner, Job, JobResult
from larp_ros.tasks.base import Task
from larp_ros.tasks.factory import make_task
from larp_ros.tasks.push_t import PushT

TITLE = "Manipulation by goal image"
DEFAULT_EPISODE_COUNT = 50
"""Per case and training seed."""
STEP_BUDGET_FACTOR = 2
"""Push-T allows this many times the steps that lie between the start and the goal."""
CASES: dict[str, tuple[str, int | None]] = {
    "Push-T, 25 steps": ("push-t", 25),
    "Push-T, 100 steps": ("push-t", 100),
    "Push": ("push-goal", None),
}
"""The task, and Push-T's `goal_steps`."""


def evaluate_goals(
    models_directory: Path, model: str, goal_steps: int | None, episode_count: int
) -> JobResult:
    """Job: run new seeds until `episode_count` episodes have needed the object to move."""
    agent = Agent.load(models_directory / model)
    episodes: list[JobResult] = []
    clip = ""
    task = PushT(goal_steps) if goal_steps else make_task(PUSH_ENV_ID, goal_image=True)
    with closing(task):
        for seed in count(FIRST_SEED):
            if not goal_steps:
                task.set_properties(mass=MASSES[seed % len(MASSES)])
            step_limit = STEP_BUDGET_FACTOR * goal_steps if goal_steps else task.episode_length
            episode, frames = _run_episode(agent, task, seed, step_limit)
            episodes.append(episode)
            clip = clip or encode_clip(frames, task.period)
            if sum(each["must_move"] for each in episodes) == episode_count:
                break
    return {"episodes": episodes, "clip": clip}


def _run_episode(
    agent: Agent, task: Task, seed: int, step_limit: int
) -> tuple[JobResult, list[Image]]:
    """Push-T ends at its first success, as published. Push must end at its goal.

    A goal image that the agent refuses is a failure. Each frame is returned beside the goal image.
    """
    image, info = task.reset(seed=seed)
    goal = info["goal"]
    frames = [np.hstack([image, goal])]
    result = {"seed": seed, "must_move": not isinstance(task, PushT) or task.must_move_block}
    agent.reset()
    for name, value in task.properties.items():
        agent.set_property(name, value)
    try:
        agent.set_goal(goal)
    except LarpError:
        return result | {"success": False, "is_refused": True}, frames
    durations = []
    for _ in range(step_limit):
        start_time = time.thread_time()
        command = agent.act(image)
        durations.append(time.thread_time() - start_time)
        image, *_, info = task.step(command)
        frames.append(np.hstack([image, goal]))
        if info["is_success"] and isinstance(task, PushT):
            break
    milliseconds = round(1000 * float(np.mean(durations)), 1)
    outcome = {"success": bool(info["is_success"]), "steps": len(durations), "ms": milliseconds}
    return result | outcome, frames


def run_experiment(runner: ExperimentRunner) -> list[Section]:
    episode_count = runner.settings.episodes or DEFAULT_EPISODE_COUNT
    seeds = range(runner.settings.seeds)
    trainings = list(product(seeds, dict.fromkeys(task for task, _ in CASES.values())))
    jobs: list[Job] = [
        {
            "config": create_training_config(load_rig(task), runner.settings.effort),
            "seed": FIRST_SEED + seed,
        }
        for seed, task in trainings
    ]
    models = dict(zip(trainings, runner.map("models", run_training_job, jobs), strict=True))
    jobs = [
        {"model": models[seed, task]["model"], "goal_steps": steps, "episode_count": episode_count}
        for (task, steps), seed in product(CASES.values(), seeds)
    ]
    evaluations = runner.map("episodes", evaluate_goals, jobs)
    results = dict(zip(product(CASES, seeds), evaluations, strict=True))
    episodes = [
        {"case": case, "training_seed": seed} | episode
        for (case, seed), result in results.items()
        for episode in result["episodes"]
    ]
    figure, axes = create_plot((7, 3.5))
    rows = []
    for case, (_, goal_steps) in CASES.items():
        selected = [each for each in episodes if each["case"] == case]
        rows.append({"Task": case} | _summarize_episodes(selected, seeds, episode_count))
        counted = [each for each in selected if each["must_move"]]
        if goal_steps:
            steps = sorted(each["steps"] for each in counted if each["success"])
            axes.step(
                [0, *steps],
                100 * np.arange(len(steps) + 1) / len(counted),
                where="post",
                label=case,
            )
    axes.set(xlabel="control steps", ylabel="goals reached (%)", ylim=(0, 102))
    axes.legend()
    return [
        Section(
            "Success",
            f"Each training seed runs the same {episode_count} episodes in which the object must "
            "move. Unfiltered is the first as many episodes, whether it must or not. Push-T needs "
            "the pusher and the block within 20 px and 20 degrees at any step, and Push needs the "
            "ball within 5 cm after 12 s. Each clip has its goal image on the right.",
            rows,
            [figure],
            {case: results[case, 0]["clip"] for case in CASES},
            episodes,
        ),
        Section(
            "Training",
            "Each model was trained on one core.",
            [{"Task": task, "Seed": seed} | models[seed, task]["cost"] for seed, task in trainings],
        ),
    ]


def _summarize_episodes(
    episodes: list[JobResult], training_seeds: range, episode_count: int
) -> dict[str, object]:
    counted = [each for each in episodes if each["must_move"]]
    row: dict[str, object] = {"Success": estimate_success_rate([e["success"] for e in counted])}
    for seed in training_seeds:
        outcomes = [each["success"] for each in counted if each["training_seed"] == seed]
        row[f"Seed {seed}"] = estimate_success_rate(outcomes).format_mean()
    unfiltered = [e["success"] for e in episodes if e["seed"] < FIRST_SEED + episode_count]
    row["Unfiltered"] = estimate_success_rate(unfiltered)
    row["Refused goals"] = sum("is_refused" in each for each in episodes)
    row["Step (ms)"] = max((each.get("ms", 0) for each in episodes), default=0)
    return row
