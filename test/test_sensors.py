"""Two cameras at different rates and joint states, from a bag to `Agent` and to /encoder."""

import array
import json
import os
import time
from functools import cache

import cv2
import numpy as np
import pytest
import yaml
from rclpy.action import ActionClient
from sensor_msgs.msg import Image, JointState

from bench.harness import RosTestHarness, run_larp
from bench.mock_bags import (
    create_joint_state,
    create_raw_image,
    generate_exploration_rows,
    write_bag,
)
from bench.mock_rig.world import World
from larp_ros.action import ReachGoal
from larp_ros.agent import Agent
from larp_ros.config.base import LarpError
from larp_ros.config.rig import load_rig
from larp_ros.data.images import encode_png
from larp_ros.msg import Latent

SERVO_ARGUMENTS = ("servo", "workshop", 7, 0.08)
STEP_COUNTS = {"joint_steps": 200, "dynamics_steps": 200, "value_steps": 200, "picture_steps": 300}
START_TIME = 1.8e9


def create_images(yuyv):
    """The side camera is a mirror image with another aspect ratio and other colors."""
    front = cv2.resize(cv2.cvtColor(yuyv, cv2.COLOR_YUV2RGB_YUY2), (160, 120), None, 0, 0, 3)
    return {"front": front, "side": front[:, 139:19:-1, ::-1].copy()}


@cache
def render_pose(pose):
    """Cached, since each rendering has new noise."""
    return create_images(World(*SERVO_ARGUMENTS, now=0).render_pose([pose], 0))


def generate_rows(world, rig):
    """The side camera has a third of the frames."""
    rows = generate_exploration_rows(world, rig, START_TIME, 50, lambda t, yuyv: (t, "", yuyv))
    for now, topic, content in rows:
        if topic:
            yield now, topic, content
            continue
        for name, image in create_images(content).items():
            if name == "front" or round((now - START_TIME) * 30) % 3 == 0:
                yield now, f"/{name}", create_raw_image(now, image)
        yield now, "/joint_states", create_joint_state(["pivot"], world.mechanism.position)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    path = tmp_path_factory.mktemp("capteurs, à=deux")
    world = World(*SERVO_ARGUMENTS, now=START_TIME)
    content = yaml.safe_load(world.create_rig_file()) | {
        "camera": None,
        "cameras": {"side": {"topic": "/side"}, "front": {"topic": "/front"}},
        "joints": {"observe": True},
        "goal": {"image": {"front": "front.png", "side": "side.png"}},
        "training": {"image_size": 32} | STEP_COUNTS,
    }
    (path / "rig.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    for name, image in render_pose(0).items():
        (path / f"{name}.png").write_bytes(encode_png(image))
    write_bag(path / "bag", generate_rows(world, load_rig(path / "rig.yaml")))
    result = run_larp("train", path / "rig.yaml", "--data", path / "bag", "--out", path / "model")
    assert "Verdict: Pass" in result.stdout, result.stdout + result.stderr
    assert "Warning" not in result.stdout
    return path


def test_agent_reaches_goal_images_with_joint_positions(directory):
    agent = Agent.load(directory / "model")
    assert agent.model.metadata.camera_names == ["front", "side"]
    for start_pose, goal_pose in [(-1.0, 0.5), (1.0, -0.8)]:
        world = World(*SERVO_ARGUMENTS, now=0)
        world.mechanism.set_position([start_pose])
        world.send_command([start_pose], -1)
        agent.set_goal(render_pose(goal_pose))
        agent.reset()
        for step in range(40):
            images = create_images(world.render_frame(step / 20))
            world.send_command(agent.act(images, world.mechanism.position).tolist(), step / 20)
        assert world.mechanism.position[0] == pytest.approx(goal_pose, abs=0.3)


def test_each_sensor_is_required_and_used(directory):
    agent = Agent.load(directory / "model")
    images = render_pose(1)
    for arguments, message in [
        ([images], "joint_positions must be 1 finite number.*pivot"),
        ([images, [np.nan]], "joint_positions must be 1 finite"),
        ([images["front"], [1]], "by camera name: front, side"),
    ]:
        with pytest.raises(LarpError, match=message):
            agent.act(*arguments)
    latent = agent.encode_observation(images, [1])
    assert agent.encode_observation(images) == pytest.approx(latent, abs=0.2)
    assert agent.encode_observation(images, [-1]) != pytest.approx(latent, abs=0.2)
    with pytest.raises(LarpError, match="unlike any"):
        agent.set_goal(images | {"side": np.zeros_like(images["side"])})


def test_evaluation_finds_all_sensors_from_the_model(directory):
    run_larp("evaluate", directory / "model", "--data", directory / "bag", "--out", directory / "r")
    results = json.loads((directory / "r/results.json").read_text())
    assert results["verdict"] == "pass"
    assert "Joint error" in results["tables"]


def create_message(pixels):
    height, width, _ = pixels.shape
    data = array.array("B", pixels.tobytes())
    return Image(height=height, width=width, encoding="rgb8", step=3 * width, data=data)


def test_encoder_node_matches_agent_and_stops_on_any_stale_sensor(directory, monkeypatch):
    # This file is not in the group of graph tests, which runs meanwhile.
    monkeypatch.setenv("ROS_DOMAIN_ID", str(int(os.environ["ROS_DOMAIN_ID"]) + 1))
    agent = Agent.load(directory / "model")
    images = render_pose(1)
    messages = {f"/{name}": create_message(image) for name, image in images.items()}
    messages["/joint_states"] = JointState(name=["other", "pivot"], position=[9.0, 1.0])
    with RosTestHarness(directory) as harness:
        latents = harness.subscribe(Latent, "encoded", reliable=False)
        harness.start_node(
            "encoder", "--rig", directory / "rig.yaml", "--model", directory / "model"
        )
        node = harness.node
        publishers = {
            key: node.create_publisher(type(each), key, 1) for key, each in messages.items()
        }
        active = set(messages)
        node.create_timer(0.05, lambda: [publishers[key].publish(messages[key]) for key in active])
        harness.wait_until(lambda: latents)
        assert list(latents[-1].values) == pytest.approx(agent.encode_observation(images, [1]))

        for topic in messages:
            active.remove(topic)
            harness.sleep(0.7)
            start_time = time.monotonic()
            harness.sleep(0.3)
            assert not latents.get_since(start_time), topic
            active.add(topic)
            harness.wait_until(lambda: latents.get_since(start_time))  # noqa: B023

        def wait_for_goal(pose):
            expected = pytest.approx(agent.model.encode_goal(render_pose(pose)))
            harness.wait_until(lambda: list(latents[-1].slots) == expected)

        for name, image in render_pose(-1).items():
            harness.publish(f"/goal/{name}", create_message(image))
        wait_for_goal(-1)
        assert "front=PATH,side=PATH" in harness.set_parameter("/encoder", "goal", "a.png").reason
        paths = f"side={directory}/side.png,front={directory}/front.png"
        assert harness.set_parameter("/encoder", "goal", paths).successful
        wait_for_goal(0)
        client = ActionClient(node, ReachGoal, "reach_goal")
        harness.wait_until(client.server_is_ready)
        goal = ReachGoal.Goal(cameras=[*images], images=[*map(create_message, images.values())])
        client.send_goal_async(goal)
        wait_for_goal(1)
        client.destroy()
