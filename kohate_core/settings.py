"""Typed settings, layered from defaults, TOML files and `key=value` overrides."""

import json
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.fields import FieldInfo

from kohate_core.errors import KohateError, nearest_hint

Precision = Literal["auto", "bf16", "fp32"]
UNSET = "null"
"""TOML has no null, so this word unsets a setting."""


class Settings(BaseModel):
    """Base of every settings group. A field's docstring is its line in the reference page."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    def leaves(self, prefix: str = "") -> Iterator[tuple[str, Any, FieldInfo]]:
        """Every setting as its dotted key, its value and its definition."""
        for name, field in type(self).model_fields.items():
            value = getattr(self, name)
            if isinstance(value, Settings):
                yield from value.leaves(f"{prefix}{name}.")
            else:
                yield prefix + name, value, field

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A validated copy. Keys may be dotted or nested."""
        known = [key for key, _, _ in self.leaves()]
        values = self.model_dump()
        for key, value in flatten(changes).items():
            if key not in known:
                same_name = [other for other in known if other.endswith(f".{key}")]
                raise KohateError(f"Unknown setting '{key}'. {nearest_hint(key, same_name or known)}")
            *groups, name = key.split(".")
            group = values
            for part in groups:
                group = group[part]
            group[name] = None if isinstance(value, str) and value == UNSET else value
        try:
            return self.model_validate(values)
        except ValidationError as error:
            raise KohateError(" ".join(map(_explain, error.errors()))) from None


def _explain(fault: Any) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "value_error":
        return f"Bad setting{f' {key}' if key else 's'}: {fault['ctx']['error']}"
    return f"Bad setting {key}={fault['input']!r}: {fault['msg']}."


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise KohateError(f"Cannot read {path} as UTF-8 TOML: {error}") from None


def parse_override(assignment: str) -> tuple[str, Any]:
    """Split `key=value`. The value is TOML where it parses, and otherwise text."""
    key, separator, raw = assignment.partition("=")
    if not separator:
        raise KohateError(f"--set takes key=value, but got '{assignment}'.")
    try:
        return key.strip(), tomllib.loads(f"value = {raw}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), raw


def as_markdown(settings: Settings) -> str:
    """A table of every setting. The groups named `fit` share their meanings, so only the first has them."""
    lines = ["| Setting | Value | Meaning |", "|---|---|---|"]
    explained: dict[int, str] = {}
    for key, value, field in settings.leaves():
        first = explained.setdefault(id(field), key)
        meaning = " ".join((field.description or "").split()) if first == key else f"As `{first}`."
        lines.append(f"| `{key}` | `{json.dumps(value, ensure_ascii=False, default=str)}` | {meaning} |")
    return "\n".join(lines)
