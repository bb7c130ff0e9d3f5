"""The command adapters, on rclpy's messages and in bags."""

import numpy as np
import pytest
from builtin_interfaces.msg import Duration, Time
from geometry_msgs.msg import Twist, Vector3
from hypothesis import given
from hypothesis import strategies as st
from rclpy.serialization import deserialize_message, serialize_message
from trajectory_msgs.msg import JointTrajectoryPoint

from bench.mock_bags import create_raw_image, write_bag
from larp_ros.config.base import LarpError
from larp_ros.config.rig import Rig
from larp_ros.config.view import View
from larp_ros.data.bags import TYPESTORE
from larp_ros.data.readers import open_recordings
from larp_ros.nodes.command_codec import create_codec

START_TIME = 1_800_000_000
BASE = {"interface": "velocity"}
ARM = {"interface": "position", "joints": ["pan", "lift"]}
SETTINGS = {"float_array": BASE, "twist": BASE, "twist_stamped": BASE, "joint_trajectory": ARM}


def create_rig(**command):
    command = {"topic": "command", "low": [-2, -2], "high": [2, 2]} | command
    return Rig.parse({"rate": 10, "camera": {"topic": "image"}, "command": command}, "test")


def create_trajectory(points, names=("lift", "pan"), stamp=0):
    """`points` maps whole seconds from the start to positions."""
    types = {name.rpartition("/")[2]: each for name, each in TYPESTORE.types.items()}
    return types["JointTrajectory"](
        types["Header"](types["Time"](stamp, 0), ""),
        list(names),
        [
            types["JointTrajectoryPoint"](
                np.array(pose), *np.zeros((3, 0)), types["Duration"](at, 0)
            )
            for at, pose in points.items()
        ],
    )


def read_dataset(path, rig, message_type, messages):
    """Of a 40 s bag in the namespace /left. `messages` maps seconds to a command message."""
    rows = [
        (
            START_TIME + seconds,
            "/left/command",
            (message_type, TYPESTORE.serialize_cdr(message, message_type)),
        )
        for seconds, message in messages.items()
    ]
    for index in range(400):
        time = START_TIME + index / 10
        image = np.full((8, 8, 3), index % 250, np.uint8)
        rows.append((time, "/left/image", create_raw_image(time, image)))
    recordings = open_recordings([write_bag(path, sorted(rows, key=lambda row: row[0]))], rig)
    return recordings.read_dataset([View(width=8, height=8, box=(0, 0, 8, 8), size=8)], print)


@pytest.mark.parametrize("type_name", SETTINGS)
@given(command=st.lists(st.floats(-2, 2), min_size=2, max_size=2))
def test_sent_command_reads_back(type_name, command):
    codec = create_codec(create_rig(type=type_name, **SETTINGS[type_name]))
    data = serialize_message(codec.create_message(command, 12.5))
    assert codec.read_command(deserialize_message(data, codec.message_class)) == command


def test_twist_sets_only_its_axes_and_is_stamped_with_the_send_time():
    rig = create_rig(type="twist_stamped", axes=["angular.z", "linear.y"], **BASE)
    message = create_codec(rig).create_message([1, -0.5], 12.25)
    assert message.twist == Twist(linear=Vector3(y=-0.5), angular=Vector3(z=1.0))
    assert message.header.stamp == Time(sec=12, nanosec=250_000_000)


def test_trajectory_starts_on_arrival_and_ends_one_period_later():
    message = create_codec(create_rig(type="joint_trajectory", **ARM)).create_message([1, 2], 12.0)
    assert message.header.stamp == Time()
    assert message.joint_names == ["pan", "lift"]
    assert message.points == [
        JointTrajectoryPoint(positions=[1.0, 2.0], time_from_start=Duration(nanosec=10**8))
    ]


@pytest.mark.parametrize(
    ("command", "error"),
    [
        ({"type": "twist", **ARM}, "interface must be 'velocity'"),
        ({"type": "twist", "low": [-1], "high": [1], **BASE}, "name one axis for each"),
        ({"type": "twist", "axes": ["linear.x", "linear.x"], **BASE}, "an axis twice"),
        ({"type": "joint_trajectory", **BASE}, "interface must be 'position'"),
        ({"type": "joint_trajectory", "interface": "position"}, "command.joints must name"),
    ],
)
def test_settings_that_contradict_the_type_are_refused(command, error):
    with pytest.raises(LarpError, match=error):
        create_codec(create_rig(**command))


def test_type_of_a_recorded_topic_is_found(tmp_path):
    twist, vector = (TYPESTORE.types[f"geometry_msgs/msg/{name}"] for name in ("Twist", "Vector3"))
    messages = {each: twist(vector(each / 40, 0, 0), vector(0, 0, 0)) for each in range(40)}
    dataset = read_dataset(
        tmp_path / "bag", create_rig(**BASE), "geometry_msgs/msg/Twist", messages
    )
    assert dataset.episodes[0].commands.tolist() == [[each / 40, 0] for each in range(40)]


def test_recorded_trajectories_are_followed_as_the_controller_would(tmp_path):
    messages = {
        0: create_trajectory({0: [0.0, 0.0]}),
        1: create_trajectory({2: [2.0, 0.0], 4: [2.0, -1.0], 20: [2.0, -2.0]}),
        3: create_trajectory({1: [0.0]}, names=["gripper"]),  # Rejected, so the last continues.
        5: create_trajectory({1: [9.0, 1.0, 1.0]}, names=["gripper", "pan", "lift"]),
        10: create_trajectory({1: [0.0, 0.0]}, stamp=START_TIME + 11),
    }
    message_type = "trajectory_msgs/msg/JointTrajectory"
    dataset = read_dataset(tmp_path / "bag", create_rig(**ARM), message_type, messages)
    (episode,) = dataset.episodes
    expected = {
        2: [0, 1],
        3: [0, 2],
        4: [-0.5, 2],
        5: [-1, 2],
        6: [1, 1],
        11: [0.5, 0.5],
        30: [0, 0],
    }
    for seconds, pose in expected.items():
        index = np.searchsorted(episode.command_times, seconds - 0.05) - 1
        assert episode.commands[index] == pytest.approx(pose, abs=0.01), seconds
    assert "not ['pan', 'lift']" in dataset.warnings[0]


def test_model_refuses_a_rig_with_its_joints_in_another_order(model):
    trained = create_rig(**ARM)
    metadata = model.metadata.replace_fields(rate=10, command=trained.command)
    assert not metadata.describe_incompatibility(trained)
    swapped = create_rig(interface="position", joints=["lift", "pan"])
    assert "motor order" in metadata.describe_incompatibility(swapped)


def test_model_with_default_axes_refuses_swapped_axes(model):
    rig = create_rig(interface="velocity", low=[-1, -1], high=[1, 1])
    metadata = model.metadata.replace_fields(command=rig.command, rate=rig.rate)
    assert not metadata.describe_incompatibility(rig)
    swapped = rig.command.replace_fields(axes=["angular.z", "linear.x"])
    assert "motor order" in metadata.describe_incompatibility(rig.replace_fields(command=swapped))
