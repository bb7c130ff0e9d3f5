"""Maps a rig's reference embedding into a simulator's latent, using only the motion."""

from collections.abc import Iterable
from functools import cached_property

import torch
from torch import Tensor, nn

from larp_ros.config.metadata import ModelMetadata
from larp_ros.export.world_model import WorldModel
from larp_ros.training.losses.prediction import compute_prediction_errors
from larp_ros.training.sampler import SequenceSampler
from larp_ros.training.trainer import Loss

ALIGNMENT_STEPS = 300
CANDIDATE_COUNT = 24
BATCH_SIZE = 48
SELECTION_BATCH_SIZE = 2048
MAX_LOG_SCALE = 0.35
"""Of a map's singular values, beyond which they are penalized."""
SCALE_WEIGHT = 5


class LatentAlignmentLoss(Loss):
    """The frozen dynamics' prediction error, for several candidates in parallel.

    A candidate is an affine map from embeddings to latents, and the rig's parameters. The maps
    start as random orthogonal matrices, since the camera may stand anywhere.
    """

    learning_rate = 3e-2

    def __init__(
        self,
        model: WorldModel,
        metadata: ModelMetadata,
        embeddings: Tensor,
        sampler: SequenceSampler,
    ) -> None:
        """`embeddings` has one row per control step."""
        super().__init__()
        self.model = model
        self.embeddings = embeddings
        self.sampler = sampler
        size = embeddings.shape[1]
        left, _, right = torch.linalg.svd(torch.randn(CANDIDATE_COUNT, size, size))
        self.matrices = nn.Parameter(left @ right)
        self.offsets = nn.Parameter(torch.zeros(CANDIDATE_COUNT, 1, size))
        self.label_indices = sampler.label_indices
        label_count = int(self.label_indices.max()) + 1
        shape = (CANDIDATE_COUNT, label_count, model.dynamics.parameter_count)
        self.parameter_logits = nn.Parameter(torch.zeros(shape))
        has_cue = [name in metadata.cues for name in metadata.properties]
        self.has_cue = (
            torch.tensor(has_cue) if any(has_cue) and metadata.has_cues_in_latent else None
        )

    def get_trainable_parameters(self) -> Iterable[nn.Parameter]:
        return [self.matrices, self.offsets, self.parameter_logits]

    def compute_loss(self) -> Tensor:
        log_scales = torch.linalg.svdvals(self.matrices).log().abs()
        errors = self._compute_errors(BATCH_SIZE)
        return (errors + SCALE_WEIGHT * (log_scales - MAX_LOG_SCALE).relu().sum(dim=1)).mean()

    @torch.no_grad()
    def map_latents(self, embeddings: Tensor) -> Tensor:
        """By the best candidate."""
        return embeddings @ self.matrices[self._best_index] + self.offsets[self._best_index]

    @cached_property
    def _best_index(self) -> int:
        return int(self._compute_errors(SELECTION_BATCH_SIZE).argmin())

    def _compute_parameters(self, latents: Tensor, indices: Tensor) -> Tensor:
        """For control steps `indices`: shape (CANDIDATE_COUNT, len(indices), parameter_count)."""
        normalized = self.parameter_logits[:, self.label_indices[indices]].tanh()
        if self.has_cue is not None:  # The dynamics only know latents that agree with their cues.
            assert self.model.parameter_head
            cues = self.model.parameter_head(latents).mean(dim=1, keepdim=True).clamp(-1, 1)
            normalized = torch.where(self.has_cue, cues, normalized)
        return self.model.dynamics.parameter_normalizer.denormalize(normalized)

    def _compute_errors(self, count: int) -> Tensor:
        """Of each candidate, over its own scale: shrinking all motion must not lower the error."""
        indices = self.sampler.sample(count)
        latents = self.embeddings[indices][:, None] @ self.matrices + self.offsets
        parameters = self._compute_parameters(latents[0], indices[0]).flatten(0, 1)
        actions = self.sampler.actions[indices].repeat(1, CANDIDATE_COUNT, 1)
        errors = compute_prediction_errors(
            self.model.dynamics, latents.flatten(1, 2), actions, parameters
        )
        errors = self.model.dynamics.normalize_errors(errors).norm(dim=2)
        scales = self.matrices.square().sum(dim=2).mean(dim=1).sqrt()
        return errors.unflatten(1, (CANDIDATE_COUNT, count)).mean(dim=(0, 2)) / scales
