"""Policy-guided planning: samples corrections to the model's policy, in closed-loop rollouts."""

import numpy as np

from larp_ros.config.base import LarpError
from larp_ros.config.command import Command
from larp_ros.config.component_settings import SamplingSettings
from larp_ros.data.signals import Floats
from larp_ros.data.state import Context, MotionState, pack
from larp_ros.planners.base import ContinuousPlanner, PlanningModel, sort_finite_costs

RESIDUAL_SCALES = (0.03, 2.0)
"""The least and the greatest standard deviation, where 1 is about half an action's range."""
RESIDUAL_DECAY = 0.7
"""Per control step."""
DEVIATION_WEIGHT = 0.1
"""The fraction of the cost that a residual of magnitude 1 must save to be chosen."""
COST_OFFSET = 5.0
"""Added to each cost. Near the goal a saving is within the model's error, and the policy stays."""


class ResidualPlanner(ContinuousPlanner):
    """Adds a decaying residual to the policy's output, and keeps the rollout of least cost.

    Feedback keeps each rollout of an unstable mechanism among the states that the terminal value
    was fitted on. Open-loop samples leave them, and then exploit the value's errors.
    """

    def __init__(self, model: PlanningModel, settings: SamplingSettings, limits: Command) -> None:
        super().__init__(model, settings, limits)
        if not model.has_policy:
            raise LarpError(
                "planner 'residual' needs a model of the cost 'goal_metric' or 'actor_critic'; "
                "use 'mppi'"
            )
        scales = np.geomspace(*RESIDUAL_SCALES, settings.samples - 1)
        self._scales = np.append(0, scales)[:, None]
        self._profile = RESIDUAL_DECAY ** np.arange(settings.horizon)[:, None, None]

    def plan(self, state: MotionState[Floats], context: Context[Floats]) -> Floats | None:
        residuals = self._scales * self.rng.standard_normal((len(self._scales), len(self.low)))
        rollout = self.model.rollout_policy(pack(state), self._profile * residuals, pack(context))
        penalties = 1 + DEVIATION_WEIGHT * np.square(residuals).sum(axis=1)
        order = sort_finite_costs((self.compute_total_costs(rollout) + COST_OFFSET) * penalties)
        if not len(order):
            return None
        actions = [self.unpack_state(each).previous_action for each in rollout.states[:, order[0]]]
        return self.clip_actions(np.array(actions)[:, None], state.previous_action)[:, 0]
