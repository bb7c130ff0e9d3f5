"""The node of `larp record`: writes the rig's topics to a bag, and may explore through the gate."""

import time
from collections import Counter, deque
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from rclpy.serialization import serialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64
from std_srvs.srv import Trigger

from larp_ros.config.base import LarpError
from larp_ros.config.rig import Rig
from larp_ros.data.bag_joints import JOINT_STATE_TYPE
from larp_ros.data.bag_recording import REWARD_TOPIC
from larp_ros.data.bag_writer import BagMessage, BagWriter
from larp_ros.data.synchronizer import Synchronizer
from larp_ros.msg import Score, Timing
from larp_ros.nodes.base import RELIABLE_QOS, SENSOR_QOS, LarpNode
from larp_ros.nodes.camera import LOSSLESS_QUEUE_DEPTH, PUBLISHER_POLL_INTERVAL
from larp_ros.nodes.cameras import CameraInputs
from larp_ros.nodes.command_codec import discover_codec
from larp_ros.nodes.endpoints import check_command_type, get_controllers
from larp_ros.nodes.explorer import Explorer
from larp_ros.nodes.gate_status import GateStatus

FLUSH_INTERVAL = 0.4
"""Seconds of messages in one batch that is written to the bag."""
MAX_PENDING_BATCH_COUNT = 12
"""Batches that may wait for the disk before the recording fails."""


class Recorder(LarpNode):
    def __init__(
        self, rig: Rig, bag: BagWriter, has_gate: bool, has_planner: bool, graph_id: str
    ) -> None:
        """With a gate and no planner, the recorder publishes exploration plans itself."""
        super().__init__("recorder", graph_id)
        self._bag = bag
        self._batch: list[BagMessage] = []
        # Batches are written in a thread, so that a stalled disk does not block the callbacks.
        self._write_pool = ThreadPoolExecutor(1)
        self._pending_writes: deque[Future[None]] = deque()
        self.message_counts = Counter[str]()
        """The number of recorded messages of each topic."""
        self.first_frame_time: float | None = None
        """Seconds on the monotonic clock."""
        self.camera_diagnostic = ""
        """The cameras' diagnostic at the end of the recording."""
        self._synchronizer = Synchronizer(rig, list(rig.named_cameras), [])
        self._timing = Timing(graph_id=graph_id)
        self._finished_seed: int | None = None
        self.cameras = CameraInputs(self, rig, self._on_frame, queue_depth=LOSSLESS_QUEUE_DEPTH)
        self.command_topic = self.resolve_topic_name(rig.command.topic)
        """The resolved name of the command topic."""
        self.joint_topic = self.resolve_topic_name(rig.joints.topic)
        self._rig = rig
        self._command_type = ""
        self._subscribe_to_commands()
        self.create_steady_timer(PUBLISHER_POLL_INTERVAL, self._subscribe_to_commands)
        if rig.simulator:
            on_reward = partial(self._add_message, REWARD_TOPIC, "std_msgs/msg/Float64")
            self.create_subscription(Float64, "reward", on_reward, RELIABLE_QOS, raw=True)
        else:  # A simulator's joint states are its ground truth.
            topic = self.joint_topic
            on_joint_state = partial(self._add_message, topic, JOINT_STATE_TYPE)
            self.create_subscription(JointState, topic, on_joint_state, SENSOR_QOS, raw=True)
        self.create_steady_timer(FLUSH_INTERVAL, self._flush_batch)
        self.gate = GateStatus(self) if has_gate else None
        if has_planner and rig.simulator:
            self._reset_client = self.create_client(Trigger, "sim/reset")
            self.create_subscription(Score, "score", self._on_score, RELIABLE_QOS)
        if has_gate and not has_planner:
            Explorer(self, rig, self._timing)

    @property
    def frame_count(self) -> int:
        """Of the camera with the fewest."""
        return min(self.message_counts[camera.topic] for camera in self.cameras.values())

    def format_status(self) -> str:
        if self.first_frame_time is None:
            return "waiting for the first frame"
        rates = [f"{camera.health.rate:.1f}" for camera in self.cameras.values()]
        fields = [
            f"{time.monotonic() - self.first_frame_time:5.0f} s",
            f"{self.frame_count} frames, {' and '.join(rates)} a second",
            f"{self.message_counts[self.command_topic]} commands",
            self.gate.message if self.gate else "listening only",
        ]
        return " | ".join(fields)

    def _subscribe_to_commands(self) -> None:
        """Once, as soon as the message type is known."""
        if self._command_type:
            return
        topic = self.command_topic
        endpoints = get_controllers(self, topic) or self.get_publishers_info_by_topic(topic)
        if codec := discover_codec(self._rig, endpoints):
            self._command_type = codec.message_type
            on_command = partial(self._add_message, topic, codec.message_type)
            self.create_subscription(codec.message_class, topic, on_command, SENSOR_QOS, raw=True)

    def _on_frame(self, name: str, frame: Any) -> None:
        arrival_time = self.get_time()
        camera = self.cameras[name]
        self._add_message(camera.topic, camera.message_type, serialize_message(frame), arrival_time)
        self.first_frame_time = self.first_frame_time or time.monotonic()
        # A frozen or invalid frame is recorded, but this raises before it updates `timing`, so the
        # gate stops following the exploration.
        self._synchronizer.add_image(name, frame, arrival_time)
        if not self._synchronizer.find_stale_stream():
            self._timing.changed = self._synchronizer.change_time
            self._timing.seen = arrival_time

    def _add_message(
        self, topic: str, message_type: str, data: bytes, arrival_time: float | None = None
    ) -> None:
        nanoseconds = round(1e9 * (arrival_time or self.get_time()))
        self._batch.append(BagMessage(topic, message_type, nanoseconds, data))
        self.message_counts[topic] += 1

    def _flush_batch(self) -> None:
        if self._command_type and not self.message_counts[self.command_topic]:
            fault = check_command_type(self, self.command_topic, self._command_type)
            if fault:
                raise LarpError(fault)
        self._pending_writes.append(self._write_pool.submit(self._bag.write, self._batch))
        self._batch = []
        while self._pending_writes and self._pending_writes[0].done():
            self._pending_writes.popleft().result()
        if len(self._pending_writes) > MAX_PENDING_BATCH_COUNT:
            raise LarpError(
                "the disk is too slow for these frames: over "
                f"{MAX_PENDING_BATCH_COUNT * FLUSH_INTERVAL:g} s of messages are unwritten. "
                "Set camera.topic to the compressed topic"
            )

    def _on_score(self, score: Score) -> None:
        is_newly_finished = score.over and score.seed != self._finished_seed
        if is_newly_finished and self._reset_client.service_is_ready():
            self._finished_seed = score.seed
            self._reset_client.call_async(Trigger.Request())

    def close(self) -> None:
        self._write_pool.shutdown()
        self._bag.write(self._batch)
        self._bag.consolidate()
        super().close()
