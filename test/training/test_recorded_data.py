"""A model that was trained without rewards, on a recording of the mock rig."""

import math

import cv2
import numpy as np
import pytest

from bench.harness import run_larp
from bench.mock_rig.world import World
from larp_ros.agent import Agent
from larp_ros.config.base import LarpError
from larp_ros.data.images import read_image
from larp_ros.export.storage import read_model
from rigs import PENDULUM


def to_rgb(yuyv):
    return cv2.cvtColor(yuyv, cv2.COLOR_YUV2RGB_YUY2)


def test_training_resumes_and_finds_the_delay_and_the_crop(trained, tmp_path):
    metadata, _ = read_model(trained / "model")
    assert "Resuming" in (trained / "training.log").read_text()
    assert metadata.delay == pytest.approx(PENDULUM.delay, abs=0.015)
    assert metadata.view.box[2] - metadata.view.box[0] < metadata.view.width / 2.8
    assert metadata.warnings == []
    assert metadata.validation.verdict == "pass"
    assert not list(trained.glob(".*"))
    assert "goal" in run_larp("inspect", trained / "model", "--out", tmp_path).stdout
    assert "no ground truth" in (tmp_path / "report.html").read_text()


def test_existing_model_is_not_overwritten(trained):
    directory = trained / "model"
    expected = (directory / "model.json").read_bytes()
    result = run_larp("train", trained / "rig.yaml", "--data", trained / "bag", "--out", directory)
    assert "already exists" in result.stderr
    assert (directory / "model.json").read_bytes() == expected


def test_agent_reaches_the_rigs_goal_and_then_a_new_one(trained):
    world = World(*PENDULUM, now=0)
    agent = Agent.load(trained / "model")
    second_goal = math.pi - 0.4
    for first_step, goal in ((0, 0), (200, second_goal)):
        for step in range(first_step, first_step + 200):
            world.send_command(agent.act(to_rgb(world.render_frame(step / 20))), step / 20)
        assert abs(math.remainder(world.mechanism.position[0] - goal, math.tau)) < 0.3
        agent.set_goal(
            to_rgb(world.appearance.render_yuyv(world.mechanism.compute_skeleton([second_goal]), 0))
        )
    with pytest.raises(LarpError, match="unlike any"):
        agent.set_goal(np.roll(to_rgb(world.render_frame(0)), 40, axis=1))


def test_goal_without_the_mechanism_or_its_colors_is_refused(trained):
    agent = Agent.load(trained / "model")
    goal = read_image(trained / "goal.png")
    empty_scene = to_rgb(World(*PENDULUM, now=0).appearance.render_yuyv([(0, 0)], 0))
    for image in (empty_scene, np.full_like(goal, 128), np.full_like(goal, 255)):
        with pytest.raises(LarpError, match="mechanism"):
            agent.set_goal(image)
    with pytest.raises(LarpError, match="greyscale"):
        agent.set_goal(goal.mean(axis=2, keepdims=True).astype(np.uint8).repeat(3, axis=2))
