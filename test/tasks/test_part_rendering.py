import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from larp_ros.config.randomization import Randomization
from larp_ros.config.rig import load_rig
from larp_ros.data.part_dataset import compute_moments
from larp_ros.tasks.factory import make_rig_task

STATE = {"state": [0.2, 0.4, 0, 0]}


@pytest.fixture
def crane():
    task = make_rig_task(load_rig("crane"))
    task.reset(options=STATE)
    return task


def render_moments(renderer, task, field, count=15):
    renderings = (renderer.render_parts(task.data) for _ in range(count))
    return np.array([compute_moments(getattr(each, field)) for each in renderings])


@given(left=st.integers(0, 20), top=st.integers(0, 20), width=st.integers(1, 12))
def test_moments_give_the_center_and_extent_of_a_rectangle(left, top, width):
    mask = np.zeros((32, 32, 1), np.uint8)
    mask[top : top + 4, left : left + width] = 255
    center = np.array([left + width / 2, top + 2]) / 16 - 1
    extents = np.array([width, 4]) / 16 / np.sqrt(12)
    assert compute_moments(mask)[0] == pytest.approx([*center, *extents, 0, 1], abs=2e-3)


def test_canonical_silhouettes_ignore_the_camera_and_the_rope_length(crane):
    renderer = crane.create_part_renderer(Randomization(), 0)
    expected = render_moments(renderer, crane, "canonical_silhouettes", 1)[0]
    crane.set_properties(rope=0.7)
    assert (render_moments(renderer, crane, "canonical_silhouettes") == expected).all()
    moments = render_moments(renderer, crane, "silhouettes")
    assert moments.shape[1:] == (6, 6)
    assert moments[moments[:, 0, -1] == 1, 0, :2].std(axis=0).min() > 0.02


def test_zero_ranges_leave_the_camera_where_it_is(crane):
    settings = Randomization(camera_rotation=0, camera_translation=0)
    moments = render_moments(crane.create_part_renderer(settings, 0), crane, "silhouettes")
    assert np.ptp(moments[moments[:, 0, -1] == 1, 0], axis=0).max() == 0


def test_coverage_holds_every_part_and_no_wall(crane):
    rendering = crane.create_part_renderer(Randomization(), 1).render_parts(crane.data)
    coverage = rendering.foreground[..., 3].astype(int)
    assert (coverage >= rendering.silhouettes.max(axis=2)).all()
    assert 0.02 < (coverage > 0).mean() < 0.2
    assert not rendering.foreground[coverage == 0].any()


def test_rendering_leaves_the_task_unchanged(crane):
    expected = crane.render()
    renderer = crane.create_part_renderer(Randomization(colors=1), 0)
    renderer.render_parts(crane.data)
    renderer.render_scenery(crane.data)
    assert np.array_equal(crane.render(), expected)
