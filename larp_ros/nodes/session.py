"""The lifecycle of an rclpy process: signals, initialization, spinning and shutdown."""

import ctypes
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import rclpy
from rclpy.exceptions import InvalidNamespaceException
from rclpy.executors import SingleThreadedExecutor
from rclpy.experimental import EventsExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future
from rclpy.validate_namespace import validate_namespace

from larp_ros.config.base import LarpError

PR_SET_PDEATHSIG = 1
"""The prctl option that selects the signal which a process gets when its parent exits."""
SPIN_TIMEOUT = 0.1
"""Longest wait of the single-threaded executor, in seconds."""
EVENTS_SPIN_TIMEOUT = 0.2
"""Seconds that the events executor runs between checks of the exit conditions."""
STATUS_INTERVAL = 0.2
"""Seconds between updates of the status line."""


def is_suspended(pid: int) -> bool:
    """Whether SIGSTOP or Ctrl-Z has stopped the process."""
    with suppress(OSError):  # The process has exited.
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].startswith(b" T")
    return False


class Session:
    """Spins nodes until a termination signal. The rclpy context stays valid for cleanup."""

    def __init__(self, namespace: str = "/") -> None:
        """`namespace` is that of this process's nodes."""
        self.namespace = "/" + namespace.strip("/")
        try:
            validate_namespace(self.namespace)
        except InvalidNamespaceException as error:
            raise LarpError(str(error)) from None
        self.has_ended = False
        """Whether SIGINT, SIGTERM or SIGHUP has arrived, or the parent has exited."""
        self._was_suspended = False
        self._parent_pid: int | None = None
        for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(signal_number, self._request_exit)

    def _request_exit(self, *_: object) -> None:
        self.has_ended = True

    def watch_job_control(self) -> None:
        """Ctrl-Z no longer suspends this process; `poll_interruption` reports it instead."""
        for signal_number in (signal.SIGTSTP, signal.SIGCONT):
            signal.signal(signal_number, self._record_suspension)

    def _record_suspension(self, *_: object) -> None:
        self._was_suspended = True

    def poll_interruption(self) -> str:
        """Reports an exit, a suspension since the last call, or a suspended parent; else ""."""
        if self.has_ended:
            return "the process is exiting"
        if self._was_suspended or (self._parent_pid and is_suspended(self._parent_pid)):
            self._was_suspended = False
            return "disarmed because the job was suspended"
        return ""

    def exit_with_parent(self, parent_pid: int) -> None:
        """A killed `ros2 launch` or `larp run` cannot terminate its nodes, so the kernel does."""
        self._parent_pid = parent_pid
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
        if not Path(f"/proc/{parent_pid}").exists():
            self._request_exit()

    @contextmanager
    def open_context(
        self, arguments: Sequence[str] = (), use_events_executor: bool = False
    ) -> Iterator[None]:
        """Initialize rclpy. The events executor is faster: it builds no wait set per message."""
        if self.namespace != "/":
            arguments = [*arguments, "--ros-args", "-r", f"__ns:={self.namespace}"]
        rclpy.init(args=list(arguments), signal_handler_options=SignalHandlerOptions.NO)
        self._executor = EventsExecutor() if use_events_executor else SingleThreadedExecutor()
        self._uses_events_executor = use_events_executor
        try:
            yield
        finally:
            self._executor.shutdown()
            rclpy.shutdown()

    def spin(self, node: Node, until: Callable[[], bool]) -> None:
        """Run `node`'s callbacks until `until()` is true or the session has ended."""
        self._executor.add_node(node)
        while not self.has_ended and not until():
            # Python runs a signal's handler only once the wait returns.
            if self._uses_events_executor:
                # Its overhead per call exceeds that per message, so it spins in batches.
                self._executor.spin_until_future_complete(Future(), timeout_sec=EVENTS_SPIN_TIMEOUT)
            else:
                self._executor.spin_once(timeout_sec=SPIN_TIMEOUT)
