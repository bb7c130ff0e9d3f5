import os
from collections import Counter
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

import toy_files
from larp_ros.config.base import LarpError
from larp_ros.config.rig import load_rig
from larp_ros.data.norb import list_toy_names
from larp_ros.tasks.factory import make_rig_task, make_task


def make_norb_task(directory, **options):
    return make_task("larp/Norb-v0", data=directory, **options)


@pytest.mark.parametrize("name", ["Turntable", "Norb"])
def test_passes_the_gymnasium_env_checker(name, toys):
    options = {"data": toys} if name == "Norb" else {}
    with gymnasium.make(f"larp_ros.tasks:larp/{name}-v0", **options) as env:
        check_env(env.unwrapped, skip_render_check=True, skip_close_check=True)


def test_each_action_returns_the_adjacent_viewpoint(toys):
    task = make_norb_task(toys, toys="car1", lighting=True)
    for action, view in enumerate([(0, 8, 5), (16, 8, 5), (17, 8, 5), (17, 7, 5), (17, 8, 0)]):
        task.reset(options={"start": (17, 8, 5), "goal": (3, 3, 3)})
        expected = toy_files.render_toy((4, 1), *view).transpose(1, 2, 0)
        assert np.array_equal(task.step(action)[0], expected)
    with pytest.raises(LarpError, match="from 0 to 5"):
        task.step(6)


def test_distances_are_uniform_and_never_both_zero(toys):
    task = make_norb_task(toys)
    distances = Counter()
    for seed in range(1800):
        info = task.reset(seed=seed)[1]
        azimuth, elevation, lighting = np.abs(np.subtract(info["view"], info["goal_view"]))
        distances[min(azimuth, 18 - azimuth), elevation] += 1
        assert (info["least_steps"], lighting) == (min(azimuth, 18 - azimuth) + elevation, 0)
    assert len(distances) == 89
    assert 7 < min(distances.values()) <= max(distances.values()) < 38


@pytest.mark.parametrize(("blocked_move_count", "is_success"), [(1, True), (2, False)])
def test_success_requires_fewer_than_twice_the_optimal_move_count(
    toys, blocked_move_count, is_success
):
    task = make_norb_task(toys)
    task.reset(options={"start": (0, 0, 0), "goal": (2, 0, 0)})
    steps = [task.step(action) for action in [3] * blocked_move_count + [0, 0]]
    assert steps[-1][4]["is_success"] == is_success
    assert any(truncated for *_, truncated, _ in steps) != is_success


@given(st.integers(0, 10**6), st.lists(st.integers(0, 3), max_size=20))
def test_trajectories_never_visit_an_obstacle(toys, seed, actions):
    task = make_norb_task(toys, obstacles=True)
    info = task.reset(seed=seed)[1]
    views = [info["view"], info["goal_view"], *(task.step(action)[4]["view"] for action in actions)]
    assert all((20 * azimuth) % 40 or (30 + 5 * elevation) % 10 for azimuth, elevation, _ in views)


def test_optimal_move_count_accounts_for_obstacles(toys):
    options = {"start": (1, 2, 0), "goal": (3, 2, 0)}
    assert make_norb_task(toys, obstacles=True).reset(options=options)[1]["least_steps"] == 4


def test_objects_vary_and_the_platter_is_invariant_to_azimuth():
    task = make_task("larp/Turntable-v0")
    first, second = (task.reset(seed=seed, options={"start": (0, 0, 0)})[0] for seed in (0, 1))
    assert not np.array_equal(first, second)
    task.model.geom_rgba[1:, 3] = 0
    assert np.array_equal(task.render_viewpoint((0, 3, 0)), task.render_viewpoint((7, 3, 0)))


def test_object_count_limits_the_turntable_to_fixed_objects():
    def render_objects(**options):
        task = make_task("larp/Turntable-v0", **options)
        start = {"start": (0, 0, 0)}
        return {task.reset(seed=seed, options=start)[0].tobytes() for seed in range(20)}

    fixed_objects = render_objects(object_count=3)
    assert len(fixed_objects) == 3
    assert not fixed_objects & render_objects()
    with pytest.raises(LarpError, match="object_count must be"):
        render_objects(object_count=-1)


@pytest.mark.parametrize("suffix", ["dat.mat", "cat.mat", "info.mat.gz"])
@pytest.mark.parametrize("fault", ["missing", "short", "wrong"])
def test_invalid_file_error_gives_the_download_url(toys, tmp_path, suffix, fault):
    for path in toys.iterdir():
        if not path.name.endswith(suffix):
            (tmp_path / path.name).symlink_to(path)
        elif fault != "missing":
            content = path.read_bytes()[:3000] if fault == "short" else b"<html>Not found" * 9
            (tmp_path / path.name).write_bytes(content)
    with pytest.raises(LarpError, match=f"{suffix[:7]}.*Download .* https://"):
        make_norb_task(tmp_path)


def test_invalid_option_errors_list_the_valid_choices(toys):
    with pytest.raises(LarpError, match="no toy 'truck'; it has car0, car1, human0"):
        make_norb_task(toys, toys="truck")
    with pytest.raises(LarpError, match=r"no option 'lights'; valid options: .*lighting"):
        make_norb_task(toys, lights=True)
    with pytest.raises(LarpError, match="--data DIR"):
        make_rig_task(load_rig("norb"))
    with pytest.raises(LarpError, match="needs 3 number"):
        make_rig_task(
            load_rig("norb").with_option("data", str(toys)).with_option("lighting", "true")
        )


@pytest.mark.skipif("LARP_TEST_DATA" not in os.environ, reason="LARP_TEST_DATA is not set")
def test_reads_the_real_dataset():
    directory = Path(os.environ["LARP_TEST_DATA"]) / "norb"
    assert {"car0", "car3", "human2"} <= set(list_toy_names(directory))
    task = make_norb_task(directory, toys="human1")
    task.reset(seed=0)
    reference, adjacent, distant = (
        task.render_viewpoint(view).astype(float) for view in [(3, 2, 0), (3, 3, 0), (3, 8, 0)]
    )
    assert reference.shape == (96, 96, 2)
    assert 0 < (reference - adjacent).std() < 0.7 * (reference - distant).std()
