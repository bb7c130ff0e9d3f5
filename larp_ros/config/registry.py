"""Maps the names that users type to component classes and their settings."""

import pkgutil
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import create_model

from larp_ros.config.base import LarpError, Settings, get_choice

type ActionSpace = Literal["continuous", "discrete"]


class ComponentSettings(Settings):
    """The keys that one component reads from its section of the rig file."""

    def check_values(self) -> None:
        """Raise ValueError for a value that this component, once selected, cannot use."""


@dataclass(frozen=True)
class Component:
    """One registry line."""

    name: str
    """The value that selects it in a rig file."""
    target: str
    """`module:Class`. It is imported on first use, so reading a rig file never imports torch."""
    settings: type[ComponentSettings] = ComponentSettings
    action_space: ActionSpace = "continuous"

    def load_class(self) -> Any:
        return pkgutil.resolve_name(self.target)


class Registry[Entry: Component]:
    """The components of one kind. The first of each action space is its default."""

    def __init__(self, key: str, *entries: Entry) -> None:
        """`key` is the rig file's key that selects a component."""
        self.key = key
        self.entries = entries

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(entry.name for entry in self.entries))

    def check_name(self, name: str) -> str:
        """Returns `name`, or raises LarpError with the registered names."""
        get_choice(dict.fromkeys(self.names), name, self.key)
        return name

    def get_entry(self, name: str | None, action_space: ActionSpace = "continuous") -> Entry:
        """The entry `name`, or the default for None. Raises LarpError with the valid names."""
        entries = {each.name: each for each in self.entries if each.action_space == action_space}
        if name is None:
            return next(iter(entries.values()))
        if self.check_name(name) not in entries:
            relation = "is" if action_space == "discrete" else "is not"
            raise LarpError(
                f"{self.key} '{name}' does not support {action_space} actions (command.interface "
                f"{relation} 'step'); use {' or '.join(entries)}"
            )
        return entries[name]


def combine_settings(*registries: Registry[Any]) -> Any:
    """A class that inherits from each registered settings class.

    A section of the rig file derives from it, so it accepts every component's keys, and each
    component receives it as an instance of its own settings class.
    """
    classes = dict.fromkeys(entry.settings for each in registries for entry in each.entries)
    subclasses_first = sorted(classes, key=lambda each: -len(each.__mro__))
    return create_model("CombinedSettings", __base__=tuple(subclasses_first))
