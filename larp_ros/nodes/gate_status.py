"""A subscription to the gate's diagnostics."""

from diagnostic_msgs.msg import DiagnosticArray

from larp_ros.control.gate import Mode
from larp_ros.nodes.base import RELIABLE_QOS, LarpNode


class GateStatus:
    def __init__(self, node: LarpNode) -> None:
        self.message = "starting"
        """The gate's latest diagnostic message: its mode, then any reason."""
        self._gate_name = node.resolve_topic_name("gate")
        node.create_subscription(
            DiagnosticArray, "/diagnostics", self._on_diagnostics, RELIABLE_QOS
        )

    @property
    def is_armed(self) -> bool:
        return self.message.startswith(Mode.ARMED)

    def _on_diagnostics(self, array: DiagnosticArray) -> None:
        for status in array.status:
            if status.name == self._gate_name:
                self.message = status.message
