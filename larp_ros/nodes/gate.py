"""/gate: publishes the command, under the rules of `control.gate`."""

import time

from std_msgs.msg import Empty
from std_srvs.srv import Trigger

from larp_ros.config.base import LarpError
from larp_ros.control.frozen_camera import FrozenCameraDetector
from larp_ros.control.gate import STOP_INTERVAL, Gate, Mode
from larp_ros.export.storage import read_model
from larp_ros.msg import Applied, Plan, Timing
from larp_ros.nodes import endpoints
from larp_ros.nodes.base import (
    ERROR,
    LATEST_QOS,
    OK,
    RELIABLE_QOS,
    SENSOR_QOS,
    WARN,
    Diagnostic,
    GraphNode,
    NodeOptions,
    reschedule_timer,
)
from larp_ros.nodes.command_codec import discover_codec
from larp_ros.nodes.command_output import CommandOutput
from larp_ros.nodes.isolation import REMEDY
from larp_ros.nodes.joint_input import JointInput
from larp_ros.nodes.parameters import Parameters
from larp_ros.nodes.transport import DISCOVERY_TIMEOUT

CHECK_INTERVAL = 0.1
"""Seconds between checks of the deadman, the ROS graph and the joint states."""
DEADMAN_GRACE_PERIODS = 0.2
"""Control periods from the gate's own watchdog deadline to the deadman's."""


class GateNode(GraphNode):
    def __init__(self, options: NodeOptions) -> None:
        super().__init__("gate", options)
        Parameters(self, {}, lambda _: None)
        rig = options.rig
        self._rig = rig
        self._session = options.session
        self._session.watch_job_control()
        self._topic = self.resolve_topic_name(rig.command.topic)
        self._output: CommandOutput | None = None
        """None until the message type is known."""
        now = time.monotonic()
        previous_mode = self.persistent_state.values.get("mode")
        if previous_mode in (Mode.ARMED, Mode.STOPPED):
            self._gate = Gate(rig, Mode.STOPPED, now, "the gate was restarted")
        else:
            mode = Mode.ARMING if options.should_arm and not previous_mode else Mode.DISARMED
            self._gate = Gate(rig, mode, now)
        self._is_stop_pending = self._gate.mode == Mode.STOPPED
        self._startup_deadline = now if previous_mode else now + DISCOVERY_TIMEOUT
        """Until this time a conflict makes the node exit. Later it is only an interlock."""
        if options.model:
            metadata = read_model(options.model)[0]
            self._set_interlock(
                "model", metadata.describe_incompatibility(rig) or metadata.validation_failure
            )
        self._frozen_camera = FrozenCameraDetector(rig)
        self._joints = JointInput(self, rig, self._on_joint_state)
        self._applied_publisher = self.create_publisher(Applied, "applied", RELIABLE_QOS)
        self.subscribe_in_graph(Plan, "plan", self._on_plan, LATEST_QOS)
        # Reliable QoS alone would not match a best-effort publisher; best effort alone is lossy.
        for qos in (RELIABLE_QOS, SENSOR_QOS):
            self.create_subscription(Empty, "~/stop", self._on_stop_message, qos)
        self.create_service(Trigger, "~/stop", self._on_stop_request)
        self.create_service(Trigger, "~/arm", self._on_arm_request)
        self._timer = self.create_steady_timer(rig.period, self._run_watchdog)
        self.create_steady_timer(CHECK_INTERVAL, self._run_checks)
        self._reported_mode: Mode | None = None
        self._run_checks()

    def get_diagnostic(self) -> Diagnostic:
        gate = self._gate
        blocker = gate.arming_blocker
        if gate.mode == Mode.STOPPED:
            level = ERROR
        elif blocker:
            level = WARN
        else:
            level = OK
        detail = gate.reason or blocker
        message = f"{gate.mode}: {detail}" if detail else str(gate.mode)
        return level, message, {"mode": gate.mode, "obstacle": blocker}

    def _set_interlock(self, name: str, reason: str) -> None:
        self._gate.set_interlock(name, reason, time.monotonic())

    def _check_interruption(self) -> None:
        reason = self._session.poll_interruption()
        if reason:
            self._gate.stop(reason, time.monotonic(), hold=True)
        self._set_interlock("interruption", reason)

    def _on_plan(self, plan: Plan) -> None:
        gate = self._gate
        self._check_interruption()
        self._set_interlock("anomaly", plan.hazard)
        if not self._rig.simulator:
            self._frozen_camera.observe_image(plan.timing.changed)
            self._set_interlock("frozen camera", self._frozen_camera.fault)
        command = gate.filter_action(
            plan.action, self.get_time() - plan.timing.seen, time.monotonic()
        )
        is_followed = gate.mode == Mode.ARMED and not gate.fault
        self._publish_command(command, plan.timing if is_followed else None)
        if is_followed and command:
            self._frozen_camera.observe_command(command)

    def _on_foreign_pose(self, command: list[float]) -> None:
        self._gate.observe_foreign_pose(command, time.monotonic())
        self._publish_command(None)

    def _on_joint_state(self) -> None:
        if self._update_joints():
            self._run_watchdog()

    def _update_joints(self) -> str:
        """Pass the joint states to the gate. Returns the travel limit violation, if any."""
        if not self._rig.simulator:
            self._gate.measured_pose = self._joints.get_motor_positions()
        violation = self._joints.monitor.describe_violation(time.monotonic())
        self._set_interlock("travel", violation)
        return violation

    def _run_checks(self) -> None:
        self._check_interruption()
        # First, so that after a hang of this process the stale plans are the reported cause.
        self._run_watchdog()
        if self._output and not self._output.deadman.is_alive:
            self._gate.stop("its deadman process ended", time.monotonic())
            self._run_watchdog()
            self._output.deadman.close()
            self._output.start_deadman()
        self._check_endpoints()
        self._update_joints()
        is_matched = self._output and self._output.is_matched
        if self._is_stop_pending and is_matched and endpoints.get_controllers(self, self._topic):
            self._is_stop_pending = False
            self._gate.repeat_stop(time.monotonic())
        self._run_watchdog()

    def _connect_output(self) -> str:
        """Create the output once its type is known. Returns any conflict with the controller."""
        if not self._output:
            try:
                codec = discover_codec(self._rig, endpoints.get_controllers(self, self._topic))
            except LarpError as error:
                return str(error)
            if not codec:
                return ""
            self._output = CommandOutput(self, codec, self._on_foreign_pose)
        return endpoints.check_command_type(self, self._topic, self._output.codec.message_type)

    def _check_endpoints(self) -> None:
        rig = self._rig
        topic = self._topic
        conflict = self._connect_output()
        if self.count_publishers(self._applied_publisher.topic_name) > 1:
            conflict = f"another larp_ros graph runs {self.get_fully_qualified_name()}. {REMEDY}"
        self._set_interlock("conflict", conflict)
        if conflict and time.monotonic() < self._startup_deadline:
            self.config_error = conflict
        # A simulator's command topic is a bare name, and a real controller's contains a slash.
        is_exposed = not rig.simulator or "/" in rig.command.topic
        publishers = {each.node_name for each in self.get_publishers_info_by_topic(topic)}
        is_discovering = (
            not self._output
            or self._output.deadman.node_name not in publishers
            or (is_exposed and time.monotonic() < self._output.discovery_end_time)
        )
        self._set_interlock("discovery", "looking for other publishers" if is_discovering else "")
        if rig.simulator:
            self._set_interlock("controller", endpoints.check_no_real_controller(self, topic))
        else:
            self._set_interlock("controller", endpoints.check_controller_present(self, topic))
        for name in (*map(self.resolve_topic_name, rig.camera_topics), topic):
            self._set_interlock(name, endpoints.check_single_publisher(self, name))

    def _on_stop_message(self, _: Empty) -> None:
        self._gate.stop("a stop was requested", time.monotonic())
        self._run_watchdog()

    def _on_stop_request(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._on_stop_message(Empty())
        response.success = True
        response.message = str(self._gate.mode)
        return response

    def _on_arm_request(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        gate = self._gate
        response.success = gate.arm(time.monotonic())
        response.message = "armed" if response.success else f"not armed: {gate.arming_blocker}"
        self._publish_command(None)
        return response

    def _run_watchdog(self) -> None:
        self._publish_command(self._gate.tick(time.monotonic()))

    def _publish_command(self, command: list[float] | None, timing: Timing | None = None) -> None:
        """Send the heartbeat, then `command` if any, and report a change of mode.

        `timing` is that of the plan which `command` follows, or None for a stop command.
        """
        gate = self._gate
        mode = gate.mode
        # The saved mode and the heartbeat precede any motion, so that a restarted gate and the
        # deadman can stop it.
        if mode == Mode.ARMED and self._reported_mode != Mode.ARMED:
            self.persistent_state.save(mode=mode)
        grace = DEADMAN_GRACE_PERIODS * self._rig.period
        if self._output:
            self._output.deadman.send_heartbeat(gate.stop_command, gate.deadline + grace)
        if self._output and command is not None:
            timing = timing or Timing(graph_id=self.graph_id)
            send_time = max(self.get_time(), timing.predicted)
            self._output.publish(command, send_time)
            self._applied_publisher.publish(Applied(time=send_time, timing=timing, command=command))
            self.output_count += 1
        reschedule_timer(self._timer, gate.deadline - time.monotonic())
        if mode != self._reported_mode:
            self._reported_mode = mode
            if mode != Mode.ARMED:
                self.persistent_state.save(mode=mode)
            self.publish_diagnostic()
            if gate.reason and not self._session.has_ended:
                self.get_logger().warning(f"{self.get_diagnostic()[1]}. `larp arm` arms it")

    def close(self) -> None:
        self._gate.stop("the gate is exiting", time.monotonic(), hold=True)
        while self._gate.stop_command:
            self._run_watchdog()
            time.sleep(STOP_INTERVAL)
        if self._output:
            self._output.deadman.close()
        super().close()
