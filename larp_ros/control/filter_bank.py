"""A Gaussian sum filter: a weighted bank of nonlinear Kalman filters, updated as one batch."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from larp_ros.data.signals import Floats

DEGREES_OF_FREEDOM = 4
"""Of the Student's t likelihood, under which a disturbance or a bad frame counts little."""
MIN_LOG_WEIGHT = -30.0
JITTER = 1e-10


class FilterBank:
    def __init__(self, means: Floats, covariances: Floats, log_weights: Floats) -> None:
        """The shapes are (count, size), (count, size, size) and (count,)."""
        self.means = means
        self.covariances = covariances
        self.log_weights = log_weights - log_weights.max()

    @property
    def best_index(self) -> int:
        return int(self.log_weights.argmax())

    def predict(self, transition: Callable[[Floats], Floats]) -> None:
        """Propagate by central differences. `transition` maps rows, shape (rows, size), alike."""
        count, size = self.means.shape
        roots = np.linalg.cholesky(self.covariances + JITTER * np.eye(size)).mT
        points = self.means[:, None] + np.concatenate([0 * roots[:, :1], roots, -roots], axis=1)
        results = transition(points.reshape(-1, size)).reshape(count, -1, size)
        centers, above, below = results[:, :1], results[:, 1 : size + 1], results[:, size + 1 :]
        slopes = (above - below) / 2
        curvatures = above + below - 2 * centers
        self.means = centers[:, 0]
        self.covariances = slopes.mT @ slopes + curvatures.mT @ curvatures / 2

    def correct(self, indices: NDArray[np.intp], values: Floats, variances: Floats) -> Floats:
        """Measure the entries `indices`. Returns each filter's normalized squared innovation."""
        cross = self.covariances[:, indices]
        expected = cross[:, :, indices] + variances * np.eye(len(indices))
        innovations = values - self.means[:, indices]
        inverse = np.linalg.inv(expected)
        distances = np.einsum("ki,kij,kj->k", innovations, inverse, innovations)
        total = DEGREES_OF_FREEDOM + len(indices)
        self.log_weights = self.log_weights - np.linalg.slogdet(expected).logabsdet / 2
        self.log_weights -= total / 2 * np.log1p(distances / DEGREES_OF_FREEDOM)
        self.log_weights = np.maximum(self.log_weights - self.log_weights.max(), MIN_LOG_WEIGHT)
        gains = (inverse @ cross).mT
        self.means = self.means + (gains @ innovations[..., None])[..., 0]
        self.covariances = self.covariances - gains @ cross
        return distances / len(indices)

    @contextmanager
    def freeze_entries(self, indices: NDArray[np.intp]) -> Iterator[None]:
        """Within the context, measurements change neither those entries nor the weights."""
        block = (slice(None), *np.ix_(indices, indices))
        saved = self.means[:, indices], self.covariances[block], self.log_weights
        yield
        self.means[:, indices], self.covariances[block], self.log_weights = saved

    def add_jump(self, index: int, deviation: float, log_weight: float) -> None:
        """Replace the least likely filter by the best, after a sudden change of entry `index`."""
        worst = int(self.log_weights.argmin())
        if self.log_weights[worst] < log_weight:
            self.means[worst] = self.means[self.best_index]
            self.covariances[worst] = self.covariances[self.best_index]
            self.covariances[worst, index, index] += deviation**2
            self.log_weights[worst] = log_weight

    def compute_moments(self) -> tuple[Floats, Floats]:
        """The mixture's mean and each entry's variance."""
        weights = np.exp(self.log_weights)
        weights /= weights.sum()
        mean = weights @ self.means
        variances = self.covariances.diagonal(axis1=1, axis2=2) + np.square(self.means - mean)
        return mean, weights @ variances
