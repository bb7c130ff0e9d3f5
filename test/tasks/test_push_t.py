import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from larp_ros.config.base import LarpError
from larp_ros.tasks.factory import make_task
from larp_ros.tasks.push_t import PushT, are_poses_close


@settings(max_examples=8)
@given(st.integers(0, 2**31), st.lists(st.floats(-1, 1), min_size=10, max_size=10))
def test_frames_and_poses_are_those_of_gym_pusht(seed, values):
    from gym_pusht.envs import PushTEnv

    task = make_task("larp/PushT-v0")
    reference = PushTEnv("pixels", observation_width=224, observation_height=224)
    image, info = task.reset(seed=seed)
    start_seed = int(np.random.default_rng(seed).integers(2**32, size=2)[0])
    expected_image, expected = reference.reset(seed=start_seed)
    for action in np.reshape(values, (5, 2)):
        target = np.clip(expected["pos_agent"] + 100 * action, 20, 492)
        expected_image, *_, expected = reference.step(target)
        image, reward, *_, info = task.step(action)
        assert reward == 0
    assert np.array_equal(image, expected_image)
    assert info["state"][:4] == pytest.approx([*expected["pos_agent"], *expected["block_pose"][:2]])


def test_goal_is_on_the_trajectory_from_the_start():
    """No pusher moves more than 50 px in one step."""
    task = PushT(goal_steps=1)
    for seed in range(10):
        _, info = task.reset(seed=seed)
        assert math.dist(info["state"][:2], task.goal_pose[:2]) < 50


def test_seed_determines_the_start_and_the_goal():
    task = PushT(goal_steps=25)
    first, other, second = (task.reset(seed=seed) for seed in (3, 4, 3))
    assert np.array_equal(first[0], second[0])
    assert np.array_equal(first[1]["goal"], second[1]["goal"])
    assert not np.array_equal(first[1]["goal"], other[1]["goal"])


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ([19, 0, 0, 0, 0], True),
        ([15, 0, 15, 0, 0], False),
        ([0, 0, 0, 0, math.radians(21)], False),
        ([0, 0, 0, 0, math.radians(341)], True),
    ],
)
def test_success_follows_the_published_tolerances(error, expected):
    pose = np.array([100, 200, 300, 400, 0.1])
    assert are_poses_close(pose + error, pose) == expected


@pytest.mark.parametrize("goal_steps", [-1, 2.5, 201, "far"])
def test_invalid_goal_steps_is_refused(goal_steps):
    with pytest.raises(LarpError, match="goal_steps must be from 0 to 200"):
        PushT(goal_steps)
