import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from larp_ros.config.base import LarpError
from larp_ros.data.clock import FrameClock


@given(st.integers(0, 2**32), st.floats(-1e6, 1e6))
def test_frame_times_have_no_jitter_for_any_clock_offset(seed, offset):
    capture_times = 1e7 + np.arange(200) / 30
    arrival_times = capture_times + 0.02 + np.random.default_rng(seed).uniform(0, 0.01, 200)
    times = np.array(list(map(FrameClock(), capture_times + offset, arrival_times)))
    assert times[60:] - capture_times[60:] == pytest.approx(0.02, abs=0.002)


def test_zero_and_decreasing_stamps_use_the_arrival_and_a_repeat_is_refused():
    clock = FrameClock()
    assert [clock(0, 5.0), clock(0, 5.1)] == [5.0, 5.1]
    assert [clock(100, 6.0), clock(40, 7.0)] == [6.0, 7.0]
    with pytest.raises(LarpError, match="repeats"):
        clock(40, 7.5)
