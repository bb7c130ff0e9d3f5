"""The encoder and the downstream nodes, with large, malformed and fast camera streams."""

import array
import time

import numpy as np
import pytest
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image

from larp_ros.config.rig import resolve_rig_path
from larp_ros.msg import Latent, Plan


def publish_frames(harness, publisher, image, count, get_stamp=time.time):
    """Publish `image` `count` times at 30 Hz."""
    for _ in range(count):
        stamp = image.header.stamp
        stamp.sec, stamp.nanosec = divmod(int(get_stamp() * 1e9), 10**9)
        publisher.publish(image)
        harness.sleep(1 / 30)


def create_black_image(size):
    image = Image(height=size, width=size, encoding="rgb8", step=3 * size)
    image.data = array.array("B", bytes(3 * size * size))
    return image


@pytest.fixture
def hardware_options(tmp_path):
    """Node options for the pendulum model, with a rig file that has no simulator."""
    lines = resolve_rig_path("pendulum").read_text().splitlines()
    rig = tmp_path / "rig.yaml"
    rig.write_text("\n".join(line for line in lines if not line.startswith("simulator")))
    return [f"--rig={rig}", "--model=pendulum"]


def test_large_frames_arrive_or_encoder_logs_remedy(harness, hardware_options):
    latents = harness.subscribe(Latent, "encoded", reliable=False)
    encoder = harness.start_node("encoder", *hardware_options)
    for qos in (qos_profile_sensor_data, 5):
        camera = harness.node.create_publisher(Image, "camera/image_raw", qos)
        harness.wait_until(camera.get_subscription_count)
        harness.sleep(0.5)
        for size in (554, 1440):  # As many bytes as 640x480 and 1920x1080.
            latents.clear()
            publish_frames(harness, camera, create_black_image(size), 25)
            if len(latents) < 20:
                assert qos is qos_profile_sensor_data
                harness.wait_until(
                    lambda: "sysctl net.core.rmem_max" in harness.read_output(encoder), 15
                )
        harness.node.destroy_publisher(camera)


def test_encoder_tolerates_malformed_frames_and_offset_stamps(harness, hardware_options):
    latents = harness.subscribe(Latent, "encoded", reliable=False)
    encoder = harness.start_node("encoder", *hardware_options)
    camera = harness.node.create_publisher(Image, "camera/image_raw", 5)
    harness.wait_until(camera.get_subscription_count)
    publish_frames(harness, camera, Image(height=64, width=64, encoding="rgb8", step=0), 8)
    harness.wait_until(
        lambda: "dropped a frame: a 64x64 rgb8 image needs a step" in harness.read_output(encoder)
    )
    for get_stamp in (lambda: 0, lambda: time.time() + 4000, lambda: time.time() - 9000):
        latents.clear()
        publish_frames(harness, camera, create_black_image(64), 8, get_stamp)
        assert len(latents) >= 5
        assert latents[-1].timing.seen == pytest.approx(time.time(), abs=0.3)


def test_planner_slower_than_camera_uses_latest_frame(harness, hardware_options):
    plans = harness.subscribe(Plan, "plan", reliable=False)
    for name in ("encoder", "latent", "dynamics"):
        harness.start_node(name, *hardware_options)
    parameters = ["--ros-args", "-p", "samples:=8000", "-p", "horizon:=40"]
    harness.start_node("planner", "--rig=pendulum", "--model=pendulum", *parameters)
    camera = harness.node.create_publisher(Image, "camera/image_raw", 5)
    frame_ages = []
    while len(frame_ages) < 12:
        publish_frames(harness, camera, create_black_image(64), 1)
        frame_ages += [time.time() - plan.timing.seen for plan in plans[len(frame_ages) :]]
    plan_interval = np.median(np.diff(plans.times))
    assert plan_interval > 0.07
    assert max(frame_ages[-5:]) < 1.5 * plan_interval + 0.2
