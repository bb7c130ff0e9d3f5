"""Wall time, peak memory and model size of `larp train` for each task. Needs an idle machine.

python -m bench.training [NORB_DIRECTORY]
"""

import sys
import tempfile
from pathlib import Path

from bench.harness import measure_command
from bench.results import report_results


def measure_training(*arguments: str) -> dict[str, int]:
    with tempfile.TemporaryDirectory() as temporary_directory:
        model_directory = Path(temporary_directory) / "model"
        metrics = measure_command("train", *arguments, "--out", model_directory)
        metrics["model_kb"] = sum(file.stat().st_size for file in model_directory.iterdir()) / 1024
    return {name: round(value) for name, value in metrics.items()}


def main(norb_directory: str = "") -> None:
    results: dict[str, object] = {
        task: measure_training(task) for task in ("pendulum", "turntable")
    }
    if norb_directory:
        results["norb"] = measure_training("norb", "--data", norb_directory)
    report_results("training", results)


if __name__ == "__main__":
    main(*sys.argv[1:])
