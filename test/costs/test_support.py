import torch

from larp_ros.costs.support import DataSupport


def test_distance_is_zero_on_the_data_and_positive_in_a_hole_inside_its_range():
    torch.manual_seed(0)
    angles = 7 * torch.rand(2000)
    ring = torch.stack([angles.cos(), angles.sin()], dim=1)
    support = DataSupport(latent_size=2)
    assert support(torch.zeros(1, 2)) == 0
    support.fit(ring)
    assert (support(ring) == 0).float().mean() > 0.98
    assert support(torch.zeros(1, 2)) > 0.8
