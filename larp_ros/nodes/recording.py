"""Runs one recording: starts its processes, spins the recorder, and closes the bag."""

from collections.abc import Callable, Sequence

from larp_ros.config.base import LarpError
from larp_ros.config.rig import Rig
from larp_ros.data.bag_writer import BagWriter
from larp_ros.nodes.graph import ProcessSpec
from larp_ros.nodes.processes import ProcessSupervisor
from larp_ros.nodes.recorder import Recorder
from larp_ros.nodes.session import STATUS_INTERVAL, Session


def record_bag(
    session: Session,
    rig: Rig,
    bag: BagWriter,
    specs: Sequence[ProcessSpec],
    should_stop: Callable[[bool], bool],
    show_status: Callable[[str], None],
) -> Recorder:
    """Record until `should_stop` or a termination signal, and return the closed recorder.

    Args:
        specs: The processes to start. If empty, the recording is passive and sends no command.
        should_stop: Called repeatedly with whether the recording is active: the gate is armed
            or, without a gate, a frame has arrived.
        show_status: Called periodically with the status line.
    """
    with session.open_context(), ProcessSupervisor(specs, rig, session.namespace) as supervisor:
        names = [spec.name for spec in specs]
        recorder = Recorder(rig, bag, "gate" in names, "planner" in names, supervisor.graph_id)

        def is_finished() -> bool:
            supervisor.restart_exited()
            is_active = recorder.gate.is_armed if recorder.gate else bool(recorder.first_frame_time)
            return should_stop(is_active)

        recorder.create_steady_timer(STATUS_INTERVAL, lambda: show_status(recorder.format_status()))
        try:
            session.spin(recorder, is_finished)
            recorder.camera_diagnostic = recorder.cameras.get_diagnostic()
        finally:
            supervisor.terminate_all()
            recorder.close()
    if not recorder.frame_count:
        raise LarpError(f"no frame was recorded: {recorder.camera_diagnostic}")
    return recorder
