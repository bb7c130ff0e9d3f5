"""Exploration with the travel guard, on plants whose dynamics the guard is not given."""

import math
from collections import deque

import numpy as np
import pytest

from bench.mock_rig.mechanisms import Arm, Pendulum
from larp_ros.config.rig import Rig
from larp_ros.control.exploration import ContinuousExploration
from larp_ros.control.travel_guard import TravelGuard

TIME_STEP = 0.005


class Slider:
    """One joint: `gain` times the command is its acceleration, or its servo's target."""

    limit = [1.0]

    def __init__(self, gain, damping=0.0, interface="effort"):
        self.gain = gain
        self.damping = damping
        self.interface = interface
        self.position = [0.2]
        self.velocity = [0.0]

    def step(self, command, duration):
        drive = self.gain * command[0]
        if self.interface == "velocity":
            drive *= self.damping
        elif self.interface == "position":
            drive = (drive - self.position[0]) * self.damping**2 / 4
        self.velocity[0] += (drive - self.damping * self.velocity[0]) * duration
        self.position[0] += self.velocity[0] * duration


PLANTS = {
    "pendulum": (Pendulum, [(math.pi - 1, math.pi + 1)]),
    "narrow pendulum": (Pendulum, [(math.pi - 0.3, math.pi + 0.5)]),
    "arm": (Arm, [(1, 3), (0, 2.5)]),
    "heavy": (lambda: Slider(1), [(-1, 1)]),
    "frictionless": (lambda: Slider(10), [(-1, 1)]),
    "light and reversed": (lambda: Slider(-60, 0.5), [(-1, 1)]),
    "velocity": (lambda: Slider(3, 20, "velocity"), [(-1, 1)]),
    "position": (lambda: Slider(2, 30, "position"), [(-1, 1)]),
}


def run_exploration(plant, limits, seed, delay, rate=20, duration=60):
    """Return the joint positions at each control step, as fractions of their travel."""
    command = {"topic": "c", "interface": plant.interface, "high": plant.limit}
    command["low"] = [-limit for limit in plant.limit]
    joints = {"limits": {f"joint{index}": limit for index, limit in enumerate(limits)}}
    rig = Rig(rate=rate, camera={"topic": "i"}, command=command, joints=joints)
    exploration = ContinuousExploration(rig, seed)
    guard = TravelGuard(rig)
    rng = np.random.default_rng(seed)
    delayed_commands = deque([[0.0] * len(plant.limit)] * round(delay / TIME_STEP))
    positions = []
    for _ in range(duration * rate):
        positions.append(list(plant.position))
        measured_positions = plant.position + rng.normal(0, 3e-4, len(limits))
        if guard.is_probing:
            exploration.restart()
        action = guard.filter_command(exploration.sample_command(), measured_positions).tolist()
        for _ in range(round(rig.period / TIME_STEP)):
            delayed_commands.append(action)
            plant.step(delayed_commands.popleft(), TIME_STEP)
    low, high = np.array(limits).T
    return (np.array(positions) - low) / (high - low)


@pytest.mark.parametrize("name", PLANTS)
@pytest.mark.parametrize("delay", [0.01, 0.08])
def test_exploration_covers_travel_and_stays_within_limits(name, delay):
    create_plant, limits = PLANTS[name]
    for seed in range(3):
        fractions = run_exploration(create_plant(), limits, seed, delay)
        assert 0 < fractions.min() < fractions.max() < 1
        assert np.ptp(fractions, axis=0).min() > 0.3
