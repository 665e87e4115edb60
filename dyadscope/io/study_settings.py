"""Reading a study's optional `study.yaml`."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from dyadscope.errors import InputError, require, suggest
from dyadscope.io import numerals
from dyadscope.io.folders import Finder
from dyadscope.io.spelling import composed
from dyadscope.io.text import read_yaml

NAME = "study.yaml"
_NAMES = (NAME, "study.yml", "study.yaml.txt", "study.yml.txt")  # Notepad adds .txt, and Windows hides it
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Settings:
    """One mapping of the file, with typed reads. A key that is absent or empty reads as empty."""

    place: str
    values: dict[str, Any]

    @classmethod
    def of_study(cls, root: Path) -> Self:
        path = settings_file(root)
        return cls.read(path) if path else cls(str(root / NAME), {})

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.parse(str(path), read_yaml(path)).folded()

    @classmethod
    def parse(cls, place: str, values: Any) -> Self:
        require(not values or isinstance(values, dict), f"{place}: write this as `key: value` lines.")
        return cls(place, values or {})

    def folded(self) -> Self:
        """Normalise the keys. Only for keys that are dyadscope's own words, and not a lab's names."""
        return replace(self, values=with_folded_keys(self.values, self.place))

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
        return composed(value.strip()) or None

    def texts(self, key: str) -> list[str]:
        """A list of values; a single value is a list of one."""
        values = self.values.get(key) or []
        values = [values] if isinstance(values, str) else values
        flat = isinstance(values, list) and all(isinstance(value, str) for value in values)
        require(flat, f"{self.place}: write {key} as a list, such as [a, b].")
        return [composed(value.strip()) for value in values]

    def number(self, key: str) -> float | None:
        text = self.text(key)
        return None if text is None else parse_number(text, f"{self.place}: {key}")

    def flag(self, key: str) -> bool:
        text = (self.text(key) or "false").lower()
        require(text in _FLAGS, f"{self.place}: {key} is {text!r}. Write true or false.")
        return _FLAGS[text]


def settings_file(root: Path) -> Path | None:
    paths = [path for path in map(Finder(root).find, _NAMES) if path.exists() or path.is_symlink()]
    require(len(paths) < 2, f"{root} has both {' and '.join(path.name for path in paths)}. Keep one.")
    return paths[0] if paths else None


def with_folded_keys(values: dict[str, Any], place: str) -> dict[str, Any]:
    """Normalise keys: `Can't tell` becomes `cant_tell`, and `behaviors` becomes `behaviours`."""
    folded = {}
    for typed, value in values.items():
        key = re.sub(r"[\s-]+", "_", re.sub("['’]", "", typed.strip().lower())).replace("vior", "viour")
        require(key not in folded, f"{place}: {key!r} is given twice. Keep one of them.")
        folded[key] = value
    return folded


def parse_number(value: Any, what: str) -> float:
    """A finite number from a JSON, YAML or XML value."""
    if type(value) in (float, int) and abs(value) < 1e300:
        return float(value)
    number = numerals.parse_alone(value) if isinstance(value, str) else None
    if number is None or math.isnan(number):
        raise InputError(f"{what} is {value!r:.80}. Write a number, such as 12.5.")
    return number
