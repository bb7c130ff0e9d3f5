import subprocess
import sys
from unittest.mock import Mock

import numpy as np
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import Float64, Float64MultiArray

from bench.harness import is_upright, run_larp
from larp_ros.data.images import decode_image
from larp_ros.nodes.debug_topics import DebugPublisher


def test_debug_message_is_built_only_with_a_subscriber(harness):
    publisher = DebugPublisher(harness.node, Float64, "test")
    build_message = Mock(return_value=Float64(data=2.0))
    publisher.publish(build_message)
    build_message.assert_not_called()
    messages = harness.subscribe(Float64, "view/test")

    def publish_and_get_messages():
        publisher.publish(build_message)
        return messages

    harness.wait_until(publish_and_get_messages)
    assert messages[0].data == 2.0


def test_graph_publishes_and_saves_predictions_plan_and_parameters(harness, tmp_path):
    file = tmp_path / "ma vue.rrd"
    joints = harness.subscribe(JointState, "joint_states")
    plans = harness.subscribe(Float64MultiArray, "view/plan")
    predicted_images = harness.subscribe(Image, "view/expected")
    predicted_rollouts = harness.subscribe(Image, "view/imagined")
    masses = harness.subscribe(Float64, "view/properties/mass")
    latencies = harness.subscribe(Float64, "view/latency")
    run = harness.start_larp("run", "pendulum", "--set", "mass=0.4", "--save-view", file)
    harness.wait_until(lambda: len(joints) > 80 and file.exists())
    harness.sleep(2)
    harness.wait_until(lambda: is_upright(joints[-20:]), 60)
    image = decode_image(predicted_images[-1]).astype(int)
    # The centroid of the red rod, which is upright in the 16 x 16 thumbnail.
    row, column = np.argwhere(image[..., 0] - image[..., 2] > 25).mean(axis=0)
    assert row < 6.5
    assert 6 < column < 9
    assert predicted_rollouts[-1].width == 8 * 16
    assert len(plans[-1].data) == 8
    assert abs(masses[-1].data - 0.4) < 1e-6
    assert 0 < np.median([latency.data for latency in latencies]) < 0.125
    run.terminate()
    harness.wait_until(lambda: run.poll() is not None)
    command = [sys.executable, "-m", "rerun", "rrd", "print", file]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for name in (
        "camera",
        "expected",
        "plan/motor_1",
        "properties/mass",
        "prediction_error",
        "latency",
    ):
        assert f"/{name}" in listing


def test_viewer_requires_display_and_does_not_overwrite_file(tmp_path, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    assert "use --save-view" in run_larp("run", "pendulum", "--view").stderr
    existing_file = tmp_path / "existing.rrd"
    existing_file.write_text("original")
    assert "already exists" in run_larp("run", "pendulum", "--save-view", existing_file).stderr
    assert existing_file.read_text() == "original"
