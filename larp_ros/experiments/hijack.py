"""Reproduces the Enriched Latent Spaces paper's method, and evaluates its latent override."""

from larp_ros.config.base import LarpError
from larp_ros.config.rig import load_rig
from larp_ros.experiments.models import create_training_config, run_training_job
from larp_ros.experiments.pendulum_evaluation import (
    DEFAULT_EPISODE_COUNT,
    EPISODES_PER_JOB,
    MASSES,
    create_return_row,
    estimate_return_difference,
    evaluate_cases,
    record_mass_clips,
)
from larp_ros.experiments.report import Section
from larp_ros.experiments.runner import ExperimentRunner, Job

TITLE = "The visual cue and the hijack"
PAPER_TRAINING = {
    "steady_units": 0,
    "latent_size": 8,
    "beta": 10,
    "joint_steps": 4500,
    "dynamics_steps": 12_000,
    "value_steps": 1,
}
"""The paper's training settings, with fewer updates."""
PAPER_PLANNING = {"planner": "shooting", "samples": 256, "horizon": 15}
"""The paper's planner, with fewer samples."""
DISTRACTOR_MASS = 0.675
"""Mass that the cue shows while the latent is overridden with the true mass, in kg."""

PAPER = "The paper's recipe"
TRUE_CUE = "Redrawn to the true mass"
TRUE_OVERRIDE = "Overwritten with the true mass"
WRONG_CUE = "Redrawn to a wrong mass"
WRONG_OVERRIDE = "Overwritten with a wrong mass"
CONDITIONS = (TRUE_CUE, TRUE_OVERRIDE, WRONG_CUE, WRONG_OVERRIDE)


def run_experiment(runner: ExperimentRunner) -> list[Section]:
    rig = load_rig("pendulum-cue")
    budget_scale = runner.settings.effort
    episode_count = runner.settings.episodes or DEFAULT_EPISODE_COUNT
    jobs = [
        {"config": create_training_config(rig, budget_scale, **PAPER_TRAINING)},
        {"config": create_training_config(rig, budget_scale)},
    ]
    paper, default = runner.map("models", run_training_job, jobs)
    if not default["properties"]:
        raise LarpError(
            f"training found no mass cue: {'; '.join(default['warnings'])}. "
            f"Increase --effort (currently {budget_scale:g})"
        )

    cases: dict[tuple[str, float], tuple[Job, int]] = {}
    for mass, wrong_mass in zip(MASSES, reversed(MASSES), strict=True):
        arguments = {
            "model": paper["model"],
            "truth": {"mass": mass, "cue": True},
            "planning": PAPER_PLANNING,
            "told": "cue" if paper["properties"] else None,
        }
        cases[PAPER, mass] = (arguments, episode_count)
        for condition, cue_mass, override in (
            (TRUE_CUE, mass, "cue"),
            (TRUE_OVERRIDE, DISTRACTOR_MASS, mass),
            (WRONG_CUE, wrong_mass, "cue"),
            (WRONG_OVERRIDE, mass, wrong_mass),
        ):
            task_options = {"mass": mass, "cue": cue_mass}
            arguments = {"model": default["model"], "truth": task_options, "told": override}
            cases[condition, mass] = (arguments, min(episode_count, EPISODES_PER_JOB))
    results = evaluate_cases(runner, "episodes", cases)

    def create_row(condition: str) -> dict[str, object]:
        return create_return_row(condition, [results[condition, mass] for mass in MASSES])

    pooled = {
        condition: [episode for mass in MASSES for episode in results[condition, mass]]
        for condition in CONDITIONS
    }
    differences = {
        "true": estimate_return_difference(pooled[TRUE_OVERRIDE], pooled[TRUE_CUE]),
        "wrong": estimate_return_difference(pooled[WRONG_OVERRIDE], pooled[WRONG_CUE]),
    }
    return [
        Section(
            PAPER,
            "A VAE with 8 latent dimensions, a cross-entropy loss and an annealed beta; MLP "
            "dynamics over 3 frames; a reward predictor; and random shooting with "
            f"{PAPER_PLANNING['samples']} sequences. To run on two cores, it uses 32 x 32 images, "
            "a smaller VAE, and fewer epochs and sequences than the paper. The authors' run has a "
            "mean return of -289. Cue calibration: "
            f"{'; '.join(paper['warnings']) or 'one latent dimension encodes the mass'}.",
            [create_row(PAPER)],
        ),
        Section(
            "Overwriting beside redrawing",
            "The default settings, with one static latent dimension and the MPPI planner. "
            "Redrawn: the rod is rendered for the stated mass, and the controller reads the cue. "
            f"Overwritten: the rod is rendered for another mass ({DISTRACTOR_MASS} kg, or the true "
            "mass), and the stated mass overrides the latent dimension. The wrong mass is the true "
            "mass reflected about the middle of the range.",
            [create_row(condition) for condition in CONDITIONS],
            clips=record_mass_clips(runner, default["model"], {"cue": True}),
        ),
        Section(
            "The difference",
            "Difference in return, paired by seed, with 95% confidence intervals.",
            [
                {"Mass": label, "Overwritten less redrawn": difference}
                for label, difference in differences.items()
            ],
        ),
    ]
