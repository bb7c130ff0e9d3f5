from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from larp_ros.agent import Agent
from larp_ros.config.base import LarpError
from larp_ros.config.lattice import Axis
from larp_ros.config.planning import PlannerSettings
from larp_ros.data.lattice import Lattice
from larp_ros.data.state import Context, SearchState
from larp_ros.experiments.matching import evaluate_matching
from larp_ros.export.runtime import RuntimeModel
from larp_ros.planners import make_planner
from larp_ros.planners.base import Rollout
from larp_ros.tasks.factory import make_task

AZIMUTH_COUNT = 18
ELEVATION_COUNT = 9
LATTICE = Lattice(
    [Axis(size=AZIMUTH_COUNT, wraps=True), Axis(size=2 * ELEVATION_COUNT - 1, wraps=False)]
)
VIEWPOINTS = st.tuples(st.integers(0, AZIMUTH_COUNT - 1), st.integers(0, ELEVATION_COUNT - 1))


@pytest.fixture(scope="module")
def metadata():
    return RuntimeModel("turntable").metadata


@pytest.fixture(scope="module")
def turntable():
    return make_task("larp/Turntable-v0")


class ViewpointModel:
    """A mock model whose state is the viewpoint. It models no obstacles or limits."""

    def __init__(self, metadata, false_goal=None):
        self.metadata = metadata
        self.predicted_batches = []
        self._false_goal = false_goal

    def rollout(self, state, actions, context):
        states = state + actions.cumsum(axis=0)
        self.predicted_batches.append(states[-1])
        offsets = LATTICE.wrap_offsets(states[-1] - (self._false_goal or context))
        return Rollout(states, np.zeros(actions.shape[:2]), np.linalg.norm(offsets, axis=1))


class AttemptedMove(NamedTuple):
    source: tuple[int, int]
    target: tuple[int, int]


def wrap_viewpoint(position):
    azimuth, elevation = position
    return azimuth % AZIMUTH_COUNT, elevation


def run_search(
    model, start, goal, is_free=lambda viewpoint: True, max_move_count=60, planner_name="best_first"
):
    """Plan and move until `goal` is reached, and return the attempted moves."""
    planner = make_planner(model, PlannerSettings(planner=planner_name), model.metadata.command)
    position = np.array(start)
    previous_position = position
    command = np.zeros(2)
    moves = []
    while wrap_viewpoint(position) != goal and len(moves) < max_move_count:
        state = SearchState(position, position, previous_position, command)
        command = planner.plan(state, Context(np.zeros(0), np.array(goal)))[0].astype(int)
        target = position + command
        moves.append(AttemptedMove(wrap_viewpoint(position), wrap_viewpoint(target)))
        previous_position = position
        if 0 <= target[1] < ELEVATION_COUNT and is_free(wrap_viewpoint(target)):
            position = target
    return moves


def compute_distance(start, goal):
    azimuth_offset = abs(start[0] - goal[0])
    return min(azimuth_offset, AZIMUTH_COUNT - azimuth_offset) + abs(start[1] - goal[1])


@given(st.lists(st.tuples(st.integers(2, 7), st.booleans()), min_size=1, max_size=3))
def test_opposite_moves_cancel_on_any_lattice(axis_specs):
    axes = [Axis(size=size if wraps else 2 * size - 1, wraps=wraps) for size, wraps in axis_specs]
    lattice = Lattice(axes)
    assert np.array_equal(lattice.to_index(lattice.offsets), np.arange(lattice.node_count))
    for (node, move), neighbor in np.ndenumerate(lattice.neighbors):
        assert neighbor == lattice.node_count or lattice.neighbors[neighbor, move ^ 1] == node


@given(VIEWPOINTS, VIEWPOINTS)
def test_exact_model_gives_shortest_path(metadata, start, goal):
    assert len(run_search(ViewpointModel(metadata), start, goal)) == compute_distance(start, goal)


def test_nodes_are_predicted_once_and_in_batches(metadata):
    model = ViewpointModel(metadata)
    run_search(model, (0, 4), (9, 4), max_move_count=1)
    viewpoints = [wrap_viewpoint(state) for batch in model.predicted_batches for state in batch]
    assert len(viewpoints) == len(set(viewpoints))
    assert len(viewpoints) > 10 * len(model.predicted_batches)


@given(VIEWPOINTS, VIEWPOINTS)
def test_search_avoids_each_obstacle_after_first_collision(metadata, start, goal):
    def is_free(viewpoint):
        return viewpoint[0] % 2 or viewpoint[1] % 2 or viewpoint in (start, goal)

    moves = run_search(ViewpointModel(metadata), start, goal, is_free)
    collisions = [move.target for move in moves if not is_free(move.target)]
    assert len(collisions) == len(set(collisions))
    assert len(moves) <= compute_distance(start, goal) + 10


def test_false_goal_causes_no_cycle(metadata):
    model = ViewpointModel(metadata, false_goal=(5, 4))
    moves = run_search(model, (0, 4), (14, 0), max_move_count=15)
    assert len(set(moves)) == 15
    assert {(4, 4), (6, 4), (5, 3), (5, 5)} <= {move.source for move in moves}


def test_travel_limit_is_inferred_from_two_collisions(metadata):
    model = ViewpointModel(metadata, false_goal=(0, 14))
    moves = run_search(model, (0, 8), (9, 0), max_move_count=8)
    assert sum(move.target[1] >= ELEVATION_COUNT for move in moves) == 2


def test_shooting_supports_discrete_actions(metadata):
    assert len(run_search(ViewpointModel(metadata), (0, 0), (3, 2), planner_name="shooting")) < 20


@pytest.mark.parametrize(
    ("model_name", "planner"), [("turntable", "mppi"), ("pendulum", "best_first")]
)
def test_planner_for_other_action_space_is_rejected(model_name, planner):
    with pytest.raises(LarpError, match=f"'{planner}' does not support"):
        Agent.load(model_name, planner=planner)


def test_shipped_model_matches_viewpoints_of_unseen_objects(turntable):
    results = evaluate_matching(Agent.load("turntable"), turntable, range(500, 560))
    assert sum(result.success for result in results) >= 54


@pytest.mark.parametrize("noise_deviation", [0, 3])
def test_arrived_is_true_exactly_at_goal(turntable, noise_deviation):
    agent = Agent.load("turntable")
    rng = np.random.default_rng(0)

    def add_noise(image):
        noisy_image = image + rng.normal(0, noise_deviation, image.shape)
        return np.clip(noisy_image, 0, 255).round().astype(np.uint8)

    for seed in range(600, 615):
        image, info = turntable.reset(seed=seed)
        agent.set_goal(add_noise(info["goal"]))
        for _ in range(60):
            move = agent.act(add_noise(image))
            assert type(move) is int
            assert agent.arrived == (info["view"] == info["goal_view"])
            if agent.arrived:
                break
            image, *_, info = turntable.step(move)
        assert agent.arrived


def test_goal_image_of_another_object_causes_fault(turntable):
    agent = Agent.load("turntable")
    agent.set_goal(turntable.reset(seed=1)[0])
    image, _ = turntable.reset(seed=2)
    for _ in range(LATTICE.node_count):
        image, *_ = turntable.step(agent.act(image))
        assert not agent.arrived
        assert not agent.estimator.detect_fault()
    agent.act(image)
    assert "not found in 306 moves" in agent.estimator.detect_fault()
