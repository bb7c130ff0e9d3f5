"""The `larp record` command."""

from pathlib import Path
from typing import Annotated

import typer

from larp_ros.cli.options import DurationOption, NamespaceOption, NetworkOption, RigName
from larp_ros.config.base import LarpError


def record_rig(
    rig_name: RigName,
    output_directory: Annotated[Path, typer.Option("--out", help="New directory for the bag.")],
    duration: DurationOption = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", help="Label the recording, as in mass=0.8.")
    ] = None,
    model_name: Annotated[
        str | None,
        typer.Option("--model", help="Drive with this model's plans plus noise, not at random."),
    ] = None,
    should_arm: Annotated[
        bool, typer.Option("--arm", help="Drive the motors, exploring their whole range.")
    ] = False,
    allows_network: NetworkOption = False,
    namespace: NamespaceOption = "/",
) -> None:
    """Record frames and commands until Ctrl-C. Drives a real rig only with --arm."""
    from larp_ros.cli.progress import Countdown, StatusLine
    from larp_ros.config.properties import parse_assignments
    from larp_ros.config.rig import load_ros_rig
    from larp_ros.data.bag_writer import BagWriter
    from larp_ros.data.labels import parse_labels
    from larp_ros.nodes.graph import describe_recording_processes
    from larp_ros.nodes.recording import record_bag
    from larp_ros.nodes.session import Session
    from larp_ros.nodes.transport import prepare_dds

    rig = load_ros_rig(rig_name)
    labels = parse_labels(parse_assignments(assignments or []), rig.properties)
    process_specs = []
    if should_arm or rig.simulator:
        process_specs = describe_recording_processes(
            rig_name, rig, labels, allows_network, model_name
        )
    elif model_name:
        raise LarpError("recording with --model drives the motors, so it needs --arm")
    session = Session(namespace)
    writer = BagWriter(output_directory, labels)
    prepare_dds(rig, allows_network, reads_camera=True)
    countdown = Countdown(duration)
    with StatusLine() as status_line:
        recorder = record_bag(
            session, rig, writer, process_specs, countdown.is_expired, status_line.show_text
        )
    countdown.check_started(recorder.format_status())
    frame_count = recorder.frame_count
    command_count = recorder.message_counts[recorder.command_topic]
    print(f"Saved {output_directory}: {frame_count} frames and {command_count} commands")
    if recorder.camera_diagnostic:
        print(f"Warning: {recorder.camera_diagnostic}.")
    if recorder.gate and not recorder.gate.is_armed:
        raise LarpError(f"the gate ended {recorder.gate.message}")
    if rig.joints.observe and not recorder.message_counts[recorder.joint_topic]:
        print(f"Warning: joints.observe needs joint states on {recorder.joint_topic}; none came.")
    if not command_count:
        print(
            f"Warning: no commands were published on {recorder.command_topic}, so training "
            "cannot use this bag."
        )
