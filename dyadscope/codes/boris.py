"""BORIS projects. Events carry no start or stop: the ethogram says state or point, and states toggle."""

import re
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from dyadscope.codes.observations import Code, Fault, Kind, Media, Observation
from dyadscope.codes.pairing import Edge, pair
from dyadscope.codes.precodes import CODER, NOTE, PreCodes, Scheme
from dyadscope.errors import InputError
from dyadscope.settings import parse_number
from dyadscope.spelling import composed
from dyadscope.storage import to_json
from dyadscope.text import read_json
from dyadscope.video.probe import probe

NO_SUBJECT = "No focal subject"
_CODED_BY = "pre-coded by"
_CONFIDENCE = re.compile(r"model confidence ([01](?:\.\d+)?)")
# BORIS needs a date, and the recording's own is not known.
_NO_DATE = "2000-01-01T00:00:00"

_Kinds = dict[str, tuple[Edge, str]]  # each code's edge and category


def read(path: Path) -> list[Observation]:
    project = read_json(path)
    try:
        kinds, exclusions = _ethogram(project["behaviors_conf"].values())
        return [
            _fill(Observation(str(path), name, exclusions=exclusions), entry, kinds)
            for name, entry in project["observations"].items()
        ]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is not laid out as a BORIS project ({error!r}). Save it again in BORIS."
        ) from None


@lru_cache(4096)
def split_modifiers(text: str) -> tuple[str, ...]:
    """Sets of modifiers are joined by bars, and the choices within a set by commas."""
    return tuple(part for part in map(str.strip, re.split("[|,]", text)) if part not in ("", "None"))


def played_in_turn(paths: Sequence[str], durations: Sequence[float | None], offset: float) -> list[Media]:
    """Files in one player share a running clock. After a file of unknown length, the offsets are NaN."""
    media = []
    for path, duration in zip(paths, durations, strict=False):
        media.append(Media(path, offset, duration, joined=len(paths) > 1))
        offset += float("nan") if duration is None else duration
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


def _fill(observation: Observation, entry: dict[str, Any], kinds: _Kinds) -> Observation:
    observation.by_model = (entry.get("independent_variables") or {}).get(_CODED_BY) == CODER
    observation.media = _media(entry, observation.place)
    start, end = (
        parse_number(time, f"{observation.place}: the interval")
        for time in entry.get("observation time interval") or (0, 0)
    )
    observation.window = (start, end or float("inf")) if start or end else None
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
        confidence = _CONFIDENCE.match(comment) if comment else None
        score = float(confidence[1]) if confidence else 1.0
        code = Code(
            track, label, time, time, f"event {number}", category, split_modifiers(modifier or ""), score
        )
        if label in kinds:
            marks.append(((track, label, modifier), edge, code))
        else:
            observation.refuse(code, "is not in the ethogram, which says state or point. Add it there.")
    pair(observation, marks)
    return observation


def _media(entry: dict[str, Any], place: str) -> list[Media]:
    """Stored times include the observation's offset, and each further player has one of its own."""
    info, media = entry.get("media_info") or {}, []
    offset = parse_number(entry.get("time offset") or 0, f"{place}: the time offset")
    for player, paths in sorted((entry.get("file") or {}).items()):
        lengths = [(info.get("length") or {}).get(path) for path in paths]
        durations = [
            None if length is None else parse_number(length, f"{place}: a length") for length in lengths
        ]
        delay = parse_number((info.get("offset") or {}).get(player) or 0, f"{place}: a player's offset")
        media += played_in_turn(list(map(str, paths)), durations, offset + delay)
    return media


def render(recordings: Sequence[PreCodes], scheme: Scheme, path: Path) -> bytes:
    """A project in format 7.0, with an observation for each recording. Confidence is each start's comment."""
    keys = "abcdefghijklmnopqrstuvwxyz"
    behaviours: list[dict[str, Any]] = [
        {
            "type": "Point event" if label in scheme.points else "State event",
            "key": keys[index : index + 1],
            "code": label,
            "description": "",
            "category": "",
            "modifiers": {},
            "excluded": ",".join(scheme.rivals.get(label, ())),
            "coding map": "",
        }
        for index, label in enumerate(scheme.codes)
    ]
    variable = {
        "label": _CODED_BY,
        "description": NOTE,
        "type": "text",
        "default value": "",
        "possible values": "",
    }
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
        "independent_variables": {"0": variable},
        "observations": {item.name: _entry(item, scheme) for item in recordings},
    }
    return to_json(project).encode()


def _entry(item: PreCodes, scheme: Scheme) -> dict[str, Any]:
    events: list[tuple[float, str, str, str, str]] = []
    for label in scheme.behaviours:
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
        "time offset": item.offset,
        "independent_variables": {_CODED_BY: CODER},
        "events": sorted(events, key=lambda event: (event[0], bool(event[4]))),  # stops before starts
        "observation time interval": [0, 0],
        "visualize_spectrogram": False,
        "visualize_waveform": False,
        "close_behaviors_between_videos": False,
    }
    if item.video is None:
        return entry
    video = probe(item.video)
    link = item.video.absolute().as_posix()
    facts = {"length": video.duration, "fps": video.fps, "hasVideo": True, "hasAudio": video.has_audio}
    return entry | {
        "type": "MEDIA",
        "file": {str(player): [link] if player == 1 else [] for player in range(1, 9)},
        "media_info": {key: {link: value} for key, value in facts.items()} | {"offset": {"1": 0.0}},
    }
