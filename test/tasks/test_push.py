import math

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.harness import run_larp
from larp_ros.agent import Agent
from larp_ros.tasks.factory import make_task

ENV_ID = "larp/Push-v0"
LIGHT_MASS = 0.12
HEAVY_MASS = 1.8


@pytest.fixture(scope="module")
def task():
    return make_task(ENV_ID)


def get_positions(task, info):
    """Return the (x, y) of the finger, the ball and the goal."""
    state = dict(zip(task.joint_names, info["state"], strict=False))
    link_angles = np.cumsum([state["shoulder"], state["elbow"]])
    finger = [0, 0.5] + 0.46 * np.array([np.cos(link_angles).sum(), np.sin(link_angles).sum()])
    ball = np.array([state["ball_x"], state["ball_y"]])
    goal = np.array([state["goal_x"], state["goal_y"]])
    return finger, ball, goal


def move_finger(task, finger, ball, velocity):
    """Start at rest, and return the finger's position after each of three control steps."""
    positions = [*task.solve_ik(np.array(finger)), *ball, 0.042, 1, 0, 0, 0]
    task.reset(options={"state": positions + [0] * task.model.nv})
    return [get_positions(task, task.step(velocity)[4])[0] for _ in range(3)]


def estimate_masses(agent, task, seeds, step_count):
    """Return the mass that the agent uses after `step_count` control steps of each episode."""
    masses = []
    for seed in seeds:
        agent.reset()
        image = task.reset(seed=seed)[0]
        for _ in range(step_count):
            image = task.step(agent.act(image))[0]
        masses.append(agent.properties["mass"])
    return masses


def test_goal_image_replaces_the_mark_and_the_reward(task):
    marked_image, marked_info = task.reset(seed=0)
    unmarked = make_task(ENV_ID, goal_image=True, mass=2.0)
    image, info = unmarked.reset(seed=0)
    assert np.array_equal(info["state"], marked_info["state"])
    assert "goal" not in marked_info

    def find_pixels(image, channel):
        others = np.delete(image, channel, axis=2).max(axis=2)
        return np.argwhere(image[..., channel] > others + 60.0)

    assert not len(find_pixels(image, 0))
    mark, ball = find_pixels(marked_image, 0), find_pixels(info["goal"], 2)
    assert math.dist(mark.mean(axis=0), ball.mean(axis=0)) < 3
    assert unmarked.step(np.zeros(2))[1] == 0


@given(st.integers(0, 2**31))
def test_no_episode_starts_solved_or_in_contact(task, seed):
    _, info = task.reset(seed=seed)
    finger, ball, goal = get_positions(task, info)
    assert 0.10 <= math.dist(ball, goal) <= 0.25
    assert math.dist(finger, ball) > 0.06
    assert not info["is_success"]


def test_goals_cover_all_directions_and_the_finger_often_starts_on_the_goal_side(task):
    starts = [get_positions(task, task.reset(seed=seed)[1]) for seed in range(600)]
    directions = [math.atan2(*(goal - ball)) for _, ball, goal in starts]
    assert np.histogram(directions, 8, (-math.pi, math.pi))[0].min() > 40
    assert np.mean([(finger - ball) @ (goal - ball) > 0 for finger, ball, goal in starts]) > 0.4


def test_force_limit_slows_the_push_of_a_heavy_ball():
    def measure_travel(mass):
        trajectory = move_finger(make_task(ENV_ID, mass=mass), [-0.2, 0], [-0.14, 0], [0.3, 0])
        return trajectory[-1][0] + 0.2

    light_travel = measure_travel(0.1)
    assert light_travel > 0.07
    assert measure_travel(2.0) < 0.7 * light_travel


@given(st.floats(-0.3, 0.3), st.floats(-0.3, 0.3))
def test_unloaded_finger_tracks_the_commanded_velocity(task, x, y):
    _, before, after = move_finger(task, [0, 0], [0.22, 0.22], [x, y])
    assert (after - before) / 0.1 == pytest.approx([x, y], abs=0.02)


def test_ball_color_depends_on_mass_only_with_the_cue():
    def render_ball(mass, cue):
        return make_task(ENV_ID, mass=mass, cue=cue).reset(seed=0)[0].astype(int)

    light = render_ball(0.1, cue=True)
    heavy = render_ball(2, cue=True)
    is_ball = np.abs(light - heavy).sum(axis=2) > 300
    assert is_ball.sum() > 10
    assert np.argmin(light[is_ball].mean(axis=0)) == np.argmax(heavy[is_ball].mean(axis=0)) == 2
    assert np.array_equal(render_ball(0.1, cue=False), render_ball(2, cue=False))


def test_shipped_model_succeeds_and_episodes_end_only_at_the_time_limit():
    agent = Agent.load("push")
    success_count = 0
    with gymnasium.make(f"larp_ros.tasks:{ENV_ID}", mass=0.8) as env:
        for seed in range(200, 210):
            agent.reset()
            image = env.reset(seed=seed)[0]
            for step_count in range(1, 121):
                image, _, terminated, truncated, info = env.step(agent.act(image))
                assert (terminated or truncated) == (step_count == 120)
            success_count += info["is_success"]
    assert success_count >= 8


@pytest.mark.parametrize(
    ("mass", "low", "high"), [(LIGHT_MASS, 0.06, 0.34), (HEAVY_MASS, 0.95, 2.0)]
)
def test_median_mass_estimate_from_motion_moves_from_the_prior_toward_the_truth(mass, low, high):
    """The prior, 0.45 kg, is outside both ranges. Typical medians are 0.26 and 1.16 kg."""
    task = make_task(ENV_ID, mass=mass, cue=False)
    estimates = estimate_masses(Agent.load("push"), task, range(200, 221), step_count=20)
    assert low < np.median(estimates) < high


@pytest.mark.parametrize("mass", [LIGHT_MASS, HEAVY_MASS])
def test_mass_is_estimated_from_the_color_of_one_frame(mass):
    agent = Agent.load("push")
    agent.set_property("mass", "cue")
    estimates = estimate_masses(agent, make_task(ENV_ID, mass=mass), range(200, 220), step_count=1)
    assert np.median(estimates) == pytest.approx(mass, rel=0.15)
    # Up to 8% of initial frames give an outlier.
    assert sum(abs(estimate / mass - 1) < 0.4 for estimate in estimates) >= 14


def test_graph_pushes_the_ball_to_the_goal(harness):
    result = run_larp("run", "push", "--episodes", "1", "--set", "sim.seed=202")
    assert result.returncode == 0, result.stderr
    assert "ended at the goal" in result.stdout
    assert "The gate ended" not in result.stdout
