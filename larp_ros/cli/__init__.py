"""The `larp` command. Each subcommand imports what it needs only when it runs."""

import sys

import typer

from larp_ros.cli import arming, doctor, evaluate, init, inspect, param, record, run, train, trial
from larp_ros.cli.missing import describe_missing_module
from larp_ros.config.base import LarpError
from larp_ros.data.heap import retain_freed_memory

app = typer.Typer(
    help="Control a mechanism from camera images, by planning in a learned world model.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("init")(init.write_rig_file)
app.command("doctor")(doctor.diagnose_rig)
app.command("record")(record.record_rig)
app.command("train")(train.train)
app.command("evaluate")(evaluate.evaluate_model_offline)
app.command("run")(run.run_graph)
app.command("arm")(arming.arm_gate)
app.command("stop")(arming.stop_gate)
# Without this setting, a negative value would be parsed as an option.
app.command("param", context_settings={"ignore_unknown_options": True})(param.access_parameter)
app.command("inspect")(inspect.inspect_model_or_bag)
app.command("trial")(trial.trial)


def main() -> None:
    retain_freed_memory()
    try:
        app()
    except (LarpError, OSError) as error:
        sys.exit(f"larp: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"larp: {describe_missing_module(error)}")
