"""The LARP paper's contrastive loss (its equation 9), on latents of unit norm."""

import torch
from torch import Tensor

from larp_ros.training.losses.transition import TransitionLoss

MARGIN = 0.2


class ContrastiveLoss(TransitionLoss):
    """A view's negative is the nearest latent of its trajectory that is over one move away.

    A random negative is rarely the view half a turn away, which then keeps the same latent.
    """

    group_size = 8

    def compute_loss(self) -> Tensor:
        sequences, latents, predicted = self.sample_predictions()
        group_count = self.batch_size // self.group_size
        groups = latents.view(group_count, -1, latents.shape[2])
        positions = sequences.positions.view(*groups.shape[:2], -1)
        offsets = (positions[:, None] - positions[:, :, None]).cpu().numpy()
        move_counts = abs(self.trajectories.lattice.wrap_offsets(offsets)).sum(axis=3)
        is_negative = torch.from_numpy(move_counts > 1).to(latents.device)
        hinges = (MARGIN - torch.cdist(groups, groups)).relu() * is_negative
        return (latents[:, 1:] - predicted).norm(dim=2).mean() + hinges.amax(dim=2).mean()
