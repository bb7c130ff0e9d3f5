import math

import cv2
import numpy as np
import pytest
import torch

from larp_ros.config.base import LarpError
from larp_ros.config.rig import load_rig
from larp_ros.data.dataset import Dataset
from larp_ros.data.preprocessing import create_full_view, preprocess_image
from larp_ros.training.shape_selection import find_shapes

SIZE = 256
L_SHAPE = [(-20, -30), (0, -30), (0, 10), (30, 10), (30, 30), (-20, 30)]
BAR = [(-30, -10), (30, -10), (30, 10), (-30, 10)]


def create_dataset(outline, scale_range=(1, 1), count=200):
    """A red polygon and a blue disc on a striped table. Also returns their true poses."""
    rng = np.random.default_rng(0)
    table = np.full((SIZE, SIZE, 3), (200, 190, 160), np.uint8)
    table[:, 100:140] = (150, 170, 150)
    view = create_full_view(table, 64)
    frames, poses = [], []
    while len(frames) < count:
        center, disc = rng.integers(45, SIZE - 45, (2, 2))
        angle = rng.uniform(-math.pi, math.pi)
        if math.dist(center, disc) < 60:
            continue
        cosine, sine = math.cos(angle), math.sin(angle)
        corners = rng.uniform(*scale_range) * np.array(outline) @ [[cosine, sine], [-sine, cosine]]
        image = cv2.fillPoly(table.copy(), [np.int32(np.rint(center + corners))], (210, 40, 30))
        frames.append(preprocess_image(view, cv2.circle(image, disc, 10, (30, 60, 200), -1)))
        poses.append([*disc, angle])
    return Dataset([view], np.stack(frames), [], {}, ["test"]), torch.tensor(poses).float()


def test_asymmetric_shape_has_a_heading_and_a_disc_has_none():
    dataset, poses = create_dataset(L_SHAPE)
    _, reference = find_shapes(load_rig("push-t"), dataset)
    centroid, heading, disc = torch.view_as_complex(reference.embeddings.view(-1, 3, 2)).T
    offsets = (heading - centroid) * torch.exp(-1j * poses[:, 2])
    assert (offsets / offsets.mean()).angle().abs().max() < math.radians(4)
    pixels = (torch.view_as_real(disc) / 3 + 1) * 126 + 1.5
    assert (pixels - poses[:, :2]).abs().max() < 1


def test_symmetric_shape_has_no_heading():
    _, reference = find_shapes(load_rig("push-t"), create_dataset(BAR)[0])
    assert reference.embeddings.shape[1] == 4


def test_shape_whose_area_varies_is_refused():
    with pytest.raises(LarpError, match=r"area varies by .* use 'keypoints'"):
        find_shapes(load_rig("push-t"), create_dataset(L_SHAPE, (0.6, 1))[0])


@pytest.mark.parametrize("colors", [[(30, 60, 200)], [(20, 160, 30), (40, 40, 40)]])
def test_repeated_or_fourth_color_is_refused(colors):
    dataset, _ = create_dataset(L_SHAPE)
    rng = np.random.default_rng(1)
    for frame in dataset.frames:
        for color in colors:
            cv2.circle(frame, rng.integers(4, 60, 2), 2, color, -1)
    with pytest.raises(LarpError, match="up to 3 rigid, unoccluded shapes"):
        find_shapes(load_rig("push-t"), dataset)
