"""Time from an image message to the encoder's input, for each encoding."""

import time
from types import SimpleNamespace

import cv2
import numpy as np
from cv2.typing import MatLike

from bench.mock_rig.world import World
from larp_ros.data.heap import retain_freed_memory
from larp_ros.data.images import ENCODINGS, decode_image
from larp_ros.data.preprocessing import create_full_view, preprocess_image

RESOLUTIONS = ((640, 480), (2048, 1536))
ENCODER_IMAGE_SIZE = 32
"""Side of the encoder's input, in pixels."""
REPETITION_COUNT = 15
"""Timed calls per encoding and resolution."""


def _create_messages(image: MatLike) -> dict[str, SimpleNamespace]:
    """Return one message per encoding. Raw messages hold the bytes of `image`, not a conversion."""
    height, width, _ = image.shape
    messages = {}
    for name, (bytes_per_channel, channel_count, _) in ENCODINGS.items():
        step = width * bytes_per_channel * channel_count
        data = np.resize(image, height * step)
        messages[name] = SimpleNamespace(
            width=width, height=height, step=step, is_bigendian=0, encoding=name, data=data
        )
    for name in ("jpeg", "png"):
        messages[name] = SimpleNamespace(format=name, data=cv2.imencode(f".{name}", image)[1])
    return messages


def _measure_median_ms(message: SimpleNamespace) -> float:
    view = create_full_view(decode_image(message), ENCODER_IMAGE_SIZE)
    times_ms = []
    for _ in range(REPETITION_COUNT):
        start_time = time.perf_counter()
        preprocess_image(view, decode_image(message))
        times_ms.append(1000 * (time.perf_counter() - start_time))
    return float(np.median(times_ms))


def measure_decoding() -> dict[str, list[float]]:
    """Return each encoding's median milliseconds at each of `RESOLUTIONS`, on one thread."""
    cv2.setNumThreads(1)
    retain_freed_memory()
    world = World("arm", "workshop", seed=3, delay=0, now=0)
    image = cv2.cvtColor(world.render_frame(0), cv2.COLOR_YUV2BGR_YUY2)
    times_ms: dict[str, list[float]] = {}
    for resolution in RESOLUTIONS:
        for name, message in _create_messages(cv2.resize(image, resolution)).items():
            times_ms.setdefault(name, []).append(_measure_median_ms(message))
    return times_ms
