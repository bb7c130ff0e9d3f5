import numpy as np
import pytest

from larp_ros.control.scheduler import ControlScheduler

PERIOD = 0.05


def compute_plan_times(frame_times):
    scheduler = ControlScheduler(PERIOD)
    plan_times = []

    def run_timer_until(end_time):
        while scheduler.deadline < end_time:
            now = scheduler.deadline
            if scheduler.tick(now):
                plan_times.append(now)

    for frame_time in frame_times:
        run_timer_until(frame_time)
        if scheduler.add_frame(frame_time, frame_time):
            plan_times.append(frame_time)
    run_timer_until(100)
    return np.array(plan_times)


@pytest.mark.parametrize("camera_rate", [20, 25, 30, 60])
def test_plans_at_control_rate_for_any_camera_rate(camera_rate):
    plan_times = compute_plan_times(np.arange(0, 5, 1 / camera_rate).tolist())
    # The camera's rate is unknown until the second frame.
    assert np.diff(plan_times[plan_times < 4.9])[1:] == pytest.approx(PERIOD)


def test_plans_across_one_lost_frame_and_stops_when_frames_end():
    plan_times = compute_plan_times([0, 0.05, 0.1, 0.2, 0.25])
    assert plan_times[:7] == pytest.approx([0, 0.05, 0.1, 0.175, 0.2, 0.25, 0.325])
    assert plan_times[-1] < 0.376
