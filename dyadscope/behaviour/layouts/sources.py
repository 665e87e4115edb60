"""How a study states each recording's cameras and recorders: in columns or keys, or else by folders."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dyadscope.errors import Problems, require
from dyadscope.io.folders import Finder, visible
from dyadscope.io.sheets import UNIT
from dyadscope.io.spelling import name_key
from dyadscope.io.study_settings import parse_number
from dyadscope.media.probe import MEDIA_SUFFIXES, SOUND_SUFFIXES, SUFFIXES
from dyadscope.media.source import MAIN_SOUND, MAIN_VIDEO, Source, is_sound, main_name

_KINDS = {MAIN_VIDEO: "videos?|cameras?|cam", MAIN_SOUND: "audios?|sounds?|microphone|mic|recorder"}
_FILLER = re.compile(f"files?|path|filename|name|of|in|{UNIT}")
_OPTIONS = ("offset", "crop", "face")
_FOLDER = re.compile(r"(?:videos|audio)[-_ ].+", re.IGNORECASE)


class Stated(NamedTuple):
    """What a study says of one source of one recording."""

    file: str = ""
    offset: float | None = None
    crop: Any = None
    face: str | None = None


def source_name(heading: str) -> str | None:
    """The source that a heading names: `video_2` for `Camera 2`, and `video_side` for `side video`."""
    text = "_".join(_words(heading))
    for pattern in ("(?:(?:{})(?:_|$))+(.*)", "(.*?)_(?:{})", "(?:{})(.+)", "(.+?)(?:{})"):
        for kind, words in _KINDS.items():
            if match := re.fullmatch(pattern.format(words), text):
                return f"{kind}_{match[1]}".rstrip("_")
    return None


def may_state_source(heading: str) -> bool:
    return bool(source_name(heading) or set(_OPTIONS) & set(_words(heading)))


class SourceColumns:
    """Which of a study's columns or keys state its sources. `headings` has them by source and field."""

    def __init__(
        self,
        path: Path,
        cells: Mapping[str, Sequence[str]],
        recordings: Collection[str],
        videos: Sequence[str],
        problems: Problems,
    ) -> None:
        """`cells` has the texts under each heading that is still free, and `videos` those under `video`."""
        self.files = files = Finder(path.parent)
        self._folders = {MAIN_VIDEO: "videos", MAIN_SOUND: "audio"}
        for folder in visible(path.parent):
            if _FOLDER.fullmatch(folder.name) and folder.is_dir() and (name := source_name(folder.name)):
                self._folders.setdefault(name, folder.name)

        named = self._file_columns(path, cells, recordings, videos, problems)
        # With no `video`, the first camera is the main one, or else the first recorder.
        renamed = {}
        if named and not any(videos):
            first = min(named, key=lambda name: (is_sound(name), name not in _KINDS))
            typed = {files.file(text) for heading in named.values() for text in cells[heading]}
            if self._in_videos(recordings) <= typed:
                renamed[first] = MAIN_SOUND if is_sound(first) else MAIN_VIDEO
        self.headings = {(renamed.get(name, name), "file"): heading for name, heading in named.items()}
        known = {*named, *(name for name, folder in self._folders.items() if files.find(folder).is_dir())}
        for heading in [heading for heading in cells if heading not in named.values()]:
            if option := _option(heading, known - {MAIN_VIDEO}):
                key = renamed.get(option[0], option[0]), option[1]
                other = self.headings.setdefault(key, heading)
                require(other == heading, f"{path}: {other!r} and {heading!r} mean the same. Keep one.")
            elif known - {MAIN_VIDEO} and (option := _option(heading, None)) and any(cells[heading]):
                problems.notices.append(f"{path}: {heading!r} is not used, as there is no {option[0]}.")

    def sources(self, recording: str, stated: Mapping[str, Stated]) -> dict[str, Source]:
        """A recording's sources, the main one first. A stated file may be missing.

        Folders give the main video, and the rest too if the recording names no file.
        """
        paths = {name: self.files.find(one.file) for name, one in stated.items() if one.file}
        if list(paths) == [MAIN_VIDEO] and paths[MAIN_VIDEO].suffix.lower() in SOUND_SUFFIXES:
            paths = {MAIN_SOUND: paths[MAIN_VIDEO]}
        for name in [MAIN_VIDEO] if paths else self._folders:
            if name not in paths and (path := self._in_folder(name, recording)):
                paths[name] = path
        main = main_name(paths)
        require(
            main in paths or not paths,
            f"it has {', '.join(paths)}, but no main file to set its clock. Give it a `video` or an `audio`, "
            "or put one in videos/ or audio/.",
        )
        order = sorted(paths, key=lambda name: (name != main, name))
        return {name: _source(name, paths[name], stated.get(name, Stated()), name == main) for name in order}

    def files_of(self, recording: str, stated: Mapping[str, Stated]) -> list[Path | None]:
        """Every file that may be the recording's."""
        typed = [self.files.file(one.file) for one in stated.values() if one.file]
        folders = self._folders if not typed else [] if stated[MAIN_VIDEO].file else [MAIN_VIDEO]
        return [*typed, *(self._in_folder(name, recording) for name in folders)]

    def _file_columns(
        self,
        path: Path,
        cells: Mapping[str, Sequence[str]],
        recordings: Collection[str],
        videos: Sequence[str],
        problems: Problems,
    ) -> dict[str, str]:
        """The headings that name sources' files, by source. `video_quality` names none."""
        media = {
            heading: typed
            for heading, texts in cells.items()
            if (
                typed := [
                    text for text in texts if text.lower().endswith(MEDIA_SUFFIXES) and "://" not in text
                ]
            )
        }
        has_others = media and (
            any(map(self.files.file, videos))
            or self.files.find("features").exists()
            or self._in_videos(recordings)
        )
        here = [heading for heading, typed in media.items() if any(map(self.files.file, typed))]
        named: dict[str, str] = {}
        for heading, typed in media.items():
            name = source_name(heading)
            if name == MAIN_VIDEO and (has_others or any(videos)):
                if "video" in name_key(heading):
                    continue  # `video file` may be a note of the name that the camera gave it
                name = "video_camera"
            unused = f"{path}: the files under {heading!r} are not used"
            if name and (heading in here or not (has_others or here)):  # codes may be read without any media
                other = named.setdefault(name, heading)
                require(other == heading, f"{path}: {other!r} and {heading!r} are both {name}. Rename one.")
            elif name:
                problems.notices.append(
                    f"{unused}, as none is there, such as {self.files.find(typed[0])}. "
                    "To use them, give paths from the study's folder."
                )
            elif heading in here:
                problems.notices.append(
                    f"{unused}. For a further camera or a recorder, name it as in video_side or audio."
                )
        return named

    def _in_videos(self, recordings: Collection[str]) -> set[Path]:
        return {video for name in recordings if (video := self._in_folder(MAIN_VIDEO, name))}

    def _in_folder(self, name: str, recording: str) -> Path | None:
        suffixes = MEDIA_SUFFIXES if is_sound(name) else SUFFIXES
        return self.files.with_stem(self._folders[name], recording, suffixes)


def _source(name: str, path: Path, stated: Stated, is_main: bool) -> Source:
    require(
        not (is_main and stated.offset),
        f"{path.name} is its main file, which starts at 0 by definition. Give the other files' offsets from "
        "its start. The time on the coder's clock at which it starts is `offset`.",
    )
    crop, what = stated.crop, "crop" if is_main else f"{name}_crop"
    if isinstance(crop, str):
        crop = re.findall(r"[^\s,;\[\]()]+", crop) or None
    if crop is not None:
        require(isinstance(crop, list) and len(crop) == 4, f"write {what} as [left, top, width, height].")
        crop = tuple(round(parse_number(number, what)) for number in crop)
    return Source(path, crop, stated.face or None, None if is_main else stated.offset)


def _words(heading: str) -> list[str]:
    words = re.findall(r"[^\W\d_]+|\d+", re.sub("(offset|crop)", r" \1 ", name_key(heading)))
    return [word for word in words if not _FILLER.fullmatch(word)]


def _option(heading: str, sources: Collection[str] | None) -> tuple[str, str] | None:
    """The source and the option in a heading such as `video_side_offset` or `crop side`.

    It must be one of `sources`, or with None any further one.
    """
    words = _words(heading)
    for at in reversed([at for at, word in enumerate(words) if word in _OPTIONS]):
        rest = "_".join(words[:at] + words[at + 1 :])
        name = source_name(rest)
        if sources is None:
            return (name, words[at]) if name and name != MAIN_VIDEO else None
        found = [one for one in sources if one == name or (rest and one.partition("_")[2] == rest)]
        if len(found) == 1:
            return found[0], words[at]
    return None
