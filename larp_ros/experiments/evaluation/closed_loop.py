"""Runs the planner with the model in place of the mechanism."""

import numpy as np
import torch

from larp_ros.control.arrival import ArrivalDetector
from larp_ros.data.state import Context
from larp_ros.experiments.evaluation.data import EvaluationData
from larp_ros.planners import make_planner
from larp_ros.planners.base import ContinuousPlanner
from larp_ros.training.manifold import LatentManifold
from larp_ros.training.reference_embedding import select_even_indices
from larp_ros.training.sampler import find_sequences

EPISODE_COUNT = 8
EPISODE_SECONDS = 15
HOLD_SECONDS = 3
"""An episode ends, as a success, once it has been at the goal for this long."""


@torch.no_grad()
def simulate_episodes(data: EvaluationData) -> list[bool]:
    """From recorded states to the model's goal."""
    metadata = data.metadata
    dynamics = data.network.dynamics
    planner = make_planner(data.model, metadata.planning, metadata.limits or metadata.command)
    assert isinstance(planner, ContinuousPlanner)
    manifold = LatentManifold(data.frame_latents)
    goal_latent = np.array(metadata.goal_latent, np.float32)
    sequences = find_sequences(data.transitions, dynamics.history_length)

    def run_episode(indices: torch.Tensor) -> bool:
        actions, parameters = data.get_model_inputs(indices)
        state = dynamics.create_state(data.step_latents[indices], actions)
        context = Context(parameters[0].numpy(), goal_latent)
        detector = ArrivalDetector(metadata, HOLD_SECONDS)
        planner.reset()
        for time in np.arange(0, EPISODE_SECONDS, metadata.period):
            current = planner.unpack_state(dynamics.pack_state(state)[0].numpy())
            if detector.update(time, current.latent, goal_latent):
                return True
            plan = planner.plan(current, context)
            if plan is None:
                break
            state = manifold(dynamics(state, torch.from_numpy(plan[:1]).float(), parameters))
        return False

    starts = sequences[select_even_indices(len(sequences), EPISODE_COUNT)]
    return [run_episode(indices[:, None]) for indices in starts]
