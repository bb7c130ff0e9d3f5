"""The subscriptions to all of a rig's cameras."""

from collections.abc import Callable
from functools import partial
from typing import Any

from larp_ros.config.rig import Rig
from larp_ros.control.camera_health import MIN_RATE_FRACTION
from larp_ros.data.synchronizer import MAX_AGE, STALE_INTERVALS
from larp_ros.nodes.base import LarpNode
from larp_ros.nodes.camera import CameraInput

MIN_CAMERA_RATE = STALE_INTERVALS / MAX_AGE
"""Hz, for each of several cameras. Only the fastest must reach the control rate."""


class CameraInputs(dict[str, CameraInput]):
    """By camera name."""

    def __init__(
        self, node: LarpNode, rig: Rig, callback: Callable[[str, Any], object], **options: Any
    ) -> None:
        """`callback` takes the camera's name and a message. `options` go to `CameraInput`."""
        self._control_rate = rig.rate
        cameras = rig.named_cameras
        rate = rig.rate if len(cameras) == 1 else min(rig.rate, MIN_CAMERA_RATE)
        super().__init__(
            (name, CameraInput(node, camera.topic, rate, partial(callback, name), **options))
            for name, camera in cameras.items()
        )

    def format_prefix(self, name: str) -> str:
        """The start of a message about one camera."""
        return f"{name}: " if len(self) > 1 else ""

    def get_diagnostic(self) -> str:
        """Why valid frames do not arrive, with the remedy, or ""."""
        faults = [
            self.format_prefix(name) + diagnostic
            for name, camera in self.items()
            if (diagnostic := camera.get_diagnostic())
        ]
        return "; ".join(faults) or self.describe_low_rate()

    def describe_low_rate(self) -> str:
        rate = max(camera.health.rate for camera in self.values())
        if len(self) == 1 or not 0 < rate < MIN_RATE_FRACTION * self._control_rate:
            return ""
        return (
            f"the fastest camera sends {rate:.1f} frames a second, fewer than rate "
            f"{self._control_rate:g}. Raise its frame rate, or lower the rate in the rig file"
        )
