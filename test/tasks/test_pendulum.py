import math
import os
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

from larp_ros.config.base import LarpError

ENV_ID = "larp_ros.tasks:larp/Pendulum-v0"


@settings(max_examples=12)
@given(st.integers(0, 2**31), st.floats(0.05, 1.5), st.floats(0.7, 1.3))
def test_trajectory_and_rewards_match_gymnasium_pendulum(seed, mass, length):
    with gymnasium.make(ENV_ID, mass=mass, length=length) as env:
        reference = gymnasium.make("Pendulum-v1")
        reference.unwrapped.m = mass
        reference.unwrapped.l = length
        reference.reset(seed=seed)
        assert env.reset(seed=seed)[1]["state"] == pytest.approx(reference.unwrapped.state)
        assert env.action_space == reference.action_space
        for action in np.random.default_rng(seed).uniform(-3, 3, (200, 1)):
            _, *outcome, info = env.step(action)
            _, *expected, _ = reference.step(action)
            assert outcome == pytest.approx(expected, abs=1e-4)
            assert info["state"] == pytest.approx(reference.unwrapped.state, abs=1e-4)
        assert outcome[2]


def test_passes_the_gymnasium_env_checker(env):
    with pytest.warns(UserWarning, match="symmetric and normalized"):
        check_env(env.unwrapped)
    assert env.observation_space.shape == (64, 64, 3)


def test_image_depends_on_length_but_not_on_mass():
    def render_image(**properties):
        with gymnasium.make(ENV_ID, **properties) as env:
            return env.reset(seed=1)[0]

    assert np.array_equal(render_image(mass=0.05), render_image(mass=1.5))
    assert not np.array_equal(render_image(length=0.7), render_image(length=1.3))


def test_zero_angle_renders_upright(env):
    image, _ = env.reset(options={"state": [0, 0]})
    rows, _ = np.nonzero(image[..., 0].astype(int) - image[..., 2] > 80)
    assert rows.mean() < 24


def test_friction_follows_the_coulomb_model():
    with gymnasium.make(ENV_ID, friction=0.3) as env:
        env.reset(options={"state": [0.05, 0]})
        angles = [env.step(np.zeros(1))[-1]["state"][0] for _ in range(40)]
        assert angles[-1] == pytest.approx(0.05, abs=1e-4)
        env.reset(options={"state": [0, 2]})
        assert env.step(np.zeros(1))[-1]["state"][1] == pytest.approx(2 - 3 * 0.3 * 0.05)


def test_deleting_an_environment_does_not_affect_the_rendering_of_another(env):
    other = gymnasium.make(ENV_ID)
    before = env.reset(seed=0)[0]
    del other
    assert np.array_equal(env.reset(seed=0)[0], before)


@pytest.mark.parametrize(
    ("properties", "message"),
    [
        ({"mass": -1}, "0.01 to 5 kg"),
        ({"mass": math.nan}, "0.01 to 5"),
        ({"mas": 1}, "mass, length"),
    ],
)
def test_invalid_properties_are_rejected(properties, message):
    with pytest.raises(LarpError, match=message):
        gymnasium.make(ENV_ID, **properties)


def render_in_subprocess(preamble, **variables):
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in ("MUJOCO_GL", "DISPLAY", "PYOPENGL_PLATFORM")
    }
    code = f"{preamble}\nimport gymnasium\nenv = gymnasium.make('{ENV_ID}')\n"
    code += "print(env.reset()[0].std() > 5)"
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=environment | variables, capture_output=True, text=True, check=False
    )


@pytest.mark.parametrize("preamble", ["", "import mujoco"])
def test_renders_with_no_display(preamble):
    result = render_in_subprocess(preamble)
    assert (result.stdout, result.returncode) == ("True\n", 0), result.stderr


def test_missing_egl_driver_error_names_the_package():
    result = render_in_subprocess("", **{"__EGL_VENDOR_LIBRARY_FILENAMES": "/nonexistent"})
    assert "apt install libegl1" in result.stderr
