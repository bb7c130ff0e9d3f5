"""The positions that discrete moves can reach, as offsets from the current one.

Move 2k is one step up axis k, and move 2k + 1 is one step down.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from larp_ros.config.lattice import Axis
from larp_ros.data.signals import Floats

Integers = NDArray[np.intp]
REVERSAL_PROBABILITY = 0.2
"""Of the first axis in a random walk. It is low, so that the walk covers full turns."""
MAX_RUN_LENGTH = 6


def create_move_commands(axis_count: int) -> Integers:
    """The command of each move, shape (2 * axis_count, axis_count)."""
    return np.kron(np.eye(axis_count, dtype=np.intp), [[1], [-1]]).astype(np.intp)


def find_move(command: Floats | Integers) -> int | None:
    """The index of the move that `command` makes, or None for a command near zero."""
    axis = int(np.abs(command).argmax())
    return 2 * axis + int(command[axis] < 0) if abs(command[axis]) > 0.5 else None


def sample_random_walk(axis_count: int, rng: np.random.Generator) -> Iterator[int]:
    """Yields random moves without end, each repeated up to `MAX_RUN_LENGTH` times."""
    first_axis_move = int(rng.integers(2))
    while True:
        axis = int(rng.integers(axis_count))
        if axis == 0 and rng.random() < REVERSAL_PROBABILITY:
            first_axis_move = 1 - first_axis_move
        move = 2 * axis + int(rng.integers(2)) if axis else first_axis_move
        yield from [move] * int(rng.integers(1, MAX_RUN_LENGTH + 1))


class Lattice:
    """Node 0 is the current position. The index `node_count` stands for any offset out of range."""

    def __init__(self, axes: Sequence[Axis]) -> None:
        self._sizes = np.array([axis.size for axis in axes])
        self._wraps = np.array([axis.wraps for axis in axes])
        self.node_count = int(self._sizes.prod())
        coordinates = np.indices(tuple(self._sizes)).reshape(len(axes), -1).T
        self.offsets = self._wrap_all_axes(coordinates)
        """Shape (node_count, axis_count)."""
        self.neighbors = self.to_index(self.offsets[:, None] + create_move_commands(len(axes)))
        """The node that each move leads to, shape (node_count, move_count)."""

    def wrap_offsets(self, offsets: Integers) -> Integers:
        """The equivalent offsets of least magnitude along each axis that wraps."""
        return np.where(self._wraps, self._wrap_all_axes(offsets), offsets)

    def to_index(self, offsets: Integers) -> Integers:
        """Map offsets, shape (..., axis_count), to node indices, shape (...)."""
        is_in_range = (self._wraps | (np.abs(offsets) <= self._sizes // 2)).all(axis=-1)
        coordinates = tuple(np.moveaxis(offsets, -1, 0))
        indices = np.ravel_multi_index(coordinates, self._sizes.tolist(), mode="wrap")
        return np.where(is_in_range, indices, self.node_count)

    def compute_reachable_fraction(self) -> Floats:
        """For each node, the fraction of start positions from which it is within the limits."""
        fractions = 1 - np.abs(self.offsets) / (self._sizes // 2 + 1)
        return np.where(self._wraps, 1, fractions).prod(axis=1)

    def _wrap_all_axes(self, offsets: Integers) -> Integers:
        half_sizes = self._sizes // 2
        return (offsets + half_sizes) % self._sizes - half_sizes
