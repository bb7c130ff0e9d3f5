"""Runs the graph's processes without `ros2 launch`."""

import json
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Self

from larp_ros.config.base import LarpError
from larp_ros.config.rig import Rig
from larp_ros.nodes.graph import CONFIG_ERROR_STATUS, VIEWER_NAME, ProcessSpec, prepare_run

MAX_CRASH_COUNT = 3
"""Restarts of one node after an error status. An exit by a signal does not count."""
TERMINATION_TIMEOUT = 5
"""Seconds to wait for a node after SIGTERM, before SIGKILL."""


class ProcessSupervisor:
    """Starts the nodes, restarts any that exits, and terminates them in order."""

    def __init__(self, specs: Sequence[ProcessSpec], rig: Rig, namespace: str) -> None:
        self._resources = ExitStack()
        self.graph_id = ""
        self._run_arguments: list[str] = []
        if specs:
            self.graph_id, arguments = self._resources.enter_context(prepare_run(rig, namespace))
            self._run_arguments = [*arguments, "--ros-args", "-r", f"__ns:={namespace}"]
            previous_handler = signal.signal(signal.SIGTSTP, self._on_suspend_signal)
            self._resources.callback(signal.signal, signal.SIGTSTP, previous_handler)
        self._specs = {spec.name: spec for spec in specs}
        self._processes = {spec.name: _start_process(spec, self._run_arguments) for spec in specs}
        self._restart_times: dict[str, float] = {}
        self._crash_counts = Counter[str]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.terminate_all()

    def restart_exited(self) -> None:
        """Restart each node that has exited, after its `restart_delay`. Call it periodically.

        Raises LarpError if a node's settings are invalid, or it exceeds `MAX_CRASH_COUNT`.
        """
        for name, process in self._processes.items():
            status = process.poll()
            if status is None or name == VIEWER_NAME:
                continue
            spec = self._specs[name]
            if name not in self._restart_times:
                if status > 0:
                    self._crash_counts[name] += 1
                if status == CONFIG_ERROR_STATUS or self._crash_counts[name] > MAX_CRASH_COUNT:
                    raise LarpError(f"/{name} ended with status {status}")
                print(f"/{name} ended with status {status}, and is being restarted", flush=True)
                self._restart_times[name] = time.monotonic() + spec.restart_delay
            if time.monotonic() >= self._restart_times[name]:
                del self._restart_times[name]
                self._processes[name] = _start_process(spec, self._run_arguments)

    def terminate_all(self) -> None:
        """The gate exits first, while the other nodes can still receive its stop command."""
        _terminate_processes([each for name, each in self._processes.items() if name == "gate"])
        _terminate_processes([each for name, each in self._processes.items() if name != "gate"])
        self._resources.close()

    def _on_suspend_signal(self, *_: object) -> None:
        """Ctrl-Z reaches only this process, so forward it to the gate before suspending."""
        self._processes["gate"].send_signal(signal.SIGTSTP)
        signal.raise_signal(signal.SIGSTOP)


def _start_process(spec: ProcessSpec, run_arguments: Sequence[str]) -> subprocess.Popen[bytes]:
    """`run_arguments` end within the ROS arguments."""
    # -P keeps the working directory off sys.path: a checkout there has no built messages.
    command = [sys.executable, "-P", "-m", "larp_ros.nodes.main", spec.name, *spec.arguments]
    command += [*run_arguments, "-r", f"__node:={spec.name}"]
    for name, value in spec.parameters.items():
        command += ["-p", f"{name}:={json.dumps(value)}"]
    # A new session keeps Ctrl-C from the node, so the supervisor controls the shutdown order.
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)


def _terminate_processes(processes: Sequence[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        process.terminate()
        process.send_signal(signal.SIGCONT)
    for process in processes:
        try:
            process.wait(timeout=TERMINATION_TIMEOUT)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
