import numpy as np

from larp_ros.agent import Agent
from larp_ros.data.dataset import concatenate_datasets
from larp_ros.training.collection import collect_dataset
from larp_ros.training.trainer import ignore_progress
from larp_ros.training.trajectories import DiscreteTrajectories
from rigs import load_task_rig


def compute_final_reward(dataset):
    return np.mean([episode.rewards[-10:] for episode in dataset.episodes])


def test_policy_collects_near_the_goal_and_its_noise_is_recorded():
    rig = load_task_rig("pendulum", frames=500, episode=100)
    planned = collect_dataset(rig, 0, ignore_progress, Agent.load("pendulum", noise=0.5))
    assert compute_final_reward(planned) > -1
    assert compute_final_reward(collect_dataset(rig, 0, ignore_progress)) < -2
    commands = planned.episodes[0].commands
    assert np.abs(commands).max() <= 2
    assert np.diff(commands[-30:], axis=0).std() > 0.3


def test_discrete_policy_collects_valid_trajectories():
    rig = load_task_rig("turntable", frames=640)
    planned = collect_dataset(rig, 0, ignore_progress, Agent.load("turntable", noise=0.5))
    random = collect_dataset(rig, 0, ignore_progress)
    assert len(DiscreteTrajectories(concatenate_datasets([random, planned])).frame_indices) == 20
    assert not np.array_equal(planned.episodes[0].commands, random.episodes[0].commands)


def test_concatenated_episodes_keep_their_frames():
    rig = load_task_rig("pendulum", frames=60, episode=20)
    parts = [collect_dataset(rig, seed, ignore_progress) for seed in (0, 1)]
    combined = concatenate_datasets(parts)
    expected = [part.frames[episode.frame_indices] for part in parts for episode in part.episodes]
    actual = [combined.frames[episode.frame_indices] for episode in combined.episodes]
    assert np.array_equal(actual, expected)
