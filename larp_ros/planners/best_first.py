"""Best-first search for discrete actions (algorithm 1 of the LARP paper)."""

import heapq

import numpy as np

from larp_ros.config.command import Command
from larp_ros.config.component_settings import SamplingSettings
from larp_ros.data.lattice import Lattice, find_move
from larp_ros.data.signals import Floats
from larp_ros.data.state import Context, SearchState, pack
from larp_ros.planners.base import DiscretePlanner, PlanningModel, sort_finite_costs

EXPANSION_BATCH_SIZE = 16
"""Nodes whose children are predicted in one network call."""
ROOT = 0
"""Lattice index of the current position."""

PositionKey = tuple[int, ...]
"""A position relative to the start of the episode, wrapped on each cyclic axis."""


class BestFirst(DiscretePlanner):
    """Expands the lowest-cost nodes, and returns a shortest path to the best one.

    A node is a lattice index, which is an offset from the current position. Across calls, the
    planner records the moves tried at each position, to avoid cycles, and each collision, to route
    around obstacles.
    """

    def __init__(self, model: PlanningModel, settings: SamplingSettings, limits: Command) -> None:
        super().__init__(model, settings, limits)
        self._lattice = Lattice(model.metadata.axes)
        self._neighbors: list[list[int]] = self._lattice.neighbors.tolist()
        self.scores: Floats = np.zeros(0)
        """Each node's path cost plus terminal value in the last search; infinite if not reached."""
        self.reset()

    def reset(self) -> None:
        self._tried_moves: set[tuple[PositionKey, int]] = set()
        self._obstacles: set[PositionKey] = set()
        self._travel_limits: set[tuple[int, int, int]] = set()
        """An axis, a direction along it (1 or -1), and the last reachable coordinate that way."""

    def plan(self, state: SearchState, context: Context[Floats]) -> Floats | None:
        position = state.position
        last_move = find_move(state.previous_action)
        if last_move is None:  # A new search has its own origin.
            self.reset()
        else:
            self._tried_moves.add((self._create_key(state.previous_position), last_move))
            if (state.previous_position == position).all():
                self._record_collision(position, last_move)
        closed_nodes, first_moves = self._compute_constraints(position)
        self.scores = self._score_nodes(state.model_state, pack(context), closed_nodes, first_moves)
        ranked_nodes = sort_finite_costs(self.scores)
        if not len(ranked_nodes):
            return None
        moves = self._find_path(ranked_nodes[0], closed_nodes, first_moves, last_move)
        return self.moves[moves]

    def _record_collision(self, position: Floats, move: int) -> None:
        """Two adjacent obstacles across a non-cyclic axis are treated as its travel limit."""
        axis = move // 2
        obstacle = position + self.moves[move]
        self._obstacles.add(self._create_key(obstacle))
        lateral_keys = {
            self._create_key(obstacle + command) for command in self.moves if not command[axis]
        }
        if lateral_keys & self._obstacles and not self.model.metadata.axes[axis].wraps:
            direction = int(self.moves[move, axis])
            self._travel_limits.add((axis, direction, int(position[axis])))

    def _create_key(self, position: Floats) -> PositionKey:
        return tuple(self._lattice.wrap_offsets(position.astype(np.intp)).tolist())

    def _compute_constraints(self, position: Floats) -> tuple[set[int], list[int]]:
        """Return the nodes that no path may enter, and the moves that a path may start with."""
        lattice = self._lattice
        key = self._create_key(position)
        obstacles = np.array(list(self._obstacles), np.intp).reshape(-1, len(key))
        closed_nodes = {ROOT, lattice.node_count, *lattice.to_index(obstacles - key).tolist()}
        for axis, direction, limit in self._travel_limits:
            is_beyond_limit = direction * (key[axis] + lattice.offsets[:, axis] - limit) > 0
            closed_nodes.update(np.flatnonzero(is_beyond_limit).tolist())
        free_moves = [
            move for move, node in enumerate(self._neighbors[ROOT]) if node not in closed_nodes
        ]
        if not free_moves:
            # The obstacles may have been removed since they were recorded.
            self.reset()
            return self._compute_constraints(position)
        untried_moves = [move for move in free_moves if (key, move) not in self._tried_moves]
        return closed_nodes, untried_moves or free_moves

    def _score_nodes(
        self, state: Floats, context: Floats, closed_nodes: set[int], first_moves: list[int]
    ) -> Floats:
        """Expand up to `settings.samples` nodes, and return the new `scores`.

        The transposition table is keyed by node. Moves commute except at limits and obstacles,
        and those cannot hide a path: a known obstacle is never entered, so it has no children.
        """
        node_count = self._lattice.node_count
        visited_nodes = set(closed_nodes)
        frontier = [(0.0, ROOT)]
        states = np.empty((node_count, len(state)), np.float32)
        states[ROOT] = state
        path_costs = np.zeros(node_count)
        scores = np.full(node_count, np.inf)
        remaining_count = self.settings.samples
        while frontier and remaining_count:
            batch_size = min(EXPANSION_BATCH_SIZE, len(frontier), remaining_count)
            remaining_count -= batch_size
            # A flat list of (parent, move, child) converts to an array faster than tuples do.
            edges: list[int] = []
            for _ in range(batch_size):
                _, parent = heapq.heappop(frontier)
                for move, child in enumerate(self._neighbors[parent]):
                    if child not in visited_nodes and (parent != ROOT or move in first_moves):
                        visited_nodes.add(child)
                        edges += (parent, move, child)
            if not edges:
                continue
            parents, moves, children = np.array(edges).reshape(-1, 3).T
            rollout = self.model.rollout(states[parents], self.moves[moves][None], context)
            states[children] = rollout.states[0]
            path_costs[children] = path_costs[parents] + rollout.costs[0]
            child_scores = path_costs[children] + rollout.terminal_values
            scores[children] = child_scores
            for entry in zip(child_scores.tolist(), children.tolist(), strict=True):
                heapq.heappush(frontier, entry)
        return scores

    def _find_path(
        self, target: int, closed_nodes: set[int], first_moves: list[int], last_move: int | None
    ) -> list[int]:
        """Return the moves of a shortest path to `target`, through the lowest-scoring nodes.

        Once an obstacle is known, the path repeats its last move where possible, since a line
        that has been free tends to stay free.
        """
        start_nodes = {self._neighbors[ROOT][move] for move in first_moves}
        # Breadth-first search from the target: `levels[n]` holds the nodes at distance n.
        levels = [{target}]
        visited_nodes = closed_nodes | {target}
        while not levels[-1] & start_nodes:
            adjacent_nodes = {neighbor for node in levels[-1] for neighbor in self._neighbors[node]}
            levels.append(adjacent_nodes - visited_nodes)
            visited_nodes |= levels[-1]
        levels[-1] &= start_nodes
        node = ROOT
        moves = []
        for level in reversed(levels):
            neighbors = self._neighbors[node]
            if last_move is None or neighbors[last_move] not in level or not self._obstacles:
                best_node = min(level.intersection(neighbors), key=self.scores.__getitem__)
                last_move = neighbors.index(best_node)
            node = neighbors[last_move]
            moves.append(last_move)
        return moves
