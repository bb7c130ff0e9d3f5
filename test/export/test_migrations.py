"""The stored weights of every format, loaded into today's networks."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch

from larp_ros.config.base import LarpError
from larp_ros.config.metadata import FORMAT
from larp_ros.export.migrations import migrate_metadata, migrate_weights
from larp_ros.export.runtime import RuntimeModel
from larp_ros.export.storage import WEIGHTS_FILE, list_shipped_models, read_model
from larp_ros.export.weights import load_network

RELEASED = Path(__file__).parents[1] / "released"
MODELS = [*sorted(RELEASED.glob("*/model")), *list_shipped_models()]


def test_each_earlier_format_has_a_stored_model():
    assert {read_model(name)[0].format for name in MODELS} >= set(range(1, FORMAT))


@pytest.mark.parametrize("name", MODELS, ids=lambda name: str(name)[-13:])
@torch.no_grad()
def test_migrated_weights_compute_what_the_stored_graphs_do(name):
    model = RuntimeModel(name)
    metadata = model.metadata
    network = load_network(metadata, model.files)
    rng = np.random.default_rng(0)
    view = metadata.view
    frames = rng.integers(256, size=(3, view.size, view.size, view.channels), dtype=np.uint8)
    state = rng.normal(0, 0.2, (3, network.dynamics.state_size)).astype(np.float32)
    action = np.tile(np.eye(metadata.command.motor_count, dtype=np.float32)[0], (3, 1))
    context = np.full((3, metadata.context_size), 0.8, np.float32)

    rollout = model.rollout(state, action[None], context)
    inputs = [torch.from_numpy(each) for each in (state, action, context)]
    next_state = network.predict_state(*inputs)
    for actual, expected in [
        (network.encode(torch.from_numpy(frames))["latent"], model.encode_frames(frames)),
        (next_state, rollout.states[0]),
        (network.compute_cost(*inputs), rollout.costs[0]),
        (network.compute_terminal_value(next_state, inputs[2]), rollout.terminal_values),
    ]:
        np.testing.assert_allclose(actual, expected, rtol=2e-3, atol=2e-4)


@pytest.mark.parametrize("name", MODELS, ids=lambda name: str(name)[-13:])
def test_migrations_leave_current_input_unchanged(name):
    metadata, files = read_model(name)
    content = metadata.model_dump(mode="json")
    assert migrate_metadata(content) == content
    weights = migrate_weights(safetensors.numpy.load(files[WEIGHTS_FILE]), metadata)
    np.testing.assert_equal(migrate_weights(weights, metadata), weights)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"unknown.weight": np.zeros(1)}, "Unexpected key.*unknown.weight"),
        ({"bend": None}, "Missing key.*dynamics.acceleration_scale"),
        ({"gain": np.zeros((4, 4))}, "size mismatch for dynamics.log_gains"),
    ],
)
def test_unmatched_tensor_is_an_error(changes, message):
    metadata, files = read_model(RELEASED / "format4" / "model")
    weights = safetensors.numpy.load(files[WEIGHTS_FILE]) | changes
    content = safetensors.numpy.save({k: v for k, v in weights.items() if v is not None})
    with pytest.raises(LarpError, match=message):
        load_network(metadata, {WEIGHTS_FILE: content})


def test_fine_tuned_format_3_model_gets_no_limits_from_its_simulator(tmp_path):
    directory = shutil.copytree(RELEASED / "format3" / "model", tmp_path / "model")
    assert read_model(directory)[0].limits == read_model(directory)[0].command
    content = json.loads((directory / "model.json").read_bytes())
    content["sources"].append("bag")
    (directory / "model.json").write_text(json.dumps(content))
    assert read_model(directory)[0].limits is None
