"""The Enriched Latent Spaces paper's tables 3 and 4: VAE losses and beta on the pendulum."""

from larp_ros.config.component_settings import VAE_LATENT_SIZE
from larp_ros.experiments.report import Section
from larp_ros.experiments.runner import ExperimentRunner
from larp_ros.experiments.vae_comparison import compare_vaes

TITLE = "VAE losses on the pendulum"
BETAS = (1, 10, 50, 100, 150, 200, 250, 300)
COMMON_SETTINGS = {"latent_size": VAE_LATENT_SIZE, "frames": 4000}
BEST_SETTINGS = {"beta": 3, "steady_units": 1}


def run_experiment(runner: ExperimentRunner) -> list[Section]:
    return compare_vaes(runner, "pendulum-cue", COMMON_SETTINGS, BETAS, BEST_SETTINGS)
