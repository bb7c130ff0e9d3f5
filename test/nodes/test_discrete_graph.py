"""Viewpoint matching through real processes."""

import re

import numpy as np
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64MultiArray, Header

from bench.harness import run_larp
from larp_ros.agent import Agent
from larp_ros.config.rig import resolve_rig_path
from larp_ros.msg import Score
from larp_ros.nodes.debug_topics import create_image_message
from larp_ros.tasks.factory import make_task


def extract_moves(commands):
    return [tuple(command.data) for command in commands if any(command.data)]


def test_graph_reports_arrival_in_every_episode():
    result = run_larp("run", "turntable", "--episodes=3")
    assert "Arrived in 3 of 3" in result.stdout, result.stdout + result.stderr
    assert re.search(r"Seed 2: \d+ moves, of at least \d+, and arrived", result.stdout)


def test_delayed_rig_matches_agent_moves_and_accepts_new_goal(harness, tmp_path):
    rig = tmp_path / "slow.yaml"
    rig.write_text(resolve_rig_path("turntable").read_text().replace("settle: 0.06", "settle: 0.3"))
    commands = harness.subscribe(Float64MultiArray, "command")
    arrivals = harness.subscribe(Bool, "arrived")
    joints = harness.subscribe(JointState, "joint_states")
    scores = harness.subscribe(Score, "score")
    harness.start_larp("run", rig, "--model=turntable", "--set=sim.delay=0.17", "--set=sim.seed=4")
    harness.wait_until(lambda: scores and scores[-1].steps < 5 and not scores[-1].moves)
    harness.wait_until(lambda: scores[-1].over and arrivals[-1].data)
    harness.sleep(1)
    assert scores[-1].success

    task = make_task("larp/Turntable-v0")
    agent = Agent.load("turntable")
    expected_moves = []
    image, info = task.reset(seed=4)
    agent.set_goal(info["goal"])
    while info["view"] != info["goal_view"]:
        expected_moves.append(agent.act(image))
        image, *_, info = task.step(expected_moves[-1])
    move_commands = [(1, 0), (-1, 0), (0, 1), (0, -1)]
    assert scores[-1].moves == len(expected_moves)
    assert extract_moves(commands)[-len(expected_moves) :] == [
        move_commands[move] for move in expected_moves
    ]

    assert (
        "does not support discrete actions"
        in harness.set_parameter("/planner", "planner", "mppi").reason
    )
    assert harness.get_parameter("/planner", "planner") == "best_first"
    azimuth, elevation, _ = info["view"]
    goal_azimuth = (azimuth + 2) % 18
    goal_image = task.render_viewpoint((goal_azimuth, elevation, 0))
    harness.publish("goal", create_image_message(goal_image, Header()))
    harness.wait_until(lambda: not arrivals[-1].data)
    harness.wait_until(lambda: arrivals[-1].data)
    assert np.allclose(np.degrees(joints[-1].position), [20 * goal_azimuth, 30 + 5 * elevation])
