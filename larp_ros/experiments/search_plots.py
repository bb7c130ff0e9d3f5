"""Plots of viewpoint search: the planner's ranking of the views, and the final errors."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from larp_ros.config.planning import PlannerSettings
from larp_ros.control.discrete_estimator import DiscreteStateEstimator
from larp_ros.data.lattice import Lattice
from larp_ros.data.norb import AZIMUTH_COUNT, ELEVATION_COUNT, LIGHTING_COUNT
from larp_ros.data.state import Context
from larp_ros.experiments.report import create_panels
from larp_ros.export.runtime import EncoderOutput, RuntimeModel
from larp_ros.planners.base import sort_finite_costs
from larp_ros.planners.best_first import BestFirst
from larp_ros.tasks.base import Task

OFFSET_GRID_SHAPE = (AZIMUTH_COUNT, 2 * ELEVATION_COUNT - 1, LIGHTING_COUNT)
"""Shape of the grid of viewpoint offsets from the goal."""
GOAL_INDEX = np.array(OFFSET_GRID_SHAPE) // 2
"""Index of the zero offset in that grid."""
MIN_SAMPLE_COUNT = 8
"""Lower bound of `PlannerSettings.samples`."""

Heatmaps = dict[str, Any]
"""The result of `compute_heatmaps`."""


class SearchSummary(NamedTuple):
    heatmaps: list[Heatmaps]
    """One entry per model."""
    final_offsets: np.ndarray
    """Final viewpoint minus goal viewpoint, shape (episode_count, 3)."""


def compute_heatmaps(model: RuntimeModel, task: Task, seeds: Iterable[int]) -> Heatmaps:
    """Rank all views by one exhaustive search per seed, from 0 (worst) to 1 (best).

    Returns:
        `example_ranks`, shape (AZIMUTH_COUNT, ELEVATION_COUNT), and `example_markers` of the last
        seed; `rank_sums` and `rank_counts` over all seeds, shape `OFFSET_GRID_SHAPE`.
    """
    lattice = Lattice(model.metadata.axes)
    settings = PlannerSettings(samples=max(lattice.node_count, MIN_SAMPLE_COUNT))
    planner = BestFirst(model, settings, model.metadata.command)
    offsets = np.pad(lattice.offsets, [(0, 0), (0, 3 - task.motor_count)])
    rank_sums = np.zeros(OFFSET_GRID_SHAPE)
    rank_counts = np.zeros(OFFSET_GRID_SHAPE)
    for seed in seeds:
        image, info = task.reset(seed=seed)
        context = Context(np.zeros(0), model.encode_image(info["goal"]))
        estimator = DiscreteStateEstimator(model)
        estimator.add_observation(0, EncoderOutput(model.encode_image(image)), context)
        planner.plan(estimator.estimate_state(0), context)
        views = offsets[sort_finite_costs(planner.scores)] + info["view"]
        views = views[(views[:, 1] >= 0) & (views[:, 1] < ELEVATION_COUNT)]
        ranks = np.linspace(1, 0, len(views))
        indices = tuple(((views - info["goal_view"] + GOAL_INDEX) % OFFSET_GRID_SHAPE).T)
        np.add.at(rank_sums, indices, ranks)
        np.add.at(rank_counts, indices, 1)
    example_ranks = np.zeros((AZIMUTH_COUNT, ELEVATION_COUNT))
    np.maximum.at(example_ranks, (views[:, 0] % AZIMUTH_COUNT, views[:, 1]), ranks)
    return {
        "example_ranks": example_ranks.tolist(),
        "example_markers": {
            "start": info["view"][:2],
            "goal": info["goal_view"][:2],
            "best": (int(views[0, 0] % AZIMUTH_COUNT), int(views[0, 1])),
        },
        "rank_sums": rank_sums.tolist(),
        "rank_counts": rank_counts.tolist(),
    }


def plot_searches(summaries: Mapping[str, SearchSummary]) -> Figure:
    """Plot one row per method: an example search, the mean ranks, and two error histograms."""
    figure, panels = create_panels(len(summaries), 4, (3, 2.3))
    for row, (name, summary) in zip(panels, summaries.items(), strict=True):
        _plot_example_ranks(row[0], name, summary.heatmaps[0])
        _plot_mean_ranks(row[1], summary)
        errors = np.abs((summary.final_offsets + GOAL_INDEX) % OFFSET_GRID_SHAPE - GOAL_INDEX)
        for axis, label in enumerate(("azimuth", "elevation")):
            bin_count = GOAL_INDEX[axis] + 1
            axes = row[2 + axis]
            axes.bar(range(bin_count), np.bincount(errors[:, axis], minlength=bin_count))
            axes.set(title=f"Final {label} error", xlabel="steps", ylabel="episodes")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper left", ncols=3)
    return figure


def _plot_example_ranks(axes: Axes, name: str, heatmaps: Heatmaps) -> None:
    axes.imshow(np.transpose(heatmaps["example_ranks"]), origin="lower", cmap="gray")
    for (label, position), marker in zip(heatmaps["example_markers"].items(), "o*x", strict=True):
        axes.plot(*position, marker, markersize=9, label=label)
    axes.set(title=f"{name}: one search", xlabel="azimuth step", ylabel="elevation step")


def _plot_mean_ranks(axes: Axes, summary: SearchSummary) -> None:
    # With lighting moves, the vertical axis shows the lighting instead of the elevation.
    has_lighting = summary.final_offsets[:, 2].any()
    summed_axis = 1 if has_lighting else 2

    def sum_heatmaps(key: str) -> Any:
        total = np.sum([heatmaps[key] for heatmaps in summary.heatmaps], axis=0)
        return total.sum(axis=summed_axis).T

    mean_ranks = sum_heatmaps("rank_sums") / np.ma.masked_equal(sum_heatmaps("rank_counts"), 0)
    goal_row = len(mean_ranks) // 2
    extent = (-190, 170, -goal_row - 0.5, len(mean_ranks) - goal_row - 0.5)
    axes.imshow(mean_ranks, origin="lower", extent=extent)
    axes.set(title="All searches", xlabel="degrees from the goal", aspect="auto")
    axes.set(ylabel="lighting steps" if has_lighting else "elevation steps")
