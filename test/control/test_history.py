import numpy as np
import pytest

from larp_ros.control.history import History
from larp_ros.export.runtime import RuntimeModel

PERIOD = 0.05
PARAMETERS = np.array([1, 1, 0])
"""Mass, length and friction."""


@pytest.fixture
def trajectory(env, model):
    """Latents of one second of motion, and the command that followed each."""
    commands = np.random.default_rng(0).uniform(-2, 2, (20, 1))
    images = [env.reset(options={"state": [2, 1]})[0]]
    images += [env.step(command)[0] for command in commands]
    return [model.encode_image(image) for image in images], commands


@pytest.mark.parametrize("delay_steps", [0, 1, 3])
def test_predicted_state_compensates_delay(model, trajectory, delay_steps):
    latents, commands = trajectory
    history = History(model, delay=delay_steps * PERIOD)
    for step in range(10):
        history.commands.add(step * PERIOD, commands[step])
    for step in range(delay_steps, 11):
        history.add_observation(step * PERIOD, latents[step - delay_steps], PARAMETERS)
    assert history.predict_state(0.5, PARAMETERS)[:2] == pytest.approx(latents[10], abs=0.06)


def test_lost_frame_is_replaced_by_prediction(model, trajectory):
    latents, commands = trajectory
    complete_history = History(model)
    lossy_history = History(model)
    for step in range(11):
        complete_history.add_observation(step * PERIOD, latents[step], PARAMETERS)
        if step != 9:
            lossy_history.add_observation(step * PERIOD, latents[step], PARAMETERS)
        for history in (complete_history, lossy_history):
            history.commands.add(step * PERIOD, commands[step])
    assert lossy_history.compute_prediction_error() < 0.04
    expected_state = complete_history.predict_state(0.5, PARAMETERS)
    assert lossy_history.predict_state(0.5, PARAMETERS) == pytest.approx(expected_state, abs=0.015)


@pytest.mark.parametrize("jump_time", [0.0, 5.0])
def test_time_jump_clears_observations(model, trajectory, jump_time):
    latents, _ = trajectory
    history = History(model)
    for time, latent in zip((1.0, 1.05, jump_time), latents, strict=False):
        history.add_observation(time, latent, PARAMETERS)
    assert history.reset_count == 1
    latent_delta = history.predict_state(jump_time, PARAMETERS)[2:4]
    assert not latent_delta.any()


def test_filter_gains_reduce_the_error_of_the_state_under_noise(trajectory):
    latents, commands = trajectory
    model = RuntimeModel("pendulum")
    model.metadata = model.metadata.replace_fields(filter_gains=[[0.5, 0.2]] * 2)
    expected_delta = latents[-1] - latents[-2]

    def compute_error(is_filtered, seed):
        noise = np.random.default_rng(seed).normal(0, 0.05, (len(latents), 2))
        history = History(model, is_filtered=is_filtered)
        for step, command in enumerate(commands):
            history.commands.add(step * PERIOD, command)
        for step, latent in enumerate(latents + noise):
            history.add_observation(step * PERIOD, latent, PARAMETERS)
        return np.linalg.norm(history.predict_state(1, PARAMETERS)[2:4] - expected_delta)

    raw, filtered = (np.mean([compute_error(each, seed) for seed in range(20)]) for each in (0, 1))
    assert filtered < raw / 2


def test_filter_stops_trusting_a_model_that_is_wrong(trajectory):
    """The model expects a strong torque, and the rod does not move."""
    latent = trajectory[0][0]
    model = RuntimeModel("pendulum")
    model.metadata = model.metadata.replace_fields(filter_gains=[[0.5, 0.2]] * 2)
    history = History(model, is_filtered=True)
    history.commands.add(0, np.array([2.0]))
    speeds = []
    for step in range(25):
        history.add_observation(step * PERIOD, latent, PARAMETERS)
        speeds.append(np.linalg.norm(history.predict_state(step * PERIOD, PARAMETERS)[2:4]))
    assert max(speeds) > 0.05
    assert speeds[-1] < max(speeds) / 5
