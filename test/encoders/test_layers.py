import torch
from hypothesis import given
from hypothesis import strategies as st

from larp_ros.encoders.keypoints import PairwiseFeatures
from larp_ros.encoders.layers import RangeNormalizer, Whitening


def test_whitening_holds_in_96_dimensions():
    torch.manual_seed(0)
    mixing = torch.eye(96) + 0.05 * torch.randn(96, 96)
    whitened = Whitening(96)(torch.randn(400, 96) @ mixing + 3)
    assert whitened.mean(dim=0).abs().max() < 1e-4
    assert (whitened.T.cov() - torch.eye(96)).abs().max() < 1e-3


@given(st.lists(st.floats(-3, 3), min_size=8, max_size=8))
def test_pairwise_features_are_translation_invariant(numbers):
    keypoints, shift = torch.tensor(numbers).view(4, 2).split([3, 1])
    features = PairwiseFeatures(6)(torch.stack([keypoints, keypoints + shift]).flatten(1))
    assert torch.allclose(features[0, 6:], features[1, 6:], atol=1e-4)


def test_normalizer_maps_the_geometric_or_arithmetic_mean_to_zero():
    normalizer = RangeNormalizer([0.1, -1.0], [10.0, 3.0], [True, False])
    values = torch.tensor([[0.1, -1], [1, 1], [10, 3]])
    torch.testing.assert_close(normalizer(values), torch.tensor([[-1.0, -1], [0, 0], [1, 1]]))
    torch.testing.assert_close(normalizer.denormalize(normalizer(values)), values)
