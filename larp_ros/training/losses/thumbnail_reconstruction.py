"""Trains the decoder, whose error lets control detect an out-of-distribution image."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from larp_ros.encoders.thumbnail_decoder import ThumbnailDecoder
from larp_ros.training.reference_embedding import encode_in_batches
from larp_ros.training.sampler import SequenceSampler
from larp_ros.training.trainer import Loss

BATCH_SIZE = 128
STD_SAMPLE_COUNT = 2048
CALIBRATION_SAMPLE_COUNT = 4096
MIN_ENERGY_FRACTION = 0.5
"""Of the faintest training frames' energy. Below it, the mechanism counts as absent."""
MIN_THRESHOLD_FRACTION = 0.8
"""Of the thumbnails' standard deviation, which is about the error of a missing mechanism."""
ERROR_MARGIN = 1.5
"""The anomaly threshold is at least this multiple of the 99th percentile of the training error."""


class ThumbnailReconstructionLoss(Loss):
    title = "decoder"
    learning_rate = 1e-2

    def __init__(
        self, decoder: ThumbnailDecoder, frames: Tensor, latents: Tensor, sampler: SequenceSampler
    ) -> None:
        """`latents` has one row per frame."""
        super().__init__()
        self.decoder = decoder
        self.thumbnails = encode_in_batches(
            lambda each: decoder.compute_thumbnails(each).half(), frames
        )
        self.latents = latents
        self.sampler = sampler
        thumbnails, _ = self._sample_batch(STD_SAMPLE_COUNT)
        self._variances = decoder.average_by_camera(thumbnails.var(dim=0, keepdim=True))[0]

    def get_trainable_parameters(self) -> Iterable[nn.Parameter]:
        return self.decoder.parameters()

    def compute_loss(self) -> Tensor:
        thumbnails, latents = self._sample_batch(BATCH_SIZE)
        errors = self.decoder.average_by_camera((self.decoder(latents) - thumbnails).square())
        return (errors / self._variances).mean()

    @torch.no_grad()
    def calibrate_thresholds(self) -> None:
        thumbnails, latents = self._sample_batch(CALIBRATION_SAMPLE_COUNT)
        decoded = self.decoder(latents)
        energies = self.decoder.compute_energy(thumbnails, decoded)
        self.decoder.min_energy.fill_(MIN_ENERGY_FRACTION * float(energies.quantile(0.005)))
        errors = self.decoder.average_by_camera((decoded - thumbnails).square()).sqrt()
        min_thresholds = MIN_THRESHOLD_FRACTION * self._variances.sqrt()
        thresholds = min_thresholds.maximum(ERROR_MARGIN * errors.quantile(0.99, dim=0))
        self.decoder.anomaly_threshold.copy_(thresholds.squeeze())

    def _sample_batch(self, count: int) -> tuple[Tensor, Tensor]:
        indices = self.sampler.sample_frames(count)
        return self.thumbnails[indices].float(), self.latents[indices]
