"""The World Models baseline (Ha and Schmidhuber, 2018) for viewpoint matching.

A VAE and an LSTM are trained on random trajectories. CMA-ES then optimizes a linear controller in
the task.
"""

from collections.abc import Iterable
from pathlib import Path

import cma
import numpy as np
import torch
from torch import Tensor, nn

from larp_ros.config.rig import Rig
from larp_ros.config.view import View
from larp_ros.data.lattice import create_move_commands
from larp_ros.data.preprocessing import Image, preprocess_image
from larp_ros.encoders.layers import SequenceLstm
from larp_ros.encoders.vae import Vae
from larp_ros.experiments.matching import (
    TRAINING_SEED_OFFSET,
    evaluate_matching,
    evaluate_successes,
)
from larp_ros.experiments.models import RigConfig, parse_rig_config
from larp_ros.experiments.runner import compute_cache_key
from larp_ros.tasks.factory import make_rig_task
from larp_ros.training.checkpoints import CheckpointManager
from larp_ros.training.collection import collect_dataset
from larp_ros.training.losses.variational import VariationalLoss
from larp_ros.training.trainer import Loss, Trainer, ignore_progress
from larp_ros.training.trajectories import DiscreteTrajectories

LATENT_SIZE = 16
"""Latent dimensions of the VAE."""
HIDDEN_SIZE = 16
"""Hidden state size of the LSTM."""
BATCH_SIZE = 128
"""Sequences per LSTM update."""
MAX_SEQUENCE_LENGTH = 8
"""Moves in the longest training sequence."""
ENCODING_BATCH_SIZE = 512
"""Frames per forward pass when encoding the dataset."""
POPULATION_SIZE = 16
"""CMA-ES candidates per generation."""
EPISODES_PER_CANDIDATE = 16
"""Episodes whose summed return is a candidate's fitness."""
INITIAL_STEP_SIZE = 0.5
"""Initial standard deviation of the CMA-ES search distribution."""


class _LstmPredictionLoss(Loss):
    title = "LSTM"
    learning_rate = 1e-2

    def __init__(self, trajectories: DiscreteTrajectories, latents: Tensor) -> None:
        super().__init__()
        self.trajectories = trajectories
        self.latents = latents
        self.lstm = SequenceLstm(LATENT_SIZE + len(trajectories.axes), HIDDEN_SIZE, LATENT_SIZE)

    def get_trainable_parameters(self) -> Iterable[nn.Parameter]:
        return self.parameters()

    def compute_loss(self) -> Tensor:
        length = int(torch.randint(1, MAX_SEQUENCE_LENGTH + 1, ()))
        frame_indices, commands, _ = self.trajectories.sample_sequences(BATCH_SIZE, length)
        latents = self.latents[frame_indices]
        predicted = self.lstm(torch.cat([latents[:, :-1], commands], dim=2))
        return (predicted - latents[:, -1]).square().mean()


class _LinearPolicy:
    """Scores each move linearly from the latent, the goal latent, a bias and the LSTM state."""

    def __init__(self, view: View, vae: Vae, lstm: SequenceLstm) -> None:
        self._view = view
        self._vae = vae
        self._cell = lstm.cell
        self._commands = torch.tensor(create_move_commands(2)).float()
        self._latent_cache: dict[int, Tensor] = {}
        self.weights = torch.zeros(len(self._commands), 2 * LATENT_SIZE + 1 + HIDDEN_SIZE)

    def set_weights(self, flat_weights: np.ndarray) -> None:
        self.weights[:] = torch.tensor(flat_weights).view_as(self.weights)

    def reset(self) -> None:
        self._lstm_state = (torch.zeros(HIDDEN_SIZE), torch.zeros(HIDDEN_SIZE))

    def set_goal(self, image: Image) -> None:
        self._goal_and_bias = torch.cat([self._encode_image(image), torch.ones(1)])

    def act(self, image: Image) -> int:
        latent = self._encode_image(image)
        features = torch.cat([latent, self._goal_and_bias, self._lstm_state[0]])
        move = int((self.weights @ features).argmax())
        self._lstm_state = self._cell(torch.cat([latent, self._commands[move]]), self._lstm_state)
        return move

    def _encode_image(self, image: Image) -> Tensor:
        key = hash(image.tobytes())
        if key not in self._latent_cache:
            frame = torch.from_numpy(preprocess_image(self._view, image))
            self._latent_cache[key] = self._vae(frame[None])[0]
        return self._latent_cache[key]


def evaluate_world_models(
    models_directory: Path,
    config: RigConfig,
    seed: int,
    generation_counts: list[int],
    seed_range: list[int],
) -> list[tuple[int, list[bool]]]:
    """Job: train the baseline, and evaluate it after each of the increasing `generation_counts`.

    Returns:
        For each evaluation, the total samples used so far and the success flags.
    """
    rig = parse_rig_config(config)
    key = compute_cache_key([config, seed])
    policy = _train_networks(rig, seed, CheckpointManager(models_directory / key, key))
    task = make_rig_task(rig)
    options = {"popsize": POPULATION_SIZE, "seed": seed + 1, "verbose": -9}
    initial_weights = np.zeros(policy.weights.numel())
    strategy = cma.CMAEvolutionStrategy(initial_weights, INITIAL_STEP_SIZE, options)
    sample_count = rig.training.frames
    curve = []
    with torch.no_grad():
        for generation in range(1, generation_counts[-1] + 1):
            first_seed = TRAINING_SEED_OFFSET + EPISODES_PER_CANDIDATE * generation
            training_seeds = range(first_seed, first_seed + EPISODES_PER_CANDIDATE)
            candidates = strategy.ask()
            costs = []
            for weights in candidates:
                policy.set_weights(weights)
                results = evaluate_matching(policy, task, training_seeds)
                costs.append(-sum(result.episode_return for result in results))
                sample_count += sum(result.step_count for result in results)
            strategy.tell(candidates, costs)
            if generation in generation_counts:
                policy.set_weights(strategy.mean)
                curve.append((sample_count, evaluate_successes(policy, task, range(*seed_range))))
    return curve


def _train_networks(rig: Rig, seed: int, checkpoints: CheckpointManager) -> _LinearPolicy:
    """Train the VAE and the LSTM, and return a policy over them with zero weights."""
    dataset = collect_dataset(rig, seed, ignore_progress)
    torch.manual_seed(seed)
    vae = Vae(dataset.view, LATENT_SIZE, rig.training)
    trajectories = DiscreteTrajectories(dataset)
    episode_bounds = torch.from_numpy(dataset.get_episode_bounds())
    vae_loss = VariationalLoss(vae, trajectories.frames, episode_bounds, rig.training)
    Trainer(checkpoints).fit(vae_loss, rig.training.joint_steps)
    with torch.no_grad():
        latents = torch.cat(
            [vae(batch) for batch in trajectories.frames.split(ENCODING_BATCH_SIZE)]
        )
    lstm_loss = _LstmPredictionLoss(trajectories, latents)
    Trainer(checkpoints).fit(lstm_loss, rig.training.dynamics_steps)
    checkpoints.discard()
    return _LinearPolicy(dataset.view, vae, lstm_loss.lstm)
