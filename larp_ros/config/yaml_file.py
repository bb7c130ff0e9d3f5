"""YAML as people type it."""

import re
from pathlib import Path
from typing import Any

import yaml

from larp_ros.config.base import LarpError

INT_TAG = "tag:yaml.org,2002:int"
FLOAT_TAG = "tag:yaml.org,2002:float"
DIGITS = r"[0-9]+(_[0-9]+)*"
NUMBER_PATTERNS = {
    INT_TAG: rf"[-+]?{DIGITS}$",
    FLOAT_TAG: rf"[-+]?({DIGITS}\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
    r"|[-+]?\.(inf|Inf|INF)$|\.(nan|NaN|NAN)$",
}
"""Decimal only. YAML 1.1 reads 020 as 16, 1:30 as 90, and 1e-5 as text."""


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag not in NUMBER_PATTERNS]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        """Adds the line to errors of Python's own constructors, such as an impossible date."""
        try:
            return super().construct_object(node, deep)
        except (ValueError, KeyError, IndexError, AttributeError) as error:
            raise _make_error(f"'{node.value}' is not a valid value: {error}", node) from None

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Refuses a repeated key, which would otherwise replace a limit in silence."""
        names = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if not isinstance(key, yaml.ScalarNode):
                raise _make_error("a key must be a name, not a list or a mapping", key)
            if key.value in names:
                raise _make_error(f"key '{key.value}' is given twice", key)
            names.add(key.value)
        return super().construct_mapping(node, deep)


def _make_error(problem: str, node: yaml.Node) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


for _tag, _pattern in NUMBER_PATTERNS.items():
    _Loader.add_implicit_resolver(_tag, re.compile(_pattern), list("+-.0123456789"))
_Loader.add_constructor(INT_TAG, lambda _, node: int(str(node.value)))


def read_yaml(path: Path) -> Any:
    """Raises LarpError with the file, the line and the cause."""
    try:
        with path.open("rb") as file:
            return yaml.load(file, _Loader)
    except yaml.YAMLError as error:
        raise LarpError(f"{path} is not valid YAML (UTF-8, no tabs): {error}") from None
    except RecursionError:
        raise LarpError(f"{path} is nested too deeply") from None
