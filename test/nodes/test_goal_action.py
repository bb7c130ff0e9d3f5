"""The action `reach_goal`, on the mock rig with the graph in a namespace."""

import math
import time

import numpy as np
from action_msgs.msg import GoalStatus
from rclpy.action import ActionClient
from std_msgs.msg import Bool

from bench.harness import compute_pose_error
from bench.mock_rig.node import create_yuyv_message
from larp_ros.action import ReachGoal


def test_goals_are_reached_refused_replaced_canceled_and_timed_out(operator, trained):
    harness = operator.harness
    arrivals = harness.subscribe(Bool, "/left/arrived")
    run = operator.start_run(trained, "--arm", "--namespace=left")
    client = ActionClient(harness.node, ReachGoal, "/left/reach_goal")
    harness.wait_until(lambda: "latency" in harness.read_output(run) and client.server_is_ready())
    distances = []

    def wait_for_result(future):
        harness.wait_until(future.done)
        return future.result()

    def send_goal(frame, timeout=0.0):
        goal = ReachGoal.Goal(image=create_yuyv_message(frame), timeout=timeout)
        future = client.send_goal_async(goal, lambda each: distances.append(each.feedback.distance))
        return wait_for_result(future)

    def get_outcome(handle):
        response = wait_for_result(handle.get_result_async())
        return response.status, response.result.message

    upright, hanging = (operator.world.render_pose([each], time.time()) for each in (0, math.pi))
    assert get_outcome(send_goal(upright)) == (GoalStatus.STATUS_SUCCEEDED, "")
    assert compute_pose_error(operator.joint_states[-1], [0]) < 0.4
    harness.wait_until(lambda: arrivals[-1].data, 1)

    status, message = get_outcome(send_goal(np.full_like(upright, 128)))
    assert status == GoalStatus.STATUS_ABORTED
    assert "unlike any" in message

    distances.clear()
    replaced = send_goal(hanging)
    harness.wait_until(lambda: distances)
    assert distances[0] > 1
    canceled = send_goal(hanging)
    assert get_outcome(replaced) == (GoalStatus.STATUS_ABORTED, "another goal replaced it")
    canceled.cancel_goal_async()
    assert get_outcome(canceled) == (GoalStatus.STATUS_CANCELED, "")

    operator.inject_fault("silent")
    expected = (GoalStatus.STATUS_ABORTED, "no arrival within 0.3 s")
    assert get_outcome(send_goal(upright, timeout=0.3)) == expected
    client.destroy()
