"""The sampling planners for continuous actions: MPPI and random shooting."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from larp_ros.config.command import Command
from larp_ros.config.planning import PlannerSettings
from larp_ros.data.state import Context, MotionState
from larp_ros.planners import make_planner
from larp_ros.planners.base import Rollout

STATE = MotionState(latent=np.zeros(1), deltas=np.zeros(0), previous_action=np.zeros(2))
CONTEXT = Context(parameters=np.zeros(1), goal_latent=np.zeros(0))
parametrize_planners = pytest.mark.parametrize("planner_name", ["mppi", "shooting"])


def compute_zero_value(actions):
    return np.zeros_like(actions[0, :, 0])


class AnalyticModel:
    """A mock model whose costs and terminal values are known functions of the actions."""

    def __init__(self, model, compute_cost, compute_value=compute_zero_value, high=(2, 2)):
        low = [-limit for limit in high]
        command = Command(topic="c", interface="effort", low=low, high=list(high))
        self.metadata = model.metadata.model_copy(update={"command": command})
        self.rollout_count = 0
        self._compute_cost = compute_cost
        self._compute_value = compute_value

    def rollout(self, state, actions, context, *args, **kwargs):
        self.rollout_count += 1
        return Rollout(actions, self._compute_cost(actions), self._compute_value(actions))


def create_quadratic_cost(center):
    return lambda actions: np.square(actions - center).sum(axis=2)


def compute_plan(model, planner_name, call_count=1, horizon=2):
    """Return the last of `call_count` consecutive plans."""
    sample_count = 1500 if planner_name == "shooting" else 128
    settings = PlannerSettings(planner=planner_name, horizon=horizon, samples=sample_count)
    planner = make_planner(model, settings, model.metadata.command)
    for _ in range(call_count):
        plan = planner.plan(STATE, CONTEXT)
    return plan


@parametrize_planners
@given(x=st.floats(-4, 4), y=st.floats(-4, 4))
def test_plan_minimizes_cost_within_limits(model, planner_name, x, y):
    mock_model = AnalyticModel(model, create_quadratic_cost([x, y]))
    plan = compute_plan(mock_model, planner_name, call_count=5, horizon=1)
    tolerance = 0.15 if planner_name == "mppi" else 0.7
    assert np.abs(plan).max() <= 2
    assert plan[0] == pytest.approx(np.clip([x, y], -2, 2), abs=tolerance)


def test_only_mppi_uses_terminal_value(model):
    def compute_value(actions):
        return 100 * create_quadratic_cost(-1)(actions).sum(axis=0)

    mock_model = AnalyticModel(model, create_quadratic_cost(1), compute_value)
    assert (compute_plan(mock_model, "mppi", call_count=3) < 0).all()
    assert (compute_plan(mock_model, "shooting") > 0).all()


def test_mppi_does_not_average_equal_minima(model):
    mock_model = AnalyticModel(model, lambda actions: create_quadratic_cost(1.5)(np.abs(actions)))
    assert np.abs(compute_plan(mock_model, "mppi")).min() > 0.7


@parametrize_planners
def test_motor_with_empty_range_stays_at_zero(model, planner_name):
    mock_model = AnalyticModel(model, create_quadratic_cost(1), high=(2, 0))
    plan = compute_plan(mock_model, planner_name, call_count=3)
    assert plan[0, 0] == pytest.approx(1, abs=0.3)
    assert not plan[:, 1].any()


@parametrize_planners
@pytest.mark.parametrize("outlier_cost", [1e9, np.nan, np.inf, -np.inf])
def test_samples_with_extreme_or_nonfinite_cost_are_ignored(model, planner_name, outlier_cost):
    def compute_cost(actions):
        values = actions[..., 0]
        return np.select([values < 0, values < 1], [outlier_cost, 2], 1)

    plan = compute_plan(AnalyticModel(model, compute_cost), planner_name, call_count=2)
    assert plan[0, 0] >= 1


@parametrize_planners
def test_plan_is_none_when_no_cost_is_finite(model, planner_name):
    assert compute_plan(AnalyticModel(model, create_quadratic_cost(np.nan)), planner_name) is None


@parametrize_planners
def test_plan_obeys_both_rig_limits_and_trained_range(model, planner_name):
    limits = Command(topic="c", interface="effort", low=[-0.1], high=[5])
    # The cost falls without bound in each direction.
    mock_model = AnalyticModel(model, lambda actions: -np.abs(actions[..., 0] - 1), high=(2,))
    planner = make_planner(mock_model, PlannerSettings(planner=planner_name), limits)
    plan = planner.plan(STATE, CONTEXT)
    assert plan.min() >= np.float32(-0.1)
    assert plan.max() <= 2


@pytest.mark.parametrize("iteration_count", [1, 2, 3])
def test_prepare_keeps_plan_and_leaves_one_iteration(model, iteration_count):
    def run_planner(should_prepare):
        mock_model = AnalyticModel(model, create_quadratic_cost(1))
        settings = PlannerSettings(rounds=iteration_count)
        planner = make_planner(mock_model, settings, mock_model.metadata.command)
        for _ in range(3):
            if should_prepare:
                planner.prepare()
            mock_model.rollout_count = 0
            plan = planner.plan(STATE, CONTEXT)
        return plan, mock_model.rollout_count

    expected_plan, unprepared_rollout_count = run_planner(should_prepare=False)
    plan, prepared_rollout_count = run_planner(should_prepare=True)
    assert np.array_equal(plan, expected_plan)
    assert prepared_rollout_count == 1
    assert unprepared_rollout_count == iteration_count
