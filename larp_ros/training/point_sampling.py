"""Selects rows that cover a set of points."""

import torch
from torch import Tensor


def select_farthest_indices(points: Tensor, count: int) -> list[int]:
    """Farthest-point sampling of the rows of `points`, from the first."""
    distances = torch.full((len(points),), torch.inf)
    indices = []
    for _ in range(count):
        indices.append(int(distances.argmax()))
        distances = distances.minimum(torch.cdist(points, points[indices[-1], None])[:, 0])
    return indices


def select_diverse_rows(pool: Tensor, count: int, random_count: int = 1) -> Tensor:
    """The first `random_count` rows of a shuffled `pool`, and the rest as in k-means++."""
    indices = list(range(random_count))
    while len(indices) < count:
        distances = torch.cdist(pool, pool[indices]).amin(dim=1).square()
        indices.append(int(torch.multinomial(distances.clamp(min=1e-9), 1)))
    return pool[indices]
