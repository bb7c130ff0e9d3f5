"""The Enriched Latent Spaces paper's tables 1 and 2, and its traversal of the ball's color."""

from larp_ros.experiments.report import Section
from larp_ros.experiments.runner import ExperimentRunner
from larp_ros.experiments.vae_comparison import compare_vaes

TITLE = "VAE losses on Push"
BETAS = (1, 10, 50, 100, 150, 200, 400)
COMMON_SETTINGS = {
    "latent_size": 32,
    "frames": 10_000,
    "episode": 10,
    "rounds": 1,
    "image_size": 32,
}
BEST_SETTINGS = {"beta": 1, "steady_units": 0, "joint_steps": 6000}


def run_experiment(runner: ExperimentRunner) -> list[Section]:
    return compare_vaes(runner, "push", COMMON_SETTINGS, BETAS, BEST_SETTINGS)
