"""Arrival at a goal, for continuous actions."""

import numpy as np

from larp_ros.control.arrival import DWELL_TIME, ArrivalDetector

GOAL = np.array([1.0, 0.0])


def test_arrival_needs_a_dwell_near_one_goal(model):
    detector = ArrivalDetector(model.metadata)

    def update_for(start_time, offset, goal=GOAL):
        times = start_time + np.arange(0, 2 * DWELL_TIME, 0.1)
        return [detector.update(time, goal + offset * detector.threshold, goal) for time in times]

    assert not any(update_for(0, offset=1.1))
    assert not any(update_for(1, offset=20))
    assert update_for(2, offset=0.9) == [False] * 5 + [True] * 5
    assert update_for(3, offset=0, goal=GOAL + 0.01) == [False] * 5 + [True] * 5


def test_there_is_no_arrival_without_a_goal(model):
    detector = ArrivalDetector(model.metadata)
    assert not any(detector.update(time, GOAL, np.zeros(0)) for time in range(3))
