"""ROS parameters from typed settings. Each accepts any spelling of a valid value."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, ParameterDescriptor, SetParametersResult
from rclpy.parameter import Parameter

from larp_ros.config.base import LarpError, Settings, format_valid_names
from larp_ros.config.metadata import ModelMetadata
from larp_ros.config.nodes import AUTO
from larp_ros.config.properties import Property, validate_property
from larp_ros.control.overrides import parse_override
from larp_ros.nodes.base import GraphNode

RCLPY_PARAMETERS = ("use_sim_time", "start_type_description_service")


@dataclass(frozen=True)
class ParameterSpec:
    default: Any
    descriptor: ParameterDescriptor
    parse: Callable[[object], Any]
    """Converts a value to the parameter's type, or raises LarpError."""


def create_override_specs(metadata: ModelMetadata) -> dict[str, ParameterSpec]:
    """One parameter for the override of each of the model's properties."""
    return {
        name: ParameterSpec(
            AUTO,
            _create_descriptor(f"The {name} that the controller assumes, or auto or cue", limits),
            partial(parse_override, metadata, name),
        )
        for name, limits in metadata.properties.items()
    }


def create_property_specs(ranges: Mapping[str, Property]) -> dict[str, ParameterSpec]:
    """One parameter for the true value of each of the simulator's properties."""
    return {
        name: ParameterSpec(
            limits.default,
            _create_descriptor(f"The true {name} in the simulator", limits),
            partial(validate_property, ranges, name),
        )
        for name, limits in ranges.items()
    }


def _create_descriptor(description: str, limits: Property) -> ParameterDescriptor:
    return ParameterDescriptor(
        description=description,
        additional_constraints=limits.range_text,
        floating_point_range=[FloatingPointRange(from_value=limits.low, to_value=limits.high)],
    )


def create_setting_specs(settings: Settings) -> dict[str, ParameterSpec]:
    """One parameter for each field of `settings`, with the field's value as its default."""
    settings_class = type(settings)

    def parse_field(name: str, value: object) -> Any:
        return getattr(settings_class.parse({name: value}, "invalid value"), name)

    specs = {}
    for name, schema in settings_class.model_json_schema()["properties"].items():
        constraints = [
            f"{key} {schema[key]}" for key in ("minimum", "maximum", "enum") if key in schema
        ]
        descriptor = ParameterDescriptor(
            description=schema["description"], additional_constraints=", ".join(constraints)
        )
        specs[name] = ParameterSpec(getattr(settings, name), descriptor, partial(parse_field, name))
    return specs


class Parameters:
    """Declares `specs` on `node`, and calls `on_change` with all values now and on each change.

    A value that was set before a restart takes precedence over the node's launch parameters.
    """

    def __init__(
        self,
        node: GraphNode,
        specs: Mapping[str, ParameterSpec],
        on_change: Callable[[dict[str, Any]], None],
    ) -> None:
        self._specs = specs
        self._on_change = on_change
        self._persistent_state = node.persistent_state
        self.values = {name: spec.default for name, spec in specs.items()}
        for name, parameter in node.get_parameters_by_prefix("").items():
            if name not in RCLPY_PARAMETERS:
                self.values[name] = self._parse_value(parameter)
                node.undeclare_parameter(name)
        self.values |= self._persistent_state.values.get("parameters", {})
        for name, spec in specs.items():
            # With a static type, rclpy would reject `mass 1` and `mass 1e-1` before our callbacks.
            spec.descriptor.dynamic_typing = True
            node.declare_parameter(name, self.values[name], spec.descriptor, ignore_override=True)
        node.add_pre_set_parameters_callback(self._convert_types)
        node.add_on_set_parameters_callback(self._validate_changes)
        node.add_post_set_parameters_callback(self._apply_changes)
        on_change(self.values)

    def _parse_value(self, parameter: Parameter) -> Any:
        if parameter.name in RCLPY_PARAMETERS:
            raise LarpError(f"{parameter.name} can be set only when the node starts")
        if parameter.name not in self._specs:
            hint = format_valid_names(self._specs)
            raise LarpError(f"unknown parameter '{parameter.name}'; {hint}")
        if parameter.value is None:
            raise LarpError(f"{parameter.name} needs a value")
        return self._specs[parameter.name].parse(parameter.value)

    def _convert_types(self, parameters: list[Parameter]) -> list[Parameter]:
        """An invalid value passes unchanged, for `_validate_changes` to reject with its reason."""
        converted = []
        for parameter in parameters:
            try:
                converted.append(Parameter(parameter.name, value=self._parse_value(parameter)))
            except LarpError:
                converted.append(parameter)
        return converted

    def _validate_changes(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            for parameter in parameters:
                self._parse_value(parameter)
        except LarpError as error:
            # rclpy has already written the rejected value's type into the descriptor.
            for name, spec in self._specs.items():
                spec.descriptor.type = Parameter.Type.from_parameter_value(self.values[name]).value
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _apply_changes(self, parameters: list[Parameter]) -> None:
        self.values |= {each.name: each.value for each in parameters if each.name in self._specs}
        self._persistent_state.save(parameters=self.values)
        self._on_change(self.values)
