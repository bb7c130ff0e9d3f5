"""/sim: runs a simulated task in real time, behind the same topics as a real rig."""

import os
import time
from dataclasses import replace
from typing import Any

# Mesa's rasterizer threads cost more than they save on images this small.
os.environ.setdefault("LP_NUM_THREADS", "0")

import numpy as np
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from larp_ros.config.nodes import SimSettings
from larp_ros.config.rig import Rig
from larp_ros.control.history import MAX_GAP_PERIODS
from larp_ros.nodes.base import RELIABLE_QOS, GraphNode, NodeOptions, reschedule_timer
from larp_ros.nodes.command_codec import create_codec
from larp_ros.nodes.debug_topics import create_image_message
from larp_ros.nodes.parameters import Parameters, create_property_specs, create_setting_specs
from larp_ros.nodes.sim_drivers import (
    CAMERA_FRAME_ID,
    MAX_CATCH_UP_PERIODS,
    ContinuousDriver,
    DiscreteDriver,
)
from larp_ros.tasks.factory import make_rig_task

RESET_PAUSE_PERIODS = int(MAX_GAP_PERIODS) + 1
"""Periods without images after a reset. The gap makes the controller clear its history."""


class SimNode(GraphNode):
    """The simulation never waits for the controller: a command applies from its arrival time."""

    def __init__(self, options: NodeOptions) -> None:
        super().__init__("sim", options)
        rig = options.rig
        self._task = make_rig_task(self._apply_simulator_options(rig))
        driver_class = DiscreteDriver if rig.command.is_discrete else ContinuousDriver
        self._driver = driver_class(self, rig, self._task)
        self._settings = SimSettings()
        self._reset_count = 0
        specs = create_property_specs(self._task.property_ranges)
        for name, value in self._task.properties.items():  # The rig file's options may set them.
            specs[name] = replace(specs[name], default=value)
        Parameters(self, specs | create_setting_specs(self._settings), self._on_parameters)
        self._image_publisher = self.create_publisher(Image, rig.camera_topics[0], 1)
        self._joint_publisher = self.create_publisher(JointState, "joint_states", RELIABLE_QOS)
        self._clock_publisher = (
            self.create_publisher(Clock, "/clock", 1) if self.uses_sim_time else None
        )
        self._codec = create_codec(rig)
        self.create_subscription(
            self._codec.message_class, rig.command.topic, self._on_command, RELIABLE_QOS
        )
        self.create_service(Trigger, "~/reset", self._on_reset)
        self._timer = self.create_steady_timer(rig.period, self._on_timer)
        self._start_time = time.monotonic()
        self._sim_time = self._start_time
        """The time on the monotonic clock up to which the task has been simulated."""
        self._start_episode(pause_periods=1)

    def _apply_simulator_options(self, rig: Rig) -> Rig:
        """`rig` with each simulator option that was given as a parameter at startup."""
        parameters = self.get_parameters_by_prefix("")
        for name in parameters.keys() & (rig.simulator.options if rig.simulator else ()):
            rig = rig.with_option(name, parameters[name].value)
            self.undeclare_parameter(name)
        return rig

    def _on_parameters(self, values: dict[str, Any]) -> None:
        self._task.set_properties(**{name: values[name] for name in self._task.property_ranges})
        settings = SimSettings(**{name: values[name] for name in SimSettings.model_fields})
        if settings.seed != self._settings.seed:
            self._reset_count = 0
        self._settings = settings
        self._driver.delay = settings.delay

    def _on_command(self, message: Any) -> None:
        # Under use_sim_time, the clock does not advance between steps.
        arrival_time = self._sim_time if self._clock_publisher else time.monotonic()
        self._driver.add_command(np.array(self._codec.read_command(message)), arrival_time)

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._start_episode(RESET_PAUSE_PERIODS)
        self._reset_count += 1
        response.success = True
        response.message = f"seed {self._driver.seed}"
        return response

    def _start_episode(self, pause_periods: int) -> None:
        self._driver.reset(self._settings.seed + self._reset_count, pause_periods)

    def _on_timer(self) -> None:
        period_count = max(int((time.monotonic() - self._sim_time) / self._period), 1)
        if period_count > MAX_CATCH_UP_PERIODS:
            self._sim_time += (period_count - 1) * self._period
            period_count = 1
        for _ in range(period_count):
            self._driver.advance(self._sim_time)
            self._sim_time += self._period
        self._driver.publish_goal()
        self._publish_observation()
        reschedule_timer(self._timer, self._sim_time + self._period - time.monotonic())

    def _publish_observation(self) -> None:
        # The monotonic time at which the ROS clock was zero.
        origin = self._start_time if self._clock_publisher else time.monotonic() - self.get_time()
        stamp = Time(nanoseconds=round((self._sim_time - origin) * 1e9)).to_msg()
        if self._clock_publisher:
            self._clock_publisher.publish(Clock(clock=stamp))
        if self._driver.is_paused:
            return
        self.output_count += 1
        self._image_publisher.publish(
            create_image_message(self._driver.image, Header(stamp=stamp, frame_id=CAMERA_FRAME_ID))
        )
        position, velocity = np.split(self._driver.info["state"], [len(self._task.joint_names)])
        self._joint_publisher.publish(
            JointState(
                header=Header(stamp=stamp),
                name=self._task.joint_names,
                position=position.tolist(),
                velocity=velocity.tolist(),
            )
        )

    def close(self) -> None:
        self._task.close()
        super().close()
