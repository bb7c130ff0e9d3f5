"""Compares VAE losses and beta values on one task. Shared by the vae and vae-push experiments."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from larp_ros.config.rig import load_rig
from larp_ros.encoders.vae import Vae
from larp_ros.experiments.disentanglement import (
    MIN_ACTIVE_VARIANCE,
    compute_information_gaps,
    compute_variance_fractions,
    decode_traversals,
    plot_image_rows,
)
from larp_ros.experiments.models import RigConfig, create_training_config, parse_rig_config
from larp_ros.experiments.probes import collect_probe_data
from larp_ros.experiments.report import Section, create_panels, estimate_success_rate
from larp_ros.experiments.runner import ExperimentRunner, JobResult, compute_cache_key
from larp_ros.tasks.factory import make_rig_task
from larp_ros.training.checkpoints import CheckpointManager
from larp_ros.training.collection import collect_dataset
from larp_ros.training.latent_override import find_cues
from larp_ros.training.losses.variational import BATCH_SIZE, VariationalLoss
from larp_ros.training.trainer import Trainer, ignore_progress

TrainingOverrides = dict[str, Any]
"""Keys of a rig file's `training` section."""

UPDATE_COUNT = 1500
"""Gradient updates of each VAE."""
LOSS_GRID_BETA = 100
"""KL weight of every VAE in the loss grid."""
MAX_RELATIVE_ERROR = 0.25
"""Squared error of a correct reconstruction, as a fraction of that of the mean image."""
EXAMPLE_COUNT = 3
"""Reconstructions, and latent traversals, to plot per VAE."""


def evaluate_vae(models_directory: Path, config: RigConfig) -> JobResult:
    """Job: train a VAE without dynamics, and evaluate it on held-out images."""
    rig = parse_rig_config(config)
    key = compute_cache_key(config)
    dataset = collect_dataset(rig, 0, ignore_progress)
    checkpoints = CheckpointManager(models_directory / key, key)
    torch.manual_seed(0)
    vae = Vae(dataset.view, Vae.get_latent_size(dataset.view, rig.training), rig.training)
    frames = torch.from_numpy(dataset.frames)
    episode_bounds = torch.from_numpy(dataset.get_episode_bounds())
    loss = VariationalLoss(vae, frames, episode_bounds, rig.training)
    Trainer(checkpoints).fit(loss, rig.training.joint_steps)
    checkpoints.discard()

    probes = collect_probe_data(make_rig_task(rig), rig.properties, dataset.view)
    probe_frames = torch.from_numpy(probes.frames)
    with torch.no_grad():
        latents = vae(probe_frames)
        reconstructions = vae.decode_latents(latents)
        cues = find_cues(dataset, vae(frames).numpy())[0]
    targets = probe_frames / 255
    errors = _compute_squared_errors(targets, reconstructions)
    baseline_errors = _compute_squared_errors(targets, vae.mean_image)
    is_active = compute_variance_fractions(vae.decode_latents, latents) > MIN_ACTIVE_VARIANCE
    correlations = [
        np.corrcoef(column, probes.ground_truth["mass"])[0, 1] for column in latents.numpy().T
    ]
    r_squared = np.nan_to_num(np.square(correlations))
    mass_dimension = int(r_squared.argmax())
    traversals = decode_traversals(vae.decode_latents, latents)[mass_dimension, :EXAMPLE_COUNT]
    examples = np.hstack([*targets[:EXAMPLE_COUNT], *reconstructions[:EXAMPLE_COUNT]])
    return {
        "mass_r_squared": float(r_squared[mass_dimension]),
        "mass_traversals": traversals.double().round(decimals=2).tolist(),
        "is_correct": (errors < MAX_RELATIVE_ERROR * baseline_errors).tolist(),
        "active_count": int(is_active.sum()),
        "information_gaps": compute_information_gaps(
            latents.numpy()[:, is_active], probes.ground_truth
        ),
        "has_cue": bool(cues),
        "examples": examples.round(2).tolist(),
    }


def _compute_squared_errors(targets: Tensor, predictions: Tensor) -> Tensor:
    return (targets - predictions).square().flatten(1).sum(1)


def compare_vaes(
    runner: ExperimentRunner,
    task: str,
    common_settings: TrainingOverrides,
    betas: Sequence[int],
    best_settings: TrainingOverrides,
) -> list[Section]:
    """Evaluate the loss grid, the sweep over `betas`, and the best known VAE.

    Args:
        common_settings: Applied to every VAE.
        best_settings: Applied to the VAE whose mass dimension is traversed.
    """
    defaults = {"representation": "vae", "steady_units": 0, "joint_steps": UPDATE_COUNT}
    common_settings = defaults | common_settings
    default_losses: TrainingOverrides = {"reconstruction": "bce", "kl": "annealed"}
    loss_pairs = product(("l2", "bce", "l1"), ("clipped", "capacity", "annealed"))
    variants_by_title: dict[str, list[TrainingOverrides]] = {
        "The loss grid": [
            {"reconstruction": reconstruction, "kl": kl, "beta": LOSS_GRID_BETA}
            for reconstruction, kl in loss_pairs
        ],
        "The beta sweep": [default_losses | {"beta": beta} for beta in betas],
        "The best recipe": [default_losses | best_settings],
    }
    rig = load_rig(task)
    budget_scale = runner.settings.effort
    introduction = (
        "To run on two cores, each VAE uses one seed, 32 x 32 images, and "
        f"{round(budget_scale * UPDATE_COUNT)} batches of {BATCH_SIZE} from "
        f"{common_settings['frames']} frames; the paper used 100 epochs of 10,000. A "
        f"reconstruction is correct if its squared error is under {MAX_RELATIVE_ERROR:.0%} of that "
        "of the mean image. Gap is the mutual information gap; the paper used visual inspection. "
        f"Each row of images shows {EXAMPLE_COUNT} inputs, and then their reconstructions."
    )
    sections: list[Section] = []
    results = {}
    for title, variants in variants_by_title.items():
        jobs = [
            {"config": create_training_config(rig, budget_scale, **common_settings | variant)}
            for variant in variants
        ]
        results[title] = runner.map(title, evaluate_vae, jobs)
        text = "" if sections else introduction
        sections.append(_create_variant_section(title, text, variants, results[title]))
    (best_result,) = results["The best recipe"]
    return [*sections, _create_traversal_section(best_result)]


def _create_variant_section(
    title: str, text: str, variants: list[TrainingOverrides], results: list[JobResult]
) -> Section:
    figure, panels = create_panels(len(variants), 1, (6, 1.25))
    rows = []
    for axes, variant, result in zip(panels[:, 0], variants, results, strict=True):
        row = dict(variant)
        row["Correct"] = estimate_success_rate(result["is_correct"])
        row["Active units"] = result["active_count"]
        row |= {f"Gap, {name}": round(gap, 2) for name, gap in result["information_gaps"].items()}
        row["One unit has the mass"] = result["has_cue"]
        rows.append(row)
        axes.imshow(result["examples"])
        caption = ", ".join(f"{key} {value}" for key, value in variant.items())
        axes.set(title=caption, xticks=[], yticks=[])
    return Section(title, text, rows, [figure])


def _create_traversal_section(result: JobResult) -> Section:
    return Section(
        "A walk through the cue",
        "Traversals of the best VAE's latent dimension that correlates most with the mass, from "
        f"{EXAMPLE_COUNT} images. The mass explains {result['mass_r_squared']:.0%} of that "
        "dimension's variance.",
        figures=[plot_image_rows(torch.tensor(result["mass_traversals"]), [""] * EXAMPLE_COUNT)],
    )
