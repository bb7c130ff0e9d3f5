import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from larp_ros.config.command import Command
from larp_ros.config.rig import load_rig
from larp_ros.control.exploration import ContinuousExploration, DiscreteExploration


def create_rig(**command_fields):
    command = Command(topic="c", **command_fields)
    return load_rig("pendulum").model_copy(update={"command": command})


@settings(max_examples=15)
@given(st.integers(0, 999), st.sampled_from(["effort", "velocity", "position"]))
def test_commands_are_bounded_rate_limited_and_ramp_up_after_each_restart(seed, interface):
    safe_command = [0.5, 3] if interface == "position" else [0, 0]
    rig = create_rig(interface=interface, low=[-2, 0], high=[1, 4], safe=safe_command)
    command_range = np.array([3, 4])
    exploration = ContinuousExploration(rig, seed)
    for _ in range(2):
        exploration.restart()
        commands = np.array([exploration.sample_command() for _ in range(1500)])
        assert ((commands >= rig.command.low) & (commands <= rig.command.high)).all()
        assert (np.abs(np.diff(commands, axis=0)) <= command_range / 5).all()
        assert np.abs(commands[:20] - safe_command).max() < 0.12
        assert (np.ptp(commands, axis=0) > command_range / 2).all()


def test_discrete_move_repeats_until_it_is_applied():
    rig = create_rig(interface="step", low=[-1, -1], high=[1, 1], settle=0.1)
    exploration = DiscreteExploration(rig, seed=0)
    applied_commands = set()
    for _ in range(200):
        command = exploration.sample_command().tolist()
        exploration.observe_command([0.0, 0.0])
        assert exploration.sample_command().tolist() == command
        exploration.observe_command(command)
        applied_commands.add(tuple(command))
    assert applied_commands == {(1, 0), (-1, 0), (0, 1), (0, -1)}


@settings(max_examples=5)
@given(st.integers(0, 999), st.sampled_from([None, [0.5, 1]]))
def test_position_commands_cover_poses_evenly_within_rate_limit(seed, rate_limit):
    rig = create_rig(interface="position", low=[-2, 0], high=[1, 4], rate_limit=rate_limit)
    exploration = ContinuousExploration(rig, seed)
    commands = np.array([exploration.sample_command() for _ in range(12_000)])
    assert (
        np.abs(np.diff(commands, axis=0)) * rig.rate <= np.add(rig.command.max_rates, 1e-9)
    ).all()
    assert np.histogram2d(*commands.T, bins=3)[0].min() > 0.02 * len(commands)
    assert ((commands == rig.command.low) | (commands == rig.command.high)).mean() < 0.1
