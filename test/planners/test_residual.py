"""The policy-guided planner."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from larp_ros.agent import Agent
from larp_ros.config.base import LarpError
from larp_ros.config.planning import PlannerSettings
from larp_ros.data.state import Context, unpack_motion_state
from larp_ros.planners import make_planner
from larp_ros.planners.base import Rollout

POLICY_ACTION = 0.5
CONTEXT = Context(parameters=np.zeros(3), goal_latent=np.zeros(0))


class ConstantPolicyModel:
    """A mock model whose cost is a known function of the action, with a range from -2 to 2."""

    has_policy = True

    def __init__(self, model, compute_cost):
        self.metadata = model.metadata
        self.state_size = 2 * model.metadata.latent_size + 1
        self._compute_cost = compute_cost

    def rollout_policy(self, state, residuals, context):
        actions = POLICY_ACTION + residuals
        states = np.repeat(actions, self.state_size, axis=2)
        return Rollout(states, self._compute_cost(actions[..., 0]), np.zeros(actions.shape[1]))


def compute_plan(model, compute_cost):
    mock_model = ConstantPolicyModel(model, compute_cost)
    settings = PlannerSettings(planner="residual", horizon=1, samples=512)
    state = unpack_motion_state(np.zeros(mock_model.state_size), model.metadata)
    return make_planner(mock_model, settings, model.metadata.command).plan(state, CONTEXT)


@given(optimum=st.floats(-2.5, 3.5))
def test_large_saving_overrides_the_policy_within_the_limits(model, optimum):
    plan = compute_plan(model, lambda actions: 1000 * np.abs(actions - optimum))
    assert plan.shape == (1, 1)
    assert abs(plan[0, 0]) <= 2
    assert plan[0, 0] == pytest.approx(np.clip(optimum, -2, 2), abs=0.25)


def test_small_saving_keeps_the_policy_action(model):
    plan = compute_plan(model, lambda actions: 0.001 * np.abs(actions + 1))
    assert plan[0, 0] == pytest.approx(POLICY_ACTION, abs=0.01)


def test_there_is_no_plan_without_a_finite_cost(model):
    assert compute_plan(model, lambda actions: np.nan * actions) is None


def test_model_without_a_policy_is_refused():
    with pytest.raises(LarpError, match="use 'mppi'"):
        Agent.load("pendulum", planner="residual")
