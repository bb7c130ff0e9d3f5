import json
import shutil

import numpy as np
import pytest
import torch

from larp_ros.agent import Agent
from larp_ros.config.base import LarpError
from larp_ros.data.preprocessing import preprocess_image
from larp_ros.export.runtime import RuntimeModel
from larp_ros.export.storage import (
    ENCODER_FILE,
    METADATA_FILE,
    ROLLOUT_FILE,
    WEIGHTS_FILE,
    read_model,
    resolve_model_path,
    write_model,
)
from larp_ros.export.weights import load_network


@pytest.fixture
def model_directory(tmp_path):
    return shutil.copytree(resolve_model_path("pendulum"), tmp_path / "copy")


@pytest.mark.parametrize("name", ["pendulum", "pendulum-cue"])
@torch.no_grad()
def test_onnx_encoder_and_rollout_match_torch(name, env):
    model = RuntimeModel(name)
    network = load_network(model.metadata, model.files)
    image, _ = env.reset(seed=0)
    frame = torch.from_numpy(preprocess_image(model.metadata.view, image))
    latent = network.encoder(frame[None]).expand(5, -1)
    assert model.encode_image(image) == pytest.approx(latent[0].numpy(), abs=1e-4)

    actions = torch.linspace(-2, 2, 30).view(6, 5, 1)
    masses = torch.linspace(0.05, 1.5, 5)
    authorities = torch.linspace(0.6, 1, 5)
    parameters = torch.stack([masses, torch.ones(5), 0.1 * masses, authorities], dim=1)
    context = parameters[:, : model.metadata.context_size]
    dynamics = network.dynamics
    state = dynamics.pack_state(dynamics.create_state(latent.expand(3, -1, -1), actions))
    rollout = model.rollout(state.numpy(), actions.numpy(), context.numpy())
    for step, action in enumerate(actions):
        np.testing.assert_allclose(
            rollout.costs[step], network.compute_cost(state, action, context), rtol=1e-3, atol=1e-4
        )
        state = network.predict_state(state, action, context)
        np.testing.assert_allclose(rollout.states[step], state, atol=1e-4)
    np.testing.assert_allclose(
        rollout.terminal_values, network.compute_terminal_value(state, context), rtol=1e-3
    )


def test_shipped_model_size_and_frame_count_are_bounded(model):
    assert sum(file.stat().st_size for file in resolve_model_path("pendulum").iterdir()) < 3e6
    assert model.metadata.frame_count <= 10_000


@pytest.mark.parametrize("name", [METADATA_FILE, WEIGHTS_FILE, ENCODER_FILE, ROLLOUT_FILE])
def test_error_names_truncated_or_missing_file(model_directory, name):
    (model_directory / name).write_bytes((model_directory / name).read_bytes()[:-40])
    with pytest.raises(LarpError, match=f"{name} is truncated"):
        Agent.load(model_directory)
    (model_directory / name).unlink()
    with pytest.raises(LarpError, match=name):
        Agent.load(model_directory)


def test_newer_format_is_rejected(model_directory):
    (model_directory / METADATA_FILE).write_text(json.dumps({"format": 99, "unknown_key": True}))
    with pytest.raises(LarpError, match=r"format 99.*upgrade"):
        Agent.load(model_directory)


def test_existing_model_is_not_overwritten(model_directory):
    metadata, files = read_model(model_directory)
    with pytest.raises(LarpError, match="already exists"):
        write_model(model_directory, metadata, dict.fromkeys(files, b"new"))
    assert read_model(model_directory) == (metadata, files)


def test_failed_write_leaves_no_files(tmp_path):
    metadata, files = read_model("pendulum")
    with pytest.raises(FileNotFoundError):
        write_model(tmp_path / "new", metadata, files | {"no/such/directory": b""})
    assert not list(tmp_path.iterdir())
