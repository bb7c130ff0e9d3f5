"""Turns a bag's images and joint states into observations."""

from collections.abc import Mapping, Sequence
from typing import Any

from larp_ros.config.rig import Rig
from larp_ros.data.bags import Bag
from larp_ros.data.observation import Observation
from larp_ros.data.synchronizer import Synchronizer


class BagSensors:
    def __init__(
        self, bag: Bag, rig: Rig, camera_topics: Mapping[str, str], joint_names: Sequence[str]
    ) -> None:
        """`camera_topics` are the bag's, by camera name. The first times the observations."""
        self.synchronizer = Synchronizer(rig, list(camera_topics), joint_names)
        self._camera_names = {topic: name for name, topic in camera_topics.items()}
        self.topics = list(self._camera_names)
        if joint_names:
            self.topics.append(bag.resolve_topic(rig.joints.topic))

    def add_message(self, topic: str, message: Any, arrival_time: float) -> Observation | None:
        """Raises LarpError for a message that must be left out."""
        if topic in self._camera_names:
            return self.synchronizer.add_image(self._camera_names[topic], message, arrival_time)
        return self.synchronizer.add_joint_state(message, arrival_time)
