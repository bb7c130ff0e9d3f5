"""The type of a rig file's topic names."""

import re
from typing import Annotated

from pydantic import AfterValidator


def is_feature_key(name: str) -> bool:
    """Whether `name` is a dotted key of a LeRobot dataset, which ROS rejects as a topic."""
    return bool(re.fullmatch(r"[\w-]+(\.[\w-]+)+", name))


def _check_topic(name: str) -> str:
    if is_feature_key(name):
        return name
    tokens = name.removeprefix("/").split("/")
    if not name.isascii() or not all(token.isidentifier() for token in tokens):
        raise ValueError("a topic name has letters, digits and underscores between single slashes")
    return name


Topic = Annotated[str, AfterValidator(_check_topic)]
