"""Random shooting for discrete actions."""

import numpy as np

from larp_ros.data.signals import Floats
from larp_ros.data.state import Context, SearchState, pack
from larp_ros.planners.base import DiscretePlanner, sort_finite_costs


class DiscreteShooting(DiscretePlanner):
    """The best of random sequences of each length. It keeps no visited set, so it may cycle."""

    def plan(self, state: SearchState, context: Context[Floats]) -> Floats | None:
        samples_per_length = max(self.settings.samples // self.settings.horizon, len(self.moves))
        plans: list[Floats] = []
        scores = []
        for length in range(1, self.settings.horizon + 1):
            indices = self.rng.integers(len(self.moves), size=(length, samples_per_length))
            actions = self.moves[indices]
            rollout = self.model.rollout(state.model_state, actions, pack(context))
            plans.extend(actions.swapaxes(0, 1))
            scores.append(rollout.costs.sum(axis=0) + rollout.terminal_values)
        order = sort_finite_costs(np.concatenate(scores))
        return plans[order[0]] if len(order) else None
