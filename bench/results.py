"""Storage of benchmark results as JSON, with a description of the machine."""

import json
import os
import platform
import re
from pathlib import Path
from typing import Any

RESULTS_DIRECTORY = Path(__file__).parent / "results"


def load_results(name: str) -> dict[str, Any]:
    """Return the stored results of the benchmark `name`, or an empty dict if there are none."""
    path = RESULTS_DIRECTORY / f"{name}.json"
    return json.loads(path.read_bytes()) if path.exists() else {}


def save_results(name: str, results: dict[str, object], merge: bool = False) -> None:
    """Write `results/<name>.json`. With `merge`, keys absent from `results` keep their values."""
    cpu = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1]
    machine = {"cpu": cpu, "cores": os.cpu_count(), "python": platform.python_version()}
    stored = load_results(name) if merge else {}
    text = json.dumps(stored | {"machine": machine} | results, indent=1)
    RESULTS_DIRECTORY.mkdir(exist_ok=True)
    (RESULTS_DIRECTORY / f"{name}.json").write_text(text + "\n")


def report_results(name: str, results: dict[str, object]) -> None:
    """Print `results`, one key per line, and save them."""
    print(*results.items(), sep="\n")
    save_results(name, results)
