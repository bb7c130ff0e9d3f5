import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from larp_ros.dynamics.moving_frame import MovingFrame


@pytest.fixture(scope="module")
def frame():
    """Fitted to a static mark, a fast pusher, a point of a block, and the block's center."""
    generator = torch.Generator().manual_seed(0)
    mark, pusher, center = torch.randn(3, 500, 1, dtype=torch.cfloat, generator=generator)
    steps = torch.randn(3, 500, 4, dtype=torch.cfloat, generator=generator).cumsum(dim=2)
    center = center + 0.02 * steps[0]
    corner = center + torch.exp(1j * (mark.angle() + 0.05 * steps[1].real))
    points = torch.stack([mark.expand(-1, 4), pusher + 0.3 * steps[2], corner, center], dim=2)
    moving_frame = MovingFrame(8)
    moving_frame.fit(torch.view_as_real(points).flatten(2))
    return moving_frame


def test_origin_and_axis_are_on_the_pushed_object(frame):
    latent = torch.tensor([[9.0, 9, 5, 5, 1, 4, 1, 2]])
    local = frame.transform_to_local(latent, frame(latent))
    assert local[0].tolist() == pytest.approx([7, -8, 3, -4, 2, 0, 0, 0], abs=0.01)


@given(st.floats(-math.pi, math.pi), st.complex_numbers(max_magnitude=3))
def test_local_coordinates_are_invariant_to_a_rigid_motion(frame, angle, offset):
    points = torch.tensor([1 + 2j, -1j, 2 + 0.5j, 1])
    moved = points * complex(math.cos(angle), math.sin(angle)) + offset
    latents = torch.view_as_real(torch.stack([points, moved])).flatten(1)
    pose = frame(latents)
    first, second = frame.transform_to_local(latents, pose)
    assert torch.allclose(first, second, atol=1e-4)
    restored = frame.rotate_to_world(frame.rotate_to_local(latents, pose), pose)
    assert torch.allclose(restored, latents, rtol=0.01, atol=1e-4)
