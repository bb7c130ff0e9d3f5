"""/planner: a state to an action, on its own copy of the model."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from sensor_msgs.msg import Image
from std_msgs.msg import Float64MultiArray

from larp_ros.config.planning import PlannerSettings
from larp_ros.data.signals import Floats
from larp_ros.data.state import Actuator, unpack_context
from larp_ros.export.runtime import RuntimeModel
from larp_ros.msg import Plan, State
from larp_ros.nodes.base import LATEST_QOS, GraphNode, NodeOptions
from larp_ros.nodes.debug_topics import DebugPublisher, create_image_message, create_plan_message
from larp_ros.nodes.parameters import Parameters, create_setting_specs
from larp_ros.planners import make_planner


class PlannerNode(GraphNode):
    def __init__(self, options: NodeOptions) -> None:
        super().__init__("planner", options)
        self._model = RuntimeModel(options.model)
        self._limits = options.rig.command
        self._reset_count = 0
        rig_settings = options.rig.planning.model_dump(exclude_unset=True)
        specs = create_setting_specs(self._model.metadata.planning.replace_fields(**rig_settings))
        for name, spec in specs.items():
            specs[name] = replace(spec, parse=partial(self._parse_setting, name))
        Parameters(self, specs, self._configure)
        self._plan_publisher = self.create_publisher(Plan, "plan", LATEST_QOS)
        self._actions_publisher = DebugPublisher(self, Float64MultiArray, "plan")
        self._next_image_publisher = DebugPublisher(self, Image, "expected")
        self._rollout_image_publisher = DebugPublisher(self, Image, "imagined")
        self.subscribe_in_graph(State, "state", self._on_state, LATEST_QOS)

    def _parse_setting(self, name: str, value: object) -> Any:
        """Also refuses a value that does not suit the action space or the model."""
        settings = PlannerSettings.parse({name: value}, "invalid value")
        settings = settings.resolve(self._limits.action_space)
        if name == "planner":
            make_planner(self._model, settings, self._limits)
        return getattr(settings, name)

    def _configure(self, values: dict[str, Any]) -> None:
        self._planner = make_planner(self._model, PlannerSettings(**values), self._limits)

    def _on_state(self, message: State) -> None:
        if message.epoch != self._reset_count:
            self._reset_count = message.epoch
            self._planner.reset()
        if message.hold:
            self._publish_action(message, self._limits.safe_command)
            return
        state = self._planner.unpack_state(np.array(message.values))
        context = unpack_context(np.array(message.slots), self._model.metadata)
        offset, dead_band = np.array(message.command_offset), np.array(message.dead_band)
        self._planner.set_actuator(Actuator(message.motor_gain, offset, dead_band))
        plan = self._planner.plan(state, context)
        if plan is None:
            self._publish_action(message, [])
            return
        self._publish_action(message, self._planner.select_action(plan, state).tolist())
        self.yield_cpu()
        self._planner.prepare()
        self._publish_debug_topics(message, plan)

    def _publish_action(self, state: State, action: list[float]) -> None:
        self._plan_publisher.publish(
            Plan(header=state.header, timing=state.timing, action=action, hazard=state.hazard)
        )
        self.output_count += 1

    def _publish_debug_topics(self, state: State, plan: Floats) -> None:
        @cache
        def predict_states() -> Floats:
            return self._model.predict_states(
                np.array(state.values), plan[:, None], np.array(state.slots)
            )[:, 0]

        def create_message(step_count: int) -> Image:
            image = self._model.decode_states(predict_states()[:step_count])
            return create_image_message(image, state.header)

        self._actions_publisher.publish(
            lambda: create_plan_message(self._planner.actuator.to_command(plan))
        )
        if self._model.has_decoder:
            self._next_image_publisher.publish(partial(create_message, 1))
            self._rollout_image_publisher.publish(partial(create_message, len(plan)))
