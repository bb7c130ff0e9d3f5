"""Logs the debug topics to Rerun, from a separate process at the lowest CPU priority."""

import os
from functools import partial
from typing import Any

import numpy as np
import rerun
from sensor_msgs.msg import Image
from std_msgs.msg import Float64, Float64MultiArray

from larp_ros.data.images import decode_image, resize_for_display
from larp_ros.export.storage import read_model
from larp_ros.nodes.base import LATEST_QOS, LarpNode, NodeOptions
from larp_ros.nodes.camera import CameraInput

MAX_IMAGE_WIDTH = 320
"""Width, in pixels, to which wider images are reduced."""
NICENESS = 19
"""The lowest scheduling priority, so that the viewer never delays the control loop."""


class ViewerNode(LarpNode):
    def __init__(self, options: NodeOptions) -> None:
        super().__init__("viewer")
        os.nice(NICENESS)
        # The only per-process way to disable Rerun's analytics. The window's process inherits it.
        os.environ["CI"] = "1"
        self._stream = rerun.RecordingStream("larp_ros")
        if output_file := self.get_parameter("file").value:
            self._stream.save(output_file)
        else:
            self._stream.spawn(hide_welcome_screen=True, memory_limit="1GB")
        CameraInput(
            self,
            options.rig.camera_topics[0],
            options.rig.rate,
            partial(self._log_image, "camera"),
            should_warn=False,
        )
        for name in ("expected", "imagined"):
            on_image = partial(self._log_image, name)
            self.create_subscription(Image, f"view/{name}", on_image, LATEST_QOS)
        self.create_subscription(Float64MultiArray, "view/plan", self._log_plan, LATEST_QOS)
        metadata, _ = read_model(options.model)
        property_topics = [f"view/properties/{name}" for name in metadata.properties]
        for topic in [*property_topics, "view/latency", "prediction_error"]:
            on_scalar = partial(self._log_scalar, topic.removeprefix("view/"))
            self.create_subscription(Float64, topic, on_scalar, LATEST_QOS)

    def _log_image(self, entity_path: str, message: Any) -> None:
        image = decode_image(message)
        width = min(image.shape[1], MAX_IMAGE_WIDTH)
        self._stream.log(entity_path, rerun.Image(resize_for_display(image, width)))

    def _log_plan(self, message: Float64MultiArray) -> None:
        plan = np.reshape(message.data, (message.layout.dim[0].size, -1))
        for motor_number, actions in enumerate(plan.T, start=1):
            self._stream.log(f"plan/motor_{motor_number}", rerun.BarChart(actions))

    def _log_scalar(self, entity_path: str, message: Float64) -> None:
        self._stream.log(entity_path, rerun.Scalars(message.data))

    def close(self) -> None:
        self._stream.disconnect()
        super().close()
