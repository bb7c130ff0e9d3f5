"""The record, train and run workflow on the mock rig, through the command line and topics only.

python -m bench.rig DIRECTORY [record] [train] [control] [hour]

DIRECTORY needs 45 GB. A stage whose result is already in DIRECTORY is skipped.
"""

import json
import math
import os
import resource
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.harness import UPRIGHT_TOLERANCE, RosTestHarness, compute_pose_error, run_larp
from bench.mock_bags import write_rig
from bench.mock_rig.world import FRAME_RATE
from bench.results import report_results
from bench.rig_operator import Operator
from larp_ros.export.storage import read_model

RECORDING_DURATION = 600
"""Duration of each case's recording, in s."""
EPISODE_COUNT = 20
"""Control episodes per case."""
FINAL_SAMPLE_COUNT = 2 * FRAME_RATE
"""Joint states at the end of an episode over which the final error is measured."""
FIRST_DOMAIN_ID = 90
"""ROS domain of the first case. Cases run concurrently, so each has its own."""


class Case(NamedTuple):
    mechanism: str
    style: str
    seed: int
    delay: float
    is_teleoperated: bool
    """Whether the recorded commands come from random teleoperation, not `larp record --arm`."""

    @property
    def name(self) -> str:
        """The case's directory, and its key in the results."""
        source = "clumsy" if self.is_teleoperated else "explored"
        return f"{self.mechanism}-{self.style}-{source}"

    def create_operator(self, harness: RosTestHarness) -> Operator:
        return Operator(harness, self.mechanism, self.style, self.seed, self.delay)


class SuccessCriterion(NamedTuple):
    """Every joint is within `tolerance` rad of the goal from `deadline` to `duration` seconds."""

    tolerance: float
    deadline: float
    duration: float


class Stage(NamedTuple):
    name: str
    function: Callable[[Case, Path], dict[str, object]]
    cases: Sequence[Case]
    worker_count: int


CASES = [
    Case("pendulum", "workshop", seed=1, delay=0.1, is_teleoperated=False),
    Case("arm", "dim", seed=2, delay=0.05, is_teleoperated=False),
    Case("pendulum", "dim", seed=3, delay=0.075, is_teleoperated=True),
    Case("arm", "workshop", seed=4, delay=0.1, is_teleoperated=True),
]
SUCCESS_CRITERIA = {
    "pendulum": SuccessCriterion(UPRIGHT_TOLERANCE, deadline=10, duration=15),
    "arm": SuccessCriterion(tolerance=0.2, deadline=5, duration=7),
}


def record_bag(case: Case, directory: Path) -> dict[str, object]:
    with RosTestHarness(directory) as harness:
        operator = case.create_operator(harness)
        rig_path = write_rig(operator.world, directory)
        options = [f"--out={directory / 'bag'}", f"--seconds={RECORDING_DURATION}"]
        if case.is_teleoperated:
            harness.start_mock_rig(*operator.arguments, "--teleoperate")
        else:
            harness.start_mock_rig(*operator.arguments)
            options.append("--arm")
        result = run_larp("record", rig_path, *options)
    assert result.returncode == 0, result.stderr
    return {}


def measure_training(case: Case, directory: Path) -> dict[str, object]:
    start_time = time.monotonic()
    result = run_larp(
        "train", directory / "rig.yaml", "--data", directory / "bag", "--out", directory / "model"
    )
    assert result.returncode == 0, result.stderr
    duration = time.monotonic() - start_time
    metadata = read_model(directory / "model")[0]
    return {
        "frames": metadata.frame_count,
        "training_seconds": round(duration),
        "peak_mb": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024,
        "true_delay": case.delay,
        "measured_delay": metadata.delay,
        "warnings": metadata.warnings,
    }


def evaluate_control(case: Case, directory: Path) -> dict[str, object]:
    """The pendulum swings up from hanging. The arm gets a random start pose and goal image."""
    rng = np.random.default_rng(case.seed)
    criterion = SUCCESS_CRITERIA[case.mechanism]
    settling_times = []
    final_errors = []
    with RosTestHarness(directory) as harness:
        operator = case.create_operator(harness)
        harness.start_mock_rig(*operator.arguments)
        operator.start_run(directory)
        for _ in range(EPISODE_COUNT):
            start_pose, goal_pose = rng.uniform(-math.pi, math.pi, (2, 2)).tolist()
            if case.mechanism == "pendulum":
                start_pose = [math.pi + start_pose[0] / 20]
                goal_pose = [0.0]
            else:
                operator.publish_goal(goal_pose)
            operator.set_pose(start_pose)
            harness.sleep(0.5)
            operator.arm()
            start_time = time.monotonic()
            harness.sleep(criterion.duration)
            settling_times.append(
                operator.compute_settling_time(start_time, goal_pose, criterion.tolerance)
            )
            final_states = operator.joint_states[-FINAL_SAMPLE_COUNT:]
            final_errors.append(max(compute_pose_error(state, goal_pose) for state in final_states))
            operator.stop()
            harness.sleep(0.2)
    return {
        "runs": EPISODE_COUNT,
        "successes": sum(seconds <= criterion.deadline for seconds in settling_times),
        "median_seconds": round(statistics.median(settling_times), 1),
        "median_error": round(statistics.median(final_errors), 3),
        "worst_error": round(max(final_errors), 3),
    }


def measure_hour_training(case: Case, directory: Path) -> dict[str, object]:
    """Measure the peak memory of training on one hour of frames, linked from the one recording."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        for index in range(3600 // RECORDING_DURATION):
            destination = Path(temporary_directory, "bag", str(index))
            shutil.copytree(directory / "bag", destination, copy_function=os.symlink)
        for name in ("rig.yaml", "goal.png"):
            shutil.copy(directory / name, temporary_directory)
        metrics = measure_training(case, Path(temporary_directory))
    return {"an_hour": {key: metrics[key] for key in ("frames", "peak_mb")}}


STAGES = [
    Stage("record", record_bag, CASES, worker_count=4),
    Stage("train", measure_training, CASES, worker_count=1),
    Stage("control", evaluate_control, CASES, worker_count=2),
    Stage("hour", measure_hour_training, CASES[1:2], worker_count=1),
]


def _run_stage(stage: Stage, output_directory: Path, case: Case) -> None:
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ["ROS_DOMAIN_ID"] = str(FIRST_DOMAIN_ID + CASES.index(case))
    directory = output_directory / case.name
    directory.mkdir(parents=True, exist_ok=True)
    result_path = directory / f"{stage.name}.json"
    if not result_path.exists():
        result_path.write_text(json.dumps(stage.function(case, directory)))


def _merge_stage_results(directory: Path) -> dict[str, object]:
    results: dict[str, object] = {}
    for path in sorted(directory.glob("*.json")):
        results |= json.loads(path.read_text())
    return results


def main(directory: str, *stage_names: str) -> None:
    output_directory = Path(directory).absolute()
    for stage in STAGES:
        if not stage_names or stage.name in stage_names:
            with ProcessPoolExecutor(
                stage.worker_count, get_context("spawn"), max_tasks_per_child=1
            ) as pool:
                list(pool.map(partial(_run_stage, stage, output_directory), stage.cases))
    report_results(
        "rig", {case.name: _merge_stage_results(output_directory / case.name) for case in CASES}
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
