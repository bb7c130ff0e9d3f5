import math

import pytest
import torch

from larp_ros.encoders.joint_features import FEATURE_STD, JointFeatures

WAVE = torch.linspace(0, 40, 4000).sin()[:, None]


@pytest.mark.parametrize(
    ("positions", "may_revolve", "period"),
    [
        (0.003 * WAVE + 5, False, None),
        (170 * WAVE, False, None),
        ((30 * WAVE) % 360, False, 360),
        ((WAVE + 3) % math.tau - 3, False, None),
        ((WAVE + 6) % math.tau, False, math.tau),
        (20 * WAVE, True, math.tau),
    ],
)
def test_features_are_continuous_and_scaled_in_any_unit(positions, may_revolve, period):
    module = JointFeatures(1)
    module.fit(positions, may_revolve)
    features = module(positions)
    assert features.var(dim=0).sum().sqrt() == pytest.approx(FEATURE_STD, rel=0.01)
    assert features.diff(dim=0).abs().max() < 0.1
    assert may_revolve or module.unwrap(positions).diff(dim=0).abs().max() < 2
    if period:
        assert torch.allclose(module(positions + period), features, atol=1e-3)
    else:
        assert torch.cat([positions, features], dim=1).T.corrcoef()[0, 1] > 0.999


def test_motionless_joint_gives_zeros():
    module = JointFeatures(1)
    module.fit(torch.full((9, 1), 0.5), may_revolve=True)
    assert not module(torch.tensor([[0.5], [0.6]])).any()
