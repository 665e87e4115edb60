"""A study's optional `study.yaml`, which holds what its files cannot say."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from dyadscope import numerals
from dyadscope.errors import InputError, require, suggest
from dyadscope.text import read_yaml

_FLAGS = {"true": True, "yes": True, "false": False, "no": False}


@dataclass(frozen=True)
class Settings:
    """One mapping of the file, with typed reads. A key that is absent or empty reads as empty."""

    place: str
    values: dict[str, Any]

    @classmethod
    def of_study(cls, root: Path) -> Self:
        path = root / "study.yaml"
        return cls.parse(str(path), read_yaml(path) if path.exists() else None)

    @classmethod
    def parse(cls, place: str, values: Any) -> Self:
        require(not values or isinstance(values, dict), f"{place}: write this as `key: value` lines.")
        return cls(place, values or {})

    def allow(self, keys: Collection[str]) -> None:
        """Refuse other keys: a misspelt one would silently do nothing."""
        for key in self.values:
            if key not in keys:
                raise InputError(f"{self.place}: unknown setting {key!r}. {suggest(key, keys)}")

    def section(self, key: str) -> Self:
        return self.parse(f"{self.place}, {key}", self.values.get(key))

    def text(self, key: str) -> str | None:
        value = self.values.get(key, "")
        require(isinstance(value, str), f"{self.place}: give {key} a single value.")
        return None if value.strip() in ("", "null", "~") else value.strip()

    def texts(self, key: str) -> list[str]:
        """A list of values; a single value is a list of one."""
        values = self.values.get(key) or []
        values = [values] if isinstance(values, str) else values
        flat = isinstance(values, list) and all(isinstance(value, str) for value in values)
        require(flat, f"{self.place}: write {key} as a list, such as [a, b].")
        return [value.strip() for value in values]

    def number(self, key: str) -> float | None:
        text = self.text(key)
        return None if text is None else parse_number(text, f"{self.place}: {key}")

    def flag(self, key: str) -> bool:
        text = (self.text(key) or "false").lower()
        require(text in _FLAGS, f"{self.place}: {key} is {text!r}. Write true or false.")
        return _FLAGS[text]


def parse_number(value: Any, what: str) -> float:
    """A finite number from a JSON, YAML or XML value."""
    if type(value) in (float, int) and abs(value) < 1e300:
        return float(value)
    number = numerals.parse_alone(value) if isinstance(value, str) else None
    if number is None or math.isnan(number):
        raise InputError(f"{what} is {value!r:.80}. Write a number, such as 12.5.")
    return number
