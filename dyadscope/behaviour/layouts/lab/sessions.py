"""Pairing the cameras and sound files of one session, by their names or by a coding file's links."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from dyadscope.behaviour.layouts.lab.file_search import FoundCoding, Videos, recording_names, stem
from dyadscope.behaviour.layouts.lab.subjects import NOT_A_CHILD
from dyadscope.behaviour.layouts.sources import source_name
from dyadscope.errors import InputError, listed
from dyadscope.media.probe import has_picture
from dyadscope.media.source import MAIN_SOUND, MAIN_VIDEO
from dyadscope.visits import VISITS_IN_PATH

# Words such as left, back and mother name conditions as often as cameras, so they count only beside `cam`.
_VIEW = "front|frontal|side|top|overhead|ceiling|wide|closeup"
_WHOSE = f"{_VIEW}|left|right|back|rear|head|face|room|child|infant|baby|parent|mother|mom|father|adult"
_DEVICE = "camera|cam|view|angle|microphone|mic|recorder"
_GAP = "[-_ .]?"
_LABEL = re.compile(
    rf"(?<![^\W\d_])(?:(?:{_DEVICE})(?:{_GAP}(?P<number>\d|[a-h]|{_WHOSE})|(?P<padded>0\d))"
    rf"|(?P<whose>{_WHOSE}){_GAP}(?:{_DEVICE})|(?P<view>{_VIEW})"
    rf"|videos?|audios?|sounds?|wavs?|media|microphone|mic|recorder|lena)(?![^\W_])",
    re.IGNORECASE,
)
_FIRST = ("", "front", "frontal")  # labels of the likeliest main camera


@dataclass(eq=False)
class Session:
    title: str  # its files' name without their labels
    videos: list[Path]  # the main one first
    sounds: list[Path]
    offsets: dict[Path, float] = field(default_factory=dict)  # where a coding file states them

    @property
    def files(self) -> list[Path]:
        return self.videos + self.sounds

    def cells(self, root: Path) -> dict[str, str | float]:
        """Its part of a row of recordings.csv."""
        cells: dict[str, str | float] = {}
        for kind, paths in ((MAIN_VIDEO, self.videos), (MAIN_SOUND, self.sounds)):
            for number, path in enumerate(paths, 1):
                column = (
                    kind if number == 1 else source_name(f"{kind} {_label(path, root) or number}") or kind
                )
                while column in cells:
                    column += "b"
                cells[column] = path.relative_to(root).as_posix()
                if path in self.offsets:
                    cells[f"{column}_offset"] = self.offsets[path]
        return cells


def find_sessions(
    files: Sequence[Path], coded: Sequence[FoundCoding], root: Path, notes: list[str]
) -> dict[str, Session]:
    """Group media files into recordings, by name. The camera that was coded is the main one."""
    sounds = {path for path in files if not _is_video(path)}
    sessions, paths = _by_names(files, sounds, root), recording_names(list(files), root)
    each_file, owners = Videos(paths), {path: session for session in sessions for path in session.files}
    coded_on: dict[Session, list[Path]] = {}  # the files on whose clocks it was coded
    for media in (one.observation.media for one in coded):
        links = {paths[name]: one for one in media for name in each_file.named(one.stem, one.path, one.name)}
        if not links or any(one.joined for one in media):
            continue
        session = owners[first := min(links, key=lambda path: path in sounds)]
        coded_on.setdefault(session, []).append(first)
        for path in links:
            if path not in session.files and visits_in(_text(path, root)) <= visits_in(_text(first, root)):
                # A recorder may run through several sessions, so they are never joined through it.
                if owners[path] not in coded_on:
                    (owners[path].sounds if path in sounds else owners[path].videos).remove(path)
                    owners[path] = session
                (session.sounds if path in sounds else session.videos).append(path)
        session.videos.sort(
            key=lambda path: path != next((p for p in coded_on[session] if p not in sounds), None)
        )
        for path in links if (main := session.files[0]) in links else ():
            # 0 is also what a tool writes for files that nobody has aligned.
            if (offset := round(links[path].offset - links[main].offset, 3)) and not math.isnan(offset):
                session.offsets[path] = offset

    named_after: dict[Session, set[Path]] = defaultdict(set)  # by codes such as p01_cam2.csv
    for one in (one for one in coded if not one.observation.media):
        for path in (paths[name] for name in each_file.coded_by(one)):
            if len(owners[path].files) > 1 and stem(path) != owners[path].title:
                named_after[owners[path]].add(path)
    for session, own in named_after.items():
        own.update(coded_on.get(session, ()))
        if len(own) == 1 and not (own & sounds and session.videos):
            for kind in (session.videos, session.sounds):
                kind.sort(key=lambda path: path not in own)
        else:
            notes.append(
                f"{listed([path.name for path in session.files])} are kept apart, as their codes may be on "
                "different clocks."
            )
            sessions.remove(session)
            sessions += [_alone(path, sounds) for path in session.files]
    return _named([session for session in sessions if session.files], root)


def _by_names(files: Sequence[Path], sounds: set[Path], root: Path) -> list[Session]:
    """Group files whose paths differ only in words that name a camera or a recorder."""
    groups: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for path in files:
        words = re.findall(r"[^\W_]+", _LABEL.sub("/", _text(path, root)).casefold())
        groups[tuple(dict.fromkeys(words))].append(path)
    sessions = []
    for key, paths in groups.items():
        labels = Counter((path in sounds, _label(path, root)) for path in paths)
        is_counter = key and all(map(NOT_A_CHILD.fullmatch, key))  # each camera numbers its own files
        if is_counter or max(labels.values()) > 1:
            sessions += [_alone(path, sounds) for path in paths]
            continue
        paths.sort(key=lambda path: (path in sounds, (label := _label(path, root)) not in _FIRST, label))
        title = re.sub(r"([-_ .])[-_ .]+", r"\1", _LABEL.sub("", stem(paths[0]))).strip("-_ .")
        videos = [path for path in paths if path not in sounds]
        sessions.append(Session(title or "_".join(key) or stem(paths[0]), videos, paths[len(videos) :]))
    return sessions


def _alone(path: Path, sounds: set[Path]) -> Session:
    return Session(stem(path), [path] * (path not in sounds), [path] * (path in sounds))


def _named(sessions: list[Session], root: Path) -> dict[str, Session]:
    """Name each session by its title. A lone sound file never changes a video's name."""
    has_pairs = any(len(session.files) > 1 for session in sessions)
    named: dict[str, Session] = {}
    for has_video in (True, False):
        own = {one.files[0]: one for one in sessions if bool(one.videos) == has_video}
        titles = {path: one.title for path, one in own.items()} if has_pairs else {}
        for name, path in recording_names(list(own), root, titles, named).items():
            named[name] = own[path]
    return named


def _is_video(path: Path) -> bool:
    with suppress(InputError):  # `check` says what is wrong with it
        return has_picture(path)
    return True


def _text(path: Path, root: Path) -> str:
    return "/".join([*path.relative_to(root).parent.parts, stem(path)])


def _label(path: Path, root: Path) -> str:
    """Which camera or recorder the path names: `2` for p01_cam2.mp4, and `side` for side/p01.mp4."""
    words = (word for match in _LABEL.finditer(_text(path, root)) for word in match.groups() if word)
    return "_".join(dict.fromkeys(word.casefold().removeprefix("0") or "0" for word in words))


def visits_in(text: str) -> frozenset[str]:
    return frozenset(visit.casefold() for pattern in VISITS_IN_PATH for visit in pattern.findall(text))
