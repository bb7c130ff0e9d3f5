import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from larp_ros.config.rig import load_rig
from larp_ros.data.dataset import Episode, align_transitions

RIG = load_rig("pendulum")
TIMES = np.arange(0, 10, 0.05)


def create_episode(frame_times, command_times):
    """Each command is its time plus 1."""
    commands = command_times[:, None] + 1
    return Episode(range(len(frame_times)), frame_times, commands, command_times, np.empty(0))


@given(st.sampled_from([20, 30, 60]), st.floats(0, 0.3))
def test_alignment_pairs_a_command_with_the_frames_that_show_it(camera_rate, delay):
    frame_times = np.arange(0, 5, 1 / camera_rate)
    transitions = align_transitions([create_episode(frame_times, TIMES)], RIG, delay)
    assert len(transitions.segment_ids) > 90
    step_times = transitions.resample(frame_times[:, None]) - delay
    assert step_times == pytest.approx(transitions.actions - 1, abs=1e-4)


@pytest.mark.parametrize(
    ("episode", "gap"),
    [
        (create_episode(TIMES[(TIMES < 4) | (TIMES > 4.5)], TIMES), (4.05, 4.45)),
        (create_episode(TIMES, TIMES[(TIMES < 4) | (TIMES > 8)]), (5.1, 7.9)),
    ],
    ids=["no frames", "no commands"],
)
def test_no_sequence_spans_a_gap_or_two_episodes(episode, gap):
    transitions = align_transitions([episode, episode], RIG, 0)
    times = transitions.resample(episode.frame_times[:, None])[transitions.find_sequences(3), 0]
    assert len(times) > 200
    assert np.diff(times) == pytest.approx(0.05, abs=1e-4)
    assert not ((times > gap[0]) & (times < gap[1])).any()
