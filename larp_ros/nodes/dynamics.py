"""/dynamics: estimates the parameters, and predicts the state that the next command will act on."""

import statistics
from collections import deque
from functools import partial

import numpy as np
from std_msgs.msg import Bool, Float64

from larp_ros.control.action_spaces import CONTROL_COMPONENTS
from larp_ros.control.gate import RESUME_TIMEOUT
from larp_ros.control.limits import get_stop_command
from larp_ros.control.scheduler import ControlScheduler
from larp_ros.data.clock import get_stamp
from larp_ros.data.state import pack, unpack_context
from larp_ros.export.runtime import EncoderOutput, RuntimeModel
from larp_ros.msg import Applied, Latent, Properties, State
from larp_ros.nodes.base import (
    ERROR,
    LATEST_QOS,
    RELIABLE_QOS,
    WARN,
    Diagnostic,
    GraphNode,
    NodeOptions,
    reschedule_timer,
)
from larp_ros.nodes.debug_topics import DebugPublisher
from larp_ros.nodes.parameters import Parameters, create_setting_specs

LATENCY_SAMPLE_COUNT = 9
"""Recent times from a state to its command, whose median the prediction allows for."""
IDLE_TIMER_SECONDS = 3600


class DynamicsNode(GraphNode):
    def __init__(self, options: NodeOptions) -> None:
        super().__init__("dynamics", options)
        model = RuntimeModel(options.model)
        self._metadata = model.metadata
        self._limits = options.rig.command
        estimator_class = CONTROL_COMPONENTS[self._limits.action_space].estimator_class
        self._estimator = estimator_class(model, None, self._limits.settle or 0.0)
        self._estimator.is_driving = False
        self._scheduler = ControlScheduler(options.rig.period)
        self._fault = ""
        self._last_applied = Applied()
        self._last_latent = Latent()
        self._latencies: deque[float] = deque(maxlen=LATENCY_SAMPLE_COUNT)
        Parameters(self, create_setting_specs(self._estimator.settings), self._estimator.configure)

        self._state_publisher = self.create_publisher(State, "state", LATEST_QOS)
        self._property_publisher = self.create_publisher(Properties, "properties", RELIABLE_QOS)
        self._error_publisher = self.create_publisher(Float64, "prediction_error", RELIABLE_QOS)
        self._arrival_publisher = None
        if self._metadata.uses_goal:
            self._arrival_publisher = self.create_publisher(Bool, "arrived", RELIABLE_QOS)
        self._latency_publisher = DebugPublisher(self, Float64, "latency")
        self._value_publishers = [
            DebugPublisher(self, Float64, f"properties/{name}")
            for name in self._metadata.properties
        ]
        self.subscribe_in_graph(Applied, "applied", self._on_applied, RELIABLE_QOS)
        self.subscribe_in_graph(Latent, "latent", self._on_latent, LATEST_QOS)
        self._timer = self.create_timer(IDLE_TIMER_SECONDS, self._on_timer)

    def get_diagnostic(self) -> Diagnostic:
        if self._fault:
            return ERROR, self._fault, {}
        if self.output_count:
            overrides = self._estimator.requested_context.parameters
            if warnings := self._estimator.parameter_estimator.describe_disagreements(overrides):
                return WARN, "; ".join(warnings), {}
        return super().get_diagnostic()

    def _on_applied(self, applied: Applied) -> None:
        self._estimator.add_command(applied.time, np.array(applied.command))
        self._estimator.is_driving = bool(applied.timing.seen)
        self._last_applied = applied
        if applied.timing.predicted:
            self._latencies.append(max(applied.time - applied.timing.predicted, 0))
            self._latency_publisher.publish(
                lambda: Float64(data=applied.time - applied.timing.seen)
            )

    def _on_latent(self, latent: Latent) -> None:
        if get_stamp(latent) < get_stamp(self._last_latent):
            self._estimator.clear_observations()
        self._last_latent = latent
        image_time = latent.timing.seen
        output = EncoderOutput(
            np.array(latent.values), latent.strangeness, np.array(latent.cues), latent.roughness
        )
        context = unpack_context(np.array(latent.slots), self._metadata)
        self._estimator.add_observation(image_time, output, context)
        now = max(self.get_time(), image_time)
        if self._scheduler.add_frame(image_time, now):
            self._run_control_step(now)
            now = max(self.get_time(), image_time)
            reschedule_timer(self._timer, self._scheduler.deadline - now)
        if self._error_publisher.get_subscription_count():
            error = self._estimator.compute_prediction_error()
            if error is not None:
                self._error_publisher.publish(Float64(data=error))

    def _on_timer(self) -> None:
        now = self.get_time()
        if self._scheduler.tick(now):
            self._run_control_step(now)
        reschedule_timer(self._timer, self._scheduler.deadline - self.get_time())

    def _run_control_step(self, now: float) -> None:
        estimator = self._estimator
        latent = self._last_latent
        if estimator.latest_time != latent.timing.seen:
            return
        self._check_gate_timeout(now)
        state = estimator.estimate_state(now + statistics.median(self._latencies or [0.0]))
        context = estimator.context
        self._fault = estimator.detect_fault()
        latent.timing.predicted = now
        has_arrived = estimator.has_arrived and estimator.is_settled
        self._state_publisher.publish(
            State(
                header=latent.header,
                timing=latent.timing,
                epoch=estimator.reset_count,
                values=pack(state).tolist(),
                slots=pack(context).tolist(),
                motor_gain=estimator.actuator.gain,
                command_offset=estimator.actuator.offset.tolist(),
                dead_band=estimator.actuator.dead_band.tolist(),
                distance=estimator.goal_distance,
                arrived=has_arrived,
                hold=estimator.should_hold,
                hazard=self._fault,
            )
        )
        if self._arrival_publisher:
            self._arrival_publisher.publish(Bool(data=has_arrived))
        self.output_count += 1
        self.yield_cpu()
        estimator.update_parameters()
        estimator.check_motion()
        self._publish_properties()

    def _check_gate_timeout(self, now: float) -> None:
        """If the gate has failed, its deadman sent the stop command and reported nothing."""
        elapsed = now - self._last_applied.time
        if self._estimator.is_driving and elapsed > RESUME_TIMEOUT + self._metadata.period:
            stop_command = get_stop_command(self._limits, self._last_applied.command)
            self._on_applied(Applied(time=now, command=stop_command))

    def _publish_properties(self) -> None:
        estimator = self._estimator.parameter_estimator
        plant = estimator.resolve(self._estimator.requested_context.parameters)
        self._property_publisher.publish(
            Properties(
                header=self._last_latent.header,
                names=list(self._metadata.properties),
                values=plant.properties.tolist(),
                estimates=estimator.values.tolist(),
                deviations=estimator.deviations.tolist(),
                **{name: value for name, (value, _) in plant.summary.items()},
                **{f"{name}_deviation": value for name, (_, value) in plant.summary.items()},
            )
        )
        for publisher, value in zip(self._value_publishers, plant.properties.tolist(), strict=True):
            publisher.publish(partial(Float64, data=value))
