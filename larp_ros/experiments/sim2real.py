"""Evaluates a task's models under domain shifts, one at a time and combined."""

import math
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from itertools import product
from typing import Any

from larp_ros.config.base import LarpError
from larp_ros.config.metadata import ModelMetadata
from larp_ros.config.rig import Rig, list_task_names, load_rig
from larp_ros.experiments import sim2real_jobs, sim2real_report
from larp_ros.experiments.controllers import CEILING, CONTROLLERS
from larp_ros.experiments.domain_shifts import (
    COMBINED_CASE,
    FINE_TUNED_CASE,
    ShiftCase,
    create_shift_cases,
)
from larp_ros.experiments.models import RigConfig, create_training_config, run_training_job
from larp_ros.experiments.report import Section
from larp_ros.experiments.runner import ExperimentRunner, Job
from larp_ros.experiments.sim2real_report import Results
from larp_ros.export.storage import read_model, resolve_task_model
from larp_ros.tasks.factory import make_rig_task
from larp_ros.tasks.physics import MujocoTask

TITLE = "From simulation to a rig"
DEFAULT_EPISODE_COUNT = 50
"""Per cell of a main result, shared among the models."""
SECONDARY_DIVISOR = 10
"""Any other cell has this many times fewer episodes, with the first model."""
BASELINE_DECODER_STEPS = 300
"""Decoder updates of the randomized baseline, which starts from the evaluated model."""
ACTUATOR_SHIFTS = ("gain", "dead_band", "delay")
"""The only ones that affect a controller that is given the state."""


def run_experiment(runner: ExperimentRunner) -> list[Section]:
    rig_name = runner.settings.rig or "pendulum"
    rig = load_rig(rig_name)
    if rig.command.is_discrete:
        raise LarpError(f"sim2real requires continuous actions, but {rig_name} has discrete ones")
    models, training_costs = _prepare_models(runner, rig_name, rig)
    metadata = read_model(models[0]["model"])[0]
    if incompatibility := metadata.describe_incompatibility(rig):
        raise LarpError(incompatibility)
    config = create_training_config(
        rig.replace_fields(training=metadata.training, planning=metadata.planning), 1
    )
    episode_count = runner.settings.episodes or DEFAULT_EPISODE_COUNT
    share = math.ceil(episode_count / len(models))
    seed_lists = [[*range(index * share, (index + 1) * share)] for index in range(len(models))]
    secondary_seeds = seed_lists[0][: math.ceil(episode_count / SECONDARY_DIVISOR)]
    effort = 1 if training_costs else runner.settings.effort  # A new model's is already scaled.
    baseline = _train_baseline(runner, rig, metadata, models[0], effort)
    cases = create_shift_cases(rig, metadata)
    # Each entry is a cell's key, its case, its model and the episodes' seeds.
    entries = []
    for (label, case), controller in product(cases.items(), CONTROLLERS):
        key = (label, controller)
        if controller in case.main_controllers:
            entries += [(key, case, *pair) for pair in zip(models, seed_lists, strict=True)]
        else:
            model = baseline if controller == "randomised" else models[0]
            entries.append((key, case, model, secondary_seeds))

    combined = cases[COMBINED_CASE]
    fixed_cases = [
        replace(combined, shifts=combined.shifts | {"appearance_seed": index})
        for index in range(len(models))
    ]
    tuning_jobs = [
        model | case.describe_plant(config) for model, case in zip(models, fixed_cases, strict=True)
    ]
    tuned = runner.map("fine-tuning", sim2real_jobs.fine_tune_on_plant, tuning_jobs)
    for model, result, case, seeds in zip(models, tuned, fixed_cases, seed_lists, strict=True):
        entries.append(((FINE_TUNED_CASE, "auto"), case, model | {"model": result["model"]}, seeds))

    jobs = [
        model
        | case.describe_plant(config)
        | {"is_delay_known": case.is_delay_known, "controller": controller, "seeds": seeds}
        for (_, controller), case, model, seeds in entries
    ]
    results: Results = defaultdict(list)
    outcomes = runner.map("episodes", sim2real_jobs.evaluate_case, jobs)
    for (key, *_), outcome in zip(entries, outcomes, strict=True):
        results[key].append(outcome)
    all_seeds = [seed for seeds in seed_lists for seed in seeds]
    results |= _evaluate_ceiling(runner, rig, config, cases, all_seeds, secondary_seeds)

    errors = {}
    for name in metadata.properties:
        jobs = [
            model | {"config": config, "name": name, "seed": seed}
            for model, seeds in zip(models, seed_lists, strict=True)
            for seed in seeds
        ]
        errors[name] = runner.map(f"changes of {name}", sim2real_jobs.measure_change, jobs)
    summaries = [result["summary"] for result in tuned]
    return sim2real_report.create_sections(cases, results, errors, summaries, training_costs)


def _prepare_models(
    runner: ExperimentRunner, rig_name: str, rig: Rig
) -> tuple[list[Job], list[dict[str, Any]]]:
    """The named or shipped model, or else one trained with each seed; and any training costs."""
    settings = runner.settings
    costs = []
    if settings.model or rig_name in list_task_names():
        directories = [resolve_task_model(rig_name, settings.model)]
    else:
        config = create_training_config(rig, settings.effort)
        jobs = [{"config": config, "seed": seed} for seed in range(settings.seeds)]
        trained = runner.map("training", run_training_job, jobs)
        directories = [runner.output_directory / "models" / each["model"] for each in trained]
        costs = [{"Seed": seed} | each["cost"] for seed, each in enumerate(trained)]
    models = [
        {"model": str(each), "model_hashes": read_model(each)[0].sha256} for each in directories
    ]
    return models, costs


def _train_baseline(
    runner: ExperimentRunner, rig: Rig, metadata: ModelMetadata, model: Job, effort: float
) -> Job:
    """It reuses the model's encoder, so the two differ only in the labels."""
    if not metadata.properties:
        return model
    config = create_training_config(
        rig.replace_fields(training=metadata.training, planning=metadata.planning),
        effort,
        joint_steps=1,
        picture_steps=BASELINE_DECODER_STEPS,
    )
    job = {"config": config, "is_unlabeled": True, "pretrained": model["model"]}
    (result,) = runner.map("the randomised model", run_training_job, [job])
    return model | {"model": result["model"]}


def _evaluate_ceiling(
    runner: ExperimentRunner,
    rig: Rig,
    config: RigConfig,
    cases: dict[str, ShiftCase],
    main_seeds: list[int],
    secondary_seeds: list[int],
) -> Results:
    """Empty unless the task is a MuJoCo model with a goal pose."""
    with closing(make_rig_task(rig)) as task:
        if not isinstance(task, MujocoTask) or task.goal_qpos is None:
            return {}
    jobs = []
    for case in cases.values():
        shifts = {key: case.shifts[key] for key in ACTUATOR_SHIFTS if key in case.shifts}
        seeds = main_seeds if case.main_controllers else secondary_seeds
        jobs.append(replace(case, shifts=shifts).describe_plant(config) | {"seeds": seeds})
    outcomes = runner.map("the classical controller", sim2real_jobs.evaluate_ceiling, jobs)
    return {(label, CEILING): [outcome] for label, outcome in zip(cases, outcomes, strict=True)}
