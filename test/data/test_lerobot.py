"""Reads LeRobot datasets."""

import json
import os
from pathlib import Path

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.harness import run_larp
from larp_ros.config.base import LarpError
from larp_ros.config.rig import Rig, load_rig
from larp_ros.config.view import View
from larp_ros.data.images import encode_png
from larp_ros.data.readers import open_recordings

KEY = "observation.images.top"
COMMAND = {"topic": "action", "interface": "position", "low": [0], "high": [360]}
RIG = {"rate": 10, "camera": {"topic": KEY}, "command": COMMAND}


def write_dataset(path, version="v2.1", dtype="video", lengths=(140, 160), offset=0):
    """Frame i has the red value 40 * (i % 6) and the action (offset + i) % 360."""
    (path / "meta/episodes/chunk-000").mkdir(parents=True)
    indices = np.arange(sum(lengths))
    episode_indices = np.repeat(range(len(lengths)), lengths)
    images = np.zeros((len(indices), 32, 32, 3), np.uint8)
    images[..., 0] = 40 * (indices % 6)[:, None, None]
    rows = [{"episode_index": index, "length": length} for index, length in enumerate(lengths)]
    if version == "v2.1":
        stem, groups = "{episode_index}", np.split(indices, np.cumsum(lengths)[:-1])
        (path / "meta/episodes.jsonl").write_text("\n".join(map(json.dumps, rows)))
    else:
        stem, groups = "{file_index}", [indices]
        for index, row in enumerate(rows):
            for prefix in ("data", f"videos/{KEY}"):
                row |= {f"{prefix}/chunk_index": 0, f"{prefix}/file_index": 0}
            row[f"videos/{KEY}/from_timestamp"] = sum(lengths[:index]) / 10
        pq.write_table(pa.Table.from_pylist(rows), path / "meta/episodes/chunk-000/file-0.parquet")
    for index, group in enumerate(groups):
        columns = {"episode_index": episode_indices[group], "action": (offset + group) % 360}
        if dtype == "image":
            columns[KEY] = [{"bytes": encode_png(image)} for image in images[group]]
        else:
            codec = cv2.VideoWriter.fourcc(*"mp4v")
            writer = cv2.VideoWriter(str(path / f"{index}.mp4"), codec, 10, (32, 32))
            for image in images[group]:
                writer.write(image[..., ::-1].copy())
            writer.release()
        pq.write_table(pa.table(columns), path / f"{index}.parquet")
    info = {
        "codebase_version": version,
        "fps": 10,
        "total_frames": len(indices),
        "data_path": f"{stem}.parquet",
        "video_path": f"{stem}.mp4",
        "features": {
            KEY: {"dtype": dtype, "shape": [32, 32, 3]},
            "action": {"dtype": "float32", "shape": [1]},
        },
    }
    (path / "meta/info.json").write_text(json.dumps(info))
    return path


def read_dataset(path, rig=None, width=32, height=32):
    view = View(width=width, height=height, box=(0, 0, width, height), size=32, channels=3)
    recordings = open_recordings([path], rig or Rig.model_validate(RIG))
    return recordings.read_dataset([view], lambda _: None)


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
@pytest.mark.parametrize("dtype", ["video", "image"])
@settings(max_examples=2, deadline=None, derandomize=True, database=None)
@given(first_length=st.integers(5, 295))
def test_formats_give_the_same_dataset(tmp_path_factory, version, dtype, first_length):
    lengths = [first_length, 300 - first_length]
    path = write_dataset(tmp_path_factory.mktemp("data"), version, dtype, lengths)
    dataset = read_dataset(path)
    assert dataset.sources == [path.name]
    assert [len(episode.frame_indices) for episode in dataset.episodes] == lengths
    for episode in dataset.episodes:
        indices = np.array(episode.frame_indices)
        np.testing.assert_array_equal(episode.commands[:, 0], indices)
        np.testing.assert_allclose(episode.frame_times, (indices - indices[0]) / 10)
        np.testing.assert_allclose(dataset.frames[indices, 16, 16, 0], 40 * (indices % 6), atol=15)


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("meta/info.json", lambda data: data.replace(b"v2.1", b"v1.6"), "unsupported.*v1.6"),
        ("meta/info.json", lambda data: data.replace(b"action", b"other"), "one of.*other"),
        ("meta/info.json", lambda data: data.replace(b"[1]", b"[2]"), "1 motor"),
        ("meta/info.json", lambda data: data.replace(b'"{e', b'"../{e'), "outside"),
        ("meta/info.json", lambda data: data.replace(b"300", b"301"), "total_frames"),
        ("meta/episodes.jsonl", lambda d: d.replace(b"140", b"141").replace(b"160", b"159"), "few"),
        ("1.mp4", None, "missing"),
        ("1.parquet", None, "missing"),
        ("1.mp4", lambda data: data[:500], "truncated"),
        ("1.parquet", lambda data: data[:500], "truncated"),
        ("1.mp4", lambda _: b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
    ],
)
def test_invalid_dataset_is_rejected(tmp_path, name, edit, message):
    path = write_dataset(tmp_path) / name
    if edit:
        path.write_bytes(edit(path.read_bytes()))
    else:
        path.unlink()
    with pytest.raises(LarpError, match=message):
        read_dataset(tmp_path)


def test_wrapped_positions_are_rejected(tmp_path):
    with pytest.raises(LarpError, match=r"action in episode 1 wraps.*motor 1 jumps from 359 to 0"):
        read_dataset(write_dataset(tmp_path, offset=100))


@pytest.mark.parametrize("command", ["run", "record", "doctor"])
def test_ros_commands_reject_feature_keys(tmp_path, command):
    (tmp_path / "rig.yaml").write_text(json.dumps(RIG))
    options = ["--out", tmp_path / "bag"] if command == "record" else []
    result = run_larp(command, tmp_path / "rig.yaml", *options)
    assert result.returncode
    assert "feature key" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.skipif("LARP_TEST_DATA" not in os.environ, reason="LARP_TEST_DATA is not set")
def test_kinova_dataset_is_read():
    path = Path(os.environ["LARP_TEST_DATA"]) / "kinova"
    rig = load_rig(path / "rig.yaml")
    dataset = read_dataset(path / "test", rig, 320, 240)
    assert (len(dataset.episodes), len(dataset.frames)) == (8, 3372)
    commands = np.concatenate([episode.commands for episode in dataset.episodes])
    assert ((rig.command.low <= commands) & (commands <= rig.command.high)).all()
    with pytest.raises(LarpError, match="wraps at 360 degrees"):
        read_dataset(
            path / "test", rig.replace_fields(command=rig.command.replace_fields(topic="action"))
        )


@pytest.mark.skipif("LARP_TEST_DATA" not in os.environ, reason="LARP_TEST_DATA is not set")
def test_reads_both_kinova_cameras_and_the_joints():
    path = Path(os.environ["LARP_TEST_DATA"]) / "kinova"
    cameras = {name: {"topic": f"observation.images.cam_{name}"} for name in ("wrist", "exterior")}
    content = load_rig(path / "rig.yaml").model_dump(include={"rate", "command"})
    rig = Rig.model_validate(content | {"cameras": cameras, "joints": {"observe": True}})
    recordings = open_recordings([path / "test"], rig)
    views = [
        View(camera=name, width=320, height=240, box=(0, 0, 320, 240), size=8) for name in cameras
    ]
    frames, joints = recordings.read_dataset(
        views, lambda _: None, recordings.joint_names
    ).collect_inputs()
    assert recordings.joint_names[-2:] == ["joint_7", "gripper_width"]
    assert joints.shape == (len(frames), 8)
    assert frames[..., :3].std(axis=0).mean() > 2 * frames[..., 3:].std(axis=0).mean()
