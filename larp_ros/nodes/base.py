"""Node base classes, QoS profiles and timer helpers."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from rclpy.timer import Timer

from larp_ros.config.rig import Rig
from larp_ros.nodes.persistent_state import PersistentState
from larp_ros.nodes.session import Session

LATEST_QOS = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
"""For the pipeline from image to plan, where only the latest message is useful."""
RELIABLE_QOS = QoSProfile(depth=20)
SENSOR_QOS = QoSProfile(depth=50, reliability=ReliabilityPolicy.BEST_EFFORT)
"""For subscriptions to external topics: best effort is compatible with any publisher."""

YIELD_DURATION = 0.0015
"""Typical latency from a state to its command, in seconds."""
MAX_YIELD_PERIODS = 0.2
"""Upper bound on `yield_cpu`'s sleep, in control periods."""
DIAGNOSTIC_INTERVAL = 1.0
"""Seconds between a node's messages on /diagnostics."""
MIN_TIMER_DELAY = 1e-4
"""Shortest delay of a rescheduled timer, in seconds."""
MAX_TIMER_DELAY = 3600.0
"""Longest delay of a rescheduled timer, in seconds."""

OK = DiagnosticStatus.OK
WARN = DiagnosticStatus.WARN
ERROR = DiagnosticStatus.ERROR

Diagnostic = tuple[bytes, str, dict[str, object]]
"""The level, message and key-value pairs of a DiagnosticStatus."""


@dataclass(frozen=True)
class NodeOptions:
    rig: Rig
    model: str
    """A shipped model's name or a model directory. Empty when recording without a model."""
    session: Session
    should_arm: bool = False
    """Whether the gate arms at the first valid plan."""
    state_directory: Path | None = None
    """The directory of the node's `PersistentState`."""
    graph_id: str = ""


class LarpNode(Node):
    def __init__(self, name: str, graph_id: str = "", has_parameters: bool = False) -> None:
        # Both options pass a misspelled name on to `Parameters`, which lists the valid names.
        super().__init__(
            name,
            allow_undeclared_parameters=has_parameters,
            automatically_declare_parameters_from_overrides=True,
        )
        self.graph_id = graph_id
        self.config_error = ""
        """A configuration error that was detected at run time. If set, the node exits with it."""
        self._steady_clock = Clock(clock_type=ClockType.STEADY_TIME)

    @property
    def uses_sim_time(self) -> bool:
        return bool(self.get_clock().ros_time_is_active)

    def get_time(self) -> float:
        """Seconds on the ROS clock."""
        return float(self.get_clock().now().nanoseconds / 1e9)

    def create_steady_timer(self, seconds: float, callback: Callable[[], None]) -> Timer:
        """A timer on the steady clock, which neither jumps nor pauses with simulated time."""
        return self.create_timer(seconds, callback, clock=self._steady_clock)

    def subscribe_in_graph(
        self, message_class: Any, topic: str, callback: Callable[[Any], None], qos: QoSProfile
    ) -> Subscription:
        """Subscribe to `topic`, and drop messages whose `timing.graph_id` is not this node's."""

        def filter_message(message: Any) -> None:
            if message.timing.graph_id == self.graph_id:
                callback(message)

        return self.create_subscription(message_class, topic, filter_message, qos)

    def close(self) -> None:
        self.destroy_node()


class GraphNode(LarpNode):
    """A node of the control graph, with persistent state and periodic diagnostics."""

    def __init__(self, name: str, options: NodeOptions) -> None:
        super().__init__(name, options.graph_id, has_parameters=True)
        self.persistent_state = PersistentState(options.state_directory, name)
        self._period = options.rig.period
        self.output_count = 0
        """Outputs published since the last diagnostic."""
        self._diagnostic_publisher = self.create_publisher(
            DiagnosticArray, "/diagnostics", RELIABLE_QOS
        )
        self.create_steady_timer(DIAGNOSTIC_INTERVAL, self.publish_diagnostic)

    def yield_cpu(self) -> None:
        """Sleep while the downstream nodes run. Call it before work off the critical path."""
        time.sleep(min(YIELD_DURATION, MAX_YIELD_PERIODS * self._period))

    def get_diagnostic(self) -> Diagnostic:
        return (OK, "running", {}) if self.output_count else (WARN, "no input", {})

    def publish_diagnostic(self) -> None:
        level, message, values = self.get_diagnostic()
        values["outputs"] = self.output_count
        self.output_count = 0
        status = DiagnosticStatus(
            level=level,
            name=self.get_fully_qualified_name(),
            message=message,
            hardware_id="larp_ros",
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = self.get_clock().now().to_msg()
        self._diagnostic_publisher.publish(array)


def reschedule_timer(timer: Timer, seconds: float) -> None:
    """Make `timer` fire `seconds` from now, and with that period afterwards."""
    timer.timer_period_ns = int(min(max(seconds, MIN_TIMER_DELAY), MAX_TIMER_DELAY) * 1e9)
    timer.reset()
