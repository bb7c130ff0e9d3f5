import cv2
import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from larp_ros.training.background import BackgroundModel
from larp_ros.training.moving_pixels import sample_by_weight, sample_moving_pixels

SIZE = 48
FRAME_COUNT = 400


@given(st.lists(st.integers(0, 9), min_size=1, max_size=8).filter(any))
def test_systematic_sample_is_proportional_to_the_weights(weights):
    torch.manual_seed(0)
    (indices,) = sample_by_weight(torch.tensor([weights]).float(), 100)
    counts = indices.bincount(minlength=len(weights)).numpy()
    assert np.abs(counts - 100 * np.array(weights) / sum(weights)).max() <= 1


def test_small_mechanism_outweighs_a_passer_by_and_a_relocated_object():
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    frames = rng.normal(120, 2, (FRAME_COUNT, SIZE, SIZE, 3)).astype(np.uint8)
    centers = rng.integers((4, 26), (44, 44), (FRAME_COUNT, 2))
    for index, frame in enumerate(frames):
        cv2.circle(frame, (6 + 12 * (index // 130), 19), 3, (40, 200, 40), cv2.FILLED)
        if index % 100 < 25:
            cv2.circle(frame, (2 * (index % 100), 7), 7, (40, 40, 200), cv2.FILLED)
        cv2.circle(frame, centers[index].tolist(), 3, (200, 40, 40), cv2.FILLED)
    frames = torch.from_numpy(frames)
    pixels = sample_moving_pixels(BackgroundModel(frames), frames, torch.arange(FRAME_COUNT), 10)
    offsets = (pixels.positions + 1) * (SIZE - 1) / 2 - torch.from_numpy(centers)[:, None]
    assert (offsets.norm(dim=2) < 4).float().mean() > 0.97
