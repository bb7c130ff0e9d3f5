import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from larp_ros.agent import Agent
from larp_ros.config.domain_shift import DomainShiftConfig
from larp_ros.config.rig import load_rig
from larp_ros.data.observation import Observation
from larp_ros.experiments.classical import ClassicalController
from larp_ros.experiments.domain_shifts import FINE_TUNED_CASE, ShiftCase
from larp_ros.experiments.episodes import run_plant_episodes
from larp_ros.experiments.report import write_report
from larp_ros.experiments.sim2real_report import create_sections
from larp_ros.tasks.factory import make_rig_task, make_task
from larp_ros.tasks.plant import Plant

ENV_ID = "larp/Pendulum-v0"
MAX_TORQUE = 2
COMBINED_SHIFTS = DomainShiftConfig(
    delay=2, frame_loss=0.05, background=True, lighting=True, camera_rotation=3
)


@pytest.fixture(scope="module")
def task_pair():
    return make_task(ENV_ID), make_task(ENV_ID)


@given(
    gain=st.floats(0.5, 1),
    dead_band=st.floats(0, 0.4),
    delay_steps=st.integers(0, 3),
    command=st.floats(-MAX_TORQUE, MAX_TORQUE),
)
def test_plant_applies_gain_dead_band_and_delay(task_pair, gain, dead_band, delay_steps, command):
    shifted_task, reference_task = task_pair
    plant = Plant(
        shifted_task, DomainShiftConfig(gain=gain, dead_band=dead_band, delay=delay_steps)
    )
    plant.reset(1)
    reference_task.reset(seed=1)
    torque = gain * np.sign(command) * max(abs(command) - MAX_TORQUE * dead_band, 0)
    for step in range(6):
        expected_reward = reference_task.step([torque if step >= delay_steps else 0.0])[1]
        assert plant.step(np.array([command]))[1] == pytest.approx(expected_reward, abs=1e-5)


def render_first_frame(**shifts):
    plant = Plant(make_task(ENV_ID), DomainShiftConfig(**shifts))
    return plant.reset(0).astype(int)


def test_background_shift_preserves_rod_pixels():
    reference = render_first_frame()
    is_rod = reference[..., 2] < 45
    is_changed = np.abs(render_first_frame(background=True) - reference).max(axis=2) > 8
    assert is_changed.mean() > 0.8
    assert is_changed[is_rod].mean() < 0.05


def test_camera_pan_translates_rod_horizontally():
    def compute_rod_centroid(frame):
        return np.argwhere(frame[..., 2] < 100).mean(axis=0)

    reference = compute_rod_centroid(render_first_frame())
    panned = compute_rod_centroid(render_first_frame(camera_rotation=3, axis="pan"))
    pixels_per_degree = 64 / 27
    assert np.abs(panned - reference) == pytest.approx([0, 3 * pixels_per_degree], abs=1)


def test_agent_sends_safe_command_after_two_lost_frames(env):
    agent = Agent.load("pendulum")
    assert agent.act(None).tolist() == [0]
    agent.act(env.reset(options={"state": [0.4, 0]})[0])
    assert [agent.act(None)[0] != 0 for _ in range(4)] == [True, True, False, False]


def test_shipped_model_swings_up_twin_under_combined_shifts():
    plant = Plant(make_rig_task(load_rig("pendulum-twin")), COMBINED_SHIFTS)
    scores = run_plant_episodes(Agent.load("pendulum"), plant, range(300, 310))
    assert sum(score.success for score in scores) >= 8


def test_anomaly_score_ignores_appearance_shift_and_detects_missing_rod(model):
    task = make_task(ENV_ID)
    plant = Plant(task, COMBINED_SHIFTS)

    def compute_median_anomaly_score():
        observations = (Observation.from_images(plant.reset(seed)) for seed in range(9))
        return np.median([model.encode_observation(each).anomaly_score for each in observations])

    assert compute_median_anomaly_score() < 0.5
    task.model.geom("rod").rgba[3] = 0
    assert compute_median_anomaly_score() > 1


def test_shipped_crane_reaches_its_goal_with_an_unknown_load_delay_and_light():
    task = make_rig_task(load_rig("crane"))
    task.set_properties(payload=1.4, rope=0.6)
    plant = Plant(task, DomainShiftConfig(delay=2, lighting=True, noise=6, gain=0.8))
    scores = run_plant_episodes(Agent.load("crane"), plant, range(300, 306))
    assert sum(score.success for score in scores) >= 5


@pytest.mark.parametrize("name", ["pendulum", "crane"])
def test_classical_controller_reaches_the_goal_under_actuator_shifts(name):
    plant = Plant(
        make_rig_task(load_rig(name)), DomainShiftConfig(delay=2, gain=0.8, dead_band=0.1)
    )
    scores = run_plant_episodes(ClassicalController(plant), plant, range(300, 303))
    assert all(score.success for score in scores)


def test_report_pools_models_and_names_remedies(tmp_path):
    def create_result(*successes):
        estimates = {"delay": 0.1, "motor_gain": 0.8, "dead_band": 0.1}
        returns = [-float(not success) for success in successes]
        return {"successes": successes, "returns": returns, "clip": "", "estimates": estimates}

    cases = {"Light": ShiftCase(remedy="Add a lamp.")}
    results = {
        ("Light", "auto"): [create_result(True, False), create_result(False, False)],
        ("Light", "classical"): [create_result(True, True, True, True)],
        (FINE_TUNED_CASE, "auto"): [create_result(True)],
    }
    sections = create_sections(cases, results, {"mass": [0.05, 0.3]}, ["it helped"], [])
    write_report(tmp_path, "Test", {}, sections)
    tables = json.loads((tmp_path / "results.json").read_bytes())["tables"]
    assert tables["What to change"][0]["Change"] == "Add a lamp."
    assert tables["Success"][0]["auto"]["mean"] == 25
    assert tables["Success"][0]["auto, by model"] == "1/2, 0/2"
    assert tables["Returns"][0]["classical less auto"]["mean"] == 0.75
    assert tables["Unannounced changes"][0]["Within 10%"]["mean"] == 50
