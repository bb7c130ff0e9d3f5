import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from larp_ros.dynamics.workspace import Workspace


@given(st.floats(-math.pi, math.pi))
def test_sides_are_found_at_any_camera_roll_despite_outliers(angle):
    generator = torch.Generator().manual_seed(0)
    points = (1.5 * torch.randn(2000, 2, generator=generator)).clamp(-2, 2)
    points[:2] = 3
    rotation = torch.tensor(
        [[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]]
    )
    workspace = Workspace(2)
    workspace.fit(points @ rotation)
    queries = torch.tensor([[1.9, -1.0], [2.5, 0.0], [-2.3, -2.4]])
    excess = workspace.compute_excess(queries @ rotation) @ rotation.T
    assert excess.flatten().tolist() == pytest.approx([0, 0, 0.5, 0, -0.3, -0.4], abs=0.06)
