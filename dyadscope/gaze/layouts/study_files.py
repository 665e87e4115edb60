"""Finding each participant's files, in a study's folder or among loose files."""

import difflib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from dyadscope.errors import InputError, Problems, require, suggest
from dyadscope.gaze.layouts.raw_recording import LANDMARKS, RawRecording
from dyadscope.gaze.layouts.roster import RosterEntry
from dyadscope.gaze.layouts.setup import Setup
from dyadscope.gaze.preprocessing.alignment import CALIBRATION_HEADER
from dyadscope.gaze.preprocessing.landmarks import OPENFACE_HEADER
from dyadscope.gaze.samples import GazeSamples
from dyadscope.gaze.trackers import SUFFIXES, read_gaze
from dyadscope.io.cache import default_cache
from dyadscope.io.folders import visible
from dyadscope.io.spelling import name_key
from dyadscope.io.tables import NoHeaderError, read_table
from dyadscope.media.probe import SUFFIXES as VIDEO_SUFFIXES
from dyadscope.media.source import MAIN_VIDEO, Source

Found = Iterator[tuple[RosterEntry, RawRecording]]  # one at a time, since raw samples are large

_KINDS = {"gaze": SUFFIXES, "videos": VIDEO_SUFFIXES, "landmarks": SUFFIXES, "calibration": SUFFIXES}
_HINTS = 20  # missing people for whom a near spelling is sought


@dataclass
class StudyFiles:
    """A study's files, by participant. A gaze file that is not named after one says inside whose it is."""

    setup: Setup
    cache: Path
    files: dict[str, dict[str, list[Path]]]  # by kind, then by the key of the stem
    _used: set[Path] = field(default_factory=set)

    @classmethod
    def of_folder(cls, root: Path, setup: Setup, cache: Path | None = None) -> Self:
        inside = visible(root)
        paths = {kind: _files(inside, kind) for kind in _KINDS}
        paths["calibration"] += [
            path
            for path in inside
            if name_key(path.stem) == "calibration" and path.suffix.lower() in SUFFIXES
        ]
        return cls(setup, cache or default_cache(root), {kind: _by_stem(own) for kind, own in paths.items()})

    @classmethod
    def of_files(cls, paths: Iterable[Path], setup: Setup, cache: Path | None = None) -> Self:
        kinds = {path: _kind_of(path) for path in paths if not path.name.startswith(("._", "~$"))}
        files = {kind: _by_stem(path for path in kinds if kinds[path] == kind) for kind in _KINDS}
        return cls(setup, cache or default_cache(None), files)

    def paths(self, kind: str) -> list[Path]:
        return [path for paths in self.files[kind].values() for path in paths]

    def unused(self) -> list[Path]:
        """The files that belong to none of the recordings found so far."""
        return [path for kind in _KINDS for path in self.paths(kind) if path not in self._used]

    def listed(self, entries: Sequence[RosterEntry], problems: Problems) -> Found:
        """The recording of each entry. Every gaze file is read once at most."""
        everyone = {name_key(entry.name): entry for entry in entries}
        for name, entry in everyone.items():
            with problems.collect(entry.place):
                if path := self._named("gaze", name):
                    gaze = _own(
                        self._people_in(path), name, everyone.keys() - {name_key(entry.subject)}, path
                    )
                    held = [samples.recording for samples in gaze]
                    if not (picked := _picked(gaze, entry)):
                        hint = suggest(entry.recording, held)
                        raise InputError(f"{path} has no recording {entry.recording!r} of theirs. {hint}")
                    yield entry, self._recording(entry, picked, [name])
        if others := {name: entry for name, entry in everyone.items() if name not in self.files["gaze"]}:
            shared = [path for path in self.paths("gaze") if name_key(path.stem) not in everyone]
            yield from self._in_shared_files(shared, others, problems)

    def unlisted(self, problems: Problems) -> Found:
        """Everyone in the gaze files, under the name given inside, or else the file's."""
        for path in self.paths("gaze"):
            with problems.collect():
                people = self._people_in(path)
                self._used.add(path)
                for name, gaze in people.items():
                    stems = [name, name_key(path.stem)] if len(people) == 1 else [name]
                    if len(people) == len(self.paths("gaze")) == 1:  # then a lone video must be theirs
                        stems += [stem for own in self.files.values() if len(own) == 1 for stem in own]
                    entry = RosterEntry(gaze[0].participant or path.stem, gaze[0].participant or path.stem)
                    yield entry, self._recording(entry, gaze, stems)

    def _in_shared_files(
        self, paths: Sequence[Path], wanted: dict[str, RosterEntry], problems: Problems
    ) -> Found:
        unread, owners, held = Problems(), dict[str, Path](), dict[str, list[str]]()
        for path in paths:
            people = {}
            with unread.collect():
                people = self._people_in(path)
            for name, gaze in people.items():
                held.setdefault(name or name_key(path.stem), []).extend(samples.recording for samples in gaze)
                if (entry := wanted.get(name)) and (picked := _picked(gaze, entry)):
                    with problems.collect(entry.place):
                        require(
                            owners.setdefault(name, path) == path,
                            f"both {owners[name]} and {path} hold their gaze. Keep one of them, or name one "
                            "recording in a `recording` column.",
                        )
                        self._used.add(path)
                        yield entry, self._recording(entry, picked, [name])
        missing = [name for name in wanted if name not in owners]
        problems.errors += unread.errors if missing else []  # otherwise they are notes, which nobody owns
        unlisted = [name for name in held if name not in wanted]
        for index, name in enumerate(missing):
            entry = wanted[name]
            if name in held:
                cause = (
                    f"no file has their recording {entry.recording!r}. {suggest(entry.recording, held[name])}"
                )
            else:
                cause = f"there is no file such as gaze/{entry.name}.csv. Add it, or remove the row."
                cause += _near_name(name, unlisted) if index < _HINTS else ""
            problems.errors.append(f"{entry.place}: {cause}")

    def _people_in(self, path: Path) -> dict[str, list[GazeSamples]]:
        people: dict[str, list[GazeSamples]] = {}
        for samples in read_gaze(path, self.setup.columns):
            people.setdefault(name_key(samples.participant), []).append(samples)
        return people

    def _recording(self, entry: RosterEntry, gaze: list[GazeSamples], stems: Sequence[str]) -> RawRecording:
        sheets = [samples.sheet for samples in gaze if samples.sheet and not samples.participant]
        require(
            len(set(sheets)) < 2,
            f"the sheets {', '.join(dict.fromkeys(sheets))} all hold gaze, and do not say whose. Give them a "
            "`participant` column, or name one sheet in a `recording` column of participants.csv.",
        )
        paths = {MAIN_VIDEO: self._named("videos", *stems), LANDMARKS: self._named("landmarks", *stems)}
        sources = {name: Source(path, offset=entry.offset) for name, path in paths.items() if path}
        calibration = self._named("calibration", *stems, "calibration")
        return RawRecording(entry.name, gaze, self.setup, self.cache, sources, calibration)

    def _named(self, kind: str, *stems: str) -> Path | None:
        found = next((self.files[kind][stem] for stem in stems if stem in self.files[kind]), [])
        require(len(found) < 2, f"{' and '.join(map(str, found))} have the same name. Keep one of them.")
        self._used.update(found)
        return found[0] if found else None


def _own(
    people: dict[str, list[GazeSamples]], name: str, listed: Collection[str], path: Path
) -> list[GazeSamples]:
    """A participant's gaze in their own file. Refuses one that names another listed child, or several."""
    if name in people:
        return people[name]
    require(
        len(people) == 1 and next(iter(people)) not in listed,
        f"{path} holds the gaze of {', '.join(gaze[0].participant for gaze in people.values())[:200]}, "
        "not theirs. Check the file's name.",
    )
    return next(iter(people.values()))


def _picked(gaze: list[GazeSamples], entry: RosterEntry) -> list[GazeSamples]:
    return [
        one for one in gaze if not entry.recording or name_key(one.recording) == name_key(entry.recording)
    ]


def _near_name(name: str, others: Sequence[str]) -> str:
    if padded := [other for other in others if other.lstrip("0") == name.lstrip("0")]:
        return f" Did you mean {padded[0]!r}? Spreadsheets drop zeros unless the column is text."
    return "".join(f" Did you mean {other!r}?" for other in difflib.get_close_matches(name, others, 1))


def _files(inside: Iterable[Path], kind: str) -> list[Path]:
    """The files of one kind. `Video/` counts as `videos/`, or the study would silently have no faces."""
    found = []
    for folder in inside:
        if name_key(folder.name).removesuffix("s") == kind.removesuffix("s") and folder.is_dir():
            paths = visible(folder)
            found += [path for path in paths if path.suffix.lower() in _KINDS[kind]]
            require(
                found or not paths,
                f"{folder} holds no file that ends in {', '.join(_KINDS[kind][:6])} or the like. "
                "Put the files straight in it, or remove it.",
            )
    return found


def _by_stem(paths: Iterable[Path]) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for path in paths:
        found.setdefault(name_key(path.stem), []).append(path)
    return found


def _kind_of(path: Path) -> str:
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return "videos"
    try:
        table = read_table(path, OPENFACE_HEADER, CALIBRATION_HEADER, keep=[])
    except NoHeaderError:
        return "gaze"
    return "landmarks" if table.has("x_0") else "calibration"
