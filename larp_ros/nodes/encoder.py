"""/encoder: encodes the newest observation, and the goal."""

from typing import Any

from sensor_msgs.msg import JointState

from larp_ros.config.base import LarpError
from larp_ros.data.clock import get_stamp
from larp_ros.data.observation import Observation
from larp_ros.data.synchronizer import Synchronizer
from larp_ros.export.runtime import RuntimeModel
from larp_ros.msg import Latent, Timing
from larp_ros.nodes.base import LATEST_QOS, OK, SENSOR_QOS, WARN, Diagnostic, GraphNode, NodeOptions
from larp_ros.nodes.cameras import CameraInputs
from larp_ros.nodes.goal_input import GoalInput


class EncoderNode(GraphNode):
    def __init__(self, options: NodeOptions) -> None:
        super().__init__("encoder", options)
        rig = options.rig
        self._model = RuntimeModel(options.model)
        metadata = self._model.metadata
        if reason := metadata.describe_sensor_mismatch(rig):
            raise LarpError(reason)
        joint_names = metadata.match_joint_names(rig)
        self._synchronizer = Synchronizer(rig, metadata.camera_names, joint_names)
        self._latent_publisher = self.create_publisher(Latent, "encoded", LATEST_QOS)
        self._cameras = CameraInputs(self, rig, self._on_image)
        if joint_names:
            self.create_subscription(JointState, rig.joints.topic, self._on_joints, SENSOR_QOS)
        self._latest_latent: list[float] = []
        self._goal = GoalInput(self, rig, self._model, lambda: self._latest_latent)

    def get_diagnostic(self) -> Diagnostic:
        health = self._cameras[self._model.metadata.view.camera].health
        is_waiting = self._goal.is_missing
        warning = "waiting for a goal image" if is_waiting else self._cameras.get_diagnostic()
        values: dict[str, object] = {
            "rate": f"{health.rate:.1f}",
            "lost": f"{health.loss_fraction:.1%}",
        }
        return WARN if warning else OK, warning or "running", values

    def _get_arrival_time(self, message: Any) -> float:
        """Simulated time is one clock for all nodes, and its tick may arrive after the message."""
        return (self.uses_sim_time and get_stamp(message)) or self.get_time()

    def _on_image(self, camera: str, message: Any) -> None:
        arrival_time = self._get_arrival_time(message)
        if observation := self._synchronizer.add_image(camera, message, arrival_time):
            self._publish_latent(observation)

    def _on_joints(self, message: JointState) -> None:
        arrival_time = self._get_arrival_time(message)
        if observation := self._synchronizer.add_joint_state(message, arrival_time):
            try:
                self._publish_latent(observation)
            except LarpError as error:
                self._cameras[self._model.metadata.view.camera].report_drop(error)

    def _publish_latent(self, observation: Observation) -> None:
        output = self._model.encode_observation(observation)
        self._latest_latent = output.latent.tolist()
        if self._goal.is_missing:
            return
        change_time = self._synchronizer.change_time
        self._latent_publisher.publish(
            Latent(
                header=self._synchronizer.lead.message.header,
                timing=Timing(seen=observation.stamp, changed=change_time, graph_id=self.graph_id),
                values=self._latest_latent,
                strangeness=output.anomaly_score,
                roughness=output.fallback_weight,
                cues=output.cues.tolist(),
                slots=self._goal.latent,
            )
        )
        self.output_count += 1
