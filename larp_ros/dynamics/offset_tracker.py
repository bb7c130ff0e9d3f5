"""A learned filter over the goal's offset, whose inputs hold for any kind of object."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from larp_ros.encoders.photometry import THUMBNAIL_SIZE
from larp_ros.encoders.thumbnail import Thumbnail

DISTANCE_COUNT = 4
"""Pair features that are log distances. One more follows them: the signed in-plane rotation."""
FEATURE_SIZE = DISTANCE_COUNT + 1
HIDDEN_SIZE = 64
CHANGE_GAIN = 3
"""Gives the change of the features in one move about unit variance."""
INITIAL_RETENTION_LOGIT = 2


def compute_log_distances(distances: Tensor) -> Tensor:
    """Distances between unit vectors, on a log scale with about unit variance."""
    return 2 * (distances + 0.03).log() + 2


class OffsetTracker(nn.Module):
    """Sees only distances between thumbnails: to the goal, and across the last move.

    One distance says little about the offset. Its change in a known move, relative to how much
    that move changed the image, shows whether the move went towards the goal.
    """

    def __init__(self, thumbnail: Thumbnail, node_count: int, move_count: int) -> None:
        super().__init__()
        self.thumbnail = thumbnail
        self.initial_head = nn.Sequential(
            nn.Linear(FEATURE_SIZE, HIDDEN_SIZE), nn.SiLU(), nn.Linear(HIDDEN_SIZE, node_count)
        )
        self.update_head = nn.Sequential(
            nn.Linear(3 * FEATURE_SIZE + move_count, HIDDEN_SIZE),
            nn.SiLU(),
            nn.Linear(HIDDEN_SIZE, 2 * HIDDEN_SIZE),
            nn.SiLU(),
            nn.Linear(2 * HIDDEN_SIZE, 1 + node_count),
        )

    def compute_pair_features(self, thumbnails: Tensor) -> Tensor:
        """Map `thumbnails`, shape (batch, n, size), to the shape (batch, n, n, FEATURE_SIZE).

        The distances are between the pixels, the edges, and the edges' column and row profiles.
        Tilting the camera leaves the column profile nearly unchanged, and turning the row profile.
        """
        grids = thumbnails.unflatten(2, (-1, THUMBNAIL_SIZE, THUMBNAIL_SIZE))
        x_gradients, y_gradients = self.thumbnail.compute_gradients(grids)
        edges = (x_gradients.square() + y_gradients.square()).sqrt()
        features = []
        for descriptor in (grids, edges, edges.sum(dim=3), edges.sum(dim=4)):
            vectors = functional.normalize(descriptor.flatten(2), dim=2)
            features.append(compute_log_distances((2 - 2 * vectors @ vectors.mT).relu().sqrt()))
        rotations = self.thumbnail.compare(thumbnails, thumbnails)[1]
        return torch.stack([*features, 4 * rotations], dim=3)

    def predict_update(
        self, features: Tensor, previous_features: Tensor, move_features: Tensor, move: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The exponent of the belief so far, and the log evidence to add to it.

        Args:
            features: Of the view after the move and the goal.
            previous_features: Of the view before the move and the goal.
            move_features: Of the views before and after the move.
            move: One-hot.
        """
        changes = CHANGE_GAIN * (features - previous_features)
        outputs = self.update_head(torch.cat([features, changes, move_features, 2 * move], dim=-1))
        return (outputs[..., :1] + INITIAL_RETENTION_LOGIT).sigmoid(), outputs[..., 1:]
