"""How the LARP paper's representations generalize with the number of training objects."""

from functools import partial
from itertools import batched, product

from larp_ros.config.rig import load_rig
from larp_ros.experiments.folds import (
    HELD_OUT_SPLIT,
    TRAINING_SPLIT,
    Folds,
    compute_split_success_rate,
    compute_success_rates,
    evaluate_fold,
)
from larp_ros.experiments.models import create_training_config
from larp_ros.experiments.report import Section
from larp_ros.experiments.representations import BEST_METHODS, PAPER_RATES
from larp_ros.experiments.runner import ExperimentRunner

TITLE = "The LARP paper's representations, by the number of training objects"
PAPER_OBJECT_COUNT = 9
TRAINING_OBJECTS = {"object_count": PAPER_OBJECT_COUNT}
TURNTABLE_SPLITS = {"Training objects": TRAINING_OBJECTS, "Unseen objects": {}}


def run_experiment(runner: ExperimentRunner) -> list[Section]:
    folds = Folds(runner.settings)
    return [_compare_car_counts(runner, folds), _evaluate_turntable(runner, folds)]


def _compare_car_counts(runner: ExperimentRunner, folds: Folds) -> Section:
    cases = list(product(BEST_METHODS, range(1, len(folds.cars))))
    model_count = len(folds.list_folds())
    jobs = []
    for method, car_count in cases:
        get_splits = partial(folds.get_splits, car_count=car_count)
        jobs += folds.create_fold_jobs(get_splits, **method.get_training_overrides())
    groups = batched(runner.map("cars", evaluate_fold, jobs), model_count)
    return Section(
        "The number of cars",
        f"Each row pools {folds.episode_count} episodes of {model_count} models, which cycle "
        "through the held-out cars and the training seeds. Every model has the same number of "
        "transitions.",
        [
            {"Representation": method.representation, "Cars": car_count}
            | compute_success_rates(results, TRAINING_SPLIT, HELD_OUT_SPLIT)
            for (method, car_count), results in zip(cases, groups, strict=True)
        ],
    )


def _evaluate_turntable(runner: ExperimentRunner, folds: Folds) -> Section:
    rig = load_rig("turntable")
    assert rig.simulator
    rig = rig.replace_fields(simulator=rig.simulator.replace_fields(options=TRAINING_OBJECTS))
    seed_count = runner.settings.seeds
    jobs = []
    for method, seed in product(BEST_METHODS, range(seed_count)):
        overrides = method.get_training_overrides()
        config = create_training_config(rig, runner.settings.effort, **overrides)
        jobs.append(folds.create_job(config, seed, TURNTABLE_SPLITS, seed, seed_count))
    groups = batched(runner.map("turntable", evaluate_fold, jobs), seed_count)
    rows = []
    for method, results in zip(BEST_METHODS, groups, strict=True):
        row: dict[str, object] = {"Representation": method.representation}
        for split, paper_rate in zip(TURNTABLE_SPLITS, PAPER_RATES[method], strict=True):
            row[split] = compute_split_success_rate(results, split)
            row[f"{split}, paper (%)"] = paper_rate
        rows.append(row)
    return Section(
        "Nine rendered objects",
        f"Models are trained on {PAPER_OBJECT_COUNT} generated objects, as the paper's were on "
        f"{PAPER_OBJECT_COUNT} cars. Each unseen episode has a new object. Each row pools "
        f"{folds.episode_count} episodes of {seed_count} training seeds.",
        rows,
    )
