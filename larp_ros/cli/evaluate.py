"""The `larp evaluate` command."""

from pathlib import Path
from typing import Annotated

import typer


def evaluate_model_offline(
    model_name: Annotated[str, typer.Argument(metavar="MODEL")],
    data: Annotated[
        list[Path], typer.Option(help="A bag or a LeRobot dataset that training did not see.")
    ],
    output_directory: Annotated[Path, typer.Option("--out", help="Directory for the report.")],
    rig_file: Annotated[
        Path | None, typer.Option("--rig", help="Names the topics. Default: those of training.")
    ] = None,
) -> None:
    """Test a model on a recording, and write a report with a verdict. Exits with 1 on a fail."""
    from larp_ros.cli.progress import ProgressBars
    from larp_ros.cli.tables import show_report
    from larp_ros.config.rig import load_rig
    from larp_ros.experiments.evaluation.data import create_training_rig, load_evaluation_data
    from larp_ros.experiments.evaluation.verdict import evaluate_model
    from larp_ros.experiments.report import check_report_directory
    from larp_ros.export.runtime import RuntimeModel
    from larp_ros.export.storage import resolve_model_path

    model = RuntimeModel(model_name)
    rig = load_rig(rig_file) if rig_file else create_training_rig(model.metadata)
    title = f"Evaluation of {resolve_model_path(model_name).resolve().name}"
    check_report_directory(output_directory, title)
    with ProgressBars() as bars:
        evaluation_data = load_evaluation_data(model, rig, data, bars.add_bar)
    sources = evaluation_data.dataset.sources
    if shared := set(sources) & set(model.metadata.sources):
        print(f"Warning: the model was trained on data named {min(shared)} too.")
    verdict, sections = evaluate_model(evaluation_data)
    settings = {"model": model_name, "data": ", ".join(sources)}
    show_report(output_directory, title, settings, sections, {"verdict": verdict})
    print(sections[0].text)
    if verdict != "pass":
        raise typer.Exit(1)
