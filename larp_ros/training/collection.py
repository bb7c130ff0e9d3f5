"""Collects a dataset in a simulator."""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any, NamedTuple, Protocol

import numpy as np

from larp_ros.config.command import Command
from larp_ros.config.metadata import ModelMetadata
from larp_ros.config.properties import Property
from larp_ros.config.rig import Rig
from larp_ros.data.dataset import Dataset, Episode
from larp_ros.data.lattice import create_move_commands, sample_random_walk
from larp_ros.data.preprocessing import Image, create_full_view, preprocess_image
from larp_ros.data.signals import Floats
from larp_ros.tasks.base import Task
from larp_ros.tasks.factory import make_rig_task
from larp_ros.training.part_collection import PartCollector
from larp_ros.training.trainer import ignore_progress
from larp_ros.training.trajectories import TRAJECTORY_LENGTH

SEGMENT_LENGTH = 20
"""Control steps of random commands with one amplitude. It is also a random episode's length."""
LOG_AMPLITUDE_RANGE = (-2, 0.7)
"""Of a segment's noise, in half ranges."""
TERMINAL_STEP_COUNT = 5
"""Control steps that are recorded after termination, to show the terminal state's reward."""
ALTERNATION_LENGTH = 8
"""Moves by the policy, and then as many random ones."""
POSITION_NOISE_STD = 0.3
"""Of each step of a position command, relative to the rate limit."""
SETTLING_SECONDS = 0.8
"""For which a position episode's first command is held before its first frame."""
NEAR_GOAL_PROBABILITY = 0.25
MAX_GOAL_OFFSET = 0.2
"""Such an episode's start keeps up to this fraction of its offset from the goal pose."""
LOW_OVERSHOOT = 0.06
ZERO_OVERSHOOT = 0.2
HIGH_OVERSHOOT = 0.03
"""Fractions of a property's range that are sampled beyond each end, and clipped to it."""


class Policy(Protocol):
    """The part of `Agent` that collection uses."""

    @property
    def metadata(self) -> ModelMetadata: ...
    def reset(self) -> None: ...
    def set_property(self, name: str, value: float) -> None: ...
    def set_goal(self, image: Image, allow_unfamiliar: bool = False) -> None: ...
    def act(self, image: Image) -> Any: ...


type Collect = Callable[[int, Policy | None], Dataset]
"""`Collector.collect`, or a function that calls it."""


class _RawEpisode(NamedTuple):
    commands: Floats
    rewards: Floats | None


class Collector:
    """Runs episodes in the rig's simulator."""

    def __init__(self, rig: Rig, seed: int, renders_parts: bool = False) -> None:
        """With `renders_parts`, each frame is also rendered under domain randomization."""
        assert rig.simulator
        self._rig = rig
        self._sources = [rig.simulator.source]
        self._rng = np.random.default_rng(seed)
        self._task = make_rig_task(rig)
        image, _ = self._task.reset(seed=int(self._rng.integers(2**31, 2**32)))
        view = create_full_view(image, rig.training.image_size)
        self._view = view.replace_fields(may_be_wider=bool(rig.simulator.mjcf))
        self._part_collector = PartCollector(self._task, rig, seed) if renders_parts else None

    def collect(
        self,
        frame_count: int,
        policy: Policy | None,
        advance: Callable[[int], None] = ignore_progress,
    ) -> Dataset:
        """Whole episodes, with up to `frame_count` commands in all.

        The commands are random, unless there is a `policy`. It is given each episode's properties.
        """
        rig, rng, task = self._rig, self._rng, self._task
        if rig.command.is_discrete:
            run_episode = _run_discrete_episode
            length = TRAJECTORY_LENGTH
        else:
            run_episode = _run_continuous_episode
            settings = rig.training
            length = (
                settings.planned_episode_length if policy else settings.episode or SEGMENT_LENGTH
            )
        frames: list[Image] = []

        def add_frame(image: Image) -> None:
            frames.append(preprocess_image(self._view, image))
            if self._part_collector:
                self._part_collector.add_frame()

        episodes = []
        remaining_count = frame_count
        while remaining_count >= length:
            values = {name: _sample_value(each, rng) for name, each in rig.properties.items()}
            task.set_properties(**values)
            if policy:
                policy.reset()
                for name, trained in policy.metadata.properties.items():
                    policy.set_property(name, trained.clip(values.get(name, trained.default)))
            start = len(frames)
            commands, rewards = run_episode(task, rig, rng, length, policy, add_frame)
            indices = range(start, len(frames))
            times = rig.period * np.arange(len(indices))
            labels = np.array(list(values.values()))
            command_times = times[: len(commands)]
            episodes.append(Episode(indices, times, commands, command_times, labels, rewards))
            remaining_count -= len(commands)
            advance(len(commands))
        parts = self._part_collector.create_dataset() if self._part_collector else None
        return Dataset(
            [self._view], np.stack(frames), episodes, rig.properties, self._sources, parts=parts
        )

    def close(self) -> None:
        self._task.close()


def collect_dataset(
    rig: Rig,
    seed: int,
    advance: Callable[[int], None],
    policy: Policy | None = None,
    renders_parts: bool = False,
) -> Dataset:
    """`training.frames` frames from a new `Collector`."""
    with closing(Collector(rig, seed, renders_parts)) as collector:
        return collector.collect(rig.training.frames, policy, advance)


def _sample_value(bounds: Property, rng: np.random.Generator) -> float:
    """Log-uniform or uniform with equal probability, with extra mass at both ends."""
    overshoot = LOW_OVERSHOOT if bounds.is_logarithmic else ZERO_OVERSHOOT
    fraction = float(np.clip(rng.uniform(-overshoot, 1 + HIGH_OVERSHOOT), 0, 1))
    if rng.random() < 0.5:
        return bounds.denormalize(fraction)
    return bounds.low + fraction * (bounds.high - bounds.low)


def _sample_commands(limits: Command, rng: np.random.Generator) -> Iterator[Floats]:
    """White noise in segments, each with its own offset and amplitude."""
    low = np.array(limits.low)
    high = np.array(limits.high)
    while True:
        noise = rng.normal(size=(SEGMENT_LENGTH, len(low))) + rng.normal(size=len(low)) / 2
        normalized = np.clip(noise * np.exp(rng.uniform(*LOG_AMPLITUDE_RANGE)), -1, 1)
        commands = low + (high - low) * (normalized + 1) / 2
        yield from commands.round() if limits.integer else commands


def _sample_positions(limits: Command, period: float, rng: np.random.Generator) -> Iterator[Floats]:
    """Noisy moves between random waypoints, at up to about the rate limit."""
    max_steps = period * np.array(limits.max_rates)
    position = rng.uniform(limits.low, limits.high)
    while True:
        waypoint = rng.uniform(limits.low, limits.high)
        speeds = max_steps * rng.uniform(0, 1.2, len(max_steps))
        for _ in range(rng.integers(2, SEGMENT_LENGTH)):
            yield position
            step = np.clip(waypoint - position, -speeds, speeds)
            step += rng.normal(0, POSITION_NOISE_STD * max_steps)
            position = np.clip(position + step, limits.low, limits.high)


def _run_continuous_episode(
    task: Task,
    rig: Rig,
    rng: np.random.Generator,
    length: int,
    policy: Policy | None,
    add_frame: Callable[[Image], None],
) -> _RawEpisode:
    limits = rig.command
    options = None
    is_randomized = rig.training.get_encoder_entry("continuous").is_randomized
    if is_randomized and rng.random() < NEAR_GOAL_PROBABILITY:
        options = {"goal_fraction": 1 - MAX_GOAL_OFFSET * rng.random()}
    image, info = task.reset(options=options)
    has_goal = (
        "goal" in info and rig.training.get_cost_entry("continuous", rig.training.cost).uses_goal
    )
    if policy and has_goal and policy.metadata.uses_goal:
        policy.set_goal(info["goal"], allow_unfamiliar=True)
    random_commands = _sample_commands(limits, rng)
    if limits.is_positional and not policy:
        random_commands = _sample_positions(limits, rig.period, rng)
        first_command = next(random_commands)
        for _ in range(round(SETTLING_SECONDS * rig.rate)):
            image = task.step(first_command)[0]
        random_commands = chain([first_command], random_commands)
    commands: list[Floats] = []
    rewards = []
    while len(commands) < length:
        add_frame(image)
        commands.append(policy.act(image) if policy else next(random_commands))
        image, reward, is_terminated, *_ = task.step(commands[-1])
        if is_terminated:
            length = min(length, len(commands) + TERMINAL_STEP_COUNT)
        rewards.append(reward)
    return _RawEpisode(np.array(commands, float), None if has_goal else np.array(rewards))


def _run_discrete_episode(
    task: Task,
    rig: Rig,
    rng: np.random.Generator,
    length: int,
    policy: Policy | None,
    add_frame: Callable[[Image], None],
) -> _RawEpisode:
    """The rewards reveal the goal's position, so they are not recorded."""
    motor_count = rig.command.motor_count
    random_moves = iter(list(islice(sample_random_walk(motor_count, rng), length)))
    image, info = task.reset()
    add_frame(image)
    moves: list[int] = []
    if policy:
        policy.set_goal(info["goal"])
    for step in range(length):
        if policy and step % (2 * ALTERNATION_LENGTH) < ALTERNATION_LENGTH:
            moves.append(policy.act(image))
        else:
            moves.append(next(random_moves))
            if policy:
                policy.reset()  # Its odometry misses this move.
        image = task.step(moves[-1])[0]
        add_frame(image)
    return _RawEpisode(create_move_commands(motor_count)[moves].astype(float), None)
