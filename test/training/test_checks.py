"""The reference embedding and the delay estimate, and the checks that rely on them."""

import cv2
import gymnasium
import numpy as np
import pytest
import torch

from bench.mock_rig.world import World
from larp_ros.config.base import LarpError
from larp_ros.config.rig import load_rig
from larp_ros.control.exploration import ContinuousExploration
from larp_ros.data.dataset import Episode
from larp_ros.training.checks import (
    check_delay,
    check_goal_coverage,
    check_goal_shows_mechanism,
    check_latents,
)
from larp_ros.training.delay import estimate_delay
from larp_ros.training.reference_embedding import fit_reference_embedding
from rigs import PENDULUM

NO_PAIRS = torch.zeros(2, 0)
ANGLES = torch.from_numpy(np.random.default_rng(0).uniform(-np.pi, np.pi, 600)).float()


@pytest.fixture(scope="module")
def reference():
    """Of the simulated pendulum at `ANGLES`."""
    with gymnasium.make("larp_ros.tasks:larp/Pendulum-v0") as env:
        frames = [env.reset(options={"state": [angle, 0]})[0] for angle in ANGLES.tolist()]
    return fit_reference_embedding(torch.from_numpy(np.stack(frames)[:, ::2, ::2]), NO_PAIRS, 1)


def test_pendulum_embedding_is_a_circle(reference):
    assert reference.embeddings.shape[1] == 2
    circle = torch.stack([ANGLES.sin(), ANGLES.cos(), torch.ones_like(ANGLES)], dim=1)
    fitted = circle @ torch.linalg.lstsq(circle, reference.embeddings).solution
    assert (fitted - reference.embeddings).square().mean().sqrt() < 0.15


def test_injective_latent_passes(reference):
    latents = torch.stack([ANGLES.sin(), ANGLES.cos()], dim=1)
    assert check_latents(latents, reference)["aliasing_rate"] == 0


def test_latent_that_confuses_left_and_right_is_refused(reference):
    with pytest.raises(LarpError, match="aliasing rate"):
        check_latents(torch.stack([ANGLES.sin().abs(), ANGLES.cos()], dim=1), reference)


def test_collapsed_latent_is_refused(reference):
    with pytest.raises(LarpError, match="collapsed"):
        check_latents(torch.stack([ANGLES.sin(), ANGLES.sin()], dim=1), reference)


def test_static_frames_are_refused():
    with pytest.raises(LarpError, match="no foreground motion"):
        fit_reference_embedding(torch.full((100, 32, 32, 3), 90, dtype=torch.uint8), NO_PAIRS, 1)


def render_poses(world, poses):
    frames = np.full((len(poses), 32, 32, 3), 60, np.uint8)
    for frame, pose in zip(frames, poses, strict=True):
        points = np.int32(16 * (16 + 14 * np.array(world.mechanism.compute_skeleton(pose))))
        cv2.polylines(frame, [points], False, (200, 200, 200), 2, cv2.LINE_AA, 4)
    return torch.from_numpy(frames)


def test_goal_checks_detect_an_empty_scene_and_an_unvisited_pose():
    world = World(*PENDULUM, 0)
    frames = render_poses(world, np.linspace(1, 5.3, 500)[:, None])
    reference = fit_reference_embedding(frames, NO_PAIRS, 1)
    unvisited, visited = render_poses(world, [[0], [2]]).split(1)
    check_goal_shows_mechanism(unvisited, frames, reference)
    with pytest.raises(LarpError, match="does not show the mechanism"):
        check_goal_shows_mechanism(torch.full_like(visited, 60), frames, reference)
    assert "never comes near the goal" in check_goal_coverage(unvisited, reference)[0]
    assert not check_goal_coverage(visited, reference)


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    """Five minutes of exploring the mock arm: poses, an episode with 60 ms of delay, and frames."""
    world = World("arm", "dim", 0, 0, 0)
    path = tmp_path_factory.mktemp("arm") / "rig.yaml"
    path.write_text(world.create_rig_file())
    exploration = ContinuousExploration(load_rig(path), seed=1)
    poses = []
    commands = []
    for _ in range(6000):
        poses.append(list(world.mechanism.position))
        commands.append(exploration.sample_command())
        for _ in range(20):
            world.mechanism.step(commands[-1].tolist(), 0.0025)
    times = np.arange(6000) / 20
    episode = Episode(range(6000), times + 0.06, np.array(commands), times, np.empty(0))
    return torch.tensor(poses), episode, render_poses(world, poses)


def test_arm_embedding_separates_elbow_up_from_elbow_down(arm):
    poses, _, frames = arm
    pairs = torch.arange(5998) + torch.tensor([[0], [2]])
    embeddings = fit_reference_embedding(frames, pairs, motor_count=2).embeddings
    elbow = poses[:, 1:].sin()
    nearest = torch.cdist(embeddings[:1500], embeddings[3000:]).argmin(dim=1)
    assert ((elbow[:1500] - elbow[3000:][nearest]).abs() > 0.8).float().mean() < 0.02


def test_delay_is_estimated_and_unrelated_commands_are_refused(arm):
    poses, episode, _ = arm
    latents = torch.cat([poses.sin(), poses.cos()], dim=1)
    delay = check_delay(estimate_delay([episode], latents, "effort"))
    assert delay == pytest.approx(0.06, abs=0.015)
    with pytest.raises(LarpError, match="does not follow the commands"):
        check_delay(estimate_delay([episode], latents.roll(2000, 0), "effort"))
