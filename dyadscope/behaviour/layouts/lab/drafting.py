"""Drafting recordings.csv and study.yaml from a folder of videos and coding files."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from dyadscope.behaviour.layouts import annotated
from dyadscope.behaviour.layouts.lab import file_search, sheet, watched
from dyadscope.behaviour.layouts.lab.coder_roles import assign_roles
from dyadscope.behaviour.layouts.lab.file_search import FoundCoding, Videos, stem
from dyadscope.behaviour.layouts.lab.proposed_map import propose_map
from dyadscope.behaviour.layouts.lab.subjects import guess_subjects
from dyadscope.codes.formats import FORMATS
from dyadscope.codes.observations import Observation
from dyadscope.errors import InputError, require
from dyadscope.io.folders import find
from dyadscope.io.garbage_collection import collector_paused
from dyadscope.io.storage import write_text
from dyadscope.io.study_settings import Settings, settings_file
from dyadscope.io.tables import ColumnMap, write_csv
from dyadscope.media.probe import SUFFIXES as VIDEO_SUFFIXES
from dyadscope.media.probe import probe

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
# unused: codes to ignore. A code that is listed nowhere is an error.
"""


@collector_paused()
def draft_study(root: Path, mapping: ColumnMap) -> list[str]:
    """Write recordings.csv, and study.yaml unless there is one. Return what the user should look at."""
    require(root.is_dir(), f"{root} is not a folder. Name the one that holds the videos and the codes.")
    for path in (find(root, sheet.NAME), find(root, annotated.NAME)):
        require(not path.exists(), f"{path} exists already. Move it away to draft a new one.")
    kept = settings_file(root)
    notes = [f"{kept} is kept as it is. Move it away to have a code map drafted."] if kept else []
    mapping = mapping or ColumnMap.of_settings(Settings.of_study(root))
    files = sorted(file_search.files_under(root, notes))
    inputs = file_search.recording_names(
        [path for path in files if path.suffix.lower() in VIDEO_SUFFIXES], root
    )
    stored = find(root, "features")
    arrays = [stem(path) for path in files if path.parent == stored and path.suffix.lower() == ".npy"]
    inputs |= {name: None for name in arrays if name not in inputs}
    paths = [path for path in files if path.suffix.lower() in FORMATS]
    coded = list(file_search.observations_in(paths, mapping, notes))
    require(
        inputs or coded, "\n".join([f"{root} holds no videos or coding files. Check the folder.", *notes])
    )

    videos = Videos(inputs)
    codings: dict[str, list[FoundCoding]] = {name: [] for name in inputs}
    for one in coded:
        names = videos.coded_by(one)
        if not names:
            notes.append(f"No video was found for {one.observation.place}. Fill it in, or remove its row.")
            own = dict.fromkeys([one.observation.subject, one.observation.name])
            names = [re.sub(r"[/\\]", "_", "_".join(filter(None, own)) or stem(one.path))]
        for name in names:
            codings.setdefault(name, []).append(one)

    rows, used, subjects = [], {}, _subjects(codings, videos, root)
    for name, roles in assign_roles(codings, root, notes).items():
        video = inputs.get(name)
        row = {
            "recording": name,
            "subject": subjects.get(name),
            "video": video and video.relative_to(root).as_posix(),
        }
        for (path, observation), coder, coding_pass in roles:
            used[id(observation)] = observation
            codes = {"codes": path.relative_to(root).as_posix(), "observation": observation.name}
            role = {"coder": coder, "coding_pass": coding_pass}
            rows.append(row | codes | role | _window(observation, video, notes))
        rows += [] if roles else [row]

    settings = propose_map(used.values(), MAX_LABELS) | {
        key: value for key, value in vars(mapping).items() if value
    }
    if not kept:  # first, so that the same command finishes a draft that was cut short
        write_text(root / "study.yaml", _GUIDE + (_yaml(settings) if settings else ""))
    columns = COLUMNS + ["coding_pass"] * any(row.get("coding_pass") for row in rows)
    write_csv(root / sheet.NAME, columns, [[row.get(column) for column in columns] for row in rows])
    if blank := len(codings) - len(subjects):
        notes.append(f"Recordings whose name does not say who the child is: {blank}. Fill in their subject.")
    if subjects:
        notes.append(
            f"Subjects were read from the names ({len(set(subjects.values()))} for {len(subjects)} "
            "recordings). Give each child one subject, and siblings one family, or a child may be tested on "
            "its own training data."
        )
    return notes


def _subjects(codings: Mapping[str, list[FoundCoding]], videos: Videos, root: Path) -> dict[str, str]:
    """Each recording's child, from the coding files or else the paths. Doubtful ones are left out."""
    paths = {
        name: [*video.relative_to(root).parent.parts, stem(video)]
        if (video := videos.inputs.get(name))
        else [name]
        for name in codings
    }
    guessed, stated = guess_subjects(paths), {}
    for name, found in codings.items():
        own = {one.observation.subject for one in found} - {""}
        if len(own) == 1 and not (name in own and name in guessed):  # a column of ids may name the visits
            stated[name] = own.pop()
    if any(guessed.get(name) != subject for name, subject in stated.items()):
        return stated  # the files and the paths spell a child differently
    for one in (one for found in codings.values() for one in found if len(one.observation.media) > 1):
        if len({guessed[name] for name, _ in videos.linked_by(one) if name in guessed}) > 1:
            return stated  # the names tell cameras or parts apart
    return guessed


def _window(observation: Observation, video: Path | None, notes: list[str]) -> dict[str, Any]:
    """The coded window where it is beyond doubt. Where it is in doubt, a note."""
    media = observation.linked(video.stem if video else "")
    start = media.offset if media else 0.0
    if math.isnan(start):
        notes.append(f"{observation.place} does not say where its video starts. Give its row an offset.")
        return {}
    try:
        duration = probe(video).duration if video else media and media.duration
    except InputError as error:
        notes.append(str(error))
        return {}
    if not duration or observation.window or observation.by_model or (media and media.joined):
        return {}
    spans = watched.spans_of(observation)
    if not (silences := watched.long_silences(spans, start, start + duration)):
        return {}
    if block := watched.certain_block(spans, start, start + duration):
        notes.append(
            f"{observation.place} is coded without a break from {block[0]:g} to {block[1]:g} s only."
        )
        return {"coded_start": block[0], "coded_end": block[1]}
    request = watched.window_request(start, round(start + duration, 3))
    notes.append(f"{observation.place} has no code {watched.in_words(silences)}. {request}")
    return {}


def _yaml(settings: dict[str, Any]) -> str:
    """Write YAML with each behaviour, group and rule on a line of its own."""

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
