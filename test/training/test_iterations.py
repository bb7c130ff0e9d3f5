import signal
import subprocess
from pathlib import Path

import pytest

from bench.harness import LARP_COMMAND, run_larp
from larp_ros.agent import Agent
from larp_ros.experiments.episodes import run_episodes
from larp_ros.export.storage import read_model
from rigs import write_task_file

FORMAT_4_MODEL = Path(__file__).parents[1] / "released" / "format4" / "model"


def test_iterations_start_from_pretrained_weights_and_resume_after_a_kill(tmp_path):
    """From random weights, so few updates could not swing the pendulum up."""
    training = (
        "frames: 2400, episode: 30, joint_steps: 150, dynamics_steps: 600, reward_steps: 500, "
        "value_steps: 700, picture_steps: 50"
    )
    task = write_task_file(tmp_path, "pendulum", training)
    directory = tmp_path / "model"
    arguments = ["train", task, "--model", "pendulum", "--rounds", "2", "--out", directory]
    with subprocess.Popen([*LARP_COMMAND, *arguments], stdout=subprocess.PIPE, text=True) as killed:
        assert any(line.startswith("round 2: frames") for line in killed.stdout)
        killed.send_signal(signal.SIGKILL)
    resumed = run_larp(*arguments)
    assert resumed.returncode == 0, resumed.stderr
    assert "round 1: dynamics" not in resumed.stdout
    assert "round 2: dynamics" in resumed.stdout
    assert read_model(directory)[0].frame_count == 2400
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "pendulum.yaml"]
    scores = run_episodes(Agent.load(directory), "larp/Pendulum-v0", {"mass": 0.5}, range(4))
    assert sum(score.success for score in scores) >= 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["push", "--model", "pendulum"], "trained for rate 20"),
        (["pendulum-cue", "--model", FORMAT_4_MODEL], "training.representation: cnn"),
        (["pendulum", "--rounds", "0"], "greater than or equal to 1"),
    ],
)
def test_incompatible_model_or_iteration_count_is_refused(tmp_path, arguments, message):
    result = run_larp("train", *arguments, "--out", tmp_path / "model")
    assert result.returncode == 1
    assert message in result.stderr
