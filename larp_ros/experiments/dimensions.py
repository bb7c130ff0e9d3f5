"""The LARP paper's table 1 in full, and its in-sample control: eigenmaps of one car and lamp."""

from larp_ros.experiments.report import Section
from larp_ros.experiments.representations import (
    PAPER_HUMAN_RATES,
    PAPER_RATES,
    Method,
    compare_methods,
)
from larp_ros.experiments.runner import ExperimentRunner

TITLE = "The LARP paper's representations at each latent size"
EIGENMAPS = Method("eigenmaps", 3)


def run_experiment(runner: ExperimentRunner) -> list[Section]:
    return compare_methods(runner, [*PAPER_RATES, EIGENMAPS], [*PAPER_HUMAN_RATES, EIGENMAPS])
