"""`larp train` on a simulated task."""

import numpy as np

from bench.harness import run_larp
from larp_ros.data.images import read_image
from larp_ros.export.runtime import RuntimeModel
from rigs import write_task_file

SHORT_TRAINING = (
    "frames: 1500, joint_steps: 200, dynamics_steps: 300, reward_steps: 300, value_steps: 100, "
    "picture_steps: 200"
)


def test_training_shows_progress_and_saves_a_model_that_predicts(tmp_path, env):
    task = write_task_file(tmp_path, "pendulum", SHORT_TRAINING)
    result = run_larp("train", task, "--out", tmp_path / "model")
    assert result.returncode == 0, result.stderr
    assert "terminal value: 50 of 100" in result.stdout
    assert "Validation: passed" in result.stdout
    assert sum(file.stat().st_size for file in (tmp_path / "model").iterdir()) < 2e6
    model = RuntimeModel(tmp_path / "model")
    env.reset(options={"state": [2, 3]})
    previous, current, following = (model.encode_image(env.step(np.ones(1))[0]) for _ in range(3))
    state = np.concatenate([current, current - previous, [1]])
    predicted = model.rollout(state, np.ones((1, 1, 1)), np.array([1, 1, 0])).states[0, 0, :2]
    assert np.linalg.norm(predicted - following) < np.linalg.norm(current - following) / 3


def test_aliased_model_is_not_saved(tmp_path):
    task = write_task_file(tmp_path, "pendulum", f"{SHORT_TRAINING}, latent_size: 1")
    result = run_larp("train", task, "--out", tmp_path / "model")
    assert result.returncode == 1
    assert "latent aliasing rate" in result.stderr
    assert not (tmp_path / "model").exists()
    assert "model-diagnosis.png" in result.stderr
    assert read_image(tmp_path / "model-diagnosis.png").std() > 0
