"""The stages that fit a rig's camera to a frozen dynamics model from a simulator.

Only the encoder and the decoder are trained. So the model keeps what it knows of properties that
the recording does not vary, and of poses that the recording hardly visits.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from larp_ros.data.dataset import align_transitions
from larp_ros.training.checks import check_transfer_fit
from larp_ros.training.delay import estimate_delay
from larp_ros.training.encoded_dataset import (
    ActuatorFit,
    PlantFit,
    create_encoded_dataset,
    find_frame_pairs,
)
from larp_ros.training.losses.encoder_adaptation import EncoderAdaptationLoss
from larp_ros.training.losses.filtered_prediction import SETTLING_STEPS
from larp_ros.training.losses.latent_alignment import ALIGNMENT_STEPS, LatentAlignmentLoss
from larp_ros.training.losses.prediction import FILTERED_STEPS, compute_prediction_errors
from larp_ros.training.losses.trajectory_smoothing import SMOOTHING_STEPS, TrajectorySmoothingLoss
from larp_ros.training.reference_embedding import (
    compute_sample_weights,
    encode_in_batches,
    fit_reference_embedding,
)
from larp_ros.training.run import TrainingRun
from larp_ros.training.sampler import find_sequences
from larp_ros.training.stages.common import set_reference

MAX_ADAPTATION_STEPS = 800
MIN_DECODER_STEPS = 1000
DELAY_OFFSETS = np.arange(-2, 1.3, 0.25)
"""In control steps. A servo's lag and coarse integration both shift the best delay."""
MAX_MAPPED_ERROR_RATIO = 0.85
PARAMETER_CANDIDATE_COUNT = 24
SEARCH_ROLLOUT_COUNT = 3000
MAX_SEARCH_SEQUENCE_COUNT = 1000
DEFAULT_FILTER_GAINS = [(0.7, 0.3)]
"""For a model with none of its own. A velocity from two noisy latents would hide the delay."""
MAX_TRUSTED_RESIDUAL = 0.1
"""The mean distance between observed and smoothed latents, over the observed ones' spread."""
MAX_SPEED_RATIO = 1.4
"""Frames that move faster than this multiple of the simulator's typical speed are down-weighted."""
SPEED_WEIGHT_EXPONENT = 8
FIT_SEQUENCE_COUNT = 4096
OWN_KEYS = (
    "format",
    "limits",
    "views",
    "camera_topics",
    "joint_topic",
    "seed",
    "frame_count",
    "warnings",
    "metrics",
)
"""The metadata that describes the rig and the recording, and not the networks."""


class _Candidate(NamedTuple):
    observed: Tensor
    """One latent per frame."""
    delay: float
    parameters: Tensor
    """Normalized."""
    error: float
    """Of the predictions, over the latents' spread."""


class _Trajectory(NamedTuple):
    latents: Tensor
    """One row per frame."""
    plant: PlantFit
    residual: float


def inherit_model(run: TrainingRun) -> None:
    assert run.pretrained
    pretrained = run.pretrained.metadata
    run.metadata = pretrained.replace_fields(
        sources=[pretrained.sources[0], *run.dataset.sources],
        **{key: getattr(run.metadata, key) for key in OWN_KEYS},
    )
    if pretrained.parts:  # One recording shows one value, which cannot calibrate a cue.
        run.update_metadata(cues={})
        run.add_metrics(encoder_error=pretrained.metrics["encoder_error"])
    decoder_steps = max(pretrained.training.picture_steps, MIN_DECODER_STEPS)
    settings = pretrained.training.replace_fields(
        joint_steps=min(run.rig.training.joint_steps, MAX_ADAPTATION_STEPS),
        picture_steps=decoder_steps,
    )
    run.rig = run.rig.replace_fields(training=settings)
    run.model = run.pretrained.create_network(run.metadata)


def smooth_trajectory(run: TrainingRun) -> None:
    """The pretrained encoder's latents, corrected by the dynamics, become the reference.

    A camera on the mechanism's other side mirrors them, and a linear map undoes that. If the
    dynamics still cannot explain them, an embedding of the silhouettes may serve instead.
    """
    observed = encode_in_batches(run.model.encoder, run.frames)
    set_reference(run, observed)
    candidate = _search_plant(run, observed)
    is_positional = run.metadata.command.is_positional
    if not is_positional:
        mapped = _search_plant(run, _align_embeddings(run, observed, "alignment"))
        candidate = mapped if mapped.error < MAX_MAPPED_ERROR_RATIO * candidate.error else candidate
    best = _fit_trajectory(run, candidate, "smoothing")
    if best.residual > MAX_TRUSTED_RESIDUAL and not is_positional:
        motor_count = run.metadata.command.motor_count
        pairs = find_frame_pairs(run.dataset)
        silhouettes = fit_reference_embedding(run.frames, pairs, motor_count, observed.shape[1])
        aligned = _align_embeddings(run, silhouettes.embeddings, "alignment of silhouettes")
        other = _fit_trajectory(run, _search_plant(run, aligned), "smoothing of silhouettes")
        best = min(best, other, key=lambda each: each.residual)
    set_reference(run, best.latents)
    run.plant = best.plant
    gain, dead_band = map(float, best.plant.actuator)
    run.update_metadata(motor_gain=gain, dead_band=dead_band)
    run.add_metrics(smoothing_residual=best.residual)


def adapt_encoder(run: TrainingRun) -> None:
    encoder = run.model.encoder
    targets = run.reference.embeddings
    background = run.reference.background_model.background
    encoder.set_background(background)
    sampler = run.encode_dataset(targets).sampler
    loss = EncoderAdaptationLoss(encoder, run.frames, background, targets, sampler)
    run.trainer.fit(loss, run.rig.training.joint_steps)


def check_dynamics_fit(run: TrainingRun) -> None:
    _, latents, sampler = run.encoded
    sequences = latents[sampler.sample(FIT_SEQUENCE_COUNT).T]
    run.add_warnings(check_transfer_fit(run.metadata, sequences))


def _search_plant(run: TrainingRun, observed: Tensor) -> _Candidate:
    """Among random parameters, and the delays near a model-free estimate."""
    parameter_count = run.model.dynamics.parameter_count
    count = PARAMETER_CANDIDATE_COUNT if parameter_count else 1
    generator = torch.Generator().manual_seed(0)
    parameters = 1.8 * torch.rand(count, parameter_count, generator=generator) - 0.9
    estimate = estimate_delay(run.dataset.episodes, observed, run.metadata.command.interface)
    return _search_delay(run, observed, parameters, ActuatorFit(), estimate.seconds)


def _fit_trajectory(run: TrainingRun, candidate: _Candidate, title: str) -> _Trajectory:
    """The delay is searched again with the fitted parameters."""
    observed, delay, parameters, _ = candidate
    loss = _smooth_latents(run, observed, delay, parameters, title)
    fitted = loss.parameter_logits.detach().tanh()
    actuator = loss.compute_actuator()
    _, refined_delay, parameters, _ = _search_delay(run, observed, fitted, actuator, delay)
    if refined_delay != delay:
        loss = _smooth_latents(run, observed, refined_delay, parameters, f"{title}, second pass")
    with torch.no_grad():
        residual = (loss.latents - observed).abs().mean() / observed.std(dim=0).mean()
        plant = PlantFit(refined_delay, loss.compute_actuator(), loss.compute_parameters())
        return _Trajectory(loss.latents.clone(), plant, float(residual))


def _smooth_latents(
    run: TrainingRun, observed: Tensor, delay: float, parameters: Tensor, title: str
) -> TrajectorySmoothingLoss:
    weights = _compute_speed_weights(run, observed)
    sampler = create_encoded_dataset(run.rig, run.dataset, observed, weights, delay).sampler
    loss = TrajectorySmoothingLoss(run.model.dynamics, run.metadata, observed, sampler, parameters)
    loss.title = title
    run.trainer.fit(loss, SMOOTHING_STEPS)
    return loss


@torch.no_grad()
def _search_delay(
    run: TrainingRun, observed: Tensor, candidates: Tensor, actuator: ActuatorFit, center: float
) -> _Candidate:
    """The delay near `center`, and the row of `candidates`, that predict `observed` best."""
    dynamics = run.model.dynamics
    count = len(candidates)
    sequence_count = min(SEARCH_ROLLOUT_COUNT // count, MAX_SEARCH_SEQUENCE_COUNT)
    parameters = dynamics.parameter_normalizer.denormalize(candidates)
    parameters = parameters.repeat_interleave(sequence_count, dim=0)
    gains = torch.tensor(run.metadata.filter_gains or DEFAULT_FILTER_GAINS).T
    length = dynamics.history_length + FILTERED_STEPS
    weights = _compute_speed_weights(run, observed)
    results = []
    for delay in np.unique((center + DELAY_OFFSETS * run.metadata.period).clip(min=0)).tolist():
        transitions = align_transitions(run.dataset.episodes, run.rig, delay)
        sequences = find_sequences(transitions, length)
        frame_indices = torch.from_numpy(transitions.frame_indices[:, 0])[sequences]
        sequence_weights = weights[frame_indices].mean(dim=1)
        sequences = sequences[sequence_weights >= sequence_weights.median()]
        rows = torch.linspace(0, len(sequences) - 1, sequence_count).long()
        indices = sequences[rows.repeat(count)].T
        latents = torch.from_numpy(transitions.resample(observed.numpy()))[indices]
        commands = torch.from_numpy(transitions.actions).float()[indices]
        actions = actuator.to_actions(commands, run.metadata.command)
        errors = compute_prediction_errors(dynamics, latents, actions, parameters, gains)
        errors = errors[SETTLING_STEPS:].norm(dim=2).mean(dim=0).view(count, -1).mean(dim=1)
        results.append((float(errors.min()), round(delay, 4), int(errors.argmin())))
    error, delay, index = min(results)
    return _Candidate(observed, delay, candidates[index], error / float(observed.std(dim=0).mean()))


def _align_embeddings(run: TrainingRun, embeddings: Tensor, title: str) -> Tensor:
    """The per-frame `embeddings` under the linear map that suits the dynamics best."""
    weights = compute_sample_weights(embeddings) * _compute_speed_weights(run, embeddings)
    delay = estimate_delay(run.dataset.episodes, embeddings, run.metadata.command.interface).seconds
    _, latents, sampler = create_encoded_dataset(run.rig, run.dataset, embeddings, weights, delay)
    loss = LatentAlignmentLoss(run.model, run.metadata, latents, sampler)
    loss.title = title
    run.trainer.fit(loss, ALIGNMENT_STEPS)
    return loss.map_latents(embeddings)


def _compute_speed_weights(run: TrainingRun, embeddings: Tensor) -> Tensor:
    """Per frame: near 0 for motion faster than the simulator's, which would bias the fit."""
    if run.metadata.command.is_positional:  # A servo is nearly linear at any speed.
        return torch.ones(len(embeddings))
    speeds = torch.zeros(len(embeddings))
    for episode in run.dataset.episodes:
        values = embeddings[episode.frame_indices].numpy()
        deltas = np.gradient(values, episode.frame_times, axis=0) * run.metadata.period
        norms = np.sqrt(np.square(deltas).mean(axis=1))
        speeds[episode.frame_indices] = torch.from_numpy(norms).float()
    max_speed = MAX_SPEED_RATIO * run.model.dynamics.velocity_scale
    return 1 / (1 + (speeds / max_speed) ** SPEED_WEIGHT_EXPONENT)
