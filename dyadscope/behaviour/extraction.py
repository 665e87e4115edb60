"""Giving a study's recordings the features of their videos."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dyadscope.behaviour.study import Recording
from dyadscope.errors import Problems, require
from dyadscope.features.extraction import extract_each
from dyadscope.features.settings import ExtractSettings
from dyadscope.media.source import MAIN_VIDEO

_LENGTH_SLACK_S = 0.5


def with_features(
    recordings: Sequence[Recording],
    settings: ExtractSettings,
    cache: Path,
    *,
    devices: Sequence[str] | None = None,
) -> tuple[Recording, ...]:
    """The recordings, with features extracted for those that have a video and no features."""
    sources = {item: item.sources[MAIN_VIDEO] for item in recordings if item.video and not item.features}
    problems = Problems()
    found = extract_each(list(sources.values()), settings, cache, problems, devices) if sources else {}
    for item, source in sources.items():
        if features := found.get(source):
            length = features.grid.duration(features.steps)
            with problems.collect(f"Recording {item.name}"):
                require(
                    -_LENGTH_SLACK_S <= length - item.duration <= features.grid.step_s + _LENGTH_SLACK_S,
                    f"{item.video} lasts about {length:.1f} s, but the study says {item.duration:g} s. "
                    "Check the duration, and that this is the whole of the video that was coded.",
                )
    problems.raise_errors()
    return tuple(
        replace(item, features=found[sources[item]]) if item in sources else item for item in recordings
    )
