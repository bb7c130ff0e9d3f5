"""The default dynamics model for discrete actions: a histogram filter over the goal's offset."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from larp_ros.config.metadata import ModelMetadata
from larp_ros.data.lattice import Lattice
from larp_ros.dynamics.base import DiscreteDynamics
from larp_ros.dynamics.offset_tracker import OffsetTracker, compute_log_distances
from larp_ros.encoders.base import Encoder
from larp_ros.encoders.layers import Whitening
from larp_ros.encoders.thumbnail import Thumbnail

CLASSIFIER_WEIGHT = 0.2
"""Exponent of the classifier's likelihood. It is low because nearby views err alike."""
OUTLIER_PROBABILITY = 1e-3
"""That an image's classification is wrong."""
OUT_OF_RANGE_LOG_PROBABILITY = -30.0
IMPOSSIBLE_LOG_PROBABILITY = -1e3
PAIR_FEATURE_SIZE = 3
NOVELTY_QUANTILE = 0.98
NOVELTY_MARGIN = 1.35
"""The novelty threshold is this multiple of that quantile of the training embeddings' norms."""
NOVELTY_SHARPNESS = 20


class BeliefDynamics(DiscreteDynamics):
    """The state is the log probability that the goal is at each node of the lattice.

    A classifier predicts the whole offset between two latents, so errors do not accumulate along a
    path. Each image adds its evidence, which resolves the ambiguity of a nearly symmetric object.
    The embedding is unreliable on a novel kind of object, so only the tracker counts there.
    """

    source_indices: Tensor
    """For each move and node, the node whose probability shifts to it."""
    log_prior: Tensor
    """Of each offset: the fraction of start positions from which it is within the axes' limits."""
    novelty_threshold: Tensor
    """The norm of a whitened embedding above which its object counts as novel."""

    def __init__(self, metadata: ModelMetadata, encoder: Encoder) -> None:
        super().__init__(metadata, encoder)
        lattice = Lattice(metadata.axes)
        hidden_size = 2 * metadata.training.width
        self.state_size = lattice.node_count
        self.thumbnail = Thumbnail(metadata.view)
        embedding_size = metadata.latent_size - self.thumbnail.size
        self._latent_sizes = [embedding_size, self.thumbnail.size]
        self.classifier = nn.Sequential(
            nn.Linear(2 * embedding_size + PAIR_FEATURE_SIZE, hidden_size),
            nn.ReLU(),
            nn.Linear(hidden_size, self.state_size),
        )
        self.tracker = OffsetTracker(self.thumbnail, self.state_size, 2 * len(metadata.axes))
        self.novelty_whitening = Whitening(embedding_size)
        source_indices = torch.from_numpy(lattice.neighbors.T.copy())
        log_prior = torch.from_numpy(lattice.compute_reachable_fraction()).float().log()
        self.register_buffer("novelty_threshold", torch.ones(()))
        self.register_buffer("source_indices", source_indices, persistent=False)
        self.register_buffer("log_prior", log_prior, persistent=False)

    def forward(self, state: Tensor, action: Tensor, parameters: Tensor) -> Tensor:
        return self.shift_belief(state, action)

    def shift_belief(self, state: Tensor, action: Tensor) -> Tensor:
        padded = functional.pad(state, (0, 1), value=OUT_OF_RANGE_LOG_PROBABILITY)
        return padded.gather(1, self.source_indices[self.to_one_hot(action).argmax(dim=1)])

    def correct_state(
        self,
        state: Tensor,
        latent: Tensor,
        goal_latent: Tensor,
        previous_latent: Tensor,
        action: Tensor,
    ) -> Tensor:
        latents = torch.stack([previous_latent, latent, goal_latent], dim=1)
        embeddings, thumbnails = latents.split(self._latent_sizes, 2)
        features = self.tracker.compute_pair_features(thumbnails)
        move = self.to_one_hot(action)
        retention, evidence = self.tracker.predict_update(
            features[:, 1, 2], features[:, 0, 2], features[:, 0, 1], move
        )
        initial_state = self.tracker.initial_head(features[:, 1, 2]) + self.log_prior
        has_moved = move.sum(dim=1, keepdim=True) > 0
        state = torch.where(has_moved, retention * state + evidence, initial_state)
        state = state + self._compute_classifier_evidence(embeddings[:, 1:], thumbnails[:, 1:])
        # Node 0 is the current position, and a search runs only while the goal is elsewhere.
        state = functional.pad(state[:, 1:], (1, 0), value=IMPOSSIBLE_LOG_PROBABILITY)
        return state.log_softmax(dim=1)

    @staticmethod
    def create_pair_features(distances: Tensor, rotations: Tensor) -> Tensor:
        """`Thumbnail.compare`, scaled to about unit variance and stacked on a last axis."""
        return torch.stack([3 * distances, compute_log_distances(distances), 4 * rotations], dim=-1)

    def predict_offset_logits(self, embedding: Tensor, goal: Tensor, features: Tensor) -> Tensor:
        """Logits over the lattice, from two embeddings and their thumbnails' pair `features`."""
        return self.classifier(torch.cat([embedding - goal, embedding * goal, features], dim=-1))

    def calibrate_novelty(self, latents: Tensor) -> None:
        """Fit the novelty test to the training latents, shape (frame_count, latent_size)."""
        embeddings, _ = latents.split(self._latent_sizes, 1)
        norms = self.novelty_whitening.fit(embeddings).norm(dim=1)
        self.novelty_threshold.copy_(NOVELTY_MARGIN * norms.quantile(NOVELTY_QUANTILE))

    def _compute_classifier_evidence(self, embeddings: Tensor, thumbnails: Tensor) -> Tensor:
        """The second axis of each argument holds the current view and the goal."""
        embedding, goal_embedding = embeddings.unbind(dim=1)
        comparison = self.thumbnail.compare(*thumbnails.split(1, dim=1))
        features = self.create_pair_features(*comparison)[:, 0, 0]
        likelihood = self.predict_offset_logits(embedding, goal_embedding, features).softmax(dim=1)
        novelty = (self._compute_novelty(embedding) + self._compute_novelty(goal_embedding)) / 2
        weight = CLASSIFIER_WEIGHT * torch.sigmoid(NOVELTY_SHARPNESS * (1 - novelty[:, None]))
        return weight * (likelihood + OUTLIER_PROBABILITY / self.state_size).log()

    def _compute_novelty(self, embedding: Tensor) -> Tensor:
        return self.novelty_whitening(embedding).norm(dim=1) / self.novelty_threshold
