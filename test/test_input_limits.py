"""Input past a stated limit is refused before it is read or unpacked."""

import os
import shutil
import struct
import tracemalloc
import zlib
from contextlib import contextmanager
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from bench.mock_bags import CAMERA_TOPIC, create_command_message, create_raw_image, write_bag
from larp_ros.agent import Agent
from larp_ros.config.base import LarpError
from larp_ros.config.rig import load_rig
from larp_ros.data.images import decode_image, read_image
from larp_ros.data.readers import open_recordings
from larp_ros.experiments.logs import read_log
from larp_ros.export.storage import METADATA_FILE, WEIGHTS_FILE, resolve_model_path


@contextmanager
def expect_early_refusal(message):
    """Also asserts a low peak memory, which shows that the input was not processed."""
    tracemalloc.start()
    try:
        with pytest.raises(LarpError, match=message):
            yield
        assert tracemalloc.get_traced_memory()[1] < 2e7
    finally:
        tracemalloc.stop()


def create_sparse_file(path):
    path.touch()
    os.truncate(path, 2**32)
    return path


@pytest.mark.parametrize("read", [load_rig, read_image, read_log])
def test_oversized_file_is_refused(tmp_path, read):
    with expect_early_refusal("is too large for"):
        read(create_sparse_file(tmp_path / "file"))


@pytest.mark.parametrize("name", [METADATA_FILE, WEIGHTS_FILE])
def test_oversized_model_file_is_refused(tmp_path, name):
    create_sparse_file(shutil.copytree(resolve_model_path("push"), tmp_path / "model") / name)
    with expect_early_refusal(f"{name} is too large"):
        Agent.load(tmp_path / "model")


@pytest.mark.parametrize("side", [4097, 12_000, 30_000])
def test_png_decompression_bomb_is_refused(side):
    data = bytearray(cv2.imencode(".png", np.zeros((8, 8, 3), np.uint8))[1])
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with expect_early_refusal("more than 16777216 pixels"):
        decode_image(SimpleNamespace(format="png", data=data))


def test_oversized_raw_frame_is_refused():
    fields = {"width": 5000, "height": 5000, "step": 15_000, "is_bigendian": 0}
    with expect_early_refusal("more than 16777216 pixels"):
        decode_image(SimpleNamespace(**fields, encoding="rgb8", data=b"..."))


def test_too_many_recorded_frames_are_refused(tmp_path):
    rows = [
        (1, CAMERA_TOPIC, create_raw_image(1, np.zeros((8, 8, 3), np.uint8))),
        (1, "/command", create_command_message([0])),
    ]
    index = write_bag(tmp_path / "bag", rows) / "metadata.yaml"
    index.write_text(index.read_text().replace("message_count: 1\n", "message_count: 450001\n"))
    with expect_early_refusal("450001 frames"):
        open_recordings([index], load_rig("pendulum"))


@pytest.mark.parametrize(
    ("name", "maximum"), [("samples", 32768), ("horizon", 100), ("rounds", 20)]
)
def test_oversized_plan_is_refused(name, maximum):
    with expect_early_refusal(f"{name}: .* {maximum}"):
        Agent.load("push", **{name: maximum + 1})
