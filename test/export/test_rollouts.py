"""Compares each exported ONNX rollout with the torch networks."""

import copy
import functools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from larp_ros.export import quantization
from larp_ros.export.onnx_export import export_model
from larp_ros.export.runtime import RuntimeModel
from larp_ros.export.storage import ROLLOUT_INT8_FILE, read_model, write_model
from larp_ros.export.weights import create_network, load_network


@functools.cache
def load_model_and_network(name):
    model = RuntimeModel(name)
    return model, load_network(model.metadata, model.files).requires_grad_(False)


def sample_inputs(name, seed, horizon, sample_count):
    """Return a random state, action sequence and context for each sample."""
    model, network = load_model_and_network(name)
    metadata = model.metadata
    limits = metadata.command
    rng = np.random.default_rng(seed)
    state = rng.normal(0, 0.1, (sample_count, network.dynamics.state_size))
    state[:, : metadata.latent_size] *= 6
    actions = rng.uniform(limits.low, limits.high, (horizon, sample_count, limits.motor_count))
    context = rng.normal(size=(sample_count, metadata.context_size))
    for column, value_range in enumerate(metadata.properties.values()):
        context[:, column] = rng.uniform(value_range.low, value_range.high, sample_count)
    return [values.astype(np.float32) for values in (state, actions, context)]


def compute_torch_rollout(network, *inputs):
    state, actions, context = map(torch.from_numpy, inputs)
    states = []
    costs = []
    for action in actions:
        costs.append(network.compute_cost(state, action, context))
        state = network.predict_state(state, action, context)
        states.append(state)
    terminal_values = network.compute_terminal_value(state, context)
    return np.array(states), np.array(costs), terminal_values.numpy()


def assert_rollout_matches_torch(name, seed, horizon, sample_count):
    model, network = load_model_and_network(name)
    inputs = sample_inputs(name, seed, horizon, sample_count)
    expected_outputs = compute_torch_rollout(network, *inputs)
    for actual, expected in zip(model.rollout(*inputs), expected_outputs, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=2e-3, atol=2e-4)
    states = model.predict_states(*inputs)
    np.testing.assert_allclose(states, expected_outputs[0], rtol=2e-3, atol=2e-4)


def write_untrained_model(directory, metadata_fields, **training_fields):
    metadata, _ = read_model("pendulum")
    training = metadata.training.replace_fields(**{"predictor": "mlp"} | training_fields)
    metadata = metadata.replace_fields(cues={}, training=training, **metadata_fields)
    torch.manual_seed(0)
    network = create_network(metadata)
    network.dynamics.acceleration_scale.fill_(0.1)
    write_model(directory, metadata, export_model(network, metadata))
    return directory


@pytest.fixture(scope="module")
def quantized_directory(tmp_path_factory):
    """A model whose hidden layer is large enough to have an int8 rollout."""
    directory = tmp_path_factory.mktemp("quantized") / "model"
    metrics = {"prediction_error": 0.01, "quantization_error": 0.001, "max_activation": 2.0}
    return write_untrained_model(directory, {"metrics": metrics}, width=128)


@pytest.mark.parametrize("name", ["pendulum", "pendulum-cue", "push", "push-goal", "push-t"])
@given(seed=st.integers(0, 999), horizon=st.integers(1, 4), sample_count=st.integers(1, 40))
def test_shipped_onnx_rollout_matches_torch(name, seed, horizon, sample_count):
    assert_rollout_matches_torch(name, seed, horizon, sample_count)


def test_lstm_onnx_rollout_matches_torch(tmp_path):
    fields = {"cost": "goal", "properties": {}, "latent_size": 12}
    directory = write_untrained_model(tmp_path / "model", fields, predictor="lstm", history=3)
    assert_rollout_matches_torch(directory, seed=0, horizon=3, sample_count=12)


def test_int8_rollout_preserves_ranking_and_is_used_only_on_request(quantized_directory):
    assert_rollout_matches_torch(quantized_directory, seed=0, horizon=4, sample_count=9)
    model, network = load_model_and_network(quantized_directory)
    state, actions, context = sample_inputs(
        quantized_directory, seed=1, horizon=8, sample_count=200
    )
    inputs = (state[:1].repeat(200, 0), actions, context[:1].repeat(200, 0))
    expected_states, _, expected_values = compute_torch_rollout(network, *inputs)
    quantized = model.rollout(*inputs, quantized=True)
    assert np.abs(quantized.states - expected_states).max() < 0.01
    assert np.corrcoef(quantized.terminal_values, expected_values)[0, 1] > 0.999
    is_approximate = not np.array_equal(quantized.states, model.rollout(*inputs).states)
    assert is_approximate == model.supports_int8


def test_maximum_inputs_and_weights_do_not_overflow(quantized_directory, tmp_path):
    original_model, original_network = load_model_and_network(quantized_directory)
    metadata = original_model.metadata
    network = copy.deepcopy(original_network)
    network.dynamics.network[0].weight.zero_()
    network.dynamics.network[0].bias.fill_(2.0)
    network.dynamics.network[2].weight.fill_(0.01)
    write_model(tmp_path / "model", metadata, export_model(network, metadata))
    model = RuntimeModel(tmp_path / "model")
    inputs = sample_inputs(quantized_directory, seed=3, horizon=1, sample_count=8)
    quantized = model.rollout(*inputs, quantized=True)
    np.testing.assert_allclose(quantized.states, model.rollout(*inputs).states, atol=1e-3)


def test_outlier_does_not_affect_other_samples(quantized_directory):
    model, _ = load_model_and_network(quantized_directory)
    state, actions, context = sample_inputs(quantized_directory, seed=2, horizon=3, sample_count=16)
    baseline = model.rollout(state, actions, context, quantized=True)
    state[0] = 1e6
    state[1] = np.nan
    rollout = model.rollout(state, actions, context, quantized=True)
    assert np.array_equal(rollout.costs[:, 2:], baseline.costs[:, 2:])
    assert np.isnan(rollout.terminal_values[1])


def test_int8_rollout_requires_low_quantization_error(quantized_directory):
    metadata, files = read_model(quantized_directory)
    assert ROLLOUT_INT8_FILE in files
    metrics = metadata.metrics | {"quantization_error": 0.01}
    assert not quantization.is_quantizable(metadata.replace_fields(metrics=metrics))
    assert ROLLOUT_INT8_FILE not in read_model("pendulum")[1]
