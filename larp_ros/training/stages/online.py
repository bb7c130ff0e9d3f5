"""The stages that learn a policy while it collects its own data in a simulator."""

import math
from dataclasses import replace

import numpy as np
import torch

from larp_ros.config.base import LarpError
from larp_ros.data.dataset import Dataset, align_transitions, shift_episodes
from larp_ros.data.preprocessing import Image
from larp_ros.encoders.pca import PcaEncoder
from larp_ros.training.exploring_policy import ExploringPolicy
from larp_ros.training.losses.soft_actor_critic import SoftActorCriticLoss
from larp_ros.training.projections import fit_projection
from larp_ros.training.reference_embedding import encode_in_batches, select_even_indices
from larp_ros.training.run import TrainingRun
from larp_ros.training.stages.common import encode_frames, set_reference
from larp_ros.training.trainer import create_silent_progress

PLANNING = {"planner": "residual", "horizon": 3, "samples": 32}
MIN_UPDATE_COUNT = 300
"""Per iteration."""
MAX_ITERATION_COUNT = 100
PROJECTION_SAMPLE_COUNT = 4000
REFIT_GROWTH = 1.35
"""The encoder is fitted again when the data has grown by this factor."""
INITIAL_BONUS_WEIGHT = 0.15
BONUS_END = 0.7
"""The fraction of the iterations after which rare latents earn no bonus."""
MIN_RATE_FRACTION = 0.15
"""Of the learning rate, which falls to it in the second half of the iterations."""


def select_actor_critic(run: TrainingRun) -> None:
    if not run.collect or not run.dataset.has_rewards or run.goal_frame is not None:
        raise LarpError(
            f"training.representation '{run.rig.training.representation}' learns from a "
            "simulator's rewards, and not from recordings or a goal image; use another one"
        )
    run.update_metadata(cost="actor_critic")
    run.set_planning_defaults(PLANNING)


def initialize_latents(run: TrainingRun) -> None:
    """The policy reads velocities in the scale that is set here, so nothing changes it later."""
    _fit_encoder(run, keeps_axes=bool(run.pretrained))
    if not run.pretrained:
        encoded = run.encode_dataset(run.latents, torch.ones(len(run.latents)))
        run.model.dynamics.fit_scales(encoded.latents[encoded.sampler.sequences])


def train_policy(run: TrainingRun) -> None:
    """Alternate updates and collection, until the data has `training.frames` frames."""
    assert run.collect
    settings = run.rig.training
    loss = SoftActorCriticLoss(run.model.cost, settings.discount)
    trainer = replace(run.trainer, create_progress=create_silent_progress)
    iteration_count = min(math.ceil(settings.policy_steps / MIN_UPDATE_COUNT), MAX_ITERATION_COUNT)
    advance = run.trainer.create_progress(loss.title, iteration_count)
    fitted_count = first_count = len(run.frames)
    frames = np.empty((settings.frames, *run.frames.shape[1:]), np.uint8)
    frames[:first_count] = run.dataset.frames
    totals = np.linspace(first_count, len(frames), iteration_count, dtype=int).tolist()
    for index, total in enumerate(totals):
        if total - len(run.frames) >= settings.planned_episode_length:
            policy = ExploringPolicy(run.model, run.metadata)
            _append_dataset(run, run.collect(total - len(run.frames), policy), frames)
        if len(run.frames) >= REFIT_GROWTH * fitted_count:
            fitted_count = len(run.frames)
            _fit_encoder(run, keeps_axes=True)
        transitions = align_transitions(run.dataset.episodes, run.rig, delay=0)
        latents = torch.from_numpy(transitions.resample(run.latents.numpy()))
        progress = index / iteration_count
        bonus_weight = INITIAL_BONUS_WEIGHT * max(1 - progress / BONUS_END, 0)
        loss.set_data(run.model.dynamics, transitions, latents, bonus_weight)
        loss.title = f"policy {index}"
        fraction = min(MIN_RATE_FRACTION + 2 * (1 - progress), 1)
        loss.learning_rate = fraction * SoftActorCriticLoss.learning_rate
        trainer.fit(loss, math.ceil(settings.policy_steps / iteration_count))
        advance(1)
    run.update_metadata(frame_count=len(run.frames))
    set_reference(run, run.latents)


def _fit_encoder(run: TrainingRun, keeps_axes: bool) -> None:
    encoder = run.model.encoder
    assert isinstance(encoder, PcaEncoder)
    sample = run.frames[select_even_indices(len(run.frames), PROJECTION_SAMPLE_COUNT)]
    features = encode_in_batches(encoder.compute_grid_features, sample)
    fit_projection(encoder.projection, features, keeps_axes)
    encode_frames(run)


def _append_dataset(run: TrainingRun, added: Dataset, frames: Image) -> None:
    """`frames` has room for all of them, so that no iteration copies the earlier ones."""
    start = len(run.frames)
    end = start + len(added.frames)
    frames[start:end] = added.frames
    episodes = [*run.dataset.episodes, *shift_episodes(added.episodes, start)]
    run.dataset = replace(run.dataset, frames=frames[:end], episodes=episodes)
    run.latents = torch.cat([run.latents, encode_in_batches(run.model.encoder, run.frames[start:])])
