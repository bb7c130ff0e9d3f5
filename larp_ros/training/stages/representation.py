"""The stages that train an encoder for continuous actions."""

from dataclasses import replace

import torch
from torch import Tensor

from larp_ros.dynamics.scaled_mlp import ScaledMlpDynamics
from larp_ros.dynamics.second_order import SecondOrderDynamics
from larp_ros.encoders.vae import Vae
from larp_ros.export.weights import create_network
from larp_ros.training.augmentation import randomize_illumination
from larp_ros.training.checks import check_goal_coverage, check_goal_shows_mechanism, check_latents
from larp_ros.training.encoded_dataset import find_frame_pairs
from larp_ros.training.keypoint_selection import find_keypoints
from larp_ros.training.latent_override import find_cues
from larp_ros.training.losses.encoder_dynamics import EncoderDynamicsLoss
from larp_ros.training.losses.variational import VariationalLoss
from larp_ros.training.reference_embedding import fit_reference_embedding
from larp_ros.training.run import TrainingRun
from larp_ros.training.sampler import SequenceSampler
from larp_ros.training.shape_selection import find_shapes

AUGMENTED_BATCH_SIZE = 24
REFINEMENT_BATCH_SIZE = 8
"""Sequences. A pretrained encoder needs only small corrections, and its images are larger."""
REFINEMENT_LEARNING_RATE = 1.5e-3
WHITENING_SAMPLE_COUNT = 4096


def fit_reference(run: TrainingRun) -> None:
    """Compute a coarse embedding of the poses in closed form. It sets any open latent size."""
    latent_size = run.metadata.latent_size or None
    run.reference = fit_reference_embedding(
        run.frames, find_frame_pairs(run.dataset), run.rig.command.motor_count, latent_size
    )
    run.update_metadata(latent_size=latent_size or run.reference.embeddings.shape[1])


def discover_keypoints(run: TrainingRun) -> None:
    """Train a keypoint detector. The keypoints that it selects are the reference embedding."""
    run.encoder, run.reference = find_keypoints(run.rig, run.dataset, run.trainer, run.pretrained)
    run.update_metadata(latent_size=run.reference.embeddings.shape[1])


def discover_shapes(run: TrainingRun) -> None:
    """Find the shapes' colors. Their poses are the latents, and need no further training."""
    run.encoder, run.reference = find_shapes(run.rig, run.dataset)
    run.latents = run.reference.embeddings
    run.update_metadata(latent_size=run.reference.embeddings.shape[1])


def check_goal_image(run: TrainingRun) -> None:
    check_goal_shows_mechanism(run.goal_frame, run.frames, run.reference)


def measure_goal_coverage(run: TrainingRun) -> None:
    if run.goal_frame is not None:
        run.add_warnings(check_goal_coverage(run.goal_frame, run.reference))


def align_reference(run: TrainingRun) -> None:
    """A whitened embedding's rotation is arbitrary, so choose the one of the pretrained weights."""
    if run.pretrained:
        embeddings = run.pretrained.align_latents(run.reference.embeddings, run.frames)
        run.reference = replace(run.reference, embeddings=embeddings)


def train_encoder(run: TrainingRun) -> None:
    """Train the encoder for predictability, anchored to the reference embedding, as in LARP."""
    model = run.model
    _, latents, sampler = run.encode_dataset(run.reference.embeddings)
    model.encoder.set_background(run.reference.background_model.background)
    model.dynamics.fit_scales(latents[sampler.sequences])
    augment = randomize_illumination if run.dataset.is_recorded else None
    embeddings = run.reference.embeddings
    loss = EncoderDynamicsLoss(model, model.encoder, run.frames, embeddings, sampler, augment)
    if model.encoder.is_pretrained:
        loss.batch_size = REFINEMENT_BATCH_SIZE
        loss.learning_rate = REFINEMENT_LEARNING_RATE
    elif augment:
        loss.batch_size = AUGMENTED_BATCH_SIZE
    run.trainer.fit(loss, run.rig.training.joint_steps)


def refuse_unfit_latents(run: TrainingRun) -> None:
    """Raises LarpError for a collapsed or aliased latent."""
    allows_unused = run.model.encoder.allows_unused_dimensions
    run.add_metrics(**check_latents(run.latents, run.reference, allows_unused))


def resample_latents(run: TrainingRun) -> None:
    """Align the latents with the commands."""
    run.encoded = run.encode_dataset(run.latents)
    run.update_metadata(delay=run.encoded.delay)


def remove_labels(run: TrainingRun) -> None:
    """The VAE and its dynamics model are trained without the properties' values."""
    run.labeled_dataset = run.dataset
    run.dataset = run.dataset.remove_labels()
    run.update_metadata(properties={})


def train_vae(run: TrainingRun) -> None:
    vae = run.model.encoder
    assert isinstance(vae, Vae)
    episode_bounds = torch.from_numpy(run.dataset.get_episode_bounds())
    loss = VariationalLoss(vae, run.frames, episode_bounds, run.rig.training)
    run.trainer.fit(loss, run.rig.training.joint_steps)


def fit_dynamics_scales(run: TrainingRun) -> None:
    normalize_dynamics(run.model.dynamics, run.encoded.latents, run.encoded.sampler)


def normalize_dynamics(
    dynamics: SecondOrderDynamics, latents: Tensor, sampler: SequenceSampler
) -> None:
    """`latents` has one row per control step. A trained model keeps its whitening."""
    dynamics.fit_scales(latents[sampler.sequences])
    if isinstance(dynamics, ScaledMlpDynamics) and not dynamics.skip.weight.any():
        indices = sampler.sample(WHITENING_SAMPLE_COUNT)
        actions, parameters = sampler.get_model_inputs(indices)
        state = dynamics.create_state(latents[indices], actions)
        dynamics.fit_whitening(state, actions[dynamics.history_length - 1], parameters)


def calibrate_latent_override(run: TrainingRun) -> None:
    """Give the finished model a parameter for each property that one latent dimension encodes."""
    cues, warnings = find_cues(run.labeled_dataset, run.latents.numpy())
    properties = {name: run.labeled_dataset.properties[name] for name in cues}
    run.update_metadata(properties=properties, cues=cues)
    run.add_warnings(warnings)
    weights = run.model.state_dict()
    run.model = create_network(run.metadata)
    run.model.load_state_dict(weights)
