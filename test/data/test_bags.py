import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from mcap.reader import make_reader
from rosbags.rosbag2 import StoragePlugin, Writer

from bench.harness import run_larp
from bench.mock_bags import (
    CAMERA_TOPIC,
    create_command_message,
    create_jpeg_image,
    create_raw_image,
    serialize_message,
    write_bag,
)
from bench.mock_rig.world import COMMAND_TOPIC, World
from larp_ros.config.base import LarpError
from larp_ros.config.rig import load_rig
from larp_ros.config.view import View
from larp_ros.data.bag_writer import BagMessage, BagWriter
from larp_ros.data.bags import TYPESTORE, Bag, open_bags
from larp_ros.data.dataset import align_transitions
from larp_ros.data.readers import open_recordings
from rigs import PENDULUM

START_TIME = 1.8e9
VIEW = View(width=16, height=16, box=(0, 0, 16, 16), size=16)


@pytest.fixture
def rig(tmp_path):
    (tmp_path / "rig.yaml").write_text(World(*PENDULUM, 0).create_rig_file())
    return load_rig(tmp_path / "rig.yaml")


def generate_rows(seconds=12, encode=create_raw_image, start=START_TIME):
    """Each frame's brightness counts the frames."""
    for index in range(20 * seconds * 2):
        time = start + index / 40
        yield time, CAMERA_TOPIC, encode(time, np.full((16, 16, 3), index // 8 % 250, np.uint8))
        if index % 2:
            yield time, COMMAND_TOPIC, create_command_message([index / 1000])


def write_larp_bag(path, rows, labels=None, finish=True):
    writer = BagWriter(path, labels or {})
    messages = [
        BagMessage(topic, message_type, round(t * 1e9), data)
        for t, topic, (message_type, data) in rows
    ]
    for first in range(0, len(messages), 100):
        writer.write(messages[first : first + 100])
    if finish:
        writer.consolidate()
    return path


def read_dataset(rig, *paths):
    return open_recordings(paths, rig).read_dataset([VIEW], lambda count: None)


def remove_index(path):
    (path / "metadata.yaml").unlink()
    return path


def clear_storage_identifier(path):
    index = path / "metadata.yaml"
    assert "identifier: sqlite3" in index.read_text()
    index.write_text(index.read_text().replace("identifier: sqlite3", "identifier: ''"))
    return path


WRITERS = {
    "sqlite3": lambda path: write_bag(path, generate_rows(40)),
    "mcap": lambda path: write_bag(path, generate_rows(40), storage_plugin=StoragePlugin.MCAP),
    "compressed": lambda path: write_bag(path, generate_rows(40, create_jpeg_image)),
    "one file": lambda path: next(write_bag(path, generate_rows(40)).glob("*.db3")),
    "split": lambda path: write_larp_bag(path, generate_rows(40)),
    "no index": lambda path: remove_index(write_larp_bag(path, generate_rows(40))),
    "no storage identifier": lambda path: clear_storage_identifier(
        write_bag(path, generate_rows(40))
    ),
    "unfinished": lambda path: write_larp_bag(path, generate_rows(40), finish=False),
}


@pytest.mark.parametrize("variant", WRITERS)
def test_each_bag_variant_gives_the_same_dataset(rig, tmp_path, variant):
    dataset = read_dataset(rig, WRITERS[variant](tmp_path / "bag"))
    (episode,) = dataset.episodes
    assert dataset.frames[:, 0, 0, 0].tolist() == [index // 8 for index in range(1600)]
    assert episode.frame_times == pytest.approx(np.arange(1600) / 40, abs=1e-5)
    assert episode.commands[:, 0] == pytest.approx(episode.command_times * 40 / 1000, abs=1e-5)


def test_written_bag_is_standard_mcap(tmp_path):
    files = sorted(write_larp_bag(tmp_path / "bag", generate_rows(40)).glob("*.mcap"))
    actual = []
    for path in files:
        with path.open("rb") as file:
            actual += [
                (s.encoding, c.topic, m.data) for s, c, m in make_reader(file).iter_messages()
            ]
    assert len(files) == 2
    assert sorted(actual) == sorted(
        ("ros2msg", topic, data) for _, topic, (_, data) in generate_rows(40)
    )


def test_existing_bag_is_not_overwritten(tmp_path):
    with pytest.raises(LarpError, match="already exists"):
        BagWriter(write_larp_bag(tmp_path / "bag", generate_rows(1)), {})


def test_labels_become_the_trained_range(rig, tmp_path):
    bags = [write_larp_bag(tmp_path / f"all/{m}", generate_rows(), {"mass": m}) for m in (0.4, 0.8)]
    dataset = read_dataset(rig, tmp_path / "all")
    assert dataset.properties["mass"].range_text == "0.4 to 0.8"
    assert [episode.properties.tolist() for episode in dataset.episodes] == [[0.4], [0.8]]
    with pytest.raises(LarpError, match="some are not"):
        read_dataset(rig, *bags, write_larp_bag(tmp_path / "plain", generate_rows()))


def write_labeled_bag(path, storage_plugin):
    with Writer(path, version=9, storage_plugin=storage_plugin) as writer:
        writer.set_custom_data("larp.mass", "0.8")
        connection = writer.add_connection(
            COMMAND_TOPIC, "std_msgs/msg/Float64MultiArray", typestore=TYPESTORE
        )
        writer.write(connection, 1, create_command_message([1])[1])
    return path


@pytest.mark.parametrize("storage_plugin", [None, StoragePlugin.MCAP, StoragePlugin.SQLITE3])
def test_labels_survive_without_the_index(tmp_path, storage_plugin):
    path = tmp_path / "bag"
    if storage_plugin:
        write_labeled_bag(path, storage_plugin)
    else:
        write_larp_bag(path, generate_rows(40), {"mass": 0.8})
    files = [file for file in path.iterdir() if file.suffix != ".yaml"]
    assert [bag.labels for bag in open_bags(files)] == [{"mass": "0.8"}]
    remove_index(path)
    for paths in (files, [path], [tmp_path]):
        assert [bag.labels for bag in open_bags(paths)] == [{"mass": "0.8"}]


def test_format_4_file_needs_its_index_for_labels(tmp_path):
    path = shutil.copytree(Path(__file__).parents[1] / "released/format4/bag", tmp_path / "bag")
    assert Bag(path / "part_0000.mcap").labels == {"mass": "0.8"}
    with pytest.raises(LarpError, match="stored its labels only there"):
        open_bags([remove_index(path)])


def test_constant_commands_are_refused(rig, tmp_path):
    rows = [
        (t, topic, create_command_message([0]) if topic == COMMAND_TOPIC else m)
        for t, topic, m in generate_rows()
    ]
    with pytest.raises(LarpError, match="the commands do not vary"):
        read_dataset(rig, write_bag(tmp_path / "bag", rows))


def test_wrong_command_type_is_reported(rig, tmp_path):
    other = serialize_message("std_msgs/msg/Float64", 1.0)
    rows = [(t, topic, other if topic == COMMAND_TOPIC else m) for t, topic, m in generate_rows()]
    with pytest.raises(LarpError, match=r"holds std_msgs/msg/Float64, .*Float64MultiArray"):
        read_dataset(rig, write_bag(tmp_path / "bag", rows))


def generate_ramp_rows(to_arrival=lambda time: time, copy_count=1):
    """Frame k, at k / 20 s, has the brightness k. A command follows each after 20 ms."""
    for index in range(400):
        image = np.full((16, 16, 3), index % 250, np.uint8)
        for time in index / 20 + 0.01 * np.arange(copy_count):
            yield START_TIME + to_arrival(time), CAMERA_TOPIC, create_raw_image(100 + time, image)
        yield (
            START_TIME + to_arrival(index / 20 + 0.02),
            COMMAND_TOPIC,
            create_command_message([index / 1000]),
        )


@pytest.mark.parametrize(
    "options",
    [
        {"to_arrival": lambda time: time / 0.75},
        {"to_arrival": lambda time: time / 3},
        {"to_arrival": lambda time: time + 0.02 * time**2},
        {"copy_count": 2},
    ],
    ids=["slow simulator", "fast simulator", "slowing simulator", "duplicates"],
)
def test_times_follow_the_camera_stamps(rig, tmp_path, options):
    dataset = read_dataset(rig, write_bag(tmp_path / "bag", generate_ramp_rows(**options)))
    (episode,) = dataset.episodes
    assert dataset.frames[:, 0, 0, 0].tolist() == [index % 250 for index in range(400)]
    assert episode.frame_times == pytest.approx(np.arange(400) / 20, abs=1e-4)
    assert episode.command_times[:399] == pytest.approx(np.arange(399) / 20 + 0.02, abs=1e-4)


def test_gaps_and_bad_messages_are_skipped_and_counted(rig, tmp_path):
    broken = (START_TIME + 20, CAMERA_TOPIC, ("sensor_msgs/msg/Image", b"\0\1\0\0junk"))
    invalid = [
        (START_TIME + 21, COMMAND_TOPIC, create_command_message(bad)) for bad in ([np.nan], [1, 2])
    ]
    rows = [*generate_rows(), broken, *invalid, *generate_rows(start=START_TIME + 9e6)]
    dataset = read_dataset(rig, write_bag(tmp_path / "bag", rows))
    assert len(dataset.episodes) == 2
    assert len(dataset.warnings) == 3
    assert np.isfinite(align_transitions(dataset.episodes, rig, 0.1).actions).all()


def test_low_frame_rate_and_truncated_file_are_reported(rig, tmp_path):
    path = write_larp_bag(tmp_path / "bag", generate_rows())
    with pytest.raises(LarpError, match="too few for rate 100"):
        read_dataset(rig.replace_fields(rate=100), path)
    os.truncate(next(path.glob("*.mcap")), 5000)
    with pytest.raises(LarpError, match="mcap recover"):
        Bag(path)


@pytest.mark.skipif("LARP_TEST_DATA" not in os.environ, reason="LARP_TEST_DATA is not set")
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("three_tiny_images", "no command topic"),
        ("split_no_camera", "no Image or CompressedImage topic"),
        ("short_image_data", "needs 921600 bytes of data, and holds 30"),
    ],
)
def test_unusable_third_party_bags_are_explained(rig, tmp_path, name, message):
    bag = Path(os.environ["LARP_TEST_DATA"]) / "bags" / name
    training = run_larp("train", tmp_path / "rig.yaml", "--data", bag, "--out", tmp_path / "model")
    for result in (training, run_larp("inspect", bag)):
        assert result.returncode == 1
        assert message in result.stderr
        assert "Traceback" not in result.stderr
