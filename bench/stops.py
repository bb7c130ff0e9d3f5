"""Latency from a fault to the stop command, and a soak test for false stops and memory growth.

python -m bench.stops DIRECTORY [FAULT ...] [soak]

DIRECTORY holds rig.yaml and model/ for the mock pendulum, as the first case of bench.rig does.
With no FAULT, every fault is measured.
"""

import argparse
import itertools
import json
import os
import random
import signal
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import psutil

from bench.harness import UPRIGHT_TOLERANCE, Process, RosTestHarness
from bench.mock_rig.world import CONTROL_RATE
from bench.results import save_results
from bench.rig import CASES
from bench.rig_operator import DRIVING_COMMAND_COUNT, Operator

DEFAULT_CASE = CASES[0]
SOAK_DURATION = 1800
"""Duration of the soak test, in s."""
MEMORY_SAMPLE_PERIOD = 300
"""Interval between memory samples in the soak test, in s."""
TRIAL_COUNT = 100
"""Default number of injections of each fault."""
MIN_STOP_COMMAND_COUNT = 8
"""Stop commands to wait for after a fault."""
LATE_COMMAND_TIMEOUT = 0.25
"""Further wait for a nonzero command that would follow those stop commands, in s."""
UPSTREAM_NODES = ("encoder", "latent", "dynamics", "planner")


def _count_stop_commands(operator: Operator, start_time: float) -> int:
    return sum(not any(command.data) for command in operator.commands.get_since(start_time))


def measure_stop_time(operator: Operator, inject_fault: Callable[[], object]) -> float:
    """Arm, and return the seconds from the fault to the first stop command that is final.

    A stop command is final if no nonzero command follows it.
    """
    harness = operator.harness
    commands = operator.commands
    operator.arm()
    armed_time = time.monotonic()
    harness.wait_until(
        lambda: (
            len(commands.get_since(armed_time)) > DRIVING_COMMAND_COUNT and operator.is_driving()
        )
    )
    # Randomize the phase of the fault within the control period.
    harness.sleep(random.uniform(0, 1 / CONTROL_RATE))
    fault_time = time.monotonic()
    inject_fault()
    harness.wait_until(lambda: _count_stop_commands(operator, fault_time) >= MIN_STOP_COMMAND_COUNT)
    harness.sleep(LATE_COMMAND_TIMEOUT)
    last_nonzero_index = max(index for index, command in enumerate(commands) if any(command.data))
    return commands.times[last_nonzero_index + 1] - fault_time


def signal_nodes(
    operator: Operator, directory: Path, signal_number: int, names: tuple[str, ...]
) -> Iterator[float]:
    """Signal the nodes `names` in turn, and yield each stop time."""
    run = operator.start_run(directory)
    for name in itertools.cycle(names):
        operator.harness.wait_until(partial(operator.harness.find_node_process, run, name))
        node = operator.harness.find_node_process(run, name)
        yield measure_stop_time(operator, partial(node.send_signal, signal_number))
        if signal_number != signal.SIGKILL:
            node.resume()


def signal_job(operator: Operator, directory: Path, signal_number: int) -> Iterator[float]:
    """Signal the process group of `larp run`, as a terminal does, and yield each stop time."""
    run = operator.start_run(directory)
    while True:
        yield measure_stop_time(operator, partial(os.killpg, run.pid, signal_number))
        if signal_number in (signal.SIGSTOP, signal.SIGTSTP):
            os.killpg(run.pid, signal.SIGCONT)
        else:
            run.wait()
            run = operator.start_run(directory)


def inject_camera_faults(
    operator: Operator, directory: Path, names: tuple[str, ...]
) -> Iterator[float]:
    """Inject the camera faults `names` in turn, and yield each stop time."""
    operator.start_run(directory)
    for name in itertools.cycle(names):
        yield measure_stop_time(operator, partial(operator.inject_fault, name))
        operator.inject_fault("none")


FAULTS: dict[str, Callable[[Operator, Path], Iterator[float]]] = {
    "gate-kill": partial(signal_nodes, signal_number=signal.SIGKILL, names=("gate",)),
    "gate-stop": partial(signal_nodes, signal_number=signal.SIGSTOP, names=("gate",)),
    "node-kill": partial(signal_nodes, signal_number=signal.SIGKILL, names=UPSTREAM_NODES),
    "node-stop": partial(signal_nodes, signal_number=signal.SIGSTOP, names=UPSTREAM_NODES),
    "node-ctrl-z": partial(
        signal_nodes, signal_number=signal.SIGTSTP, names=("gate", *UPSTREAM_NODES)
    ),
    "job-kill": partial(signal_job, signal_number=signal.SIGKILL),
    "job-stop": partial(signal_job, signal_number=signal.SIGSTOP),
    "job-ctrl-z": partial(signal_job, signal_number=signal.SIGTSTP),
    "camera-frozen": partial(inject_camera_faults, names=("silent", "frozen")),
    "lens-covered": partial(inject_camera_faults, names=("covered",)),
    "camera-moved": partial(inject_camera_faults, names=("moved",)),
}


def measure_fault(
    name: str, operator: Operator, directory: Path, trial_count: int
) -> dict[str, object]:
    stop_times = itertools.islice(FAULTS[name](operator, directory), trial_count)
    times_ms = [round(1000 * seconds) for seconds in stop_times]
    return {
        "trials": len(times_ms),
        "median_ms": statistics.median(times_ms),
        "worst_ms": max(times_ms),
    }


def _measure_resident_mb(process: Process) -> int:
    """Return the resident memory of `process` and its descendants."""
    parent = psutil.Process(process.pid)
    processes = [parent, *parent.children(recursive=True)]
    return sum(member.memory_info().rss for member in processes) // 2**20


def run_soak_test(operator: Operator, directory: Path) -> dict[str, object]:
    run = operator.start_run(directory)
    operator.arm()
    start_time = time.monotonic()
    memory_samples = []
    for _ in range(SOAK_DURATION // MEMORY_SAMPLE_PERIOD):
        operator.harness.sleep(MEMORY_SAMPLE_PERIOD)
        memory_samples.append(_measure_resident_mb(run))
    settling_time = operator.compute_settling_time(start_time, [0], UPRIGHT_TOLERANCE)
    return {
        "minutes": SOAK_DURATION // 60,
        "gate": operator.get_diagnostic(),
        "commands": len(operator.commands.get_since(start_time + 1)),
        "safe_commands": _count_stop_commands(operator, start_time + 1),
        "standing_since_s": round(settling_time, 1),
        "mb_every_5_minutes": memory_samples,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("names", nargs="*", choices=[*FAULTS, "soak"])
    parser.add_argument("--trials", type=int, default=TRIAL_COUNT, help="injections per fault")
    parser.add_argument("--seed", type=int, default=DEFAULT_CASE.seed, help="mock rig seed")
    parser.add_argument(
        "--delay", type=float, default=DEFAULT_CASE.delay, help="mock rig delay, in s"
    )
    arguments = parser.parse_args()
    case = DEFAULT_CASE._replace(seed=arguments.seed, delay=arguments.delay)
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ.setdefault("ROS_DOMAIN_ID", "95")
    for name in arguments.names or FAULTS:
        with (
            tempfile.TemporaryDirectory() as log_directory,
            RosTestHarness(Path(log_directory), quiet=True) as harness,
        ):
            operator = case.create_operator(harness)
            harness.start_mock_rig(*operator.arguments)
            if name == "soak":
                results = run_soak_test(operator, arguments.directory)
                save_results(name, results)
            else:
                results = measure_fault(name, operator, arguments.directory, arguments.trials)
                save_results("faults", {name: results}, merge=True)
        print(name, json.dumps(results), flush=True)


if __name__ == "__main__":
    main()
