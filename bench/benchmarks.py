"""Collects the public benchmarks' trials into bench/results/benchmarks.json.

python -m bench.benchmarks DIRECTORY...

Each directory is the `--out` of `larp trial goals` or `larp trial suite`. The suite's plot of the
returns is saved too, as suite.png.
"""

import base64
import json
import re
import sys
from pathlib import Path
from statistics import mean
from typing import Any

from bench.results import RESULTS_DIRECTORY, save_results
from larp_ros.experiments import goal_images, suite


def summarize_goals(results: dict[str, Any]) -> dict[str, object]:
    episodes = results["episodes"]["Success"]

    def compute_rates(case: str) -> list[float]:
        """The fraction of successes of each training seed."""
        counted = [each for each in episodes if each["case"] == case and each["must_move"]]
        seeds = sorted({each["training_seed"] for each in counted})
        return [mean(e["success"] for e in counted if e["training_seed"] == s) for s in seeds]

    near, far, push = map(compute_rates, goal_images.CASES)
    return {
        "pusht_success": mean(near),
        "pusht_far_success": mean(far),
        "push_goal_success_min": min(push),
        "goals": results,
    }


def summarize_suite(results: dict[str, Any]) -> dict[str, object]:
    returns = [row["Return"]["mean"] for row in results["tables"]["Returns"]]
    return {"dmc_mean_return": mean(returns), "suite": results}


def main(*directories: str) -> None:
    summarizers = {goal_images.TITLE: summarize_goals, suite.TITLE: summarize_suite}
    for directory in directories:
        results = json.loads((Path(directory) / "results.json").read_bytes())
        save_results("benchmarks", summarizers[results["title"]](results), merge=True)
        if results["title"] == suite.TITLE:
            (plot,) = re.findall('png;base64,(.*?)"', (Path(directory) / "report.html").read_text())
            (RESULTS_DIRECTORY / "suite.png").write_bytes(base64.b64decode(plot))


if __name__ == "__main__":
    main(*sys.argv[1:])
