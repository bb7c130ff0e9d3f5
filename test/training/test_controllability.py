"""Selection of the latent's dimensions, from synthetic features whose causes are known."""

import numpy as np
import pytest
import torch

from bench.mock_rig.mechanisms import Pendulum
from larp_ros.config.base import LarpError
from larp_ros.config.rig import Rig
from larp_ros.config.view import View
from larp_ros.data.dataset import Dataset, Episode
from larp_ros.encoders.controllable import FEATURE_SIZE
from larp_ros.training.checks import check_controllability
from larp_ros.training.controllability import select_controllable_dimensions

RATE = 10
STEP_COUNT = 3000
DELAY_STEPS = 2


def apply_lag(values, retention):
    """A first-order lag with unit output variance."""
    outputs = np.zeros(len(values))
    for index in range(1, len(values)):
        outputs[index] = retention * outputs[index - 1] + values[index - 1]
    return outputs / outputs.std()


def select_dimensions(interface, commands, signals, rng, rate=RATE):
    """Each feature is a random mixture of `signals`, plus noise."""
    command = {"topic": "command", "interface": interface, "low": [-5], "high": [5]}
    rig = Rig.parse({"rate": rate, "camera": {"topic": "image"}, "command": command}, "test")
    times = np.arange(STEP_COUNT) / rate
    episode = Episode(range(STEP_COUNT), times, commands[:, None], times, np.zeros(0))
    view = View(width=1, height=1, box=(0, 0, 1, 1), size=1)
    dataset = Dataset([view], np.zeros((STEP_COUNT, 1, 1, 3), np.uint8), [episode], {}, ["bag"])
    features = np.stack(signals, axis=1) @ rng.normal(0, 0.1, (len(signals), FEATURE_SIZE))
    features += rng.normal(0, 0.005, features.shape)
    return select_controllable_dimensions(rig, dataset, torch.from_numpy(features).float())


def compute_explained_variance(dimensions, signal):
    inputs = np.c_[dimensions, np.ones(len(signal))]
    return 1 - np.var(signal - inputs @ np.linalg.lstsq(inputs, signal)[0]) / np.var(signal)


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def test_driven_signal_is_selected_and_larger_distractor_is_not(rng):
    commands = apply_lag(rng.normal(size=STEP_COUNT), 0.5)
    position = apply_lag(np.roll(commands, DELAY_STEPS), 0.85)
    distractor = 3 * apply_lag(rng.normal(size=STEP_COUNT), 0.995)
    dimensions = select_dimensions("velocity", commands, [position, distractor], rng).values
    assert dimensions.shape[1] == 1
    assert compute_explained_variance(dimensions, position) > 0.9
    assert compute_explained_variance(dimensions, distractor) < 0.1


def test_rare_excursions_stay_out_of_the_selected_dimension(rng):
    commands = apply_lag(rng.normal(size=STEP_COUNT), 0.5)
    position = apply_lag(np.roll(commands, DELAY_STEPS), 0.85)
    excursions = 3.0 * (np.arange(STEP_COUNT) % 170 < 20)
    dimensions = select_dimensions("velocity", commands, [position, excursions], rng).values
    assert dimensions.shape[1] == 1
    assert compute_explained_variance(dimensions, position) > 0.99


def test_servo_and_the_body_that_it_moves_are_selected(rng):
    commands = apply_lag(rng.normal(size=STEP_COUNT), 0.7)
    servo = np.roll(commands, DELAY_STEPS)
    body = apply_lag(apply_lag(servo, 0.8), 0.9)
    dimensions, candidates, _ = select_dimensions("position", commands, [servo, body], rng)
    assert dimensions.shape[1] == 2, candidates
    assert compute_explained_variance(dimensions[:, :1], servo) > 0.95
    assert compute_explained_variance(dimensions, body) > 0.95


def test_motion_that_ignores_the_commands_is_refused_with_its_value(rng):
    commands, distractor = (apply_lag(rng.normal(size=STEP_COUNT), each) for each in (0.5, 0.95))
    with pytest.raises(LarpError, match=r"does not follow the commands.*at best -?\d+%"):
        check_controllability(select_dimensions("effort", commands, [distractor], rng))


def test_rare_revolutions_keep_both_dimensions_of_a_pendulum(rng):
    """Its features are harmonics of the angle, which vary only in those revolutions."""
    is_driven = np.arange(STEP_COUNT) % 300 < 90
    commands = apply_lag(rng.normal(size=STEP_COUNT), 0.5) * np.where(is_driven, 1, 0.05)
    angle = 1.2 * apply_lag(np.roll(commands, DELAY_STEPS), 0.93)
    signals = [np.sin(angle), np.cos(angle), 0.2 * np.sin(2 * angle), 0.2 * np.cos(3 * angle)]
    dimensions, candidates, _ = select_dimensions("velocity", commands, signals, rng)
    assert compute_explained_variance(dimensions, np.sin(angle)) > 0.9, candidates
    assert compute_explained_variance(dimensions, np.cos(angle)) > 0.9, candidates


def test_fast_spins_do_not_hide_the_effect_of_the_commands(rng):
    mechanism = Pendulum()
    commands = np.clip(2 * apply_lag(rng.normal(size=STEP_COUNT), 0.8), -2, 2)
    angles = np.zeros(STEP_COUNT)
    for index, command in enumerate(commands):
        angles[index] = mechanism.position[0]
        if index % 100 == 0:
            mechanism.velocity = [0.0 if index % 300 else 25.0]
        for _ in range(10):
            mechanism.step([command], 0.005)
    signals = [np.sin(angles), np.cos(angles)]
    dimensions, candidates, _ = select_dimensions("effort", commands, signals, rng, rate=20)
    assert dimensions.shape[1] == 2, candidates
