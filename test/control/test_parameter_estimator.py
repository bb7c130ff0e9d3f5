import math
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from larp_ros.agent import Agent
from larp_ros.config.domain_shift import DomainShiftConfig
from larp_ros.config.properties import Property
from larp_ros.config.rig import load_rig
from larp_ros.control.history import History
from larp_ros.control.parameter_estimator import ParameterEstimator
from larp_ros.data.observation import Observation
from larp_ros.experiments.episodes import run_episodes, run_plant_episodes
from larp_ros.tasks.factory import make_rig_task, make_task
from larp_ros.tasks.plant import Plant

ENV_ID = "larp/Pendulum-v0"
PERIOD = 0.05


def run_estimator(model, images, commands, is_driving=True):
    history = History(model)
    estimator = ParameterEstimator(model)
    for step, (image, command) in enumerate(zip(images, commands, strict=False)):
        output = model.encode_observation(Observation.from_images(image))
        history.add_observation(PERIOD * step, output.latent, estimator.values)
        estimator.update(history, output.cues, is_driving)
        history.commands.add(PERIOD * step, command)
    return estimator


def render_episode(commands, **properties):
    task = make_task(ENV_ID, **properties)
    initial_image, _ = task.reset(options={"state": (2, 0)})
    return [initial_image, *(task.step(command)[0] for command in commands)]


@given(st.floats(0, 5), st.floats(0.01, 5), st.floats(0, 1))
def test_normalize_inverts_denormalize(low, width, fraction):
    low = round(low, 3)
    value_range = Property(low=low, high=low + width, default=low)
    value = value_range.denormalize(fraction)
    assert value_range.normalize(value) == pytest.approx(fraction, abs=1e-6)


@pytest.mark.parametrize(
    "true_properties",
    [
        {"mass": 0.08, "length": 1.2, "friction": 0},
        {"mass": 0.3, "length": 0.8, "friction": 0.2},
        {"mass": 1.2, "length": 0.9, "friction": 0.05},
    ],
)
def test_each_estimate_is_within_its_uncertainty(true_properties):
    agent = Agent.load("pendulum")
    (score,) = run_episodes(agent, ENV_ID, true_properties, [503])
    assert score.success
    # The motor's gain and the friction are unknown too, and either can look like a mass.
    assert agent.properties["mass"] == pytest.approx(true_properties["mass"], rel=0.35)
    assert agent.estimates.keys() == true_properties.keys()
    for name, (estimate, deviation) in agent.estimates.items():
        assert abs(estimate - true_properties[name]) < 3.5 * deviation
    assert agent.warnings == []


def test_mass_stays_uncertain_without_known_torque(model):
    zero_commands = np.zeros((40, 1))
    random_commands = np.random.default_rng(0).uniform(-2, 2, (40, 1))
    driven_images = render_episode(random_commands, mass=0.4)
    driven = run_estimator(model, driven_images, random_commands)
    unforced = run_estimator(model, render_episode(zero_commands, mass=0.4), zero_commands)
    moved_manually = run_estimator(model, driven_images, random_commands, is_driving=False)
    assert driven.deviations[0] / driven.values[0] < 0.15
    assert unforced.deviations[0] / unforced.values[0] > 0.25
    assert moved_manually.deviations[0] / moved_manually.values[0] > 0.5
    assert unforced.describe_disagreements(np.array([1.4, math.nan, math.nan])) == []


def test_incorrect_override_is_used_and_causes_warning():
    agent = Agent.load("pendulum")
    agent.set_property("mass", 1)
    run_episodes(agent, ENV_ID, {"mass": 0.5}, [503], step_count=40)
    assert agent.properties["mass"] == 1
    (warning,) = agent.warnings
    assert warning.startswith("mass is set to 1, but the estimate is 0.")


@pytest.mark.parametrize(("initial_mass", "final_mass"), [(0.4, 1.2), (0.3, 0.1)])
def test_agent_recovers_from_mass_change(initial_mass, final_mass):
    def change_mass(plant, score):
        if score.step_count == 100:
            plant.task.set_properties(mass=final_mass)

    agent = Agent.load("pendulum")
    (score,) = run_episodes(agent, ENV_ID, {"mass": initial_mass}, [504], on_step=change_mass)
    assert score.success


@pytest.mark.parametrize("delay_steps", [0, 1, 2, 3])
def test_undeclared_delay_is_estimated(delay_steps):
    agent = Agent.load("pendulum")
    run_episodes(agent, ENV_ID, {"mass": 0.6}, [503], delay_steps, step_count=60)
    delay, deviation = agent.actuator_estimates["delay"]
    assert delay == pytest.approx(delay_steps * PERIOD, abs=0.02)
    assert 0 < deviation < 0.02


def test_declared_delay_is_not_estimated():
    agent = Agent.load("pendulum", delay=0.05)
    run_episodes(agent, ENV_ID, {"mass": 0.6}, [503], delay_steps=2, step_count=20)
    assert agent.actuator_estimates["delay"] == (0.05, 0)


@pytest.mark.parametrize("gain", [0.8, 1.0])
def test_motor_gain_is_estimated_when_the_mass_is_known(gain):
    agent = Agent.load("pendulum")
    for name, value in {"mass": 0.6, "length": 1, "friction": 0}.items():
        agent.set_property(name, value)
    plant = Plant(make_task(ENV_ID, mass=0.6), DomainShiftConfig(gain=gain))
    estimates = []
    for seed in range(500, 505):
        run_plant_episodes(agent, plant, [seed], step_count=40)
        estimates.append(agent.actuator_estimates["motor_gain"][0])
    assert np.median(estimates) == pytest.approx(gain, abs=0.08)


@pytest.mark.parametrize("dead_band", [0, 0.15])
def test_dead_band_is_estimated(dead_band):
    agent = Agent.load("crane")
    estimates = []
    with closing(make_rig_task(load_rig("crane"))) as task:
        plant = Plant(task, DomainShiftConfig(dead_band=dead_band))
        for seed in range(500, 505):
            run_plant_episodes(agent, plant, [seed], step_count=100)
            estimates.append(agent.actuator_estimates["dead_band"][0])
    assert np.median(estimates) == pytest.approx(dead_band, abs=0.04)


def test_weak_motor_swings_up_a_load_that_a_full_one_would_lift():
    properties = {"mass": 0.3, "length": 0.9, "friction": 0.2}
    agent = Agent.load("pendulum")
    for name, value in properties.items():
        agent.set_property(name, value)
    plant = Plant(make_task(ENV_ID, **properties), DomainShiftConfig(gain=0.8, dead_band=0.1))
    scores = run_plant_episodes(agent, plant, range(500, 506))
    assert sum(score.success for score in scores) >= 5
