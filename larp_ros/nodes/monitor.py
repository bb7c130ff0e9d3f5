"""The node of `larp run`. It collects the graph's status, scores and frames."""

from collections import deque
from typing import Any

from std_srvs.srv import Trigger

from larp_ros.data.images import decode_image, resize_for_display
from larp_ros.data.preprocessing import Image
from larp_ros.msg import Applied, Plan, Score, State
from larp_ros.nodes.base import LATEST_QOS, RELIABLE_QOS, LarpNode
from larp_ros.nodes.camera import CameraInput
from larp_ros.nodes.gate_status import GateStatus
from larp_ros.nodes.graph import Graph
from larp_ros.nodes.progress_format import ContinuousProgressFormatter, DiscreteProgressFormatter

WARMUP_PLAN_COUNT = 10
"""Plans after which the graph counts as ready."""
MAX_LATENCY_COUNT = 2000
"""The number of recent latencies that are kept."""
MAX_FRAME_COUNT = 600
"""The number of frames that are kept for a GIF."""
GIF_WIDTH = 256
"""Width of the kept frames, in pixels."""
CAMERA_QUEUE_DEPTH = 10
"""Queue depth of the camera subscription, in frames."""


class Monitor(LarpNode):
    def __init__(self, graph: Graph, episode_count: int | None, should_keep_frames: bool) -> None:
        """Scores `episode_count` simulated episodes, if that is given."""
        super().__init__("monitor")
        self._graph = graph
        self._episode_count = episode_count
        self._formatter = (
            DiscreteProgressFormatter()
            if graph.rig.command.is_discrete
            else ContinuousProgressFormatter(graph)
        )
        self._plan_count = 0
        self._has_requested_reset = False
        self._is_scoring = False
        """Whether the episode of the latest reset request has begun."""
        self._applied = Applied()
        self._state = State()
        self._plan = Plan()
        self.gate = GateStatus(self)
        self.latencies: deque[float] = deque(maxlen=MAX_LATENCY_COUNT)
        """Seconds from the latest frame to each command."""
        self.score = Score()
        self.final_scores: list[Score] = []
        """The final score of each completed episode."""
        self.frames: list[Image] = []
        self.create_subscription(Applied, "applied", self._on_applied, RELIABLE_QOS)
        self.create_subscription(State, "state", self._on_state, LATEST_QOS)
        self.create_subscription(Plan, "plan", self._on_plan, LATEST_QOS)
        self.create_subscription(Score, "score", self._on_score, RELIABLE_QOS)
        self._reset_client = self.create_client(Trigger, "sim/reset")
        if should_keep_frames:
            self._camera = CameraInput(
                self,
                graph.rig.camera_topics[0],
                graph.rig.rate,
                self._on_frame,
                CAMERA_QUEUE_DEPTH,
                should_warn=False,
            )

    @property
    def is_ready(self) -> bool:
        return self._plan_count >= WARMUP_PLAN_COUNT and bool(self._state.values)

    @property
    def is_done(self) -> bool:
        return len(self.final_scores) == self._episode_count

    @property
    def frame_period(self) -> float:
        """Seconds between `frames`."""
        return 1 / (self._camera.health.rate or self._graph.rig.rate)

    def format_status(self) -> str:
        if not self.is_ready:
            return "waiting for the first plans"
        parameters = zip(self._graph.metadata.properties, self._state.slots, strict=False)
        fields = [f"{name} {value:.3g}" for name, value in parameters]
        fields += self._formatter.format_goal(self._state)
        if self.gate.is_armed and self.latencies:
            fields.append("command " + " ".join(f"{value:+.2f}" for value in self._applied.command))
            fields.append(f"latency {1000 * self.latencies[-1]:4.1f} ms")
        else:
            fields.append("plan " + " ".join(f"{value:+.2f}" for value in self._plan.action))
            fields.append(self.gate.message)
        return " | ".join(self._formatter.add_score(fields, self.score))

    def _on_applied(self, applied: Applied) -> None:
        self._applied = applied
        if not applied.timing.seen:
            return
        self.latencies.append(applied.time - applied.timing.seen)
        # The simulator ran uncontrolled while the other nodes started, so scoring needs a reset.
        if (
            self.is_ready
            and not self._has_requested_reset
            and self._reset_client.service_is_ready()
        ):
            self._request_reset()

    def _request_reset(self) -> None:
        self._has_requested_reset = True
        self._is_scoring = False
        self._reset_client.call_async(Trigger.Request())

    def _on_state(self, state: State) -> None:
        self._state = state

    def _on_plan(self, plan: Plan) -> None:
        self._plan = plan
        self._plan_count += 1

    def _on_score(self, score: Score) -> None:
        if self._has_requested_reset and score.steps == 1:
            self._is_scoring = True
        if not self._is_scoring or self.is_done:
            return
        self.score = score
        if self._episode_count and score.over:
            self.final_scores.append(score)
            if not self.is_done:
                self._request_reset()

    def _on_frame(self, frame: Any) -> None:
        is_capturing = self._is_scoring if self._graph.rig.simulator else self.is_ready
        if is_capturing and len(self.frames) < MAX_FRAME_COUNT:
            self.frames.append(resize_for_display(decode_image(frame), GIF_WIDTH))
