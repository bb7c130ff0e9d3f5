"""Trains the terminal value for any arrangement of pushed objects."""

import math

import torch
from torch import Tensor

from larp_ros.dynamics.moving_frame import FramePose
from larp_ros.training.losses.value import ValueLoss

DISTANCE_RANGE = (0.08, 3.0)
"""Of the log-uniform standard deviation of a goal's offset from the object, in the latent."""
TURN_PER_DISTANCE = 1.2
"""Radians."""
SAME_ARRANGEMENT_PROBABILITY = 0.25
"""That the keypoints keep their relative positions in the goal."""


class ArrangementValueLoss(ValueLoss):
    """Each goal is a recorded arrangement, moved as a whole to a pose near the object's.

    Near goals give the value its shape, and it spreads from them to far ones.
    """

    learning_rate = 4e-3
    optimizer = "soap"
    reset_probability = 0.05

    def sample_recorded_goals(self, latents: Tensor) -> Tensor:
        frame = self.model.dynamics.frame
        count = len(latents)
        others = super().sample_recorded_goals(latents)
        keeps_arrangement = torch.rand(count, 1) < SAME_ARRANGEMENT_PROBABILITY
        arrangements = torch.where(keeps_arrangement, latents, others)
        pose = frame(latents)
        scales = torch.empty(count, 1).uniform_(*map(math.log, DISTANCE_RANGE)).exp()
        angles = pose.sine.atan2(pose.cosine) + TURN_PER_DISTANCE * scales * torch.randn(count, 1)
        goal_pose = FramePose(
            pose.origin + scales * torch.randn(count, 2), angles.cos(), angles.sin()
        )
        points = frame.transform_to_local(arrangements, frame(arrangements))
        goals = frame.rotate_to_world(points, goal_pose) + goal_pose.origin @ frame.repeat_matrix
        low, high = self.latent_bounds
        is_valid = ((low <= goals) & (goals <= high)).all(dim=1, keepdim=True)
        return torch.where(is_valid, goals, others)
