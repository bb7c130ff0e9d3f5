"""The state estimator for discrete actions."""

import math

import numpy as np

from larp_ros.config.nodes import MAX_DELAY
from larp_ros.control.anomaly import BLANK_IMAGE
from larp_ros.control.history import MAX_GAP_PERIODS
from larp_ros.control.state_estimator import StateEstimator
from larp_ros.data.lattice import Lattice, find_move
from larp_ros.data.signals import Floats
from larp_ros.data.state import Context, SearchState
from larp_ros.export.runtime import EncoderOutput, RuntimeModel


class DiscreteStateEstimator(StateEstimator[SearchState]):
    """Tracks the model's state and the odometry, from images that show each move complete."""

    def __init__(
        self, model: RuntimeModel, delay: float | None = None, settling_time: float = 0.0
    ) -> None:
        super().__init__(model, delay, settling_time)
        self._model = model
        self._settling_time = settling_time
        self._max_move_count = Lattice(model.metadata.axes).node_count
        self._search_count = 0
        self._move_count = 0
        self._pending_moves: list[Floats] = []
        self._move_time = -math.inf
        self._frame_time = -math.inf
        self._goal_latent: Floats = np.zeros(0)
        self._settled_latent: Floats = np.zeros(0)

    @property
    def latest_time(self) -> float:
        return self._frame_time if self._search_count else -math.inf

    @property
    def reset_count(self) -> int:
        return self._search_count

    @property
    def is_settled(self) -> bool:
        return not self._pending_moves

    @property
    def should_hold(self) -> bool:
        return self.has_arrived or not self.is_settled

    def add_command(self, time: float, command: Floats) -> None:
        if find_move(command) is not None:
            self._pending_moves.append(command)
            self._move_time = time

    def add_observation(self, time: float, output: EncoderOutput, context: Context[Floats]) -> None:
        super().add_observation(time, output, context)
        if self._move_time > time + MAX_DELAY:  # The clock has jumped back.
            self._move_time = time
        if time - self._frame_time > MAX_GAP_PERIODS * self._model.metadata.period:
            self.clear_observations()  # The rig may have been moved, or the simulator reset.
        self._frame_time = time
        if time - self._move_time > self._settling_time:
            self._add_settled_latent(output.latent, context.goal_latent)

    def clear_observations(self) -> None:
        """A new search starts at the next settled image."""
        self._goal_latent = np.zeros(0)

    def estimate_state(self, time: float) -> SearchState:
        return self._state

    def detect_fault(self) -> str:
        if math.isinf(self.encoder_output.anomaly_score):
            return BLANK_IMAGE
        if self.has_arrived or self._move_count < self._max_move_count:
            return ""
        return (
            f"the goal was not found in {self._move_count} moves: it shows another object or other "
            "lighting, a motor is off, or command.settle is too short"
        )

    def _add_settled_latent(self, latent: Floats, goal_latent: Floats) -> None:
        moves = self._pending_moves
        self._pending_moves = []
        if not np.array_equal(goal_latent, self._goal_latent):
            self._start_search(latent, goal_latent)
        elif len(moves) == 1:
            self._apply_move(moves[0], latent)
        elif moves or not self._is_same_node(latent, self._settled_latent):  # Odometry is lost.
            self._start_search(latent, goal_latent)
        self._settled_latent = latent
        self.has_arrived = self._is_same_node(latent, goal_latent)

    def _start_search(self, latent: Floats, goal_latent: Floats) -> None:
        self._goal_latent = goal_latent
        self._search_count += 1
        self._move_count = 0
        origin = np.zeros(self._model.metadata.command.motor_count, np.float32)
        model_state = self._model.initialize_state(latent, goal_latent)
        self._state = SearchState(model_state, origin, origin, origin)

    def _apply_move(self, command: Floats, latent: Floats) -> None:
        """A move that leaves the image unchanged has hit a limit or an obstacle."""
        self._move_count += 1
        model_state = self._state.model_state
        position = self._state.position
        if not self._is_same_node(latent, self._settled_latent):
            position = position + command
            states = self._model.predict_states(model_state, command[None, None], self._goal_latent)
            model_state = self._model.correct_state(
                states[0, 0], latent, self._goal_latent, self._settled_latent, command
            )
        self._state = SearchState(model_state, position, self._state.position, command)

    def _is_same_node(self, latent: Floats, other: Floats) -> bool:
        return bool(np.linalg.norm(latent - other) <= self._model.metadata.match_threshold)
