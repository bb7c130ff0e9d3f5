import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from larp_ros.data.signals import CommandLog, average_held_signal


@given(st.integers(0, 2**32), st.floats(-1, 3), st.floats(0.05, 1))
def test_held_average_matches_dense_sampling(seed, start, duration):
    rng = np.random.default_rng(seed)
    times = np.sort(rng.uniform(0, 2, 12))
    values = rng.uniform(-1, 1, (12, 2))
    queries = np.linspace(start, start + duration, 1500)
    expected = np.mean([values[max(np.sum(times <= query) - 1, 0)] for query in queries], axis=0)
    (actual,) = average_held_signal(times + 1.8e9, values, np.array([start + 1.8e9]), duration)
    assert actual == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("invalid", [[np.nan], [np.inf], [1.0, 1.0], []])
def test_invalid_command_is_not_logged(invalid):
    log = CommandLog([0.0], retention=1)
    log.add(0.0, np.array([0.5]))
    log.add(0.1, np.array(invalid))
    assert log.compute_means(np.array([0.1]), 0.1).tolist() == [[0.5]]
