"""Arguments and options that several subcommands share."""

from typing import Annotated

import typer

RigName = Annotated[
    str,
    typer.Argument(metavar="TASK|RIG.yaml", help="The name of a built-in task, or a rig file."),
]
DurationOption = Annotated[
    float | None, typer.Option("--seconds", min=0, help="Exit after this many seconds.")
]
NetworkOption = Annotated[
    bool, typer.Option("--network", help="Make a simulated run visible to other machines.")
]
NamespaceOption = Annotated[
    str, typer.Option(help="The namespace of the nodes, and of the rig file's relative topics.")
]
