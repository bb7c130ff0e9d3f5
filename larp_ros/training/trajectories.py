"""A dataset of discrete moves, as trajectories with odometry."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from larp_ros.config.base import LarpError
from larp_ros.config.lattice import Axis
from larp_ros.data.dataset import Dataset, Episode
from larp_ros.data.lattice import Lattice
from larp_ros.encoders.thumbnail import Thumbnail
from larp_ros.training.sampler import HELD_OUT_STRIDE

TRAJECTORY_LENGTH = 64
"""Moves. If a move slips, it corrupts the odometry of only one trajectory."""
MIN_TRAJECTORY_COUNT = 4
MAX_NODE_COUNT = 4096
TYPICAL_CHANGE_QUANTILE = 0.7
RECORDED_MATCH_FRACTION = 0.25
SIMULATED_MATCH_FRACTION = 0.01
"""Two images match within this fraction of one move's typical change. A simulator has no noise."""
MIN_RETURN_FRACTION = 0.8
"""An axis wraps if some number of its moves restores the image at least this often."""


class Sequences(NamedTuple):
    frame_indices: Tensor
    """Shape (count, move_count + 1)."""
    commands: Tensor
    """Between the frames, shape (count, move_count, axis_count)."""
    positions: Tensor
    """Of the frames, in moves from the start of their trajectory."""


class DiscreteTrajectories:
    """Each tensor has one row per trajectory, and one column per move or per state.

    A state is the last frame before a move, so there is one more state than there are moves.
    """

    def __init__(self, dataset: Dataset) -> None:
        trajectories = [each for episode in dataset.episodes for each in _split_episode(episode)]
        if len(trajectories) < MIN_TRAJECTORY_COUNT:
            raise LarpError(
                f"the data has {len(trajectories)} sequence(s) of {TRAJECTORY_LENGTH} single steps "
                f"with a frame between each two, and training needs {MIN_TRAJECTORY_COUNT}; record "
                "for longer"
            )
        self.frames = torch.from_numpy(dataset.frames)
        self.frame_indices = torch.tensor(np.stack([indices for indices, _ in trajectories]))
        self.commands = torch.tensor(np.stack([commands for _, commands in trajectories]))
        self.all_frame_indices = self.frame_indices
        """Also those of the trajectories that `hold_out` removes."""
        is_match = self._match_states(dataset)
        self.has_moved = ~is_match.diagonal(1, 1, 2)
        """Whether each move changed the image. If not, it hit a limit or an obstacle."""
        displacements = (self.commands * self.has_moved[..., None]).long()
        self.positions = torch.nn.functional.pad(displacements, (0, 0, 1, 0)).cumsum(dim=1)
        offsets = self.positions[:, None] - self.positions[:, :, None]
        self.axes = [_infer_axis(offsets, is_match, index) for index in range(offsets.shape[-1])]
        node_count = math.prod(axis.size for axis in self.axes)
        if node_count > MAX_NODE_COUNT:
            raise LarpError(
                f"the mechanism has {node_count} offsets, over the maximum {MAX_NODE_COUNT}; make "
                "its steps larger"
            )
        self.lattice = Lattice(self.axes)

    def hold_out(self) -> None:
        """Move one trajectory in `HELD_OUT_STRIDE` out of training, into `held_out_moves`."""
        is_held_out = torch.arange(len(self.frame_indices)) % HELD_OUT_STRIDE == 1
        mask = self.has_moved & is_held_out[:, None]
        pairs = [self.frame_indices[:, :-1][mask], self.frame_indices[:, 1:][mask]]
        self.held_out_moves = (torch.stack(pairs, dim=1), self.commands[mask])
        """The frame indices before and after each move, shape (count, 2), and its command."""
        self.frame_indices = self.frame_indices[~is_held_out]
        self.commands = self.commands[~is_held_out]
        self.has_moved = self.has_moved[~is_held_out]
        self.positions = self.positions[~is_held_out]

    def sample_sequences(self, count: int, move_count: int, group_size: int = 1) -> Sequences:
        """Random subsequences. Each `group_size` consecutive ones are from one trajectory."""
        rows = torch.randint(len(self.frame_indices), (count // group_size, 1))
        rows = rows.repeat_interleave(group_size, dim=0)
        starts = torch.randint(TRAJECTORY_LENGTH - move_count + 1, (count, 1))
        columns = starts + torch.arange(move_count + 1)
        return Sequences(
            self.frame_indices[rows, columns],
            self.commands[rows, columns[:, :-1]],
            self.positions[rows, columns],
        )

    def compute_pair_nodes(self, positions: Tensor) -> Tensor:
        """Of `positions`, shape (count, n, axis_count): each pair's offset, as a node."""
        offsets = positions[:, None] - positions[:, :, None]
        return torch.from_numpy(self.lattice.to_index(offsets.cpu().numpy())).to(offsets.device)

    def _match_states(self, dataset: Dataset) -> Tensor:
        """Whether each two states of a trajectory show the same image."""
        thumbnail = Thumbnail(dataset.view)
        thumbnails = (thumbnail(self.frames[indices]).double() for indices in self.frame_indices)
        distances = torch.stack([torch.cdist(each, each).float() for each in thumbnails])
        changes = distances.diagonal(1, 1, 2)
        typical_changes = []
        for motor, is_used in enumerate((self.commands != 0).unbind(dim=2), 1):
            if not is_used.any():
                raise LarpError(f"the data never steps motor {motor}; record with --arm")
            typical_changes.append(changes[is_used].quantile(TYPICAL_CHANGE_QUANTILE))
        fraction = RECORDED_MATCH_FRACTION if dataset.is_recorded else SIMULATED_MATCH_FRACTION
        return distances <= min(typical_changes) * fraction


def _split_episode(episode: Episode) -> list[tuple[np.ndarray, np.ndarray]]:
    """The frame indices and the commands of each complete trajectory."""
    is_move = episode.commands.any(axis=1)
    commands = episode.commands[is_move].astype(np.float32)
    times = [*episode.command_times[is_move], np.inf]
    states = np.searchsorted(episode.frame_times, times, side="right") - 1
    is_single_step = (np.abs(commands).sum(axis=1) == 1) & (np.abs(commands).max(axis=1) == 1)
    is_valid = is_single_step & (np.diff(states) > 0) & (states[:-1] >= 0)
    trajectories = []
    start = 0
    while (stop := start + TRAJECTORY_LENGTH) <= len(commands):
        if is_valid[start:stop].all():
            frame_indices = episode.frame_indices.start + states[start : stop + 1]
            trajectories.append((frame_indices, commands[start:stop]))
            start = stop
        else:
            start += 1
    return trajectories


def _infer_axis(offsets: Tensor, is_match: Tensor, index: int) -> Axis:
    distances = offsets[..., index].abs()
    if not distances.any():
        raise LarpError(f"steps of motor {index + 1} never change the image")
    is_on_axis = offsets.abs().sum(dim=-1) == distances
    match_counts = torch.bincount(distances[is_on_axis], is_match[is_on_axis].float())
    fractions = match_counts / torch.bincount(distances[is_on_axis])
    for distance, fraction in enumerate(fractions):
        if distance > 1 and fraction > MIN_RETURN_FRACTION:
            return Axis(size=distance, wraps=True)
    return Axis(size=2 * int(distances.max()) + 1, wraps=False)
