"""python -m bench.speed [PART ...]

Measures the given parts, or all of them. The stored results of the other parts are kept.
"""

import json
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean, mean
from typing import Any

import yaml

from bench.harness import ROOT, measure_command
from bench.results import load_results, save_results
from larp_ros.config.base import get_choice
from larp_ros.config.rig import resolve_rig_path

MODELS_DIRECTORY = ROOT / "runs" / "bench"
DEFAULT_HIDDEN_SIZE = 96
"""The default of `training.width`."""

Metrics = dict[str, Any]


def train_cached_pendulum(hidden_size: int = DEFAULT_HIDDEN_SIZE) -> Path:
    """Return the directory of a pendulum model with `hidden_size`. Train it if it is absent."""
    directory = MODELS_DIRECTORY / f"width{hidden_size}"
    if not directory.exists():
        config = yaml.safe_load(resolve_rig_path("pendulum").read_text())
        config["training"]["width"] = hidden_size
        MODELS_DIRECTORY.mkdir(parents=True, exist_ok=True)
        rig_path = directory.with_suffix(".yaml")
        rig_path.write_text(yaml.safe_dump(config))
        measure_command("train", rig_path, "--out", directory)
    return directory


def measure_plans() -> Metrics:
    from bench.speed.plans import PROBLEM_SIZES, compare_at_equal_size

    cases = {}
    for sample_count, horizon, hidden_size in PROBLEM_SIZES:
        name = f"{sample_count} x {horizon}, width {hidden_size}"
        model_directory = train_cached_pendulum(hidden_size)
        cases[name] = compare_at_equal_size(model_directory, sample_count, horizon)
    return {"plan_speedup": [case["speedup"] for case in cases.values()], "plans": cases}


def measure_returns() -> Metrics:
    from bench.speed.plans import compare_at_equal_return

    metrics = compare_at_equal_return(train_cached_pendulum())
    return {"equal_return_speedup": metrics["speedup"], "equal_return": metrics}


def measure_graph() -> Metrics:
    from bench.speed.chain import FULL_HD, VGA, measure_at_100_hz, measure_latency, measure_startup

    model_directory = train_cached_pendulum()
    cases: dict[str, Metrics] = {
        "640x480": measure_latency(model_directory, VGA),
        "1920x1080": measure_latency(model_directory, FULL_HD),
        "640x480, shipped model": measure_latency("pendulum", VGA),
    }
    for case in cases.values():
        case["ratio"] = case["graph"]["median_ms"] / case["relay"]["median_ms"]
    return {
        "latency_vs_relay": cases["640x480"]["ratio"],
        "latency": cases,
        "at_100_hz": measure_at_100_hz(model_directory),
        "start_seconds": measure_startup(model_directory),
    }


def measure_training() -> Metrics:
    from bench.speed.reference_training import measure_stage_durations

    with tempfile.TemporaryDirectory() as temporary_directory:
        metrics = measure_command("train", "pendulum", "--out", Path(temporary_directory) / "model")
    reference_durations = measure_stage_durations()
    return {
        "train_speedup": sum(reference_durations.values()) / metrics["seconds"],
        "training": {
            "ours": metrics,
            "paper_seconds, its VAE extrapolated from 3 epochs": reference_durations,
        },
    }


def measure_features() -> Metrics:
    from bench.speed.decoding import measure_decoding
    from bench.speed.features import measure_scaling

    MODELS_DIRECTORY.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=MODELS_DIRECTORY) as temporary_directory:
        return {
            "features": measure_scaling(Path(temporary_directory)),
            "decoding_ms": measure_decoding(),
        }


# The parts import their modules lazily, and those that load torch come last, so that torch is not
# in the process while it publishes camera frames.
PARTS: dict[str, Callable[[], Metrics]] = {
    "graph": measure_graph,
    "features": measure_features,
    "training": measure_training,
    "plans": measure_plans,
    "returns": measure_returns,
}


def print_summary(metrics: Metrics) -> None:
    graph_startups = metrics["start_seconds"]["graph"]
    relay_startups = metrics["start_seconds"]["relay"]
    at_100_hz = metrics["at_100_hz"]
    rows = [
        ("plan_speedup, minimum", min(metrics["plan_speedup"]), "at least 2.5"),
        ("plan_speedup, geometric mean", geometric_mean(metrics["plan_speedup"]), "at least 4"),
        ("equal_return_speedup", metrics["equal_return_speedup"], "at least 4"),
        ("latency_vs_relay", metrics["latency_vs_relay"], "at most 1.6"),
        ("train_speedup", metrics["train_speedup"], "at least 10"),
        ("frames missed at 100 Hz, %", 100 * at_100_hz["missed"], "under 1"),
        ("resident memory, MB", at_100_hz["resident_mb"], "under 700"),
        ("idle CPU, % of a core", 100 * at_100_hz["idle_cores"], "near 0"),
        ("startup vs relay, means", mean(graph_startups) / mean(relay_startups), "at most 3"),
        ("startup vs relay, minima", min(graph_startups) / min(relay_startups), ""),
    ]
    for name, value, target in rows:
        print(f"{name:34}{value:8.2f}   {target}")


def _round_floats(metrics: Metrics) -> Metrics:
    """Round every nested float to three significant digits."""
    return json.loads(json.dumps(metrics), parse_float=lambda text: float(f"{float(text):.3g}"))


def main(*part_names: str) -> None:
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ.setdefault("ROS_DOMAIN_ID", "77")
    parts = [get_choice(PARTS, name, "part") for name in part_names or PARTS]
    metrics = load_results("speed") if part_names else {}
    for measure_part in parts:
        part_metrics = _round_floats(measure_part())
        print(yaml.safe_dump(part_metrics, sort_keys=False, default_flow_style=None), flush=True)
        metrics |= part_metrics
        save_results("speed", metrics)
    if metrics.keys() >= {"plans", "equal_return", "latency", "training"}:
        print_summary(metrics)


if __name__ == "__main__":
    main(*sys.argv[1:])
