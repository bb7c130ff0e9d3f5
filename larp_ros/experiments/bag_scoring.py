"""Scores an episode on a real rig from its bag, by latent distance to the goal image."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from larp_ros.config.base import LarpError
from larp_ros.config.rig import Rig
from larp_ros.data.bag_recording import BagRecording
from larp_ros.data.bags import Bag
from larp_ros.data.images import resize_for_display
from larp_ros.data.signals import Floats
from larp_ros.data.state import compute_goal_distance
from larp_ros.experiments.clips import encode_clip
from larp_ros.experiments.runner import JobResult
from larp_ros.export.runtime import RuntimeModel

GOAL_TOLERANCE = 0.3
"""RMS latent distance below which a frame is at the goal. For a pendulum it is about 0.3 rad."""
DWELL_TIME = 1.0
"""Seconds at the end of an episode in which every frame must be at the goal."""
CLIP_WIDTH = 160
"""Width of the episode's GIF, in pixels."""


def score_bag(path: Path, rig: Rig, model: RuntimeModel, goal_latent: Floats) -> JobResult:
    """Score the frames from the first command onward.

    The episode succeeds if every frame of the last `DWELL_TIME` is in distribution (anomaly score
    at most 1) and within `GOAL_TOLERANCE` of `goal_latent`.
    """
    metadata = model.metadata
    bag = Bag(path)
    recording = BagRecording(bag, rig)
    start_time = next(bag.read_messages([recording.command_topic]))[1]
    rows = []
    frames = []
    sensors = recording.open_sensors(metadata.camera_names, metadata.match_joint_names(rig))
    for topic, time, data in bag.read_messages(sensors.topics):
        with suppress(LarpError):  # Skip a corrupt frame.
            observation = sensors.add_message(topic, bag.deserialize(topic, data), time)
            if observation and time >= start_time:
                encoded = model.encode_observation(observation)
                distance = compute_goal_distance(encoded.latent, goal_latent)
                rows.append([time - start_time, distance, encoded.anomaly_score])
                frames.append(resize_for_display(sensors.synchronizer.lead.value, CLIP_WIDTH))
    times, distances, anomaly_scores = np.array(rows).reshape(-1, 3).T
    is_final = times >= times.max(initial=0) - DWELL_TIME
    is_at_goal = (distances < GOAL_TOLERANCE) & (anomaly_scores <= 1)
    return {
        "success": bool(is_final.any() and is_at_goal[is_final].all()),
        "times": times.round(3).tolist(),
        "distances": distances.round(3).tolist(),
        "clip": encode_clip(frames, float(np.median(np.diff(times)))) if len(frames) > 1 else "",
    }
