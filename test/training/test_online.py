import gymnasium
import numpy as np
import pytest
import torch

from larp_ros.agent import Agent
from larp_ros.cli.train import _inherit_encoder
from larp_ros.config.base import LarpError
from larp_ros.config.rig import load_rig
from larp_ros.data.state import Context, pack
from larp_ros.experiments.models import parse_rig_config
from larp_ros.experiments.suite import create_task_config
from larp_ros.export.weights import load_network
from larp_ros.tasks.factory import make_rig_task
from larp_ros.training import pipeline
from larp_ros.training.checkpoints import CheckpointManager
from larp_ros.training.collection import collect_dataset
from larp_ros.training.iterations import train_iteratively
from larp_ros.training.projections import fit_projection
from larp_ros.training.representation_selection import select_representation
from larp_ros.training.trainer import ignore_progress

RIG = """
simulator: {env: TwoDots-v0}
training:
  representation: auto
  image_size: 32
  latent_size: 16
  width: 64
  discount: 0.9
  frames: 3000
  episode: 25
  policy_steps: 1800
  dynamics_steps: 200
  reward_steps: 200
  picture_steps: 20
"""


class TwoDots(gymnasium.Env):
    """Four motors set two dots' velocities. The reward is greatest with both at the center."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}
    action_space = gymnasium.spaces.Box(-1, 1, (4,))
    observation_space = gymnasium.spaces.Box(-1, 1, (4,), float)

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.positions = self.np_random.uniform(-1, 1, 4)
        return self.positions, {}

    def step(self, action):
        self.positions = (self.positions + 0.2 * action).clip(-1, 1)
        return self.positions, -np.abs(self.positions).mean(), False, False, {}

    def render(self):
        rows = np.exp(-np.square((np.linspace(-1.3, 1.3, 32) - self.positions[:, None]) / 0.5))
        dots = [np.outer(*rows[:2]), np.outer(*rows[2:]), np.zeros((32, 32))]
        return (50 + 200 * np.dstack(dots)).astype(np.uint8)


gymnasium.register("TwoDots-v0", TwoDots)


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    path = tmp_path_factory.mktemp("online") / "dots.yaml"
    path.write_text(RIG)
    return load_rig(path)


def create_job(rig, directory):
    return pipeline.TrainingJob(rig, directory, 0, CheckpointManager(directory, ""))


@pytest.fixture(scope="module")
def training(rig, tmp_path_factory):
    """The agent, and the commands that were collected before and after an interruption."""
    directory = tmp_path_factory.mktemp("online") / "model"
    before, after = [], []

    def interrupt(dataset):
        before.append(dataset.episodes[-1].commands)
        if len(before) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_iteratively(create_job(rig, directory), Agent.load, on_collection=interrupt)
    job = create_job(rig, directory)
    assert job.checkpoints.is_resumed
    train_iteratively(
        job, Agent.load, on_collection=lambda d: after.append(d.episodes[-1].commands)
    )
    return Agent.load(directory), before, after


def test_agent_centers_both_dots(rig, training):
    """Holding still has a mean reward of -0.5."""
    agent = training[0]
    assert (agent.metadata.training.representation, agent.metadata.frame_count) == ("pca", 3000)
    task = make_rig_task(rig)
    rewards = []
    for seed in range(10):
        image, _ = task.reset(seed=seed)
        agent.reset()
        for _ in range(20):
            image, reward, *_ = task.step(agent.act(image))
        rewards.append(reward)
    assert np.mean(rewards) > -0.2


def test_resumed_training_collects_the_same_episodes(training):
    _, before, after = training
    assert np.array_equal(before, after[:3])


def test_exported_policy_and_value_match_torch(training):
    model = training[0].model
    network = load_network(model.metadata, model.files)
    state = np.random.default_rng(0).normal(0, 0.3, network.dynamics.state_size).astype(np.float32)
    context = pack(Context(np.zeros(0), np.zeros(0)))
    rollout = model.rollout_policy(state, np.zeros((1, 1, 4)), context)
    states, contexts = torch.from_numpy(state)[None], torch.zeros(1, 0)
    with torch.no_grad():
        action = network.compute_policy_action(states, torch.zeros(1, 4), contexts)
        expected = network.predict_state(states, action, contexts)
        value = network.compute_terminal_value(expected, contexts)
    assert rollout.states[0] == pytest.approx(expected.numpy(), abs=1e-4)
    assert rollout.terminal_values == pytest.approx(value.numpy(), abs=1e-3)


def test_policy_entropy_matches_a_squashed_normal_distribution(training):
    model = training[0].model
    policy = load_network(model.metadata, model.files).cost.policy.double()
    generator = torch.Generator().manual_seed(0)
    inputs = torch.randn(50, policy.input_size, generator=generator).double()
    noise = torch.randn(50, 4, generator=generator).double()
    means, shifted = (policy.sample_outputs(inputs, 0 * noise + each)[0] for each in (0, 1))
    outputs, entropies = policy.sample_outputs(inputs, noise)
    normal = torch.distributions.Normal(means, shifted - means)
    squashed = torch.distributions.TransformedDistribution(
        normal, torch.distributions.TanhTransform()
    )
    assert torch.allclose(entropies, -squashed.log_prob(outputs.tanh()).mean(dim=1), atol=1e-3)


def test_fine_tuning_keeps_the_selected_representation(rig, training):
    assert _inherit_encoder(rig, training[0].metadata).training.representation == "pca"


def test_data_without_a_simulator_is_refused(rig, tmp_path):
    dataset = collect_dataset(rig, 0, ignore_progress)
    with pytest.raises(LarpError, match="learns from a simulator's rewards"):
        pipeline.train_model(create_job(rig, tmp_path / "model"), dataset)


@pytest.mark.parametrize(
    ("task", "expected"),
    [("reacher-easy", "keypoints"), ("point_mass-easy", "pca"), ("finger-spin", "pca")],
)
def test_only_a_target_that_moves_between_episodes_selects_keypoints(task, expected):
    """The point mass's target is always at the center, and the finger's spinner often rests."""
    assert select_representation(parse_rig_config(create_task_config(task, 1)), 10_000) == expected


def test_refitted_projection_keeps_its_axes():
    generator = torch.Generator().manual_seed(0)
    samples = torch.randn(2, 2000, 10, generator=generator) * torch.tensor([1.0] * 3 + [0.1] * 7)
    layer = torch.nn.Linear(10, 3)
    fit_projection(layer, samples[0], keeps_axes=False)
    expected = layer(samples[0])
    assert expected.std().item() == pytest.approx(1, abs=0.01)
    fit_projection(layer, samples[1] + 0.5, keeps_axes=True)
    assert (layer(samples[0]) - expected).abs().mean() < 0.1
