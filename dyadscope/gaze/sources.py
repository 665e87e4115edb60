"""Finding each participant's files, in a study's folder or among loose files."""

import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from dyadscope.errors import InputError, require, suggest
from dyadscope.features.cache import default_cache
from dyadscope.gaze import trackers
from dyadscope.gaze.landmarks import is_openface
from dyadscope.gaze.recording import Recording
from dyadscope.gaze.samples import GazeSamples
from dyadscope.gaze.setup import Setup
from dyadscope.video.probe import SUFFIXES as VIDEO_SUFFIXES


def key(name: str) -> str:
    """Names match whatever their case, and however a file system spells their accents."""
    return unicodedata.normalize("NFKC", name).casefold()


@dataclass
class Sources:
    """Files are named after their participant. A gaze file with any other name says inside whose it is."""

    setup: Setup
    cache: Path
    gaze: list[Path]
    videos: list[Path] = field(default_factory=list)
    landmarks: list[Path] = field(default_factory=list)
    calibrations: list[Path] = field(default_factory=list)
    shared_calibration: Path | None = None
    expected: Collection[str] = ()  # the keys of the participants that a study lists
    _used: set[Path] = field(default_factory=set)

    @classmethod
    def of_folder(cls, root: Path, setup: Setup, names: Iterable[str], cache: Path | None = None) -> Self:
        return cls(
            setup,
            cache or default_cache(root),
            _files(root / "gaze", trackers.SUFFIXES),
            _files(root / "videos", VIDEO_SUFFIXES),
            _files(root / "landmarks", trackers.SUFFIXES),
            _files(root / "calibration", trackers.SUFFIXES),
            _named(_files(root, trackers.SUFFIXES), "calibration"),
            set(map(key, names)),
        )

    @classmethod
    def of_files(cls, paths: Sequence[Path], setup: Setup, cache: Path | None = None) -> Self:
        sources = cls(setup, cache or default_cache(None), [])
        for path in paths:
            if path.suffix.lower() in VIDEO_SUFFIXES:
                sources.videos.append(path)
            elif key(path.stem) == "calibration":
                sources.shared_calibration = path
            else:
                (sources.landmarks if is_openface(path) else sources.gaze).append(path)
        return sources

    @cached_property
    def unlisted(self) -> dict[str, tuple[str, list[GazeSamples], Path]]:
        """By key: the name, recordings and file of everyone in the gaze files that no listed person owns."""
        found: dict[str, tuple[str, list[GazeSamples], Path]] = {}
        for path in self.gaze:
            if key(path.stem) not in self.expected:
                for samples in trackers.read_gaze(path, self.setup.columns):
                    name = samples.participant or path.stem
                    _, own, first = found.setdefault(key(name), (name, [], path))
                    require(
                        first == path, f"Both {first} and {path} hold the gaze of {name}. Keep one of them."
                    )
                    own.append(samples)
        return found

    def recording(self, name: str, offset: float | None = None, pick: str = "") -> Recording:
        """`pick` names one of the participant's recordings, where the export holds several."""
        gaze, path = self._gaze_of(name)
        self._used.add(path)
        if pick:
            held = [samples.recording for samples in gaze]
            gaze = [samples for samples in gaze if key(samples.recording) == key(pick)]
            require(gaze, f"{path} has no recording {pick!r} of theirs. {suggest(pick, held)}")
        lone = not self.expected and len(self.unlisted) == 1  # then any video given must be theirs
        video, landmarks, calibration = (
            _named(paths, name) or (paths[0] if lone and len(paths) == 1 else None)
            for paths in (self.videos, self.landmarks, self.calibrations)
        )
        return Recording(
            gaze, self.setup, self.cache, video, landmarks, calibration or self.shared_calibration, offset
        )

    def unused(self) -> list[Path]:
        """Gaze files that none of the recordings asked for so far came from."""
        return [path for path in self.gaze if path not in self._used]

    def _gaze_of(self, name: str) -> tuple[list[GazeSamples], Path]:
        path = _named(self.gaze, name) if self.expected else None
        if path is None:
            if key(name) not in self.unlisted:
                others = [other for other, _, _ in self.unlisted.values() if key(other) not in self.expected]
                hint = f" {suggest(name, others[:20])}" if others else ""
                raise InputError(
                    f"there is no file such as gaze/{name}.csv. Add it, or remove the row.{hint}"
                )
            return self.unlisted[key(name)][1:]
        recordings = trackers.read_gaze(path, self.setup.columns)
        inside = {key(samples.participant) for samples in recordings}
        if key(name) in inside:
            return [samples for samples in recordings if key(samples.participant) == key(name)], path
        require(
            len(inside) == 1 and not inside & set(self.expected),
            f"{path} holds the gaze of {', '.join(sorted({one.participant for one in recordings}))}, "
            "not theirs. Check the file's name.",
        )
        return recordings, path


def _files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    return [
        path for path in paths if path.suffix.lower() in suffixes and not path.name.startswith((".", "~$"))
    ]


def _named(paths: Iterable[Path], name: str) -> Path | None:
    found = [path for path in paths if key(path.stem) == key(name)]
    require(len(found) < 2, f"{' and '.join(map(str, found))} have the same name. Keep one of them.")
    return found[0] if found else None
