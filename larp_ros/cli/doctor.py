"""The `larp doctor` command."""

import itertools
import time
from pathlib import Path
from typing import Annotated

import typer

from larp_ros.cli.options import NamespaceOption
from larp_ros.config.base import LarpError


def diagnose_rig(
    rig_file: Annotated[str, typer.Argument(metavar="RIG.yaml")],
    should_save_goal: Annotated[
        bool, typer.Option("--save-goal", help="Save the current frame as the rig's goal image.")
    ] = False,
    duration: Annotated[
        float, typer.Option("--seconds", min=1, max=600, help="How long to monitor the topics.")
    ] = 3,
    namespace: NamespaceOption = "/",
) -> None:
    """Check a rig's topics and suggest remedies. Publishes no commands."""
    from larp_ros.config.rig import load_ros_rig
    from larp_ros.data.images import encode_png
    from larp_ros.nodes.doctor import Doctor
    from larp_ros.nodes.session import Session
    from larp_ros.nodes.transport import DISCOVERY_TIMEOUT, prepare_dds

    rig = load_ros_rig(rig_file)
    session = Session(namespace)
    if should_save_goal and not rig.goal:
        raise LarpError(
            f"--save-goal needs goal.image; add goal: {{image: goal.png}} to {rig_file}"
        )
    prepare_dds(rig, allows_network=False, reads_camera=True)
    with session.open_context():
        node = Doctor(rig)
        discovery_deadline = time.monotonic() + DISCOVERY_TIMEOUT
        camera = next(iter(node.cameras.values()))
        session.spin(
            node, lambda: bool(camera.health.frames) or time.monotonic() > discovery_deadline
        )
        end_time = max(discovery_deadline, time.monotonic() + duration)
        session.spin(node, lambda: time.monotonic() > end_time)
        findings = list(node.check_rig())
        for name, path in rig.goal_paths.items():
            image = node.camera_checks[name].latest_image
            if should_save_goal and image is not None:
                _save_goal_image(path, encode_png(image))
        findings += node.check_goal()
    for verdict, subject, text in findings:
        print(f"{verdict:5}{subject:9}{text}")
    if any(finding.verdict == "FIX" for finding in findings):
        raise typer.Exit(1)


def _save_goal_image(path: Path, png: bytes) -> None:
    """Write `path`, after renaming any existing file to the first unused `STEM.N.SUFFIX`."""
    from larp_ros.data.files import replace_file

    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists():
        candidates = (path.with_stem(f"{path.stem}.{number}") for number in itertools.count(1))
        backup_path = next(candidate for candidate in candidates if not candidate.exists())
        path.rename(backup_path)
        print(f"Kept the earlier goal as {backup_path}")
    replace_file(path, png)
    print(f"Saved {path}")
