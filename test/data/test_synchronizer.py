from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.mock_bags import create_raw_image
from larp_ros.config.base import LarpError
from larp_ros.config.rig import load_rig
from larp_ros.data.bags import TYPESTORE
from larp_ros.data.synchronizer import Synchronizer

RIG = load_rig("pendulum")
TICK_RATE = 120
"""Hz. The front camera has a frame every 4 ticks."""


def run_ticks(intervals, order, ticks, synchronizer):
    """Send each stream's tick as its value. Yields the observations, and the errors' texts."""
    for tick in ticks:
        time = 100 + tick / TICK_RATE
        for rank, name in enumerate(each for each in order if tick % intervals[each] == 0):
            arrival_time = time + 0.001 * rank
            try:
                if name == "joints":
                    message = SimpleNamespace(name=["b", "other", "a"], position=[-tick, 0, tick])
                    result = synchronizer.add_joint_state(message, arrival_time)
                else:
                    message_type, data = create_raw_image(time, np.full((2, 2, 3), tick, np.uint8))
                    message = TYPESTORE.deserialize_cdr(data, message_type)
                    result = synchronizer.add_image(name, message, arrival_time)
            except LarpError as error:
                result = str(error)
            if result:
                yield result


@given(
    st.permutations(["front", "wrist", "joints"]),
    st.sampled_from([2, 4, 8, 12, 20]),
    st.sampled_from([2, 4, 8]),
)
def test_each_lead_frame_gets_the_latest_samples_in_any_arrival_order(
    order, wrist_interval, joint_interval
):
    intervals = {"front": 4, "wrist": wrist_interval, "joints": joint_interval}
    synchronizer = Synchronizer(RIG, ["front", "wrist"], ["a", "b"])
    observations = list(run_ticks(intervals, order, range(200), synchronizer))
    assert len(observations) == 50
    for tick, observation in zip(range(40, 200, 4), observations[10:], strict=True):
        assert observation.images["front"].max() == tick
        assert observation.images["wrist"].max() == tick - tick % wrist_interval
        latest = tick - tick % joint_interval
        assert observation.joint_positions.tolist() == [latest, -latest]


@pytest.mark.parametrize(("silent", "name"), [("wrist", "camera 'wrist'"), ("joints", "joint 'a'")])
def test_stale_stream_ends_the_observations_until_it_returns(silent, name):
    intervals = {"front": 4, "wrist": 8, "joints": 2}
    synchronizer = Synchronizer(RIG, ["front", "wrist"], ["a"])
    assert len(list(run_ticks(intervals, intervals, range(80), synchronizer))) == 20
    others = [each for each in intervals if each != silent]
    results = list(run_ticks(intervals, others, range(80, 160), synchronizer))
    assert all(each.startswith(name) and "stale" in each for each in results[4:])
    results = list(run_ticks(intervals, intervals, range(160, 240), synchronizer))
    assert [each.images["front"].max() for each in results[1:]] == list(range(164, 240, 4))
