"""Planners, one per file, behind the `Planner` interface."""

from typing import Any

from larp_ros.config.command import Command
from larp_ros.config.components import PLANNERS
from larp_ros.config.planning import PlannerSettings
from larp_ros.planners.base import Planner, PlanningModel


def make_planner(model: PlanningModel, settings: PlannerSettings, limits: Command) -> Planner[Any]:
    """The planner that `settings.planner` names for the action space of `limits`."""
    entry = PLANNERS.get_entry(settings.planner, limits.action_space)
    return entry.load_class()(model, settings, limits)
