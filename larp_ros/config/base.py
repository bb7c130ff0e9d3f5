"""The base of all settings: strict keys, finite numbers, and errors that name the remedy."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import ErrorDetails

ASSETS = Path(__file__).parents[1] / "assets"
DECIMAL_HINT = "Write decimals with a point: in YAML, 0,5 is two values and 0.5 is one"


def _resolve_local_path(path: Path, info: ValidationInfo) -> Path:
    return (info.context or Path()) / path.expanduser()


LocalPath = Annotated[Path, AfterValidator(_resolve_local_path)]
"""Relative to the file that names it."""


class LarpError(ValueError):
    """Input that the user can correct. The message says how, and needs no traceback."""


def get_choice[Choice](choices: Mapping[str, Choice], name: str, kind: str) -> Choice:
    """`choices[name]`. For an unknown name, raises LarpError with the valid ones."""
    if name not in choices:
        raise LarpError(f"unknown {kind} '{name}'; {format_valid_names(choices)}")
    return choices[name]


def format_valid_names(names: Iterable[str]) -> str:
    return f"valid names: {', '.join(names) or 'none'}"


def parse_bool(name: str, text: str) -> bool:
    try:
        return TypeAdapter(bool).validate_python(text)
    except ValidationError:
        raise LarpError(f"{name} must be true or false, not {text!r}") from None


def check_size(path: Path, max_bytes: int, kind: str) -> None:
    """Refuse a file of over `max_bytes`, before any of it is read."""
    if path.stat().st_size > max_bytes:
        raise LarpError(f"{path} is too large for {kind} (over {max_bytes // 1024:,} KiB)")


class Settings(BaseModel):
    """An immutable group of settings that refuses unknown keys."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, protected_namespaces=()
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, content: Any) -> Any:
        if not isinstance(content, Mapping):
            return content
        for key, value in content.items():
            if key not in cls.model_fields:
                hint = f". {DECIMAL_HINT}" if isinstance(key, int) else ""
                names = ", ".join(cls.model_fields)
                raise ValueError(f"unknown key '{key}'; the keys are {names}{hint}")
            # pydantic would take YAML's yes, no, on and off as the numbers 1 and 0.
            items = value if isinstance(value, list) else [value]
            has_boolean = any(isinstance(item, bool) for item in items)
            if has_boolean and cls.model_fields[key].annotation is not bool:
                raise ValueError(f"{key}: needs a number or a name, not true or false")
        # YAML reads a key with no value as null, which here means that it is omitted.
        return {key: value for key, value in content.items() if value is not None}

    def replace_fields(self, **changes: Any) -> Self:
        """A copy with `changes`. The field names are checked, but the values are not."""
        if unknown := changes.keys() - type(self).model_fields.keys():
            raise TypeError(f"{type(self).__name__} has no field {min(unknown)}")
        return self.model_copy(update=changes)

    @classmethod
    def parse(cls, content: Any, source: object, directory: Path = Path()) -> Self:
        """Validate `content`. Errors name `source`, and relative paths start from `directory`."""
        try:
            return cls.model_validate(content, context=directory)
        except ValidationError as error:
            raise LarpError(f"{source}: {'; '.join(map(_format_error, error.errors()))}") from None


def _format_error(details: ErrorDetails) -> str:
    key = ".".join(str(part) for part in details["loc"])
    text = details["msg"].removeprefix("Value error, ")
    if isinstance(details["input"], str | int | float):
        text += f" (got {details['input']!r})"
        if re.fullmatch(r"-?\d+,\d+", str(details["input"])):
            text += f". {DECIMAL_HINT}"
    return f"{key}: {text}" if key else text
