"""Reading and writing BORIS projects. A state's events alternate between start and stop."""

import json
import math
import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from dyadscope.codes.observations import Code, Fault, Kind, Media, Observation, describe
from dyadscope.codes.pairing import Edge, pair
from dyadscope.codes.precodes import CODER, NOTE, CodingScheme, PreCodes
from dyadscope.errors import InputError
from dyadscope.io.spelling import composed
from dyadscope.io.study_settings import parse_number
from dyadscope.io.text import Repeated, read_json
from dyadscope.media.probe import probe_media

NO_SUBJECT = "No focal subject"
CODED_BY, STAMP = "pre-coded by", "pre-coded as"  # the variables that mark pre-codes
_CONFIDENCE = re.compile(r"model confidence ([01](?:\.\d+)?)")
# BORIS needs a date, and the recording's own is not known.
_NO_DATE = "2000-01-01T00:00:00"
_PLAYERS = 8

_Kinds = dict[str, tuple[Edge, str]]  # each code's edge and category


def read(path: Path) -> list[Observation]:
    project = read_json(path, may_repeat=lambda value: isinstance(value, dict) and "events" in value)
    try:
        kinds, exclusions = _ethogram(project["behaviors_conf"].values())
        return [
            _repeated(Observation(str(path), name), entry, kinds)
            if isinstance(entry, Repeated)
            else _read_observation(Observation(str(path), name, exclusions=exclusions), entry, kinds)
            for name, entry in project["observations"].items()
        ]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is not laid out as a BORIS project ({error!r}). Save it again in BORIS."
        ) from None


@lru_cache(4096)
def split_modifiers(text: str) -> tuple[str, ...]:
    """Split BORIS's modifiers. Bars separate sets, and commas the choices within a set."""
    return tuple(part for part in map(str.strip, re.split("[|,]", text)) if part not in ("", "None"))


def confidence(comment: str | None) -> float | None:
    """The model's confidence, from an event's comment."""
    match = _CONFIDENCE.match(comment) if comment else None
    return float(match[1]) if match else None


def consecutive_media(paths: Sequence[str], durations: Sequence[float | None], offset: float) -> list[Media]:
    """Place files one after another on the coder's clock. After an unknown length, offsets are NaN."""
    media = []
    for path, duration in zip(paths, durations, strict=False):
        media.append(Media(path, offset, duration, joined=len(paths) > 1))
        offset += math.nan if duration is None else duration
    return media


def _ethogram(behaviours: Iterable[dict[str, Any]]) -> tuple[_Kinds, set[frozenset[str]]]:
    kinds, exclusions = {}, set[frozenset[str]]()
    for behaviour in behaviours:
        label = composed(str(behaviour["code"]))
        edge = Edge.TOGGLE if "state" in behaviour["type"].lower() else Edge.POINT
        kinds[label] = edge, str(behaviour.get("category") or "")
        excluded = composed(behaviour.get("excluded") or "").split(",")
        exclusions.update(frozenset([label, other]) for other in excluded if other)
    return kinds, exclusions


def _repeated(observation: Observation, entries: Repeated, kinds: _Kinds) -> Observation:
    """Report an observation id that occurs twice, for each kind of event, so that it is not read as empty."""
    copies = [
        _read_observation(Observation(observation.source, observation.name), entry, kinds)
        for entry in entries
    ]
    observation.media = copies[-1].media
    reason = "its id is given twice, and BORIS shows only the last. Rename or remove one in a text editor."
    for kind in dict.fromkeys(code.kind for copy in copies for code in copy.codes) or [Kind("", "")]:
        message = f"{observation.place}, {describe(kind.track, kind.label)}: {reason}"
        observation.faults.append(Fault(kind, message))
    return observation


def _read_observation(observation: Observation, entry: dict[str, Any], kinds: _Kinds) -> Observation:
    variables = entry.get("independent_variables") or {}
    observation.by_model, observation.stamp = variables.get(CODED_BY) == CODER, str(variables.get(STAMP, ""))
    offset = parse_number(entry.get("time offset") or 0, f"{observation.place}: the time offset")
    observation.media = _media(entry, offset, observation.place)
    start, end = (
        parse_number(time, f"{observation.place}: the interval")
        for time in entry.get("observation time interval") or (0, 0)
    )
    if start or end:  # on the first video's clock
        origin = observation.media[0].offset if _is_dated(entry) and observation.media else offset
        origin = offset if math.isnan(origin) else origin
        observation.window = origin + start, origin + (end or math.inf)
    marks: list[tuple[Hashable, Edge, Code]] = []
    for number, (time, subject, label, modifier, comment, *_) in enumerate(entry["events"], 1):
        track, label = "" if subject in (None, NO_SUBJECT) else str(subject), composed(str(label))
        try:
            time = parse_number(time, "the time")
        except InputError as error:
            observation.faults.append(
                Fault(Kind(track, label), f"{observation.place}, event {number}: {error}")
            )
            continue
        edge, category = kinds.get(label, (Edge.POINT, ""))
        code = Code(track, label, time, time, f"event {number}", category, split_modifiers(modifier or ""))
        code = code.scored(confidence(comment))
        if label in kinds:
            marks.append(((track, label, modifier), edge, code))
        else:
            observation.refuse(code, "is not in the ethogram, which says state or point. Add it there.")
    pair(observation, marks)
    return observation


def _is_dated(entry: dict[str, Any]) -> bool:
    """Whether times count from 1970, and each file starts when it was made."""
    return bool(entry.get("media_creation_date_as_offset"))


def _media(entry: dict[str, Any], offset: float, place: str) -> list[Media]:
    """The linked videos. Event times include the observation's offset, and each player adds its own."""
    info, media = entry.get("media_info") or {}, []
    players = sorted((entry.get("file") or {}).items())
    for player, paths in players:
        lengths = [(info.get("length") or {}).get(path) for path in paths]
        durations = [
            None if length is None else parse_number(length, f"{place}: a length") for length in lengths
        ]
        delay = parse_number((info.get("offset") or {}).get(player) or 0, f"{place}: a player's offset")
        played = consecutive_media(list(map(str, paths)), durations, offset + delay)
        if _is_dated(entry):
            # A further player follows the first, whose clock jumps from one file to the next.
            leading, dates = players[0][1], info.get("media_creation_time") or {}
            for at, one in enumerate(played):
                is_first = player == players[0][0]
                date = dates.get(one.path if is_first else leading[0] if len(leading) == 1 else None)
                made = math.nan if date is None else parse_number(date, f"{place}: a creation time")
                played[at] = one._replace(offset=made + (offset + delay if is_first else one.offset))
        media += played
    return media


def render(recordings: Sequence[PreCodes], scheme: CodingScheme, path: Path) -> bytes:
    """Write a project in format 7.0, with an observation for each recording and confidences as comments."""
    keys = "abcdefghijklmnopqrstuvwxyz"
    behaviours: list[dict[str, Any]] = [
        {
            "type": "Point event" if label in scheme.points else "State event",
            "key": keys[index : index + 1],
            "code": label,
            "description": "",
            "category": "",
            "modifiers": {},
            "excluded": ",".join(scheme.exclusive_with.get(label, ())),
            "coding map": "",
        }
        for index, label in enumerate(scheme.codes(*recordings))
    ]
    variables = [
        {"label": label, "description": note, "type": "text", "default value": "", "possible values": ""}
        for label, note in (
            (CODED_BY, NOTE),
            (STAMP, "Shows whether events were corrected. Leave it as it is."),
        )
    ]
    project = {
        "time_format": "hh:mm:ss",
        "project_name": path.stem,
        "project_date": _NO_DATE,
        "project_description": NOTE,
        "project_format_version": "7.0",
        "subjects_conf": {},
        "behavioral_categories": [],
        "behaviors_conf": {str(index): behaviour for index, behaviour in enumerate(behaviours)},
        "coding_map": {},
        "converters": {},
        "independent_variables": {str(index): variable for index, variable in enumerate(variables)},
        "observations": {item.name: _entry(item, scheme) for item in recordings},
    }
    return json.dumps(project, indent=1).encode()  # ASCII, since BORIS reads it in the locale's encoding


def _entry(item: PreCodes, scheme: CodingScheme) -> dict[str, Any]:
    item = replace(item, earliest_ms=min(0, round(1000 * item.offset)))  # BORIS has negative times
    events: list[tuple[float, str, str, str, str]] = []
    for label in scheme.codes(item):
        for start, end, score in item.milliseconds(label):
            events.append((start / 1000, "", label, "", f"model confidence {score:.3f}"))
            if label not in scheme.points:
                events.append((end / 1000, "", label, "", ""))
    entry = {
        "type": "LIVE",  # BORIS opens a MEDIA observation only with its video
        "file": {},
        "scan_sampling_time": 0,
        "date": _NO_DATE,
        "description": NOTE,
        "time offset": float(item.offset),
        "independent_variables": {
            CODED_BY: CODER,
            STAMP: str(item.stamp(dict.fromkeys(scheme.codes(item), ""), scheme)),
        },
        "events": sorted(events, key=lambda event: (event[0], bool(event[4]))),  # stops before starts
        "observation time interval": [0, 0],
        "visualize_spectrogram": False,
        "visualize_waveform": False,
        "close_behaviors_between_videos": False,
    }
    if not (media := item.media[:_PLAYERS]):
        return entry
    files: dict[str, list[str]] = {str(player): [] for player in range(1, _PLAYERS + 1)}
    info: dict[str, dict[str, Any]] = {key: {} for key in ("length", "fps", "hasVideo", "hasAudio", "offset")}
    for player, (path, starts) in zip(files, media, strict=False):
        facts, link = probe_media(path), path.absolute().as_posix()
        files[player].append(link)
        info["length"][link], info["fps"][link] = float(facts.duration), float(facts.fps)
        info["hasVideo"][link], info["hasAudio"][link] = bool(facts.width), facts.has_audio
        info["offset"][player] = round(float(starts - item.offset), 3)
    return entry | {"type": "MEDIA", "file": files, "media_info": info}
