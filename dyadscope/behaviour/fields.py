"""A recording's fields that both kinds of study state in the same way."""

from typing import Any

from dyadscope.errors import InputError, require, suggest
from dyadscope.settings import Settings, parse_number
from dyadscope.timegrid import TimeGrid

GRID_KEYS = ("fps", "feat_stride", "num_frames")
_SUBSETS = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}


def require_plain_name(name: str) -> None:
    require(not {"/", "\\", "\0"} & set(name), "a name cannot hold a path. Rename the recording.")


def parse_subset(subset: str | None) -> str | None:
    if subset and subset.lower() not in _SUBSETS:
        raise InputError(f"unknown subset {subset!r}. {suggest(subset, set(_SUBSETS.values()))}")
    return _SUBSETS[subset.lower()] if subset else None


def stated_grid(settings: Settings) -> dict[str, float]:
    """What study.yaml says of the time grid."""
    return {key: value for key in GRID_KEYS if (value := settings.number(key)) is not None}


def parse_grid(entry: dict[str, Any], where: str) -> TimeGrid:
    values = []
    for key in GRID_KEYS:
        require(key in entry, f"{key} is not given. Set it {where}.")
        values.append(parse_number(entry[key], key))
        require(values[-1] > 0, f"{key} is {entry[key]}. Give a number above 0.")
    return TimeGrid(*values)


def parse_crop(value: Any) -> tuple[int, int, int, int] | None:
    if value is None:
        return None
    require(isinstance(value, list) and len(value) == 4, "write crop as [left, top, width, height].")
    left, top, width, height = (round(parse_number(number, "crop")) for number in value)
    return left, top, width, height
