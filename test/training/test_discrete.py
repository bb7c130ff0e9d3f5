"""Training for discrete actions, on synthetic objects in small NORB's format."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bench.harness import run_larp
from larp_ros.agent import Agent
from larp_ros.config.base import LarpError
from larp_ros.config.lattice import Axis
from larp_ros.dynamics.two_stream import TwoStreamDynamics
from larp_ros.experiments.matching import evaluate_matching
from larp_ros.export.runtime import RuntimeModel
from larp_ros.export.storage import read_model
from larp_ros.export.weights import create_network
from larp_ros.tasks.factory import make_task
from larp_ros.training.checkpoints import CheckpointManager
from larp_ros.training.collection import collect_dataset
from larp_ros.training.losses.transition import TransitionLoss
from larp_ros.training.pipeline import TrainingJob, train_model
from larp_ros.training.trainer import ignore_progress
from larp_ros.training.trajectories import DiscreteTrajectories
from rigs import load_task_rig, write_task_file

AXES = [Axis(size=18, wraps=True), Axis(size=17, wraps=False)]


def collect_views(directory, frame_count=2560, motor_count=2, **options):
    rig = load_task_rig("norb", frames=frame_count, image_size=32)
    rig = rig.replace_fields(
        simulator=rig.simulator.replace_fields(options={"data": str(directory), **options}),
        command=rig.command.replace_fields(low=[-1] * motor_count, high=[1] * motor_count),
    )
    return collect_dataset(rig, 0, ignore_progress)


def train_on_views(dataset, directory, **training):
    rig = load_task_rig("norb", **training)
    train_model(TrainingJob(rig, directory, 0, CheckpointManager(directory, "")), dataset)
    return RuntimeModel(directory)


@pytest.fixture(scope="module")
def single_object(toys):
    return collect_views(toys, toys="car0", lamp=0)


def test_odometry_finds_the_period_and_the_limits_of_each_axis(toys):
    trajectories = DiscreteTrajectories(collect_views(toys, 6400, 3, lighting=True))
    assert trajectories.axes == [*AXES, Axis(size=6, wraps=True)]
    blocked_commands = trajectories.commands[~trajectories.has_moved]
    assert blocked_commands.any(dim=0).tolist() == [False, True, False]


def test_sensor_noise_does_not_change_the_odometry(single_object):
    noise = np.random.default_rng(0).normal(0, 0.7, single_object.frames.shape)
    frames = np.clip(single_object.frames + noise, 0, 255).round().astype(np.uint8)
    noisy = DiscreteTrajectories(replace(single_object, frames=frames, is_recorded=True))
    assert noisy.axes == AXES
    assert torch.equal(noisy.positions, DiscreteTrajectories(single_object).positions)


def test_too_few_moves_are_refused(single_object):
    with pytest.raises(LarpError, match="record for longer"):
        DiscreteTrajectories(replace(single_object, episodes=single_object.episodes[:2]))


@pytest.mark.parametrize("name", ["sphering", "contrastive", "decoder", "eigenmaps"])
def test_larp_representation_predicts_and_does_not_collapse(single_object, tmp_path, name):
    steps = {"joint_steps": 100 if name == "decoder" else 40, "dynamics_steps": 300}
    # A sphere in three dimensions is too crowded for 162 views at the contrastive margin.
    size = 8 if name == "contrastive" else 3
    model = train_on_views(
        single_object, tmp_path / "model", representation=name, latent_size=size, **steps
    )
    latents = torch.from_numpy(model.encode_frames(single_object.frames))
    assert latents.std(dim=0).max() > 0.05
    trajectories = DiscreteTrajectories(single_object)
    untrained = TransitionLoss(create_network(model.metadata), trajectories, latents)
    error = model.metadata.metrics["prediction_error"]
    assert error < min(0.2, untrained.compute_metrics()["prediction_error"] / 1.5)


@given(st.floats(0.05, 20), st.floats(-3, 3))
@torch.no_grad()
def test_transformed_dynamics_predict_the_same_motion(scale, offset):
    torch.manual_seed(0)
    metadata = read_model("turntable")[0].replace_fields(latent_size=3)
    dynamics = TwoStreamDynamics(metadata, None)
    latents, actions, shift = torch.randn(2, 3), torch.eye(2), offset * torch.randn(3)
    expected = scale * dynamics.predict_delta(latents, actions)
    dynamics.transform_latent_space(torch.tensor(scale), shift)
    actual = dynamics.predict_delta(scale * latents + shift, actions)
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-3)


def test_eigenmaps_refuse_several_objects(toys, tmp_path):
    with pytest.raises(LarpError, match="one object under one light"):
        train_on_views(collect_views(toys), tmp_path / "model", representation="eigenmaps")


def test_default_representation_matches_viewpoints(toys, tmp_path):
    training = "frames: 6400, image_size: 24, joint_steps: 400, dynamics_steps: 300"
    task = write_task_file(tmp_path, "norb", training)
    result = run_larp("train", task, "--data", toys, "--out", tmp_path / "model")
    assert result.returncode == 0, result.stderr
    cars = make_task("larp/Norb-v0", data=toys)
    matches = evaluate_matching(Agent.load(tmp_path / "model"), cars, range(50))
    assert sum(match.success for match in matches) >= 40
