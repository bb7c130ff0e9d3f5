"""The shipped pendulum model, on the initial states and masses of `larp trial masses`.

python -m bench.shipped DIRECTORY
"""

import sys
from pathlib import Path

from bench.results import report_results
from larp_ros.cli.progress import ProgressBars
from larp_ros.experiments.pendulum_evaluation import MASSES, create_return_row, evaluate_cases
from larp_ros.experiments.report import estimate_success_rate
from larp_ros.experiments.runner import ExperimentRunner, Job
from larp_ros.experiments.settings import ExperimentSettings
from larp_ros.export.storage import resolve_model_path

EPISODE_COUNT = 20
"""Episodes per mass and controller."""
MASS_TOLERANCE = 0.1
"""Maximum relative error of an accurate mass estimate."""


def main(output_directory: str) -> None:
    model_path = str(resolve_model_path("pendulum"))
    cases = {}
    for mass in MASSES:
        job: Job = {"model": model_path, "truth": {"mass": mass}}
        cases["Auto", mass] = (job, EPISODE_COUNT)
        cases["Told", mass] = (job | {"told": mass}, EPISODE_COUNT)
    with ProgressBars() as bars:
        runner = ExperimentRunner(
            "shipped", Path(output_directory), ExperimentSettings(), bars.add_bar
        )
        episodes = evaluate_cases(runner, "episodes", cases)
    results: dict[str, object] = {}
    for controller in ("Told", "Auto"):
        row = create_return_row(controller, [episodes[controller, mass] for mass in MASSES])
        results[controller] = {column: str(value) for column, value in row.items()}
    is_accurate = [
        abs(episode["estimate"] / mass - 1) <= MASS_TOLERANCE
        for mass in MASSES
        for episode in episodes["Auto", mass]
    ]
    results["Mass within 10% after 1 s"] = str(estimate_success_rate(is_accurate))
    report_results("shipped", results)


if __name__ == "__main__":
    main(*sys.argv[1:])
