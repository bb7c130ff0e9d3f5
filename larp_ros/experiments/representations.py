"""The LARP paper's tables 1 and 2: each representation at its best latent size."""

from collections.abc import Sequence
from itertools import batched
from typing import Any, NamedTuple

from larp_ros.experiments.folds import (
    HELD_OUT_SPLIT,
    HUMAN_SPLIT,
    TRAINING_SPLIT,
    Folds,
    Splits,
    compute_split_success_rate,
    evaluate_fold,
    summarize_searches,
)
from larp_ros.experiments.report import Section
from larp_ros.experiments.runner import ExperimentRunner
from larp_ros.experiments.search_plots import plot_searches

TITLE = "The LARP paper's representations on small NORB"
TRAINING = {"image_size": 32, "joint_steps": 1500, "dynamics_steps": 5000, "width": 128}
VGG_IMAGE_SIZE = 64
"""Input size of VGG16, in pixels."""


class Method(NamedTuple):
    representation: str
    latent_size: int | None
    """None for VGG16, which determines its own."""

    def get_training_overrides(self) -> dict[str, Any]:
        sizes = {"image_size": VGG_IMAGE_SIZE} if self.representation == "vgg16" else {}
        return TRAINING | self._asdict() | sizes


PAPER_RATES = {
    Method("contrastive", 96): (59.3, 56.8),
    Method("contrastive", 64): (64.1, 60.5),
    Method("contrastive", 32): (72.3, 59.4),
    Method("contrastive", 16): (74.1, 59.3),
    Method("contrastive", 8): (82.7, 58.0),
    Method("sphering", 96): (41.1, 37.8),
    Method("sphering", 64): (93.9, 53.7),
    Method("sphering", 32): (89.8, 51.9),
    Method("sphering", 16): (85.2, 42.6),
    Method("sphering", 8): (85.1, 40.1),
    Method("decoder", 96): (58.0, 51.9),
    Method("decoder", 64): (79.5, 63.0),
    Method("decoder", 32): (77.8, 61.7),
    Method("decoder", 16): (51.9, 45.2),
    Method("decoder", 8): (51.1, 42.4),
    Method("vgg16", None): (62.4, 55.1),
}
"""Table 1: success in percent on a training car, and on the unseen car."""
PAPER_HUMAN_RATES = {
    Method("contrastive", 64): 16.7,
    Method("sphering", 64): 16.2,
    Method("decoder", 64): 15.3,
    Method("vgg16", None): 12.7,
}
"""Table 2: the mean success over four human figures, in percent."""
BEST_METHODS = (
    Method("contrastive", 8),
    Method("sphering", 64),
    Method("decoder", 64),
    Method("vgg16", None),
)
"""At the latent size that the paper found best on its training car."""


def run_experiment(runner: ExperimentRunner) -> list[Section]:
    return compare_methods(runner, BEST_METHODS, BEST_METHODS)


def compare_methods(
    runner: ExperimentRunner, methods: Sequence[Method], plotted_methods: Sequence[Method]
) -> list[Section]:
    """Cross-validate each of `methods`, and plot the searches of `plotted_methods`."""
    folds = Folds(runner.settings)
    model_count = len(folds.list_folds())

    def get_in_sample_splits(car: str) -> Splits:
        return {TRAINING_SPLIT: folds.get_splits(car)[HELD_OUT_SPLIT] | {"lamp": 0}}

    jobs = []
    for method in methods:
        is_in_sample = method.representation == "eigenmaps"
        get_splits = get_in_sample_splits if is_in_sample else folds.get_splits
        jobs += folds.create_fold_jobs(get_splits, **method.get_training_overrides())
    results_by_method = batched(runner.map("models", evaluate_fold, jobs), model_count)

    rows = []
    searches = {}
    for method, results in zip(methods, results_by_method, strict=True):
        row = {
            "Representation": method.representation,
            "Dimension": method.latent_size or results[0]["latent_size"],
        }
        paper_rates = (*PAPER_RATES.get(method, ("", "")), PAPER_HUMAN_RATES.get(method, ""))
        split_names = (TRAINING_SPLIT, HELD_OUT_SPLIT, HUMAN_SPLIT)
        for split, paper_rate in zip(split_names, paper_rates, strict=True):
            row[split] = compute_split_success_rate(results, split)
            row[f"{split}, paper (%)"] = paper_rate
        rows.append(row)
        if method in plotted_methods:
            has_held_out_car = HELD_OUT_SPLIT in results[0]["episodes"]
            plotted_split = HELD_OUT_SPLIT if has_held_out_car else TRAINING_SPLIT
            searches[method.representation] = summarize_searches(results, plotted_split)
    size = TRAINING["image_size"]
    return [
        Section(
            "Success",
            f"{folds.protocol_description} Each row pools {folds.episode_count} episodes of "
            f"{model_count} models, which cycle through the held-out cars and the training seeds. "
            f"The learned encoders see {size} x {size} stereo pairs. VGG16 sees the left image at "
            f"{VGG_IMAGE_SIZE} x {VGG_IMAGE_SIZE}, and keeps its active features.",
            rows,
        ),
        Section(
            "Heat maps and errors",
            "On the held-out car. Brighter views have a higher predicted similarity to the goal. "
            "A second peak at 180 degrees indicates latent aliasing.",
            figures=[plot_searches(searches)],
        ),
    ]
