"""Ablation of iterative collection, pairwise features and keypoints on Push, with short training.

python -m bench.ablation DIRECTORY
"""

import sys
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

from bench.results import report_results
from larp_ros.cli.progress import ProgressBars
from larp_ros.config.base import LarpError
from larp_ros.config.rig import load_rig
from larp_ros.encoders.keypoints import PairwiseFeatures
from larp_ros.experiments.models import create_training_config, train_cached_model
from larp_ros.experiments.push import MASSES, evaluate_push
from larp_ros.experiments.report import estimate_success_rate
from larp_ros.experiments.runner import ExperimentRunner, Job
from larp_ros.experiments.settings import ExperimentSettings

EPISODE_COUNT = 60
"""Evaluation episodes per variant, over all masses."""
SHORT_TRAINING: Job = {"frames": 16_000, "rounds": 2}
"""Training settings that all variants share."""
DOUBLED_STEPS = {
    "joint_steps": 1400,
    "dynamics_steps": 8000,
    "reward_steps": 3000,
    "value_steps": 6000,
}
"""Update counts that give one round as many updates as two rounds have."""
NO_PAIRWISE_FEATURES = "No relations"
VARIANTS: dict[str, Job] = {
    "Everything": {},
    "Random play only": {"rounds": 1} | DOUBLED_STEPS,
    NO_PAIRWISE_FEATURES: {},
    "The cnn encoder": {"representation": "cnn", "image_size": 32},
}


def evaluate_variant(models_directory: Path, name: str) -> str:
    """Train the variant `name`, and return its success rate or its training error."""
    config = create_training_config(load_rig("push"), 1, **SHORT_TRAINING | VARIANTS[name])
    with ExitStack() as patches:
        if name == NO_PAIRWISE_FEATURES:
            patches.enter_context(
                mock.patch.object(PairwiseFeatures, "forward", lambda _, latent: latent)
            )
        try:
            model_directory = train_cached_model(models_directory / name, config, seed=0)
        except LarpError as error:
            return f"refused: {error}"
    successes = [
        episode["success"]
        for mass in MASSES
        for episode in evaluate_push(
            models_directory, str(model_directory), "told", mass, EPISODE_COUNT
        )
    ]
    return str(estimate_success_rate(successes))


def main(output_directory: str) -> None:
    with ProgressBars() as bars:
        runner = ExperimentRunner(
            "ablation", Path(output_directory), ExperimentSettings(), bars.add_bar
        )
        scores = runner.map("variants", evaluate_variant, [{"name": name} for name in VARIANTS])
    report_results("ablation", dict(zip(VARIANTS, scores, strict=True)))


if __name__ == "__main__":
    main(*sys.argv[1:])
