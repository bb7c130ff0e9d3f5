"""The losses and the measurements of continuous dynamics, on data from the pendulum."""

import pytest
import torch

from larp_ros.data.dataset import align_transitions
from larp_ros.export.weights import load_network
from larp_ros.export.world_model import WorldModel
from larp_ros.training.collection import collect_dataset
from larp_ros.training.losses.reward import RewardLoss
from larp_ros.training.losses.value import ValueLoss
from larp_ros.training.quantization import measure_quantization
from larp_ros.training.sampler import SequenceSampler
from larp_ros.training.trainer import ignore_progress
from larp_ros.training.validation import validate_continuous
from rigs import load_task_rig

RIG = load_task_rig("pendulum", frames=500, image_size=64)


@pytest.fixture(scope="module")
def dataset():
    return collect_dataset(RIG, 0, ignore_progress)


@pytest.fixture(scope="module")
def encoded(model, dataset):
    """Latents and their sampler."""
    transitions = align_transitions(dataset.episodes, RIG, 0)
    latents = torch.from_numpy(transitions.resample(model.encode_frames(dataset.frames)))
    return latents, SequenceSampler(transitions, torch.ones(500), 5)


def test_constant_rewards_make_the_rarest_pose_the_cheapest(model, dataset):
    transitions = align_transitions(dataset.episodes, RIG, 0)
    transitions.rewards[:] = 0
    sampler = SequenceSampler(transitions, torch.randperm(500) + 1.0, 5)
    network = WorldModel(model.metadata)
    loss = RewardLoss(network.cost, network.dynamics, torch.zeros(500, 2), sampler)
    assert loss.targets.argmin() == sampler.sample_weights.argmax()


def test_value_iteration_bounds_its_states_under_diverging_dynamics(model, encoded):
    network = WorldModel(model.metadata)
    network.dynamics.acceleration_scale.fill_(1e4)
    loss = ValueLoss(network, model.metadata, *encoded)
    for _ in range(100):
        loss.compute_loss()
    assert loss.states.abs().max() < 10


def test_held_out_sequences_share_no_frame_with_training(encoded):
    _, sampler = encoded
    held_out_frames = sampler.frame_indices[sampler.held_out_sequences]
    assert held_out_frames.numel()
    assert not torch.isin(held_out_frames, sampler.frame_indices[sampler.sequences]).any()


def test_only_trained_dynamics_pass_validation(model, encoded):
    network = load_network(model.metadata, model.files)
    assert validate_continuous(network, *encoded).verdict == "pass"
    for seed in range(5):
        torch.manual_seed(seed)
        untrained = WorldModel(model.metadata)
        untrained.dynamics.velocity_scale = network.dynamics.velocity_scale
        untrained.dynamics.acceleration_scale = network.dynamics.acceleration_scale
        assert validate_continuous(untrained, *encoded).verdict == "fail"


def test_quantization_error_grows_with_the_activation_range(model, encoded):
    assert measure_quantization(WorldModel(model.metadata), *encoded) == {}
    training = model.metadata.training.replace_fields(width=128)
    network = WorldModel(model.metadata.replace_fields(training=training))
    fine = measure_quantization(network, *encoded)
    network.dynamics.network[0].bias.data[0] = 100
    coarse = measure_quantization(network, *encoded)
    assert coarse["max_activation"] > 100 > fine["max_activation"]
    assert coarse["quantization_error"] > 3 * fine["quantization_error"] > 0
