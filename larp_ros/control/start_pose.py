"""The pose of a position-controlled mechanism, estimated from one image."""

import numpy as np

from larp_ros.data.signals import Floats
from larp_ros.data.state import Context, MotionState, get_motion_state_sizes, pack
from larp_ros.export.pose_regression import predict_poses
from larp_ros.export.runtime import RuntimeModel

SAMPLE_COUNT = 256
ELITE_COUNT = 24
ITERATION_COUNT = 8
HORIZON = 4


def estimate_start_pose(model: RuntimeModel, latent: Floats, context: Context[Floats]) -> Floats:
    """The command, shape (motor_count,), that holds the pose of `latent`."""
    if regression := model.metadata.pose_regression:
        return predict_poses(regression, latent[None])[0]
    return _search_equilibrium(model, latent, context)


def _search_equilibrium(model: RuntimeModel, latent: Floats, context: Context[Floats]) -> Floats:
    """The command under which the dynamics keep `latent` still, by the cross-entropy method."""
    low = np.array(model.metadata.command.low)
    high = np.array(model.metadata.command.high)
    rng = np.random.default_rng(0)
    latents = np.tile(latent, (SAMPLE_COUNT, 1))
    deltas = np.zeros((SAMPLE_COUNT, get_motion_state_sizes(model.metadata).deltas))
    poses = rng.uniform(low, high, (SAMPLE_COUNT, len(low)))
    for _ in range(ITERATION_COUNT):
        states = np.hstack(MotionState(latents, deltas, poses))
        predicted = model.predict_states(states, np.tile(poses, (HORIZON, 1, 1)), pack(context))
        drifts = np.linalg.norm(predicted[..., : len(latent)] - latent, axis=2).sum(axis=0)
        elites = poses[drifts.argsort()[:ELITE_COUNT]]
        poses = rng.normal(elites.mean(axis=0), elites.std(axis=0), poses.shape).clip(low, high)
    return elites[0]
