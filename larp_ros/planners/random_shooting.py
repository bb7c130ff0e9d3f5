"""Uniform random shooting, as in Enriched Latent Spaces."""

import numpy as np

from larp_ros.data.signals import Floats
from larp_ros.data.state import Context, MotionState, pack
from larp_ros.planners.base import ContinuousPlanner, sort_finite_costs

BATCH_SIZE = 1024
"""Samples per rollout call, which bounds the memory."""


class RandomShooting(ContinuousPlanner):
    """The uniform sequence with the least summed cost. No warm start, and no terminal value."""

    def plan(self, state: MotionState[Floats], context: Context[Floats]) -> Floats | None:
        sample_count = self.settings.samples
        fractions = self.rng.random(
            (self.settings.horizon, sample_count, len(self.low)), np.float32
        )
        actions = self.low + (self.high - self.low) * fractions
        actions = self.clip_actions(actions, state.previous_action)
        costs = [
            self.model.rollout(pack(state), batch, self.pack_context(context), quantized=True).costs
            for batch in np.split(actions, range(BATCH_SIZE, sample_count, BATCH_SIZE), axis=1)
        ]
        order = sort_finite_costs(np.concatenate(costs, axis=1).sum(axis=0))
        return actions[:, order[0]] if len(order) else None
