import math

from larp_ros.config.rig import Joints
from larp_ros.control.joints import JointMonitor


def test_joints_are_matched_by_name_and_time_out():
    monitor = JointMonitor(Joints(limits={"a": (-1, 1), "b": (2, 3)}))
    monitor.update_positions(["b", "other"], [2.5, 99], 0)
    assert "no position for joint 'a'" in monitor.describe_violation(0)
    monitor.update_positions(["other", "a"], [99, 0], 0)
    assert not monitor.describe_violation(0.1)
    monitor.update_positions(["b", "a"], [0, math.nan], 0.2)
    assert "'b' is at 0, outside 2 to 3" in monitor.describe_violation(0.2)
    assert "no position for joint 'a'" in monitor.describe_violation(0.6)
