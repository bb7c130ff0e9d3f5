import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from larp_ros.control.filter_bank import FilterBank

FIRST = np.array([0])


def create_bank(*means):
    return FilterBank(
        np.array(means, float), np.tile(np.eye(2), (len(means), 1, 1)), np.zeros(len(means))
    )


@given(st.integers(0, 999))
def test_linear_system_gives_the_kalman_filter(seed):
    rng = np.random.default_rng(seed)
    matrix, mean, value = rng.normal(size=(2, 2)), rng.normal(size=2), rng.normal(size=1)
    bank = create_bank(mean)
    bank.predict(lambda rows: rows @ matrix.T)
    bank.correct(FIRST, value, np.array([0.5]))
    covariance = matrix @ matrix.T
    gain = covariance[:, 0] / (covariance[0, 0] + 0.5)
    assert bank.means[0] == pytest.approx(matrix @ mean + gain * (value - (matrix @ mean)[0]))
    assert bank.covariances[0] == pytest.approx(
        covariance - np.outer(gain, covariance[0]), abs=1e-8
    )


def test_jump_hypothesis_takes_over_after_a_sudden_change():
    bank = create_bank([0, 0], [9, 0])
    for value in [0] * 30 + [3] * 6:
        bank.add_jump(0, deviation=3, log_weight=-6)
        bank.correct(FIRST, np.array([value]), np.array([0.01]))
    assert bank.compute_moments()[0][0] == pytest.approx(3, abs=0.1)


def test_frozen_entry_keeps_its_mean_and_variance():
    bank = create_bank([0, 0])
    bank.predict(lambda rows: rows @ np.array([[1, 0], [1, 1]]))
    with bank.freeze_entries(np.array([1])):
        bank.correct(FIRST, np.array([2]), np.array([0.1]))
    assert bank.means[0] == pytest.approx([2 * 2 / 2.1, 0])
    assert bank.covariances[0, 1, 1] == pytest.approx(1)
