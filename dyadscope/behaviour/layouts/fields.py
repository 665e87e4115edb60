"""A recording's fields that both kinds of study state in the same way."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from dyadscope import limits
from dyadscope.errors import require
from dyadscope.features.stored import Features
from dyadscope.io.folders import Finder
from dyadscope.io.spelling import require_writable
from dyadscope.io.study_settings import Settings, parse_number
from dyadscope.timegrid import TimeGrid

GRID_KEYS = ("fps", "feat_stride", "num_frames")


def require_plain_name(name: str) -> None:
    require_writable(name, "a recording")
    require(
        name.strip(".") and not {"/", "\\"} & set(name), "a name cannot hold a path. Rename the recording."
    )


def require_length(seconds: float) -> None:
    require(
        seconds <= limits.RECORDING_S,
        f"it lasts {seconds:g} s, over the limit of {limits.RECORDING_S:,} s. Give times in seconds.",
    )


def features_of(files: Finder, name: str) -> Path | None:
    return files.with_stem("features", name, [".npy"])


def is_among(paths: Iterable[Path | None], resolved: Collection[Path]) -> bool:
    return any(path.resolve() in resolved for path in paths if path)


def stated_grid(settings: Settings) -> dict[str, float]:
    """What study.yaml says of the time grid."""
    return {key: value for key in GRID_KEYS if (value := settings.number(key)) is not None}


def open_features(path: Path, entry: dict[str, Any], where: str) -> Features:
    """Open a `.npy` on the time grid that `extract` recorded beside it, or else on that of `entry`."""
    from dyadscope.features.signature import open_extracted  # slow to import, and `events` has no use for it

    if features := open_extracted(path):
        return features
    for key in GRID_KEYS:
        require(key in entry, f"{key} is not given. Set it {where}.")
    return Features.open([path], TimeGrid(*(parse_number(entry[key], key) for key in GRID_KEYS)))
