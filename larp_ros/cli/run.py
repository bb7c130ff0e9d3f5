"""The `larp run` command."""

import importlib.util
import os
from pathlib import Path
from typing import Annotated

import typer

from larp_ros.cli.options import DurationOption, NamespaceOption, NetworkOption, RigName
from larp_ros.config.base import LarpError
from larp_ros.data.files import check_output_unused


def run_graph(
    rig_name: RigName,
    model_name: Annotated[
        str | None, typer.Option("--model", help="A model directory from `larp train`.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set", help="A property (mass=0.8), or one node's parameter (sim.mass=0.3)."
        ),
    ] = None,
    duration: DurationOption = None,
    should_arm: Annotated[
        bool, typer.Option("--arm", help="Drive a real rig's motors. Without it, only plan.")
    ] = False,
    episode_count: Annotated[
        int | None,
        typer.Option("--episodes", min=1, help="Score this many simulated episodes, then exit."),
    ] = None,
    gif_file: Annotated[
        Path | None, typer.Option("--gif", help="Save the first 600 frames to this file.")
    ] = None,
    should_view: Annotated[bool, typer.Option("--view", help="Open the Rerun viewer.")] = False,
    view_file: Annotated[
        Path | None, typer.Option("--save-view", help="Save the Rerun view as a new .rrd file.")
    ] = None,
    allows_network: NetworkOption = False,
    namespace: NamespaceOption = "/",
) -> None:
    """Run the control graph until Ctrl-C, or for --seconds or --episodes."""
    from larp_ros.cli.progress import Countdown, StatusLine
    from larp_ros.cli.run_summary import format_summary
    from larp_ros.config.properties import parse_assignments
    from larp_ros.data.images import write_gif
    from larp_ros.nodes.graph import describe_graph
    from larp_ros.nodes.monitor import Monitor
    from larp_ros.nodes.processes import ProcessSupervisor
    from larp_ros.nodes.session import STATUS_INTERVAL, Session
    from larp_ros.nodes.transport import prepare_dds

    settings = parse_assignments(assignments or [])
    graph = describe_graph(rig_name, model_name, settings, allows_network, should_arm)
    if episode_count and not graph.rig.simulator:
        raise LarpError(f"--episodes needs a simulator, and {rig_name} has none; use --seconds")
    if gif_file:
        gif_file.parent.mkdir(parents=True, exist_ok=True)
    process_specs = list(graph.processes)
    if should_view or view_file:
        _prepare_viewer(view_file)
        process_specs.append(graph.describe_viewer(view_file))
    prepare_dds(graph.rig, allows_network, reads_camera=bool(gif_file))
    for warning in graph.warnings:
        print(f"Warning: {warning}.", flush=True)

    session = Session(namespace)
    countdown = Countdown(duration, is_bounded=bool(episode_count))
    is_driving = should_arm or bool(graph.rig.simulator)
    with (
        session.open_context(),
        StatusLine() as status_line,
        ProcessSupervisor(process_specs, graph.rig, session.namespace) as supervisor,
    ):
        monitor = Monitor(graph, episode_count, should_keep_frames=bool(gif_file))

        def should_stop() -> bool:
            supervisor.restart_exited()
            is_running = monitor.is_ready and (monitor.gate.is_armed or not is_driving)
            return monitor.is_done or countdown.is_expired(is_running)

        monitor.create_steady_timer(
            STATUS_INTERVAL, lambda: status_line.show_text(monitor.format_status())
        )
        session.spin(monitor, should_stop)
    countdown.check_started(monitor.format_status())

    scores = monitor.final_scores
    if not scores and monitor.score.steps:
        scores = [monitor.score]
    for line in format_summary(graph.rig, scores, monitor.latencies):
        print(line)
    if gif_file and monitor.frames:
        write_gif(gif_file, monitor.frames, monitor.frame_period)
        print(f"Saved {gif_file}")
    if not monitor.gate.is_armed:
        if is_driving and not session.has_ended:
            raise LarpError(f"the gate ended {monitor.gate.message}")
        print(f"The gate ended {monitor.gate.message}")


def _prepare_viewer(view_file: Path | None) -> None:
    """Check that Rerun can write `view_file`, or open a window if that is None."""
    if not importlib.util.find_spec("rerun"):
        raise ModuleNotFoundError("No module named 'rerun'", name="rerun")
    if view_file:
        check_output_unused(view_file)
        view_file.parent.mkdir(parents=True, exist_ok=True)
    elif not os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}:
        raise LarpError("there is no display for --view; use --save-view FILE.rrd")
