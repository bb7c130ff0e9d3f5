"""`larp trial sim2real` on a real rig: episodes through the ROS graph, with an operator."""

import itertools
import os
import select
import statistics
import sys
import termios
from pathlib import Path

from larp_ros.cli.progress import Countdown, StatusLine
from larp_ros.config.base import LarpError, get_choice
from larp_ros.config.rig import Rig
from larp_ros.data.bag_writer import BagWriter
from larp_ros.data.images import read_images
from larp_ros.data.labels import parse_labels
from larp_ros.experiments.bag_scoring import GOAL_TOLERANCE, score_bag
from larp_ros.experiments.controllers import get_overrides
from larp_ros.experiments.report import Section, create_panels, estimate_success_rate
from larp_ros.experiments.runner import ExperimentRunner, JobResult
from larp_ros.export.runtime import RuntimeModel
from larp_ros.export.storage import resolve_task_model
from larp_ros.nodes.graph import describe_graph
from larp_ros.nodes.recording import record_bag
from larp_ros.nodes.session import Session
from larp_ros.nodes.transport import prepare_dds

DEFAULT_EPISODE_COUNT = 5
"""Episodes per controller."""
INPUT_POLL_PERIOD = 0.1
"""Seconds between checks for Ctrl-C while waiting for the operator."""
RESUME_HINT = "Finished episodes are saved; run the same command to resume"


def run_on_rig(runner: ExperimentRunner, rig: Rig) -> list[Section]:
    settings = runner.settings
    rig_name = str(settings.rig)
    model_directory = resolve_task_model(rig_name, settings.model)
    model = RuntimeModel(model_directory)
    labels = parse_labels(settings.labels, rig.properties)
    model.metadata.check_compatibility(rig)
    if not rig.goal or model.metadata.axes:
        raise LarpError(
            "an experiment on a real rig needs continuous actions, and goal.image for scoring"
        )
    goal_latent = model.encode_familiar_image(read_images(rig.goal_paths))
    for name in settings.labels:
        get_choice(model.metadata.properties, name, "property")
    true_values = {name: labels[name] for name in settings.labels}
    prepare_dds(rig, allows_network=False, reads_camera=True)
    session = Session()

    def run_episode(controller: str, index: int, model_hash: object) -> JobResult:
        """`model_hash` only extends the cache key, so that results are cached per model."""
        _wait_for_operator(session, f"Episode {index + 1}, {controller}")
        overrides = get_overrides(controller, model.metadata, true_values)
        assignments = {name: str(value) for name, value in overrides.items()}
        graph = describe_graph(rig_name, model_directory, assignments, arm=True)
        bag_path = _find_unused_path(
            runner.output_directory / "bags", f"{index + 1:03}-{controller}"
        )
        with StatusLine() as status_line:
            countdown = Countdown(settings.seconds)
            writer = BagWriter(bag_path, labels)
            recorder = record_bag(
                session, rig, writer, graph.processes, countdown.is_expired, status_line.show_text
            )
        assert recorder.gate
        if session.has_ended:
            raise LarpError(f"interrupted. {RESUME_HINT}")
        if not recorder.message_counts[recorder.command_topic]:
            raise LarpError(f"the gate stayed {recorder.gate.message}. {RESUME_HINT}")
        result = score_bag(bag_path, rig, model, goal_latent)
        return result | {
            "bag": bag_path.name,
            "gate": recorder.gate.message,
            "success": result["success"] and recorder.gate.is_armed,
        }

    # No domain-randomized controller: a model not trained on the rig's images is no fair baseline.
    controllers = []
    if model.metadata.properties:
        controllers.append("nominal")
    if settings.labels:
        controllers.append("told")
    controllers.append("auto")
    results: dict[str, list[JobResult]] = {controller: [] for controller in controllers}
    for index in range(settings.episodes or DEFAULT_EPISODE_COUNT):
        for controller in controllers:
            job = {"controller": controller, "index": index, "model_hash": model.metadata.sha256}
            results[controller].append(runner.run_in_process(run_episode, job))
    return [_create_summary_section(results), _create_episode_section(results)]


def _find_unused_path(directory: Path, prefix: str) -> Path:
    candidates = (directory / f"{prefix}-{attempt}" for attempt in itertools.count(1))
    return next(path for path in candidates if not path.exists())


def _wait_for_operator(session: Session, title: str) -> None:
    print(f"{title}: put the mechanism at its start, stand clear, and press Enter.", flush=True)
    if sys.stdin.isatty():  # A key pressed during the previous episode must not start this one.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    last_byte = None
    while not session.has_ended and last_byte not in (b"\n", b""):
        if select.select([sys.stdin], [], [], INPUT_POLL_PERIOD)[0]:
            last_byte = os.read(sys.stdin.fileno(), 1)
    if session.has_ended or not last_byte:
        raise LarpError(f"no operator confirmation, so the episode did not start. {RESUME_HINT}")


def _create_summary_section(results: dict[str, list[JobResult]]) -> Section:
    figure, (panels,) = create_panels(1, len(results))
    rows = []
    clips = {}
    for (controller, episodes), axes in zip(results.items(), panels, strict=True):
        distances = []
        for episode in episodes:
            axes.plot(episode["times"], episode["distances"], linewidth=0.8)
            distances.extend(episode["distances"])
        axes.axhline(GOAL_TOLERANCE, color="grey", linestyle="--")
        axes.set(title=controller, xlabel="seconds", ylabel="distance from the goal")
        rows.append(
            {
                "Controller": controller,
                "Success": estimate_success_rate([episode["success"] for episode in episodes]),
                "Mean distance": round(statistics.fmean(distances or [0]), 2),
            }
        )
        if episodes[0]["clip"]:
            clips[controller] = episodes[0]["clip"]
    description = (
        "An episode succeeds if the gate stayed armed and every frame of its last second is within "
        f"{GOAL_TOLERANCE} of the goal image in latent space. The controllers alternate."
    )
    return Section("On the rig", description, rows, [figure], clips)


def _create_episode_section(results: dict[str, list[JobResult]]) -> Section:
    rows = [
        {"Bag": episode["bag"], "Success": episode["success"], "The gate": episode["gate"]}
        for episodes in results.values()
        for episode in episodes
    ]
    return Section("Episodes", "The bags are in the directory bags, next to this report.", rows)
