"""The list of training stages for each encoder. `config.components` refers to them by name."""

import pkgutil
from functools import partial

from larp_ros.config.metadata import ModelMetadata
from larp_ros.config.rig import Rig
from larp_ros.training.losses.contrastive import ContrastiveLoss
from larp_ros.training.losses.transition import TransitionLoss
from larp_ros.training.losses.transition_reconstruction import TransitionReconstructionLoss
from larp_ros.training.run import Stage
from larp_ros.training.stages import (
    common,
    comparison,
    continuous,
    controllable,
    discovery,
    discrete,
    larp,
    monitoring,
    online,
    parts,
    representation,
    transfer,
)

_BUILD: list[Stage] = [
    representation.check_goal_image,
    continuous.select_cost,
    continuous.measure_command_range,
    common.build_model,
]
_LATENTS: list[Stage] = [
    common.encode_frames,
    representation.refuse_unfit_latents,
    representation.resample_latents,
]
_GOAL: list[Stage] = [common.encode_goal, representation.measure_goal_coverage]
_ENCODE = [*_LATENTS, *_GOAL]
_MONITORING: list[Stage] = [
    monitoring.train_decoder,
    monitoring.measure_errors,
    monitoring.fit_start_pose,
    monitoring.validate_predictions,
]
_CONTROL: list[Stage] = [
    continuous.train_parameter_head,
    continuous.train_reward,
    continuous.train_terminal_value,
    *_MONITORING,
]

CONTROLLABLE: list[Stage] = [
    discovery.discover_controllable_state,
    *_BUILD,
    controllable.train_latent_head,
    controllable.refine_encoder,
    *_LATENTS,
    controllable.train_goal_encoder,
    *_GOAL,
    continuous.train_filtered_dynamics,
    *_CONTROL,
]
PARTS: list[Stage] = [
    parts.train_part_encoder,
    continuous.select_cost,
    continuous.measure_command_range,
    common.build_model,
    parts.encode_noisy_frames,
    representation.check_goal_image,
    representation.resample_latents,
    *_GOAL,
    representation.fit_dynamics_scales,
    continuous.train_filtered_dynamics,
    *_CONTROL,
]
ENCODER_DYNAMICS: list[Stage] = [
    representation.fit_reference,
    *_BUILD,
    representation.align_reference,
    representation.train_encoder,
    *_ENCODE,
    continuous.train_dynamics,
    *_CONTROL,
]
KEYPOINTS: list[Stage] = [
    representation.discover_keypoints,
    *_BUILD,
    representation.train_encoder,
    *_ENCODE,
    continuous.train_dynamics,
    *_CONTROL,
]
SHAPES: list[Stage] = [
    representation.discover_shapes,
    *_BUILD,
    representation.resample_latents,
    *_GOAL,
    representation.fit_dynamics_scales,
    continuous.train_dynamics,
    *_CONTROL,
]
ONLINE: list[Stage] = [
    online.select_actor_critic,
    continuous.measure_command_range,
    common.build_model,
    online.initialize_latents,
    online.train_policy,
    representation.resample_latents,
    continuous.train_dynamics,
    continuous.train_parameter_head,
    continuous.train_reward,
    *_MONITORING,
]
VAE: list[Stage] = [
    representation.remove_labels,
    representation.fit_reference,
    *_BUILD,
    representation.train_vae,
    *_ENCODE,
    representation.fit_dynamics_scales,
    continuous.train_dynamics,
    *_CONTROL,
    representation.calibrate_latent_override,
]

_SEARCH: list[Stage] = [
    common.encode_goal,
    discrete.calibrate_match_threshold,
    discrete.validate_moves,
]
_LARP_SEARCH: list[Stage] = [larp.calibrate_collision_threshold, *_SEARCH]
_FIXED_ENCODER: list[Stage] = [common.build_model, larp.train_dynamics, *_LARP_SEARCH]

OFFSET_CLASSIFIER: list[Stage] = [
    discrete.extract_trajectories,
    common.build_model,
    discrete.train_rotation_equivariance,
    discrete.train_offset_classifier,
    discrete.train_offset_tracker,
    common.encode_frames,
    discrete.calibrate_novelty,
    *_SEARCH,
]


def _create_larp_recipe(loss_class: type[TransitionLoss], *calibration: Stage) -> list[Stage]:
    return [
        discrete.extract_trajectories,
        common.build_model,
        partial(larp.train_encoder, loss_class=loss_class),
        *calibration,
        common.encode_frames,
        partial(larp.train_dynamics, is_initialized=True),
        *_LARP_SEARCH,
    ]


SPHERING = _create_larp_recipe(TransitionLoss, larp.fit_sphering)
CONTRASTIVE = _create_larp_recipe(ContrastiveLoss)
RECONSTRUCTION = _create_larp_recipe(TransitionReconstructionLoss)
VGG16 = [discrete.extract_trajectories, larp.load_vgg16, *_FIXED_ENCODER]
EIGENMAPS = [discrete.extract_trajectories, larp.fit_eigenmaps, *_FIXED_ENCODER]

TRANSFER: list[Stage] = [
    transfer.inherit_model,
    transfer.smooth_trajectory,
    representation.check_goal_image,
    transfer.adapt_encoder,
    common.encode_frames,
    representation.resample_latents,
    common.encode_goal,
    *_MONITORING,
    transfer.check_dynamics_fit,
]
"""For a simulator's model of any encoder, on a rig's recording."""


def is_transfer(rig: Rig, pretrained: ModelMetadata | None) -> bool:
    """Whether a recording of `rig` adapts `pretrained` with its dynamics model and cost frozen."""
    if not pretrained or not pretrained.is_simulated or rig.command.is_discrete:
        return False
    return not rig.simulator or bool(pretrained.randomization)


def select_stages(rig: Rig, pretrained: ModelMetadata | None, is_recorded: bool) -> list[Stage]:
    entry = rig.training.get_encoder_entry(rig.command.action_space)
    stages = (
        TRANSFER
        if is_recorded and is_transfer(rig, pretrained)
        else pkgutil.resolve_name(entry.recipe)
    )
    is_compared = is_recorded and pretrained and not rig.command.is_discrete
    return [*stages, comparison.compare_with_pretrained] if is_compared else stages
