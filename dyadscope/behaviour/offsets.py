"""Placing each further camera and recorder on its recording's clock."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache as memoized
from pathlib import Path

import numpy as np
from tqdm import tqdm

from dyadscope.behaviour.study import Recording
from dyadscope.errors import InputError, Problems, listed, log_notices, require
from dyadscope.io.cache import cached_arrays, file_digest
from dyadscope.media.probe import Video
from dyadscope.media.source import main_name, probe_source
from dyadscope.media.synchronization import VERSION, Match, find_offset, sound_changes

FRAME_S = 0.04


def with_offsets(recordings: Sequence[Recording], cache: Path, problems: Problems) -> list[Recording]:
    """The recordings, with an offset for each further source. One that cannot be found is an error.

    Recordings that have features already are left as they are.
    """
    finder = OffsetFinder(cache)
    several = [item for item in recordings if len(item.sources) > 1 and not item.features]
    progress = tqdm(several, "Finding offsets", unit="recording", leave=False, disable=None, delay=2)
    placed = {item: finder.placed(item, problems) for item in progress}
    log_notices(finder.notices())
    return [placed.get(item, item) for item in recordings]


class OffsetFinder:
    def __init__(self, cache: Path) -> None:
        self.cache = cache
        self.found = 0
        self.assumed: list[str] = []
        self.drifting: list[str] = []

    def placed(self, item: Recording, problems: Problems) -> Recording:
        """The recording, with the offsets that could be found."""
        main, sources = main_name(item.sources), dict(item.sources)
        changes = memoized(sound_changes)
        known: list[tuple[Video, float]] = []  # the files that have their place, the main one first
        for name in sorted(sources, key=lambda name: (name != main, sources[name].offset is None)):
            with problems.collect(f"Recording {item.name}"):
                media, offset = probe_source(name, sources[name].path), sources[name].offset
                if name != main:
                    offset = self._find(item, name, media, known, changes) if offset is None else offset
                    require(
                        -media.duration < offset < item.duration,
                        f"with a {name}_offset of {offset:g} s, all {media.duration:g} s of {media.path} lie "
                        f"outside the recording's {item.duration:g} s. Give the offset in seconds.",
                    )
                    sources[name] = replace(sources[name], offset=offset)
                known.append((media, offset or 0.0))
            if not known:
                break
        return replace(item, sources=sources)

    def notices(self) -> list[str]:
        notices = {
            f"Offsets found from the sound: {self.found}. `dyadscope check` lists them.": self.found,
            "Taken to start with the main file, as they are equally long and there is no sound to match: "
            f"{listed(self.assumed)}.": self.assumed,
            "These drift by over a frame. Each is placed by its middle, so its ends are within a frame: "
            f"{listed(self.drifting)}.": self.drifting,
        }
        return [notice for notice, applies in notices.items() if applies]

    def _find(
        self,
        item: Recording,
        name: str,
        media: Video,
        known: list[tuple[Video, float]],
        changes: Callable[[Video], np.ndarray],
    ) -> float:
        main, matches = known[0][0], []
        state = (
            f"State {name}_offset, as a column of recordings.csv or a key of the recording in "
            f"annotations.json: the second of {main.path.name} at which {media.path.name} starts, "
            "negative if it starts first."
        )
        for other, offset in known:
            if other.path.samefile(media.path):  # another part of a split screen
                return offset
        for other, offset in known:
            if match := self._match(other, media, changes):
                matches.append(match._replace(offset=round(offset + match.offset, 3)))
                if match.is_sure:
                    break
        if not matches:
            require(
                abs(main.duration - media.duration) <= 2 * FRAME_S,
                f"the offset of {media.path} cannot be found, as it or {main.path.name} has no sound, and "
                f"they differ in length. {state}",
            )
            self.assumed.append(f"{name} of {item.name}")
            return 0.0
        if not (match := matches[-1]).is_sure:
            raise InputError(
                f"the offset of {media.path} is unsure, as its sound has no clear match in {main.path.name}. "
                f"The best guess is {matches[0].offset:.2f} s. Check that both are of this session. {state}"
            )
        require(
            match.drift <= 2 * FRAME_S,
            f"no one offset fits {media.path}: it differs by {match.drift:.2f} s along the recording, "
            "so a clock drifts or a file was paused or cut. Split the recording into shorter ones, or accept "
            f"the best guess, {match.offset:.2f} s. {state}",
        )
        self.found += 1
        self.drifting += [f"{name} of {item.name}"] * (match.drift > FRAME_S)
        return match.offset

    def _match(self, first: Video, other: Video, changes: Callable[[Video], np.ndarray]) -> Match | None:
        """The cached match of two files, or None if either is silent."""

        def compute() -> list[np.ndarray]:
            is_heard = changes(first).any() and changes(other).any()
            return [np.array(find_offset(changes(first), changes(other)) if is_heard else [])]

        if not (first.has_audio and other.has_audio):
            return None
        inputs = [VERSION, *(file_digest(one.path, self.cache) for one in (first, other))]
        (values,) = cached_arrays(self.cache, "offsets", inputs, compute, lambda: None)
        return Match(float(values[0]), bool(values[1]), float(values[2])) if len(values) else None
