"""The stages that every recipe for discrete actions has, and those of the default one."""

import torch

from larp_ros.encoders.descriptor import DescriptorEncoder
from larp_ros.training.losses.offset_classification import OffsetClassificationLoss
from larp_ros.training.losses.offset_tracking import OffsetTrackingLoss
from larp_ros.training.losses.rotation_equivariance import RotationEquivarianceLoss
from larp_ros.training.run import TrainingRun
from larp_ros.training.trajectories import DiscreteTrajectories
from larp_ros.training.validation import validate_discrete

EQUIVARIANCE_STEP_DIVISOR = 6
"""The equivariance loss gets this many times fewer updates than `training.joint_steps`."""
MAX_ALIASING_RATE = 0.1
MATCH_FRACTION = 0.35
MATCH_QUANTILE = 0.01
"""The match threshold is that fraction of this quantile of the latent's change in one move."""


def extract_trajectories(run: TrainingRun) -> None:
    """Cut the data into trajectories with odometry, which also gives the lattice's axes."""
    run.trajectories = DiscreteTrajectories(run.dataset)
    run.trajectories.hold_out()
    run.update_metadata(axes=run.trajectories.axes)


def train_rotation_equivariance(run: TrainingRun) -> None:
    if run.trajectories.axes[0].wraps:
        loss = RotationEquivarianceLoss(_get_encoder(run), run.trajectories)
        run.trainer.fit(loss, run.rig.training.joint_steps // EQUIVARIANCE_STEP_DIVISOR + 1)


def train_offset_classifier(run: TrainingRun) -> None:
    loss = OffsetClassificationLoss(_get_encoder(run), run.model.dynamics, run.trajectories)
    run.trainer.fit(loss, run.rig.training.joint_steps)
    run.model.eval()
    run.add_metrics(**loss.compute_metrics())
    aliasing_rate = run.metadata.metrics["aliasing_rate"]
    if aliasing_rate > MAX_ALIASING_RATE:
        warning = (
            f"aliasing rate {aliasing_rate:.2f} exceeds {MAX_ALIASING_RATE}: views are confused "
            "with those half a turn away. Unless the objects are symmetric, raise "
            "training.joint_steps or try another --seed"
        )
        run.add_warnings([warning])


def train_offset_tracker(run: TrainingRun) -> None:
    step_count = run.rig.training.dynamics_steps
    loss = OffsetTrackingLoss(run.model.dynamics, run.trajectories, step_count)
    run.trainer.fit(loss, step_count)


def calibrate_novelty(run: TrainingRun) -> None:
    run.model.dynamics.calibrate_novelty(run.latents)


def calibrate_match_threshold(run: TrainingRun) -> None:
    trajectories = run.trajectories
    distances = torch.stack(
        [run.latents[indices].diff(dim=0).norm(dim=1) for indices in trajectories.frame_indices]
    )
    threshold = MATCH_FRACTION * distances[trajectories.has_moved].quantile(MATCH_QUANTILE)
    run.update_metadata(match_threshold=float(threshold))


def validate_moves(run: TrainingRun) -> None:
    run.update_metadata(validation=validate_discrete(run.model, run.latents, run.trajectories))


def _get_encoder(run: TrainingRun) -> DescriptorEncoder:
    assert isinstance(run.model.encoder, DescriptorEncoder)
    return run.model.encoder
