"""A first recordings.csv and study.yaml, from a folder of videos and coding files."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from dyadscope.behaviour import annotated
from dyadscope.behaviour.lab import sheet
from dyadscope.behaviour.lab.proposal import propose_map
from dyadscope.behaviour.lab.translation import coded_block
from dyadscope.codes import reading
from dyadscope.codes.formats import FORMATS
from dyadscope.codes.observations import Observation
from dyadscope.collector import collector_paused
from dyadscope.errors import InputError, require
from dyadscope.folders import find, visible
from dyadscope.settings import Settings, settings_file
from dyadscope.spelling import composed, require_writable
from dyadscope.storage import write_text
from dyadscope.tables import ColumnMap, write_csv
from dyadscope.video.probe import SUFFIXES as VIDEO_SUFFIXES
from dyadscope.video.probe import probe

COLUMNS = [
    "recording",
    "subject",
    "family",
    "split",
    "video",
    "codes",
    "observation",
    "coder",
    "offset",
    "coded_start",
    "coded_end",
]
MAX_LABELS = 40  # a tier or column with more is taken as free text

_GUIDE = """\
# A draft of the code map. Edit it, then run `dyadscope check` on this folder.
#
# behaviours: what the model learns. Rename them, join codes in one, or move a code to `unused`.
#   look_face: {actor: child, codes: [LookFace, LookEyes], cant_tell: [FaceHidden]}
#   vocal: {codes: [Vocal], point: true}
# exclusive: groups that never overlap, such as [[look_face, look_object]]
# cant_tell: codes during which nothing can be judged. That time is left out.
# window: codes that mark the stretches that were coded. All other time is left out.
# unused: codes to pass over. A code that is listed nowhere is an error.
"""

Coded = tuple[Path, Observation]


@collector_paused()
def draft_study(root: Path, mapping: ColumnMap) -> list[str]:
    """Write recordings.csv, and study.yaml unless there is one. Return what the user should look at."""
    require(root.is_dir(), f"{root} is not a folder. Name the one that holds the videos and the codes.")
    for path in (find(root, sheet.NAME), find(root, annotated.NAME)):
        require(not path.exists(), f"{path} exists already. Move it away to draft afresh.")
    kept = settings_file(root)
    notes = [f"{kept} is kept as it is. Move it away to have a code map drafted."] if kept else []
    mapping = mapping or ColumnMap.of_settings(Settings.of_study(root))
    files = sorted(_files(root, notes))
    inputs = _named([path for path in files if path.suffix.lower() in VIDEO_SUFFIXES], root)
    stored = find(root, "features")
    arrays = [_stem(path) for path in files if path.parent == stored and path.suffix.lower() == ".npy"]
    inputs |= {name: None for name in arrays if name not in inputs}
    coded = list(_observations([path for path in files if path.suffix.lower() in FORMATS], mapping, notes))
    require(
        inputs or coded, "\n".join([f"{root} holds no videos or coding files. Check the folder.", *notes])
    )

    codings: dict[str, list[Coded]] = {name: [] for name in inputs}
    by_stem: dict[str, list[str]] = {}
    for name, video in inputs.items():
        by_stem.setdefault((_stem(video) if video else name).casefold(), []).append(name)
    for path, observation in coded:
        names = _recordings_of(path, observation, by_stem)
        if not names:
            notes.append(f"No video was found for {observation.place}. Fill it in, or remove its row.")
            names = [re.sub(r"[/\\]", "_", observation.name or _stem(path))]
        for name in names:
            codings.setdefault(name, []).append((path, observation))

    rows, used, subjects = [], {}, _subjects(list(codings))
    for name, found in codings.items():
        video = inputs.get(name)
        row = {
            "recording": name,
            "subject": subjects[name],
            "video": video and video.relative_to(root).as_posix(),
        }
        coders = _coders(found, notes)
        for number, (path, observation) in enumerate(coders, 1):
            used[id(observation)] = observation
            codes = {"codes": path.relative_to(root).as_posix(), "observation": observation.name}
            coder = {"coder": f"coder{number}" if len(coders) > 1 else ""}
            rows.append(row | codes | coder | _times(observation, video, notes))
        rows += [] if coders else [row]

    settings = propose_map(used.values(), MAX_LABELS) | {
        key: value for key, value in vars(mapping).items() if value
    }
    if not kept:  # first, so that the same command finishes a draft that was cut short
        write_text(root / "study.yaml", _GUIDE + (_yaml(settings) if settings else ""))
    write_csv(root / sheet.NAME, COLUMNS, [[row.get(column) for column in COLUMNS] for row in rows])
    return [
        *notes,
        f"Subjects were guessed from the names ({len(set(subjects.values()))} for {len(subjects)} "
        "recordings). Give each child one subject, and siblings one family, "
        "or a child may be tested on its own training data.",
    ]


def _files(root: Path, notes: list[str]) -> Iterator[Path]:
    """Leaves out caches, runs and the tables beside pre-codes. Follows links, but to no folder twice."""
    waiting, seen = [root], set(root.resolve().parents)
    while waiting:
        folder = waiting.pop()
        if folder.resolve() in seen:
            continue
        seen.add(folder.resolve())
        for path in visible(folder):
            try:
                require_writable(path.name, "a file")
            except InputError as error:
                notes.append(f"Left out: in {folder}, {error}")
                continue
            if path.is_dir() and path.name != "cache" and not (path / "run.json").exists():
                waiting.append(path)
            elif path.is_file() and not path.name.endswith((".summary.csv", ".review.csv")):
                yield path


def _stem(path: Path) -> str:
    return composed(path.stem).strip()


def _named(videos: list[Path], root: Path) -> dict[str, Path | None]:
    """A video is named by its stem, or by its whole path where two have the same."""
    repeats = Counter(_stem(video).casefold() for video in videos)
    return {
        _stem(video)
        if repeats[_stem(video).casefold()] == 1
        else composed("_".join(video.relative_to(root).parts)): video
        for video in videos
    }


def _observations(paths: list[Path], mapping: ColumnMap, notes: list[str]) -> Iterator[Coded]:
    for path in sorted(
        paths, key=lambda path: path.suffix.lower() != ".boris"
    ):  # a project before its exports
        try:
            observations = reading.read_codes(path, mapping)
        except InputError as error:
            notes.append(f"Left out: {error}")
            continue
        for observation in observations:
            if observation.codes or observation.faults:
                yield path, observation
            else:
                notes.append(f"Left out, as not yet coded: {observation.place}.")


def _recordings_of(path: Path, observation: Observation, by_stem: dict[str, list[str]]) -> list[str]:
    """By the videos that the file links, or else by its name: `p01_rel` and `pre-p01` both go with `p01`."""

    def named(stem: str) -> list[str]:
        names = by_stem.get(stem.casefold(), [])
        return names if len(names) == 1 else []

    if linked := [(name, media.joined) for media in observation.media for name in named(media.stem)]:
        return [name for name, joined in linked if joined] or [linked[0][0]]
    for text in (observation.name, _stem(path)):
        words = list(re.finditer(r"[^\W_]+", text))[:20]
        parts = [
            text,
            *(text[first.start() : last.end()] for at, first in enumerate(words) for last in words[at:]),
        ]
        for part in sorted(parts, key=len, reverse=True):
            if names := named(part):
                return names
    return []


def _coders(found: list[Coded], notes: list[str]) -> list[Coded]:
    """At most two. A copy of the same events, or pre-codes beside a human's own, is no second coder."""
    coders: dict[tuple[tuple[str, float], ...], Coded] = {}
    for path, observation in sorted(found, key=lambda one: one[1].by_model):
        origin = observation.codes[0].start if observation.codes else 0
        events = tuple(sorted((code.label, round(code.start - origin, 2)) for code in observation.codes))
        if coders and (events in coders or len(coders) == 2 or observation.by_model):
            notes.append(f"Left out, as its video is coded already: {observation.place}.")
        else:
            coders[events] = path, observation
    return list(coders.values())


def _times(observation: Observation, video: Path | None, notes: list[str]) -> dict[str, Any]:
    media = observation.linked(video.stem if video else "")
    offset = media.offset if media else 0.0
    times = {"offset": offset or None}
    try:
        duration = probe(video).duration if video else media and media.duration
    except InputError as error:
        notes.append(str(error))
        return times
    if (
        duration
        and not (media and media.joined)
        and (block := coded_block(observation, offset, offset + duration))
    ):
        notes.append(
            f"{observation.place} seems to be coded only from {block[0]:g} to {block[1]:g} s. Check that."
        )
        times |= {"coded_start": block[0], "coded_end": block[1]}
    return times


def _subjects(names: list[str]) -> dict[str, str]:
    """A name up to the end of its first number, as in `p07_visit2`, unless that leaves too few people."""
    guesses = {name: match[0] if (match := re.match(r"\D*\d+", name)) else name for name in names}
    return guesses if len(set(guesses.values())) >= min(3, len(names)) else {name: name for name in names}


def _yaml(settings: dict[str, Any]) -> str:
    """Each behaviour, group and rule on a line of its own."""

    def inline(value: Any) -> str:
        return yaml.safe_dump(
            [value], default_flow_style=True, allow_unicode=True, sort_keys=False, width=1 << 20
        ).strip()[1:-1]

    lines = []
    for key, value in settings.items():
        if isinstance(value, dict):
            lines += ["", f"{key}:", *(f"  {inline(name)}: {inline(item)}" for name, item in value.items())]
        elif isinstance(value, list):
            lines += ["", f"{key}:", *(f"  - {inline(item)}" for item in value)]
        else:
            lines += ["", f"{key}: {inline(value)}"]
    return "\n".join(lines) + "\n"
