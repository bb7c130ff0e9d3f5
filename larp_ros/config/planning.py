"""The `planning` section of a rig file, which is also the parameters of /planner."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field

from larp_ros.config.base import LarpError
from larp_ros.config.component_settings import SamplingSettings
from larp_ros.config.components import PLANNERS
from larp_ros.config.registry import ActionSpace, combine_settings

COLLECTION_NOISE = 0.5
"""The planner's `noise` while it collects data."""


class PlannerSettings(combine_settings(PLANNERS), SamplingSettings):  # type: ignore[misc]
    planner: Annotated[str, AfterValidator(PLANNERS.check_name)] = Field(
        PLANNERS.names[0], json_schema_extra={"enum": [*PLANNERS.names]}
    )
    """mppi: warm-started. residual: around a policy. shooting: uniform. best_first: search."""

    def resolve(self, action_space: ActionSpace) -> Self:
        """A copy with the default planner of `action_space`, unless one was named.

        Raises LarpError if a value does not suit the action space or the planner.
        """
        name = self.planner if "planner" in self.model_fields_set else None
        entry = PLANNERS.get_entry(name, action_space)
        entry.settings.check_values(self)
        if self.noise and action_space == "discrete":
            raise LarpError("planning.noise has no effect on a step interface; leave it out")
        return self.replace_fields(planner=entry.name)
