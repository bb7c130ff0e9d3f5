import pytest

from larp_ros.config.command import Command
from larp_ros.config.rig import load_rig
from larp_ros.control.frozen_camera import FrozenCameraDetector

RIG = load_rig("pendulum")
POSITION = {"interface": "position"}
STEP = {"interface": "step", "low": [-1], "high": [1], "settle": 0.1}


@pytest.mark.parametrize(
    ("fields", "get_command", "expected_time"),
    [
        pytest.param({}, lambda step: 2.0, 1.0, id="maximum effort"),
        pytest.param({}, lambda step: 0.2, 5.0, id="low effort"),
        pytest.param({}, lambda step: 0.0, None, id="zero effort"),
        pytest.param(POSITION, lambda step: 1.0, None, id="constant position"),
        pytest.param(POSITION, lambda step: 0.0051 * step, 2.05, id="position ramp"),
        pytest.param(STEP, lambda step: float(step % 5 == 0), 3.0, id="steps"),
    ],
)
def test_commands_without_image_change_cause_fault(fields, get_command, expected_time):
    limits = Command(**RIG.command.model_dump() | fields)
    detector = FrozenCameraDetector(RIG.model_copy(update={"command": limits}))
    fault_time = None
    for step in range(1, 200):
        detector.observe_image(7.0)
        detector.observe_command([get_command(step)])
        if detector.fault and fault_time is None:
            fault_time = step * RIG.period
    assert fault_time == pytest.approx(expected_time, abs=0.06)
    detector.observe_image(8.0)
    assert not detector.fault
