"""Runs real processes on DDS, with a ROS node that observes them. The tests use it too."""

import bisect
import contextlib
import math
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import psutil
import rclpy
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile, ReliabilityPolicy

from bench.mock_rig.topics import FAULT_TOPIC

LARP_COMMAND = [sys.executable, "-P", "-c", "from larp_ros.cli import main; main()"]
ROOT = Path(__file__).parents[1]
UPRIGHT_TOLERANCE = 0.3
"""Maximum angle from vertical at which the pendulum counts as upright, in rad."""
SHUTDOWN_TIMEOUT = 10
"""Time that a process has to exit after SIGTERM, in s."""
SPIN_TIMEOUT = 0.01
"""Maximum wait for a ROS callback between evaluations of a condition, in s."""
RESPONSE_TIMEOUT = 1
"""Time after which a service request is sent again, in s."""
MAX_REQUEST_COUNT = 30
"""Attempts at one service call."""
SUBSCRIPTION_DEPTH = 200
"""Messages that a subscription queues while the harness is not spinning."""
OUTPUT_TAIL_LENGTH = 2000
"""Characters of each process's output that are printed on exit."""

Process = subprocess.Popen[bytes]


def run_larp(*arguments: object) -> subprocess.CompletedProcess[str]:
    """Run `larp` to completion and capture its output. The exit status is not checked."""
    command = [*LARP_COMMAND, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    # Fast DDS logs to standard output when it skips a port that a killed process left locked.
    result.stdout = re.sub(r".*RTPS_TRANSPORT_SHM.*\n", "", result.stdout)
    return result


def measure_command(*arguments: object) -> dict[str, float]:
    """Return the wall time and peak resident memory of a `larp` command, which must succeed."""
    # A child's ru_maxrss starts at its parent's value, so the child prints its VmHWM instead.
    hook = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read())); "
    *interpreter, entry_point = LARP_COMMAND
    command = [*interpreter, hook + entry_point, *map(str, arguments)]
    start_time = time.monotonic()
    output = subprocess.check_output(command, text=True)
    peak_kb = int(output.partition("VmHWM:")[2].split()[0])
    return {"seconds": time.monotonic() - start_time, "peak_mb": peak_kb / 1024}


def compute_pose_error(joint_state: Any, pose: Sequence[float]) -> float:
    """Return the largest wrapped angle between a joint and its entry in `pose`, in rad."""
    pairs = zip(joint_state.position, pose, strict=True)
    return max(abs(math.remainder(actual - expected, math.tau)) for actual, expected in pairs)


def is_upright(joint_states: Sequence[Any]) -> bool:
    """Whether every state is within `UPRIGHT_TOLERANCE` of vertical. False if there are none."""
    return bool(joint_states) and all(
        compute_pose_error(state, [0]) < UPRIGHT_TOLERANCE for state in joint_states
    )


class MessageLog(list[Any]):
    """Received messages. `times` holds their arrival times, from `time.monotonic`."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def add(self, message: Any) -> None:
        self.append(message)
        self.times.append(time.monotonic())

    def get_since(self, start_time: float) -> list[Any]:
        return self[bisect.bisect(self.times, start_time) :]


class RosTestHarness:
    """Context manager that owns a ROS node, and terminates the processes that it started.

    Args:
        log_directory: Receives one log file per process.
        quiet: Print the tail of each log on exit only after an exception, not always.
    """

    def __init__(self, log_directory: Path, quiet: bool = False) -> None:
        self._log_directory = log_directory
        self._log_paths: dict[Process, Path] = {}
        self._is_quiet = quiet

    def __enter__(self) -> Self:
        self._context = rclpy.Context()
        self._context.init()
        self.node = rclpy.create_node("probe", context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        return self

    def __exit__(self, exception_type: object, *_: object) -> None:
        for process in reversed(self._log_paths):
            process.terminate()
            process.send_signal(signal.SIGCONT)
        for process in self._log_paths:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(SHUTDOWN_TIMEOUT)
            process.kill()
            if exception_type or not self._is_quiet:
                print(self.read_output(process)[-OUTPUT_TAIL_LENGTH:], file=sys.stderr)
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()

    def start_process(self, command: Sequence[object], **options: Any) -> Process:
        """Start `command` in a new session, so that signals to its group do not reach the caller.

        `options` are passed to `subprocess.Popen`.
        """
        log_path = self._log_directory / f"process{len(self._log_paths)}.log"
        with log_path.open("w") as file:
            process: Process = subprocess.Popen(
                list(map(str, command)), stdout=file, stderr=file, start_new_session=True, **options
            )
        self._log_paths[process] = log_path
        return process

    def start_larp(self, *arguments: object) -> Process:
        return self.start_process([*LARP_COMMAND, *arguments])

    def start_node(self, name: str, *arguments: object) -> Process:
        return self.start_process(
            [sys.executable, "-P", "-m", "larp_ros.nodes.main", name, *arguments]
        )

    def start_mock_rig(self, *arguments: object, **options: Any) -> Process:
        """Start `bench.mock_rig`, and wait until DDS has discovered it."""
        process = self.start_process(
            [sys.executable, "-m", "bench.mock_rig", *arguments], cwd=ROOT, **options
        )
        self.wait_until(lambda: self.node.count_subscribers(FAULT_TOPIC))
        return process

    def read_output(self, process: Process) -> str:
        """Return the process's standard output and standard error so far, interleaved."""
        return self._log_paths[process].read_text()

    def find_node_process(self, parent: Process, name: str) -> Any:
        """Return the `psutil.Process` of node `name` under `larp run` or `ros2 launch`, or None."""
        for child in psutil.Process(parent.pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if f"__node:={name}" in child.cmdline():
                    return child
        return None

    def subscribe(self, message_type: Any, topic: str, reliable: bool = True) -> MessageLog:
        """Return a log that receives the topic's messages during `wait_until` and `sleep`."""
        messages = MessageLog()
        policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        qos = QoSProfile(depth=SUBSCRIPTION_DEPTH, reliability=policy)
        self.node.create_subscription(message_type, topic, messages.add, qos)
        return messages

    def publish(self, topic: str, message: Any) -> None:
        """Wait until `topic` has a subscriber, then publish `message`."""
        publisher = next((p for p in self.node.publishers if p.topic_name == topic), None)
        if publisher is None:
            publisher = self.node.create_publisher(type(message), topic, 10)
        self.wait_until(publisher.get_subscription_count)
        publisher.publish(message)

    def wait_until(self, condition: Callable[[], object], seconds: float = 30) -> None:
        """Spin the node until `condition` is true. Raise `TimeoutError` after `seconds`."""
        deadline = time.monotonic() + seconds
        while not condition():
            if time.monotonic() >= deadline:
                raise TimeoutError(f"the condition is still false after {seconds} s")
            self._executor.spin_once(SPIN_TIMEOUT)

    def sleep(self, seconds: float) -> None:
        """Spin the node for `seconds`."""
        end_time = time.monotonic() + seconds
        self.wait_until(lambda: time.monotonic() > end_time, math.inf)

    def call_service(self, service_type: Any, service: str, request: Any = None) -> Any:
        """Return the response to `request`, which defaults to an empty request."""
        client = self.node.create_client(service_type, service)
        self.wait_until(client.service_is_ready)
        # DDS lists a killed server until its lease expires, and a request to it is lost.
        for _ in range(MAX_REQUEST_COUNT):
            future = client.call_async(request or service_type.Request())
            with contextlib.suppress(TimeoutError):
                self.wait_until(future.done, RESPONSE_TIMEOUT)
                break
        self.node.destroy_client(client)
        if not future.done():
            raise TimeoutError(f"{service} responded to none of {MAX_REQUEST_COUNT} requests")
        return future.result()

    def set_parameter(self, node: str, name: str, value: object) -> Any:
        """Return the node's `SetParametersResult`."""
        parameter = rclpy.Parameter(name, value=value).to_parameter_msg()
        request = SetParameters.Request(parameters=[parameter])
        return self.call_service(SetParameters, f"{node}/set_parameters", request).results[0]

    def get_parameter(self, node: str, name: str) -> Any:
        request = GetParameters.Request(names=[name])
        (value,) = self.call_service(GetParameters, f"{node}/get_parameters", request).values
        return rclpy.parameter.parameter_value_to_python(value)
