import numpy as np
import pytest
import torch

from larp_ros.agent import Agent
from larp_ros.config.base import LarpError
from larp_ros.encoders.vae import Vae
from larp_ros.training.checkpoints import CheckpointManager
from larp_ros.training.collection import collect_dataset
from larp_ros.training.latent_override import find_cues
from larp_ros.training.losses.variational import VariationalLoss
from larp_ros.training.pipeline import TrainingJob, train_model
from larp_ros.training.trainer import ignore_progress
from rigs import load_task_rig


def create_rig(**training):
    return load_task_rig("pendulum-cue", frames=2000, image_size=16, steady_units=0, **training)


@pytest.fixture(scope="module")
def dataset():
    return collect_dataset(create_rig(), 0, ignore_progress)


def create_loss(dataset, **training):
    settings = create_rig(joint_steps=100, beta=100, **training).training
    frames = torch.from_numpy(dataset.frames)
    bounds = torch.from_numpy(dataset.get_episode_bounds())
    return VariationalLoss(Vae(dataset.view, 8, settings), frames, bounds, settings)


@pytest.mark.parametrize(("name", "per_value"), [("l2", 0.25**2), ("l1", 0.25), ("bce", np.log(2))])
def test_reconstruction_loss_is_summed_over_the_papers_pixels(dataset, name, per_value):
    loss = create_loss(dataset, reconstruction=name)
    logits = torch.zeros(2, 16, 16, 3)
    value = loss._compute_reconstruction_loss(logits, torch.full_like(logits, 0.75))
    assert float(value) == pytest.approx(64 * 64 * 3 * per_value, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "first", "last"), [("clipped", 4, 4), ("capacity", 300, 2200), ("annealed", 300, 3)]
)
def test_kl_schedule_at_its_start_and_its_end(dataset, name, first, last):
    loss = create_loss(dataset, kl=name)
    posterior = (torch.full((1, 8), 0.75**0.5), torch.zeros(1, 8))  # 3 nats from the prior.
    assert float(loss._compute_kl_loss(*posterior)) == pytest.approx(first)
    loss.step.fill_(100)
    assert float(loss._compute_kl_loss(*posterior)) == pytest.approx(last)


def test_disentangled_dimension_is_calibrated_and_an_entangled_one_is_reported(dataset):
    rng = np.random.default_rng(0)
    masses = np.repeat([episode.properties[0] for episode in dataset.episodes], 20)
    angles = rng.uniform(-3, 3, len(masses))
    latents = np.c_[np.sin(angles), 1 - 2 * np.sqrt(masses), np.cos(angles), 1e-3 * masses]
    cues, warnings = find_cues(dataset, latents + rng.normal(0, 1e-2, latents.shape) * [1, 1, 1, 0])
    cue = cues["mass"]
    assert (cue.unit, warnings) == (1, [])
    assert np.interp(0.64, cue.values, cue.levels) == pytest.approx(-0.6, abs=0.04)
    cues, (warning,) = find_cues(dataset, latents[:, [0, 2]] * (masses[:, None] + 0.4))
    assert not cues
    assert warning.startswith("no single latent dimension encodes mass")


def test_vae_with_lstm_dynamics_predicts_without_labels(dataset, tmp_path):
    steps = {"joint_steps": 500, "dynamics_steps": 300, "reward_steps": 50, "picture_steps": 20}
    rig = create_rig(predictor="lstm", latent_size=4, width=32, value_steps=5, **steps)
    directory = tmp_path / "model"
    metadata = train_model(
        TrainingJob(rig, directory, 0, CheckpointManager(directory, "")), dataset
    )
    assert "no single latent dimension encodes mass" in metadata.warnings[0]
    agent = Agent.load(directory, planner="shooting")
    with pytest.raises(LarpError, match="unknown property 'mass'"):
        agent.set_property("mass", 0.8)
    latents = agent.model.encode_frames(dataset.frames).reshape(-1, 20, 4)
    deltas = np.diff(latents[:, :3], axis=1)
    commands = np.stack([episode.commands for episode in dataset.episodes])
    states = np.c_[latents[:, 2], deltas[:, 1], deltas[:, 0], commands[:, 1]]
    predicted = agent.model.rollout(states, commands[None, :, 2], np.zeros(0)).states[0, :, :4]
    constant_velocity_error = np.abs(latents[:, 2] + deltas[:, 1] - latents[:, 3]).mean()
    assert np.abs(predicted - latents[:, 3]).mean() < 0.8 * constant_velocity_error
