"""The stages of the LARP paper's five representations."""

import numpy as np
import torch
from torch import Tensor

from larp_ros.config.base import LarpError
from larp_ros.encoders.lookup import LookupEncoder
from larp_ros.encoders.sphering import SpheringEncoder
from larp_ros.encoders.vgg16 import FEATURE_SIZE, Vgg16Encoder
from larp_ros.training.losses.transition import TransitionLoss
from larp_ros.training.reference_embedding import encode_in_batches
from larp_ros.training.run import TrainingRun

EIGENMAP_SIZE = 3
"""The default latent size."""
COLLISION_QUANTILE = 0.01
"""Of the predicted change of the latent, over the moves that changed the image."""


def train_encoder(run: TrainingRun, loss_class: type[TransitionLoss]) -> None:
    """Train the encoder together with the dynamics model."""
    run.trainer.fit(loss_class(run.model, run.trajectories), run.rig.training.joint_steps)


def fit_sphering(run: TrainingRun) -> None:
    """Replace the last batch's whitening statistics with those of the whole dataset."""
    encoder = run.model.encoder.eval()
    assert isinstance(encoder, SpheringEncoder)
    encoder.sphering.fit(encode_in_batches(encoder.compute_embeddings, run.frames))


def load_vgg16(run: TrainingRun) -> None:
    """As in the paper, keep only the features that are non-zero for some image."""
    images, image_indices = run.frames.unique(dim=0, return_inverse=True)
    encoder = Vgg16Encoder(run.dataset.view, FEATURE_SIZE, run.rig.training)
    encoder.load_imagenet_weights()
    features = encode_in_batches(encoder, images)
    is_active = features.any(dim=0)
    scale = features[:, is_active].var(dim=0).mean().rsqrt()
    encoder.select_outputs(is_active, scale)
    run.encoder = encoder
    _set_latents(run, scale * features[:, is_active], image_indices)


def fit_eigenmaps(run: TrainingRun) -> None:
    """Laplacian eigenmaps of the graph whose nodes are images and whose edges are moves."""
    from scipy.sparse import coo_matrix, csgraph
    from sklearn.manifold import spectral_embedding

    images, image_indices = run.frames.unique(dim=0, return_inverse=True)
    paths = image_indices[run.trajectories.all_frame_indices]
    edges = (paths[:, :-1].flatten().numpy(), paths[:, 1:].flatten().numpy())
    edge_counts = coo_matrix((np.ones(len(edges[0])), edges), shape=(len(images), len(images)))
    adjacency = (edge_counts + edge_counts.T).sign()
    component_count, _ = csgraph.connected_components(adjacency)
    if component_count > 1:
        raise LarpError(
            f"eigenmaps embed one object under one light, and the moves leave {component_count} "
            "disconnected groups of images. Set simulator.options to one object and one lamp"
        )
    size = run.rig.training.latent_size or EIGENMAP_SIZE
    latents = torch.tensor(spectral_embedding(adjacency, n_components=size, random_state=0)).float()
    latents /= latents.std()
    encoder = LookupEncoder(run.dataset.view, size, run.rig.training)
    encoder.set_table(images, latents)
    run.encoder = encoder
    _set_latents(run, latents, image_indices)


def train_dynamics(run: TrainingRun, is_initialized: bool = False) -> None:
    """Train the dynamics model alone, on the finished latents at zero mean and unit variance.

    `is_initialized` says that the model was trained with the encoder, on its raw latents.
    """
    mean = run.latents.mean(dim=0)
    std = run.latents.var(dim=0).mean().sqrt()
    if is_initialized or run.pretrained:
        run.model.dynamics.transform_latent_space(1 / std, -mean / std)
    loss = TransitionLoss(run.model, run.trajectories, (run.latents - mean) / std)
    run.trainer.fit(loss, run.rig.training.dynamics_steps)
    run.add_metrics(**loss.compute_metrics())
    run.model.dynamics.transform_latent_space(std, mean)


@torch.no_grad()
def calibrate_collision_threshold(run: TrainingRun) -> None:
    trajectories = run.trajectories
    has_moved = trajectories.has_moved
    latents = run.latents[trajectories.frame_indices[:, :-1][has_moved]]
    deltas = run.model.dynamics.predict_delta(latents, trajectories.commands[has_moved])
    run.model.cost.collision_threshold.copy_(deltas.norm(dim=1).quantile(COLLISION_QUANTILE))


def _set_latents(run: TrainingRun, image_latents: Tensor, image_indices: Tensor) -> None:
    """A fixed encoder is slow, so it runs once per distinct image and not once per frame."""
    run.latents = image_latents[image_indices]
    run.update_metadata(latent_size=image_latents.shape[1])
