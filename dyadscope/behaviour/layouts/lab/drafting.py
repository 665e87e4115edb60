"""Drafting recordings.csv and study.yaml from a folder of videos, sound and coding files."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from dyadscope.behaviour.layouts import annotated
from dyadscope.behaviour.layouts.lab import file_search, sheet, watched
from dyadscope.behaviour.layouts.lab.coder_roles import assign_roles
from dyadscope.behaviour.layouts.lab.file_search import FoundCoding, Videos, stem
from dyadscope.behaviour.layouts.lab.proposed_map import propose_map
from dyadscope.behaviour.layouts.lab.sessions import Session, find_sessions, visits_in
from dyadscope.behaviour.layouts.lab.subjects import guess_subjects
from dyadscope.behaviour.layouts.sources import source_name
from dyadscope.codes.formats import FORMATS
from dyadscope.codes.observations import Observation
from dyadscope.errors import InputError, listed, require
from dyadscope.io.folders import find
from dyadscope.io.garbage_collection import collector_paused
from dyadscope.io.storage import write_text
from dyadscope.io.study_settings import Settings, settings_file
from dyadscope.io.tables import ColumnMap, write_csv
from dyadscope.media.probe import MEDIA_SUFFIXES, probe_media
from dyadscope.media.source import is_sound
from dyadscope.visits import ids_in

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
    paths = [path for path in files if path.suffix.lower() in FORMATS]
    coded = list(file_search.observations_in(paths, mapping, notes))
    media = [path for path in files if path.suffix.lower() in MEDIA_SUFFIXES]
    sessions = find_sessions(media, coded, root, notes)
    inputs: dict[str, Path | None] = {name: session.files[0] for name, session in sessions.items()}
    stored = find(root, "features")
    arrays = [stem(path) for path in files if path.parent == stored and path.suffix.lower() == ".npy"]
    inputs |= {name: None for name in arrays if name not in inputs}
    require(
        inputs or coded,
        "\n".join([f"{root} holds no videos, sound or coding files. Check the folder.", *notes]),
    )

    # Among videos, a sound file is more likely a stimulus than a recording, unless it was coded.
    has_video = any(session.videos for session in sessions.values())
    lone = [name for name, session in sessions.items() if has_video and not session.videos]
    others = {name: [one.title, *map(stem, one.files)] for name, one in sessions.items()}
    videos = Videos(inputs, others)
    without_lone = Videos({name: path for name, path in inputs.items() if name not in lone}, others)
    codings: dict[str, list[FoundCoding]] = {name: [] for name in inputs}
    for one in coded:
        names = videos.coded_by(one) or without_lone.coded_by(one)
        if not names:
            notes.append(f"No video was found for {one.observation.place}. Fill it in, or remove its row.")
            own = dict.fromkeys([one.observation.subject, one.observation.name])
            names = [re.sub(r"[/\\]", "_", "_".join(filter(None, own)) or stem(one.path))]
        for name in names:
            codings.setdefault(name, []).append(one)

    if unused := [name for name in lone if not codings[name]]:
        left_out = [path.relative_to(root).as_posix() for name in unused for path in sessions[name].files]
        notes.append(
            f"Left out, as sound that no video or coding goes with: {listed(left_out)}. "
            "To use one, name it in a column `audio`."
        )
        codings = {name: found for name, found in codings.items() if name not in unused}

    rows, used, subjects = [], {}, _subjects(codings, videos, root)
    for name, roles in assign_roles(codings, root, notes).items():
        video = inputs.get(name)
        row: dict[str, Any] = {"recording": name, "subject": subjects.get(name)}
        row |= sessions[name].cells(root) if name in sessions else {}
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
    further = sorted({column for row in rows for column in row if source_name(column)} - {"video"})
    columns = COLUMNS + ["coding_pass"] * any(row.get("coding_pass") for row in rows)
    columns[columns.index("codes") : columns.index("codes")] = sorted(further, key=is_sound)
    write_csv(root / sheet.NAME, columns, [[row.get(column) for column in columns] for row in rows])
    notes += _pairing_notes({name: sessions[name] for name in codings if name in sessions}, subjects)
    if blank := len(codings) - len(subjects):
        notes.append(f"Recordings whose name does not say who the child is: {blank}. Fill in their subject.")
    if subjects:
        notes.append(
            f"Subjects were read from the names ({len(set(subjects.values()))} for {len(subjects)} "
            "recordings). Give each child one subject, and siblings one family, or a child may be tested on "
            "its own training data."
        )
    return notes


def _pairing_notes(sessions: Mapping[str, Session], subjects: Mapping[str, str]) -> list[str]:
    notes = []
    if paired := [session for session in sessions.values() if len(session.files) > 1]:
        main, *further = (path.name for path in paired[0].files)
        notes.append(
            f"Recordings with several cameras or recorders: {len(paired)}, such as {main} with "
            f"{', '.join(further)}. Codes that link no file are read on the clock of the first, so check "
            "that it is the one that was coded. `dyadscope check` finds the others' offsets."
        )
    by_visit = defaultdict(list)
    for name, session in sessions.items():
        child = subjects.get(name) or next(iter(ids_in(name)), name)
        by_visit[child, visits_in(session.files[0].as_posix())].append(name)
    if apart := next((names for names in by_visit.values() if len(names) > 1), None):
        notes.append(
            f"Files such as {apart[0]} and {apart[1]} are taken as separate recordings. If they are cameras "
            "of one session, give them one row, with a column such as video_2."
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
    media = observation.linked(video)
    start = media.offset if media else 0.0
    if math.isnan(start):
        notes.append(f"{observation.place} does not say where its video starts. Give its row an offset.")
        return {}
    try:
        duration = probe_media(video).duration if video else media and media.duration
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
