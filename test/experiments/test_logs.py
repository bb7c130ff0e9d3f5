import os
from pathlib import Path

import numpy as np
import pytest

from larp_ros.config.base import LarpError
from larp_ros.config.rig import load_rig
from larp_ros.experiments.logs import predict_with_fitted_physics, read_log
from larp_ros.tasks.factory import make_rig_task

HEADER = "time,position,velocity,torque\n"


def test_twin_and_fitted_physics_match_real_log():
    data_directory = os.environ.get("LARP_TEST_DATA")
    if not data_directory:
        pytest.skip("requires the real pendulum's logs in LARP_TEST_DATA")
    log = read_log(Path(data_directory) / "real_pendulum" / "swingup_ddp.csv")
    times, angles, velocities, torques = log
    start_time = 0.6
    period = 0.05
    start_angle = np.interp(start_time, times, angles)
    start_velocity = np.interp(start_time, times, velocities)
    twin = make_rig_task(load_rig("pendulum-twin"))
    twin.reset(options={"state": [start_angle - np.pi, start_velocity]})
    for time in start_time + period * np.arange(10):
        *_, info = twin.step([torques[(times >= time) & (times < time + period)].mean()])
    (fitted_angle,) = predict_with_fitted_physics(log, np.array([start_time]))
    assert info["state"][0] + np.pi == pytest.approx(fitted_angle, abs=0.06)
    assert fitted_angle == pytest.approx(np.interp(start_time + 0.5, times, angles), abs=0.2)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("", "must have the columns"),
        ("time,position\n0,1\n", "must have the columns"),
        (HEADER, "must have at least 2 data rows, got 0"),
        (HEADER + "0,1,2,3", "must have at least 2 data rows, got 1"),
        (HEADER + "0,1,x,3\n2,1,2,3", "must contain only finite numbers; check data row 1"),
        (HEADER + "0,1,2,3\n2,1,2,3\n2,1,2,3", "must have strictly .* check data row 3"),
        (HEADER + "0,1,2,3\n0.5,1,2,3", "must last 1 to 600 s, got 0.5 s"),
    ],
)
@pytest.mark.filterwarnings("ignore:genfromtxt")
def test_invalid_log_is_rejected(tmp_path, text, expected_message):
    path = tmp_path / "log.csv"
    path.write_text(text)
    with pytest.raises(LarpError, match=rf"log\.csv {expected_message}"):
        read_log(path)
