"""The five control nodes against a chain of five relay nodes, both fed by the same camera."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import product
from pathlib import Path

import numpy as np
import psutil

from bench.harness import ROOT, Process, RosTestHarness
from bench.speed.camera import Camera, LatencyProbe, Resolution, write_rig
from bench.speed.relay import RELAY_COUNT
from larp_ros.config.base import ASSETS
from larp_ros.msg import Plan
from larp_ros.nodes.graph import describe_graph
from larp_ros.nodes.transport import PROFILE_VARIABLES

WARMUP_DURATION = 3.0
"""Time that the chains run before latencies are measured, in s."""
CPU_SAMPLE_DURATION = 5.0
"""Time over which CPU usage is averaged, in s."""
START_DELAYS = np.arange(0, 3, 0.375)
"""Delays in s that span the camera's 3 s DDS announcement period, which discovery can wait for."""
MALLOC_THRESHOLD = 2**25
"""glibc's mmap and trim thresholds in the relay nodes, in bytes."""
NAMESPACES = {"graph": "", "relay": "/relay"}
VGA = (640, 480)
FULL_HD = (1920, 1080)

Metrics = dict[str, float]
Model = str | Path


class ChainBenchmark:
    """Runs the chains in `names`, which are keys of `NAMESPACES`.

    The graph is configured as for a real rig, with the mass on `auto`. `directory` holds its
    rig.yaml and model/.
    """

    def __init__(
        self,
        harness: RosTestHarness,
        directory: Path,
        names: list[str],
        resolution: Resolution,
        rate: float,
    ) -> None:
        self._harness = harness
        self._rate = rate
        self._probes = {name: LatencyProbe(harness.node, NAMESPACES[name]) for name in names}
        self.camera = Camera(harness.node, list(self._probes.values()), resolution, rate)
        self._graph = describe_graph(str(directory / "rig.yaml"), directory / "model", {}, arm=True)
        self._processes: list[Process] = []
        self.time_to_first_plan = 0.0
        """In s. Measured only when the graph is the only chain."""
        self.time_to_first_command = 0.0
        """In s, for the slowest chain."""

    def start_nodes(self) -> None:
        """Start the processes, and wait until every chain sends commands."""
        harness = self._harness
        start_time = time.monotonic()
        if "graph" in self._probes:
            for spec in self._graph.processes:
                self._processes.append(harness.start_node(spec.name, *spec.arguments))
        if "relay" in self._probes:
            self._start_relays()
        if list(self._probes) == ["graph"]:
            plans = harness.subscribe(Plan, "plan", reliable=False)
            harness.wait_until(lambda: plans)
            self.time_to_first_plan = time.monotonic() - start_time
            harness.node.destroy_subscription(list(harness.node.subscriptions)[-1])
        harness.wait_until(lambda: all(probe.is_responding for probe in self._probes.values()))
        self.time_to_first_command = time.monotonic() - start_time

    def _start_relays(self) -> None:
        # Retain freed memory as the control nodes do. Otherwise some runs are a third slower.
        environment = os.environ | {
            "MALLOC_MMAP_THRESHOLD_": str(MALLOC_THRESHOLD),
            "MALLOC_TRIM_THRESHOLD_": str(MALLOC_THRESHOLD),
        }
        for index in range(RELAY_COUNT):
            command = [sys.executable, "-m", "bench.speed.relay", index]
            self._processes.append(self._harness.start_process(command, cwd=ROOT, env=environment))

    def list_processes(self) -> list[psutil.Process]:
        """Return the nodes' processes and their children."""
        nodes = [psutil.Process(process.pid) for process in self._processes]
        return nodes + [child for node in nodes for child in node.children()]

    def measure_cpu_usage(self) -> float:
        """Return the mean number of cores that the nodes use over `CPU_SAMPLE_DURATION`."""
        processes = self.list_processes()
        initial_cpu_time = _sum_cpu_times(processes)
        self._harness.sleep(CPU_SAMPLE_DURATION)
        return (_sum_cpu_times(processes) - initial_cpu_time) / CPU_SAMPLE_DURATION

    def measure_latencies(self, duration: float) -> dict[str, Metrics]:
        """Time each chain for `duration` s. A frame with no command in its period is missed."""
        self._harness.sleep(WARMUP_DURATION)
        start_time = time.monotonic()
        self._harness.sleep(duration + 2 / self._rate)
        metrics = {}
        for name, probe in self._probes.items():
            publish_times = np.array(probe.publish_times) - start_time
            is_in_window = (publish_times >= 0) & (publish_times < duration)
            latencies_ms = 1000 * np.array(probe.latencies)[is_in_window]
            response_count = int(np.isfinite(latencies_ms).sum())
            metrics[name] = {
                "median_ms": float(np.nanmedian(latencies_ms)),
                "p99_ms": float(np.nanpercentile(latencies_ms, 99)),
                "missed": max(1 - response_count / (self._rate * duration), 0),
            }
        return metrics

    def stop_camera(self) -> None:
        """Stop the frames, and give the nodes 1 s to become idle."""
        self.camera.timer.cancel()
        self._harness.sleep(1)


def _sum_cpu_times(processes: list[psutil.Process]) -> float:
    cpu_times = [process.cpu_times() for process in processes]
    return sum(times.user + times.system for times in cpu_times)


@contextmanager
def run_chains(
    names: list[str],
    model: Model,
    resolution: Resolution = VGA,
    rate: float = 20,
    start_delay: float = 0,
) -> Iterator[ChainBenchmark]:
    """Start the camera at `rate` Hz, and start the chains `start_delay` seconds later."""
    # The default Fast DDS shared memory segment of a camera driver is smaller than a frame.
    os.environ[PROFILE_VARIABLES[0]] = str(ASSETS / "config" / "large_images.xml")
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        RosTestHarness(Path(temporary_directory), quiet=True) as harness,
    ):
        del os.environ[PROFILE_VARIABLES[0]]  # The nodes must use their own defaults.
        directory = Path(temporary_directory)
        write_rig(directory, model, resolution, rate)
        benchmark = ChainBenchmark(harness, directory, names, resolution, rate)
        with closing(benchmark.camera):
            harness.sleep(start_delay)
            benchmark.start_nodes()
            yield benchmark


def measure_latency(
    model: Model, resolution: Resolution, duration: float = 30
) -> dict[str, Metrics]:
    with run_chains(["graph", "relay"], model, resolution) as benchmark:
        return benchmark.measure_latencies(duration)


def measure_startup(model: Model) -> dict[str, list[float]]:
    """Return the seconds from process start to the first command, and to the first plan."""
    durations: dict[str, list[float]] = {"relay": [], "graph": [], "graph's first plan": []}
    for start_delay, name in product(START_DELAYS, NAMESPACES):
        with run_chains([name], model, start_delay=start_delay) as benchmark:
            durations[name].append(round(benchmark.time_to_first_command, 2))
            if name == "graph":
                durations["graph's first plan"].append(round(benchmark.time_to_first_plan, 2))
    return durations


def measure_at_100_hz(model: Model, duration: float = 60) -> Metrics:
    """Return the graph's latency, CPU usage and memory at 100 Hz, and its CPU usage when idle."""
    with run_chains(["graph"], model, rate=100) as benchmark:
        metrics = benchmark.measure_latencies(duration)["graph"]
        metrics["cores"] = benchmark.measure_cpu_usage()
        metrics["upright"] = benchmark.camera.info["is_success"]
        resident_bytes = sum(process.memory_info().rss for process in benchmark.list_processes())
        metrics["resident_mb"] = resident_bytes / 1e6
        benchmark.stop_camera()
        metrics["idle_cores"] = benchmark.measure_cpu_usage()
        return metrics
