"""The LARP paper's decoder loss (its equation 11, with the next latent in the first term)."""

from torch import Tensor

from larp_ros.encoders.photometry import standardize_images
from larp_ros.encoders.view_cnn import create_mirrored_decoder
from larp_ros.export.world_model import WorldModel
from larp_ros.training.losses.transition import TransitionLoss
from larp_ros.training.trajectories import DiscreteTrajectories

RECONSTRUCTION_WEIGHT = 0.1
"""The paper's alpha."""


class TransitionReconstructionLoss(TransitionLoss):
    batch_size = 24

    def __init__(self, model: WorldModel, trajectories: DiscreteTrajectories) -> None:
        super().__init__(model, trajectories)
        _, _, size, channel_count = trajectories.frames.shape
        self.decoder = create_mirrored_decoder(model.dynamics.state_size, size, channel_count)

    def compute_loss(self) -> Tensor:
        sequences, latents, predicted = self.sample_predictions()
        frames = self.trajectories.frames[sequences.frame_indices[:, 1:].flatten()]
        residuals = self.decoder(predicted.flatten(0, 1)) - standardize_images(frames)
        prediction_loss = (latents[:, 1:] - predicted).square().mean()
        return prediction_loss + RECONSTRUCTION_WEIGHT * residuals.square().mean()
