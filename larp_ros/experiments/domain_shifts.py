"""The domain shifts of the sim2real experiment, each with the remedy to report if it fails."""

from dataclasses import dataclass, field
from typing import Any

from larp_ros.config.metadata import ModelMetadata
from larp_ros.config.properties import Property
from larp_ros.config.rig import Rig, load_rig

COMBINED_CASE = "All together"
FINE_TUNED_CASE = "All together, fine-tuned"
TWIN_CASE = "The twin, with delay, lost frames, background, lighting and a turned camera"
TWIN_SHIFT_KEYS = ("delay", "frame_loss", "background", "lighting", "camera_rotation")
APPEARANCE_REMEDY = "Widen simulator.randomization, or fine-tune on two minutes of recording."
ACTUATOR_REMEDY = "Widen simulator.randomization, or record ten minutes and train on the rig."
COMMAND_DELAYS = (0.1, 0.15)
"""Seconds, before rounding to whole control steps. The first is part of the combined case."""
BOTH_CONTROLLERS = ("told", "auto")
OUT_OF_RANGE_FACTOR = 1.3
"""Ratio between an out-of-range property value and the nearest bound of the trained range."""
MAX_LOW_DEFAULT = 0.4
"""A normalized default above this is tested with a lower value, and any other with a higher one."""
LOWER_VALUE_FACTOR = 0.6
"""The lower in-range test value, as a fraction of the normalized default."""
HIGHER_VALUE = 0.7
"""The higher in-range test value, normalized to the trained range."""


@dataclass(frozen=True, kw_only=True)
class ShiftCase:
    shifts: dict[str, Any] = field(default_factory=dict)
    """Fields of `DomainShiftConfig`."""
    task_options: dict[str, Any] = field(default_factory=dict)
    """True property values and other options of the simulator."""
    remedy: str
    is_delay_known: bool = False
    """Whether the agent is configured with the true delay."""
    main_controllers: tuple[str, ...] = ("auto",)
    """Those that run the full number of episodes."""

    def describe_plant(self, config: dict[str, Any]) -> dict[str, Any]:
        """The arguments of a job that runs this case for the rig file content `config`."""
        return {"config": config, "shifts": self.shifts, "task_options": self.task_options}


def create_shift_cases(rig: Rig, metadata: ModelMetadata) -> dict[str, ShiftCase]:
    """Return the cases by label: no shift, each shift alone, and then the shifts combined."""
    cases = {"None": ShiftCase(remedy="Train for more updates, or increase training.rounds.")}
    in_range_values = {}
    for name, spec in metadata.properties.items():
        inside = _select_in_range_value(spec)
        in_range_values[name] = inside
        cases[f"{_format_property(name, inside, spec)}, inside the range"] = ShiftCase(
            task_options={name: inside},
            remedy=f"Set the {name} override, or leave it on auto.",
            main_controllers=BOTH_CONTROLLERS,
        )
        if name in metadata.cues:
            outside = round(spec.low / OUT_OF_RANGE_FACTOR, 3)
        else:
            outside = round(spec.high * OUT_OF_RANGE_FACTOR, 3)
        cases[f"{_format_property(name, outside, spec)}, outside the range"] = ShiftCase(
            task_options={name: outside},
            remedy=f"Widen the range of {name}, and train again.",
            main_controllers=(),
        )

    single_cases: dict[str, ShiftCase] = {}
    if not rig.command.is_positional:  # A servo's command is a pose, which no gain scales.
        single_cases |= {
            "Motor gain 0.8": ShiftCase(shifts={"gain": 0.8}, remedy=ACTUATOR_REMEDY),
            "Dead band of 10%": ShiftCase(shifts={"dead_band": 0.1}, remedy=ACTUATOR_REMEDY),
        }
    single_cases |= {
        "5% of frames lost": ShiftCase(
            shifts={"frame_loss": 0.05},
            remedy="Run `larp doctor` to find the cause of the frame loss.",
        ),
        "Noise of 6 levels": ShiftCase(
            shifts={"noise": 6}, remedy=f"Increase the illumination. {APPEARANCE_REMEDY}"
        ),
    }
    simulator = rig.simulator
    assert simulator
    is_rendered_by_mujoco = simulator.camera or not simulator.source.startswith("gymnasium/")
    if is_rendered_by_mujoco:
        single_cases |= {
            "Lighting": ShiftCase(shifts={"lighting": True}, remedy=APPEARANCE_REMEDY),
            "Background": ShiftCase(shifts={"background": True}, remedy=APPEARANCE_REMEDY),
            "Camera turned by 3 degrees": ShiftCase(
                shifts={"camera_rotation": 3}, remedy=APPEARANCE_REMEDY
            ),
        }
    cases |= single_cases
    step_counts = [max(round(delay * rig.rate), 1) for delay in COMMAND_DELAYS]
    for step_count in step_counts:
        label = f"Delay of {1000 * step_count * rig.period:.0f} ms"
        cases[f"{label}, told"] = ShiftCase(
            shifts={"delay": step_count},
            remedy="Reduce the delay with a faster camera or bus.",
            is_delay_known=True,
            main_controllers=("auto",) if step_count == step_counts[-1] else (),
        )
        cases[f"{label}, not told"] = ShiftCase(
            shifts={"delay": step_count}, remedy="Set the delay parameter of /dynamics."
        )

    all_shifts = {
        key: value for case in single_cases.values() for key, value in case.shifts.items()
    } | {"delay": step_counts[0]}
    cases[COMBINED_CASE] = ShiftCase(
        shifts=all_shifts,
        task_options=in_range_values,
        remedy="Fix any single gap first, or fine-tune on two minutes of recording.",
        main_controllers=BOTH_CONTROLLERS,
    )
    twin = load_rig("pendulum-twin").simulator
    assert twin
    if simulator.env == twin.env:
        cases[TWIN_CASE] = ShiftCase(
            shifts={key: all_shifts[key] for key in TWIN_SHIFT_KEYS},
            task_options=twin.options,
            remedy=APPEARANCE_REMEDY,
        )
    return cases


def _select_in_range_value(spec: Property) -> float:
    """Return a value that is inside the trained range, but far from the default."""
    default = spec.normalize(spec.default)
    normalized = LOWER_VALUE_FACTOR * default if default > MAX_LOW_DEFAULT else HIGHER_VALUE
    return round(spec.denormalize(normalized), 3)


def _format_property(name: str, value: float, spec: Property) -> str:
    return f"{name} {value:g} {spec.unit}".strip()
