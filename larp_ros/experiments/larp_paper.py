"""Every experiment of the LARP paper in one report. Jobs that two of them share run once."""

from dataclasses import replace

from larp_ros.experiments import dimensions, learners, objects, viewpoint
from larp_ros.experiments.report import Section
from larp_ros.experiments.runner import ExperimentRunner

TITLE = "The LARP paper, reproduced"
PARTS = {"Tables": dimensions, "Objects": objects, "Baselines": learners, "Default": viewpoint}


def run_experiment(runner: ExperimentRunner) -> list[Section]:
    return [
        replace(section, title=f"{name}: {section.title}")
        for name, experiment in PARTS.items()
        for section in experiment.run_experiment(runner)
    ]
