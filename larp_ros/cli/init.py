"""The `larp init` command."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from larp_ros.cli.options import NamespaceOption
from larp_ros.config.base import LarpError

if TYPE_CHECKING:
    from larp_ros.config.rig_template import RigSurvey

MEASUREMENT_DURATION = 2.5
"""Seconds of frames from which a camera's rate is measured."""


def write_rig_file(
    rig_file: Annotated[Path, typer.Argument(metavar="RIG.yaml")],
    data: Annotated[
        Path | None, typer.Option(help="A bag or a LeRobot dataset, instead of the live graph.")
    ] = None,
    namespace: NamespaceOption = "/",
) -> None:
    """Write a new rig file from the live graph or a recording. Publishes no commands."""
    from larp_ros.config.rig_template import RigTemplate
    from larp_ros.data.files import check_output_unused, replace_file
    from larp_ros.data.survey import survey_recording

    rig_file = rig_file.expanduser()
    check_output_unused(rig_file)
    survey = survey_recording(data) if data else _survey_graph(namespace)
    if not survey.frame_rates and not survey.commands:
        remedy = (
            "" if data else ". Start the camera driver and the controller in this ROS_DOMAIN_ID"
        )
        raise LarpError(f"{survey.source} has no camera topic and no command topic{remedy}")
    template = RigTemplate(survey)
    rig_file.parent.mkdir(parents=True, exist_ok=True)
    replace_file(rig_file, template.text.encode())
    print(template.text)
    if template.missing_keys:
        print(f"Saved {rig_file}. Fill in {', '.join(template.missing_keys)}.")
    else:
        print(f"Saved {rig_file}. Check its limits before you arm the rig.")


def _survey_graph(namespace: str) -> RigSurvey:
    from larp_ros.nodes.session import Session
    from larp_ros.nodes.surveyor import Surveyor
    from larp_ros.nodes.transport import DISCOVERY_TIMEOUT, prepare_dds

    prepare_dds(None, allows_network=False, reads_camera=True)
    session = Session(namespace)
    with session.open_context():
        node = Surveyor()
        discovery_end_time = time.monotonic() + DISCOVERY_TIMEOUT
        session.spin(node, lambda: time.monotonic() > discovery_end_time)
        node.subscribe_to_topics()
        session.spin(node, lambda: time.monotonic() > discovery_end_time + MEASUREMENT_DURATION)
        if session.has_ended:
            raise LarpError("interrupted, and no file was written")
        return node.create_survey()
