"""The `larp trial` command."""

import importlib
from pathlib import Path
from typing import Annotated

import typer

from larp_ros.config.base import LarpError, get_choice
from larp_ros.experiments.registry import EXPERIMENT_MODULES

EXPERIMENT_NAMES = tuple(EXPERIMENT_MODULES)


def trial(
    name: Annotated[str, typer.Argument(help=", ".join(EXPERIMENT_NAMES))],
    output_directory: Annotated[
        Path, typer.Option("--out", help="New directory for report.html and results.json.")
    ],
    data_directory: Annotated[
        Path | None, typer.Option("--data", help="Dataset directory, if the experiment needs one.")
    ] = None,
    episode_count: Annotated[
        int | None, typer.Option("--episodes", help="Episodes per reported result.")
    ] = None,
    seed_count: Annotated[int, typer.Option("--seeds", help="Number of training seeds.")] = 3,
    budget_scale: Annotated[
        float, typer.Option("--effort", help="Multiplier of the training frames and updates.")
    ] = 1.0,
    scheduler_address: Annotated[
        str | None, typer.Option("--cluster", metavar="ADDRESS", help="Dask scheduler to run on.")
    ] = None,
    rig_name: Annotated[
        str | None, typer.Option("--rig", help="For sim2real: a task name or a rig file.")
    ] = None,
    model_name: Annotated[
        str | None, typer.Option("--model", help="For sim2real: the model to evaluate.")
    ] = None,
    labels: Annotated[
        list[str] | None,
        typer.Option("--set", help="True property value of a real rig, such as mass=0.8."),
    ] = None,
    episode_duration: Annotated[
        float, typer.Option("--seconds", help="Duration of each episode on a real rig.")
    ] = 10.0,
    should_arm: Annotated[bool, typer.Option("--arm", help="Drive a real rig's motors.")] = False,
) -> None:
    """Run an experiment on all cores. Run the same command again to resume."""
    from larp_ros.cli.progress import ProgressBars
    from larp_ros.cli.tables import show_report
    from larp_ros.config.properties import parse_assignments
    from larp_ros.config.rig import load_rig
    from larp_ros.experiments.runner import ExperimentRunner
    from larp_ros.experiments.settings import ExperimentSettings

    module_name = get_choice(EXPERIMENT_MODULES, name, "experiment")
    options = {
        "data": data_directory,
        "episodes": episode_count,
        "seeds": seed_count,
        "effort": budget_scale,
        "rig": rig_name,
        "model": model_name,
        "labels": parse_assignments(labels or []),
        "seconds": episode_duration,
    }
    settings = ExperimentSettings.parse(options, "larp trial")
    if name != "sim2real" and (rig_name or model_name):
        raise LarpError(f"--rig and --model are only valid for sim2real, got experiment '{name}'")
    rig = load_rig(rig_name) if rig_name else None
    real_rig = rig if rig and not rig.simulator else None
    if real_rig and not should_arm:
        raise LarpError(
            "an experiment on a real rig drives its motors, so it needs --arm each time"
        )
    if labels and not real_rig:
        raise LarpError(
            "--set is only valid for a real rig; a simulated experiment sets its own properties"
        )

    experiment = importlib.import_module(module_name)
    progress = ProgressBars()
    runner = ExperimentRunner(name, output_directory, settings, progress.add_bar, scheduler_address)
    if real_rig:
        from larp_ros.cli.rig_trial import run_on_rig

        sections = run_on_rig(runner, real_rig)
    else:
        with progress:
            sections = experiment.run_experiment(runner)
    reported = {key: value for key, value in settings.model_dump(mode="json").items() if value}
    show_report(output_directory, experiment.TITLE, reported, sections)
