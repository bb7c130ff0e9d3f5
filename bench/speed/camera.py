"""The simulated pendulum behind a high-resolution camera, with image-to-command timing."""

import array
import itertools
import math
import time
from pathlib import Path

import cv2
import numpy as np
import yaml
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Float64MultiArray

from larp_ros.data.signals import CommandLog
from larp_ros.export.storage import read_model, write_model
from larp_ros.tasks.factory import make_task

PENDULUM_ID = "larp/Pendulum-v0"

Resolution = tuple[int, int]
"""Width and height, in pixels."""


def write_rig(directory: Path, model: str | Path, resolution: Resolution, rate: float) -> None:
    """Write rig.yaml, and a copy of the pendulum `model` that crops the frame's central square.

    The pendulum advances one model step per frame, so it moves faster at a higher `rate` (Hz).
    """
    width, height = resolution
    metadata, files = read_model(model)
    box = ((width - height) // 2, 0, (width + height) // 2, height)
    view = metadata.view.replace_fields(width=width, height=height, box=box)
    write_model(directory / "model", metadata.replace_fields(views=[view], rate=rate), files)
    command = metadata.command.model_dump(exclude_none=True)
    rig = {"rate": rate, "camera": {"topic": "camera/image_raw"}, "command": command}
    (directory / "rig.yaml").write_text(yaml.safe_dump(rig))


class LatencyProbe:
    """Publishes images to the chain of nodes in `namespace`, and times its commands."""

    def __init__(self, node: Node, namespace: str) -> None:
        self.command_log = CommandLog([0.0], 1.0)
        self.publish_times: list[float] = []
        self.latencies: list[float] = []
        """Seconds from each frame to the first nonzero command before the next frame, or NaN."""
        self._image_publisher = node.create_publisher(Image, f"{namespace}/camera/image_raw", 1)
        node.create_subscription(Float64MultiArray, f"{namespace}/command", self._on_command, 20)

    @property
    def is_responding(self) -> bool:
        """Whether a command followed either of the last two frames."""
        return bool(np.isfinite(self.latencies[-2:]).any())

    def publish_image(self, image: Image) -> None:
        self.latencies.append(math.nan)
        self.publish_times.append(time.monotonic())
        self._image_publisher.publish(image)

    def _on_command(self, command: Float64MultiArray) -> None:
        now = time.monotonic()
        self.command_log.add(now, np.array(command.data))
        if any(command.data) and self.publish_times and math.isnan(self.latencies[-1]):
            self.latencies[-1] = now - self.publish_times[-1]


class Camera:
    """Publishes through each probe in turn within a period, so all chains run under the same load.

    The commands of the first probe drive the pendulum.
    """

    def __init__(
        self, node: Node, probes: list[LatencyProbe], resolution: Resolution, rate: float
    ) -> None:
        width, height = resolution
        self._node = node
        self._driving_probe = probes[0]
        self._probe_cycle = itertools.cycle(probes)
        self._period = 1 / rate
        self._task = make_task(PENDULUM_ID)
        self._frame, self.info = self._task.reset(options={"state": [math.pi, 0]})
        data = array.array("B", bytes(3 * width * height))
        self._image = Image(width=width, height=height, encoding="rgb8", step=3 * width, data=data)
        pixels = np.frombuffer(self._image.data, np.uint8).reshape(height, width, 3)
        self._central_square = pixels[:, (width - height) // 2 : (width + height) // 2]
        self.timer = node.create_timer(self._period / len(probes), self._publish_frame)

    def _publish_frame(self) -> None:
        probe = next(self._probe_cycle)
        self._image.header.stamp = self._node.get_clock().now().to_msg()
        if probe is self._driving_probe:
            period_start = np.array([time.monotonic() - self._period])
            command = probe.command_log.compute_means(period_start, self._period)
            self._frame, _, _, _, self.info = self._task.step(command)
        size = self._central_square.shape[:2]
        cv2.resize(self._frame, size, self._central_square, interpolation=cv2.INTER_NEAREST)
        probe.publish_image(self._image)

    def close(self) -> None:
        self._task.close()
