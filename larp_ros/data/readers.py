"""Opens the paths of `larp train --data`."""

from collections.abc import Iterable
from pathlib import Path

from larp_ros.config.rig import Rig
from larp_ros.data.bag_recording import BagRecording
from larp_ros.data.bags import open_bags
from larp_ros.data.lerobot_index import LeRobotIndex, is_lerobot_dataset
from larp_ros.data.lerobot_recording import LeRobotRecording
from larp_ros.data.recordings import Recording, Recordings


def open_recordings(
    paths: Iterable[Path], rig: Rig, should_read_joints: bool = False
) -> Recordings:
    unique_paths = dict.fromkeys(path.expanduser().resolve() for path in paths)
    dataset_paths = [path for path in unique_paths if is_lerobot_dataset(path)]
    bags = open_bags(path for path in unique_paths if path not in dataset_paths)
    recordings: list[Recording] = [BagRecording(bag, rig, should_read_joints) for bag in bags]
    recordings += [
        LeRobotRecording(LeRobotIndex(path), rig, should_read_joints) for path in dataset_paths
    ]
    return Recordings(recordings, rig)
