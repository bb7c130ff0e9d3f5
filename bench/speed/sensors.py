"""Image-to-command latency with one camera, and with two cameras and joint states.

python -m bench.speed.sensors ONE TWO

Each directory has rig.yaml, its goal images and model/, for an arm that takes a JointTrajectory.
Every sensor publishes the goal pose at 30 Hz, and each frame is 640x480 RGB with noise.
"""

import array
import itertools
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from sensor_msgs.msg import Image, JointState
from trajectory_msgs.msg import JointTrajectory

from bench.harness import RosTestHarness
from bench.results import report_results
from bench.speed.chain import VGA, WARMUP_DURATION
from larp_ros.config.base import ASSETS
from larp_ros.config.rig import load_rig
from larp_ros.data.images import read_image
from larp_ros.export.pose_regression import predict_poses
from larp_ros.export.storage import read_model, write_model
from larp_ros.nodes.transport import PROFILE_VARIABLES

SENSOR_RATE = 30
DURATION = 12
NOISY_FRAME_COUNT = 7


def create_frames(path: Path) -> list[Image]:
    width, height = VGA
    pixels = cv2.resize(read_image(path), VGA)
    noisy = np.random.default_rng(0).normal(pixels, 2, (NOISY_FRAME_COUNT, *pixels.shape))
    buffers = (array.array("B", each.tobytes()) for each in noisy.clip(0, 255).astype(np.uint8))
    return [
        Image(width=width, height=height, encoding="rgb8", step=3 * width, data=data)
        for data in buffers
    ]


def measure_latency(directory: Path, is_staggered: bool = False) -> dict[str, float]:
    """From the first camera's frame. The others follow at once, or half a frame later."""
    rig = load_rig(directory / "rig.yaml")
    metadata, files = read_model(directory / "model")
    assert metadata.pose_regression
    pose = predict_poses(metadata.pose_regression, np.array([metadata.goal_latent]))[0]
    joint_state = JointState(name=rig.command.joints, position=pose.tolist())
    os.environ[PROFILE_VARIABLES[0]] = str(ASSETS / "config" / "large_images.xml")
    with tempfile.TemporaryDirectory() as logs, RosTestHarness(Path(logs), quiet=True) as harness:
        del os.environ[PROFILE_VARIABLES[0]]  # The nodes must use their own defaults.
        node = harness.node
        commands = harness.subscribe(JointTrajectory, rig.command.topic)
        joint_publisher = node.create_publisher(JointState, rig.joints.topic, 1)
        cameras = [
            (
                node.create_publisher(Image, rig.named_cameras[name].topic, 1),
                itertools.cycle(create_frames(rig.goal_paths[name])),
            )
            for name in metadata.camera_names
        ]
        publish_times = []
        phases = itertools.cycle([False, True])

        def publish_sensors() -> None:
            is_late = next(phases)
            stamp = node.get_clock().now().to_msg()
            if not is_late:
                publish_times.append(time.monotonic())
            for index, (publisher, frames) in enumerate(cameras):
                if is_late == (is_staggered and index > 0):
                    frame = next(frames)
                    frame.header.stamp = stamp
                    publisher.publish(frame)
            if is_late == (is_staggered or not rig.joints.observe):
                joint_publisher.publish(joint_state)

        node.create_timer(0.5 / SENSOR_RATE, publish_sensors)
        # At the cameras' rate, each frame triggers a plan. Below it, a timer's phase would count.
        rig_path, model_path = Path(logs, "rig.yaml"), Path(logs, "model")
        content = rig.model_dump(mode="json", include={"camera", "cameras", "command", "joints"})
        rig_path.write_text(json.dumps(content | {"rate": SENSOR_RATE}))
        write_model(model_path, metadata.replace_fields(rate=SENSOR_RATE), files)
        harness.start_larp("run", rig_path, "--model", model_path, "--arm")
        harness.wait_until(lambda: commands)
        harness.sleep(WARMUP_DURATION)
        first_index = len(commands)
        harness.sleep(DURATION)
    times = np.array(commands.times[first_index:])
    latencies = 1000 * (times - np.take(publish_times, np.searchsorted(publish_times, times) - 1))
    median, high = np.percentile(latencies, [50, 99]).round(2).tolist()
    return {"median_ms": median, "p99_ms": high, "commands_per_second": len(times) / DURATION}


def main(one: str, two: str) -> None:
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    results: dict[str, object] = {
        "one camera": measure_latency(Path(one)),
        "simultaneous": measure_latency(Path(two)),
        "staggered": measure_latency(Path(two), is_staggered=True),
    }
    report_results("sensors", results)


if __name__ == "__main__":
    main(*sys.argv[1:])
