"""The part of /sim that depends on the action space: applying commands and scoring episodes."""

import time
from abc import ABC, abstractmethod
from collections import deque

import numpy as np
from sensor_msgs.msg import Image
from std_msgs.msg import Bool, Float64, Header

from larp_ros.config.nodes import MAX_DELAY
from larp_ros.config.rig import Rig
from larp_ros.data.lattice import find_move
from larp_ros.data.signals import CommandLog, Floats
from larp_ros.msg import Score
from larp_ros.nodes.base import RELIABLE_QOS, LarpNode
from larp_ros.nodes.debug_topics import create_image_message
from larp_ros.tasks.base import Task
from larp_ros.tasks.scoring import EpisodeScore
from larp_ros.tasks.viewpoints import MOVE_BUDGET_FACTOR

CAMERA_FRAME_ID = "camera"
MAX_CATCH_UP_PERIODS = 10
"""The longest stall that is simulated afterwards, in periods. A longer one is skipped."""


class TaskDriver(ABC):
    """Steps a task with the received commands, and publishes the episode's goal and score.

    Times are seconds on the monotonic clock.
    """

    def __init__(self, node: LarpNode, rig: Rig, task: Task) -> None:
        self._rig = rig
        self._task = task
        self.delay = 0.0
        """Seconds from a command's arrival until it takes effect."""
        self._pause_periods = 0
        self._reward_publisher = node.create_publisher(Float64, "reward", RELIABLE_QOS)
        self._goal_publisher = node.create_publisher(Image, "goal", RELIABLE_QOS)
        self._score_publisher = node.create_publisher(Score, "score", RELIABLE_QOS)

    @property
    def is_paused(self) -> bool:
        return self._pause_periods > 0

    def reset(self, seed: int, pause_periods: int) -> None:
        """Start an episode, whose first step comes after `pause_periods` calls of `advance`."""
        self.seed = seed
        self._pause_periods = pause_periods
        self.image, self.info = self._task.reset(seed=seed)
        self._goal_subscriber_count = 0
        self._start_episode()

    def advance(self, start_time: float) -> None:
        """Simulate the control period that begins at `start_time`."""
        if self.is_paused:
            self._pause_periods -= 1
        else:
            self._step_task(start_time)

    def publish_goal(self) -> None:
        """Only for a new episode or subscriber, so that another node's goal is not overwritten."""
        if "goal" not in self.info:
            return
        subscriber_count = self._goal_publisher.get_subscription_count()
        if subscriber_count > self._goal_subscriber_count:
            header = Header(frame_id=CAMERA_FRAME_ID)
            self._goal_publisher.publish(create_image_message(self.info["goal"], header))
        self._goal_subscriber_count = subscriber_count

    @abstractmethod
    def add_command(self, command: Floats, arrival_time: float) -> None:
        """Queue `command`. One of the wrong length is ignored."""

    @abstractmethod
    def _start_episode(self) -> None: ...

    @abstractmethod
    def _step_task(self, start_time: float) -> None: ...


class ContinuousDriver(TaskDriver):
    """Applies the time-weighted mean command of each period, and accumulates the rewards."""

    def __init__(self, node: LarpNode, rig: Rig, task: Task) -> None:
        super().__init__(node, rig, task)
        log_duration = MAX_DELAY + MAX_CATCH_UP_PERIODS * rig.period
        self._command_log = CommandLog(rig.command.safe_command, log_duration)

    def add_command(self, command: Floats, arrival_time: float) -> None:
        self._command_log.add(arrival_time, command)

    def _start_episode(self) -> None:
        self._score = EpisodeScore(self._rig.rate, self._task.dwell_time)

    def _step_task(self, start_time: float) -> None:
        start_times = np.array([start_time - self.delay])
        action = self._command_log.compute_means(start_times, self._rig.period)
        self.image, reward, _, _, self.info = self._task.step(action)
        score = self._score
        score.add_step(float(reward), self.info["is_success"])
        self._reward_publisher.publish(Float64(data=reward))
        self._score_publisher.publish(
            Score(
                seed=self.seed,
                steps=score.step_count,
                episode_steps=self._task.episode_length,
                total=score.episode_return,
                success=score.success,
                over=score.step_count >= self._task.episode_length,
            )
        )


class DiscreteDriver(TaskDriver):
    """Applies each move once, and scores the declared arrival."""

    def __init__(self, node: LarpNode, rig: Rig, task: Task) -> None:
        super().__init__(node, rig, task)
        self._pending_moves: deque[tuple[float, int]] = deque()
        """The due time and the index of each move."""
        node.create_subscription(Bool, "arrived", self._on_arrived, RELIABLE_QOS)

    def add_command(self, command: Floats, arrival_time: float) -> None:
        """Moves are delayed in wall time even under use_sim_time, so `arrival_time` is unused."""
        if len(command) == self._task.motor_count and not self.is_paused:
            move = find_move(command)
            if move is not None:
                self._pending_moves.append((time.monotonic() + self.delay, move))

    def _start_episode(self) -> None:
        self._pending_moves.clear()
        self._score = Score(seed=self.seed, least_moves=self.info["least_steps"])

    def _step_task(self, start_time: float) -> None:
        score = self._score
        while self._pending_moves and self._pending_moves[0][0] <= time.monotonic():
            _, move = self._pending_moves.popleft()
            self.image, _, _, _, self.info = self._task.step(move)
            score.moves += 1
        score.steps += 1
        if score.moves >= MOVE_BUDGET_FACTOR * score.least_moves:
            score.over = True
        self._score_publisher.publish(score)

    def _on_arrived(self, message: Bool) -> None:
        if message.data and not self.is_paused and not self._score.over:
            self._score.success = self.info["is_success"]
            self._score.over = True
