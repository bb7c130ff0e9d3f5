"""`larp doctor`'s checks of one camera."""

import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from larp_ros.config.base import LarpError
from larp_ros.config.rig import Rig
from larp_ros.data.clock import get_stamp
from larp_ros.data.freezing import FreezeCheck
from larp_ros.data.images import decode_image, read_image
from larp_ros.data.preprocessing import Image, create_full_view, is_blank, preprocess_image
from larp_ros.nodes.base import LarpNode
from larp_ros.nodes.camera import CameraInput
from larp_ros.nodes.findings import Finding, create_finding

SATURATION_LEVEL = 253
"""The 8-bit channel value from which a pixel counts as overexposed."""
MAX_SATURATED_FRACTION = 0.1
"""The fraction of overexposed pixels above which a note is reported."""
MIN_FRAME_AGE = -0.01
"""Seconds from stamp to arrival below which the camera's clock counts as unsynchronized."""
MAX_FRAME_AGE = 0.5
"""Seconds from stamp to arrival above which the camera's clock counts as unsynchronized."""
GOAL_CHECK_SIZE = 16
"""Side, in pixels, to which the goal image is preprocessed to test its compatibility."""


class CameraCheck:
    def __init__(self, node: LarpNode, rig: Rig) -> None:
        self._node = node
        self._is_only_camera = len(rig.named_cameras) == 1
        self._encoding = ""
        self._frame_ages: list[float] = []
        self._check_freeze = FreezeCheck(rig)
        self.latest_image: Image | None = None
        """The latest decoded frame."""

    def add_frame(self, frame: Any) -> None:
        self._frame_ages.append(self._node.get_time() - get_stamp(frame))
        self._encoding = getattr(frame, "encoding", None) or getattr(frame, "format", "")
        self.latest_image = decode_image(frame)
        self._check_freeze(self.latest_image)

    def check_camera(self, camera: CameraInput) -> Iterator[Finding]:
        if self.latest_image is not None:
            yield from self._check_image(camera, self.latest_image)
        yield from self._check_stream(camera)
        if self._frame_ages:
            yield self._check_stamps(camera)

    def check_goal(self, path: Path) -> Finding:
        if not path.exists():
            remedy = "hold the mechanism at its goal and run this with --save-goal"
            return Finding("note", "goal", f"{path} does not exist yet; {remedy}")
        try:
            goal_image = read_image(path)
            camera_image = goal_image if self.latest_image is None else self.latest_image
            preprocess_image(create_full_view(camera_image, GOAL_CHECK_SIZE), goal_image)
        except LarpError:
            text = f"{path} is not an image from this camera; replace it with --save-goal"
            return Finding("FIX", "goal", text)
        return Finding("ok", "goal", str(path))

    def _check_image(self, camera: CameraInput, image: Image) -> Iterator[Finding]:
        height, width, _ = image.shape
        reliability = "reliable" if camera.is_reliable else "best effort"
        yield Finding("ok", "camera", f"{width}x{height} {self._encoding}, {reliability}")
        saturated_fraction = (image.max(axis=2) >= SATURATION_LEVEL).mean()
        if is_blank(image):
            verdict = "FIX" if self._is_only_camera else "note"  # A wrist camera may face a wall.
            yield Finding(verdict, "image", "it is blank; check the lens cap and the exposure")
        elif saturated_fraction > MAX_SATURATED_FRACTION:
            remedy = "shorten the exposure if the light varies"
            yield Finding(
                "note", "image", f"{saturated_fraction:.0%} of it is overexposed; {remedy}"
            )

    def _check_stream(self, camera: CameraInput) -> Iterator[Finding]:
        publishers = self._node.get_publishers_info_by_topic(camera.topic)
        if len(publishers) > 1:
            names = ", ".join(publisher.node_name for publisher in publishers)
            yield Finding("FIX", "camera", f"keep only one of the publishers {names}")
        health = camera.health
        summary = f"{health.rate:.1f} a second, {health.loss_fraction:.0%} lost"
        yield create_finding("frames", camera.get_diagnostic(), summary)

    def _check_stamps(self, camera: CameraInput) -> Finding:
        stamps = np.array(camera.health.frames)[:, 1]
        age = statistics.median(self._frame_ages)
        if not stamps.any():
            text = "they are zero, so arrival times are used; a driver's own stamps jitter less"
            return Finding("note", "stamps", text)
        if (np.diff(stamps) <= 0).any():
            text = "they repeat or decrease; have the driver stamp each frame"
            return Finding("FIX", "stamps", text)
        if not MIN_FRAME_AGE < age < MAX_FRAME_AGE:
            text = f"they are {age:.1f} s behind this machine's clock; only their spacing is used"
            return Finding("note", "stamps", text)
        return Finding("ok", "stamps", f"frames arrive {1000 * age:.0f} ms after their stamp")
