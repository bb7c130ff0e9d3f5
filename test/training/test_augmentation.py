import torch

from larp_ros.encoders.photometry import normalize_exposure
from larp_ros.training.augmentation import randomize_shadows


def test_shadows_move_between_frames_and_the_mechanism_stays():
    torch.manual_seed(0)
    table = torch.tensor([150, 130, 100], dtype=torch.uint8).repeat(1, 32, 32, 1)
    background = normalize_exposure(table)[0].permute(1, 2, 0)
    frames = table.repeat(400, 1, 1, 1)
    frames[::2, 4:8, 4:8] //= 2  # A shadow.
    frames[::2, 20:24, 20:24] = torch.tensor([20, 40, 120], dtype=torch.uint8)
    ratios = (randomize_shadows(frames, background) / frames).mean(dim=3)
    assert ratios[::2, 6, 6].mean() > 1.5
    assert ratios[1::2, 6, 6].mean() < 0.8
    assert (ratios[:, 22, 22].view(-1, 2).mean(dim=0) - 1).abs().max() < 0.05
