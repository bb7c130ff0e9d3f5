import subprocess
import sys

import numpy as np
import pytest

from larp_ros.agent import Agent
from larp_ros.config.base import LarpError
from larp_ros.experiments.episodes import run_episodes

ENV_ID = "larp/Pendulum-v0"


def evaluate_agent(true_mass, mass_override, seeds=range(500, 502), delay_steps=0, **options):
    agent = Agent.load("pendulum", **options)
    agent.set_property("mass", mass_override)
    return run_episodes(agent, ENV_ID, {"mass": true_mass}, seeds, delay_steps)


def compute_mean_return(scores):
    return np.mean([score.episode_return for score in scores])


@pytest.mark.parametrize("mass", [0.05, 0.675, 1.3])
def test_shipped_model_swings_up(mass):
    # A single return differs by the cost of one swing between equivalent models, so use the mean.
    scores = evaluate_agent(mass, mass, range(500, 508))
    assert all(score.success for score in scores)
    assert compute_mean_return(scores) > -300


def test_incorrect_mass_lowers_return():
    incorrect_scores = evaluate_agent(true_mass=0.05, mass_override=1.0)
    correct_scores = evaluate_agent(true_mass=0.05, mass_override=0.05)
    for incorrect, correct in zip(incorrect_scores, correct_scores, strict=True):
        assert incorrect.episode_return < correct.episode_return - 100
        assert not incorrect.success


def test_configured_delay_is_compensated():
    compensated_scores = evaluate_agent(0.3, 0.3, delay_steps=3, delay=0.15)
    uncompensated_scores = evaluate_agent(0.3, 0.3, delay_steps=3, delay=0)
    assert all(score.success for score in compensated_scores)
    # Returns are negative, so this requires less than half the cost.
    assert compute_mean_return(compensated_scores) > compute_mean_return(uncompensated_scores) / 2


def test_random_shooting_swings_up():
    (score,) = evaluate_agent(0.675, 0.675, [500], planner="shooting", samples=256, horizon=15)
    assert score.success


def test_reset_reproduces_episode_and_keeps_overrides():
    agent = Agent.load("pendulum")
    agent.set_property("mass", "0.8")
    first_score, second_score = run_episodes(agent, ENV_ID, {"mass": 0.8}, [7, 7])
    assert first_score == second_score
    assert agent.properties["mass"] == 0.8


def test_rejected_override_keeps_previous_value():
    agent = Agent.load("pendulum")
    agent.set_property("mass", 1)
    with pytest.raises(LarpError, match=r"0\.05 to 1\.5 kg"):
        agent.set_property("mass", 3)
    assert agent.properties["mass"] == 1.0


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((64, 64, 3)), "uint8"),
        (np.zeros((3, 64, 64), np.uint8), "height x width x 3"),
        (np.zeros((48, 64, 3), np.uint8), "trained on 64x64"),
    ],
)
def test_error_describes_invalid_image(image, message):
    with pytest.raises(LarpError, match=message):
        Agent.load("pendulum").act(image)


def test_control_imports_no_training_library():
    code = (
        "import sys, larp_ros.nodes.gate\n"
        "print({'onnxruntime', 'cv2'} & set(sys.modules))\n"
        "import larp_ros.agent\n"
        "from larp_ros.nodes import encoder, latent, dynamics, planner\n"
        "print({'torch', 'mujoco'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-P", "-c", code], text=True)
    assert output == "set()\nset()\n"


@pytest.mark.parametrize(
    ("name", "expected_names"),
    [("turntable", []), ("push", ["mass"]), ("pendulum", ["mass", "length", "friction"])],
)
def test_every_model_reports_properties_estimates_and_warnings(name, expected_names):
    agent = Agent.load(name)
    assert list(agent.properties) == expected_names
    assert list(agent.estimates) == expected_names
    assert agent.warnings == []
