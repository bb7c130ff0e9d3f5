"""The surface that keeps a model's rollouts among the recorded latents."""

import math

import pytest
import torch

from larp_ros.data.state import MotionState
from larp_ros.training.manifold import LatentManifold


def create_cylinder_points(count, radius=1.0):
    angles = math.tau * torch.rand(count)
    return torch.stack([radius * angles.cos(), radius * angles.sin(), 2 * torch.rand(count)], dim=1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("radius", [0.7, 1.3])
def test_state_returns_to_a_cylinder_along_its_normal(seed, radius):
    torch.manual_seed(seed)
    manifold = LatentManifold(create_cylinder_points(8000) + 0.005 * torch.randn(8000, 3))
    latents = create_cylinder_points(200, radius)
    state = manifold(MotionState(latents, torch.zeros(200, 3), torch.zeros(200, 1)), rate=1)
    assert (state.latent[:, :2].norm(dim=1) - 1).abs().max() < 0.04
    assert (state.latent[:, 2] - latents[:, 2]).abs().mean() < 0.02
    assert state.deltas.abs().max() < 1e-5


def test_latents_that_fill_their_space_are_not_constrained():
    torch.manual_seed(0)
    latents = torch.randn(8000, 3).clamp(max=1)  # As for a ball that rests on a wall.
    state = MotionState(3 * torch.randn(50, 3), torch.randn(50, 3), torch.zeros(50, 1))
    assert torch.equal(LatentManifold(latents)(state).latent, state.latent)
