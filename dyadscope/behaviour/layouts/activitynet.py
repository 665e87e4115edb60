"""ActivityNet's JSON layouts: `database` for coded recordings, and `results` for ranked detections."""

import json
import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from dyadscope import __version__
from dyadscope.behaviour.layouts.fields import GRID_KEYS, require_length
from dyadscope.behaviour.layouts.sources import may_state_source
from dyadscope.behaviour.study import Recording
from dyadscope.codes.observations import Code, Observation
from dyadscope.errors import InputError, Problems, require
from dyadscope.events import ANY, CodedBy, Coding, Events
from dyadscope.io.sheets import FAMILY, SUBJECT
from dyadscope.io.spelling import composed, require_writable, tidy
from dyadscope.io.study_settings import parse_number, with_folded_keys
from dyadscope.io.tables import column_key
from dyadscope.io.text import read_json
from dyadscope.spans import as_spans, lengths, merge

# Our results list every recording that was searched, even those in which nothing was found.
_OURS = "dyadscope "
# Unknown keys are ignored, so a key with one of these wrong names would silently change the results.
_WRONG_NAMES = {
    "subset": "split|set",
    "annotations": "annotation|events|segments",
    "ignore": "ignored|ignores|ignored?_(spans|segments|times?)",
}
_WRONG_NAMES_IN_EVENTS = {"score": "scores|conf(idence)?|prob(ability)?"}
_THUMOS_KEY = "segment(frames)"  # marks the events of THUMOS14, as ActionFormer ships it
# An `ignore` span this long, or this near an end, or among others that take this share, was not watched.
_BLOCK_S, _END_S, _SAMPLED_SHARE = 30.0, 0.1, 1 / 3


@dataclass(frozen=True)
class Document:
    recordings: dict[str, Recording]  # the valid ones, with their subsets as typed, and no inputs
    entries: dict[str, dict[str, Any]]  # with the file's own time grid filled in
    is_ours: bool  # ranked detections that dyadscope wrote
    in_training: frozenset[str] = frozenset()  # the recordings of people whom that model was trained on


def read_document(path: Path, problems: Problems, labelled: bool = True, as_typed: bool = False) -> Document:
    """Read either layout. Unless `labelled`, events are ignored. `as_typed` keeps `cant_tell` events."""
    document = read_json(path)
    top = with_folded_keys(document, str(path)) if isinstance(document, dict) else {}
    is_results = isinstance(top.get("results"), dict)
    listed = top.get("results" if is_results else "database")
    if not isinstance(listed, dict):
        raise InputError(f'{path}: expected {{"database": {{name: ...}}}} or {{"results": {{name: ...}}}}.')
    grid = {key: top[key] for key in GRID_KEYS if key in top}
    is_ours = is_results and str(top.get("version")).startswith(_OURS)
    marks = top["recordings"] if is_ours and isinstance(top.get("recordings"), dict) else {}
    recordings, entries, in_training = {}, {}, set()
    for typed, entry in listed.items():
        name = composed(typed.strip())
        with problems.collect(place := f"{path}, recording {name}"):
            require(name not in entries, "it is given twice. Keep one of them.")
            entry = {"annotations": entry} if is_results else entry
            require(
                isinstance(entry, dict), 'expected an entry such as {"duration": 180, "annotations": []}.'
            )
            entry = _with_people(with_folded_keys(entry, "its entry"))
            entry = grid | (_with_known_keys(entry, _WRONG_NAMES) if labelled else _unlabelled(entry))
            entries[name], recordings[name] = entry, _recording(name, entry, problems, place)
            if is_ours:
                recordings[name] = _as_predicted(recordings[name], own := marks.get(typed, {}))
                in_training |= {name} if own.get("in_training") else set()
            elif "annotations" in entry and not as_typed:
                recordings[name] = replace(item := recordings[name], coding=_with_cant_tell(item.coding))
    return Document(recordings, entries, is_ours, frozenset(in_training))


def read_recordings(path: Path, as_typed: bool = False) -> dict[str, Recording]:
    """Each recording with its events, from either layout."""
    problems = Problems()
    recordings = read_document(path, problems, as_typed=as_typed).recordings
    problems.raise_errors()
    return recordings


def read_codings(path: Path) -> dict[str, Coding]:
    return {name: item.coding for name, item in read_recordings(path).items()}


def read_observations(path: Path) -> list[Observation]:
    """Read the file as a coding file: each recording is an observation, on the file's clock."""
    return [
        Observation(
            str(path),
            name,
            [
                Code("", label, start + item.offset, end + item.offset, "")
                for label, start, end, _ in item.coding.events.in_time_order().rows()
            ],
        )
        for name, item in read_recordings(path, as_typed=True).items()
    ]


def results_text(
    detections: Mapping[str, Events], offsets: Mapping[str, float], in_training: Collection[str]
) -> str:
    """Ranked detections on the coder's clock, with each recording's offset and in-training mark."""
    results = {
        name: [
            {"label": label, "score": score, "segment": [start + offsets[name], end + offsets[name]]}
            for label, start, end, score in found.rows()
        ]
        for name, found in detections.items()
    }
    document = {
        "version": _OURS + __version__,
        "external_data": {},  # ActivityNet's evaluator requires the key
        "recordings": {
            name: {"offset": offsets[name], "in_training": name in in_training} for name in results
        },
        "results": results,
    }
    return json.dumps(document) + "\n"


def _as_predicted(item: Recording, marks: Any) -> Recording:
    """Shift a recording of dyadscope's own results from the coder's clock to the recording's."""
    require(isinstance(marks, dict), 'its entry under "recordings" is damaged. Predict it again.')
    offset, events = parse_number(marks.get("offset", 0), "offset"), item.coding.events
    coding = replace(item.coding, events=replace(events, spans=events.spans - offset), coded_by=CodedBy.MODEL)
    return replace(item, coding=coding, duration=coding.length, offset=offset)


def name_in(entry: dict[str, Any], key: str) -> str | None:
    value = entry.get(key)
    if type(value) is not str:
        require(not isinstance(value, list | dict), f"give {key} a single value.")
        if value is None or (isinstance(value, float) and math.isnan(value)):  # pandas' empty cell
            return None
    return tidy(str(value)) or None


def _with_people(entry: dict[str, Any]) -> dict[str, Any]:
    """The entry with `subject` and `family`, where it has them under a name such as `child_id`."""
    for role, pattern in (("subject", SUBJECT), ("family", FAMILY)):
        # In this layout, a bare `id` is the video's.
        keys = [key for key in entry if key != "id" and pattern.fullmatch(column_key(key))]
        if role not in entry and keys:
            require(len(keys) == 1, f'either of {" and ".join(keys)} could be its "{role}". Rename that one.')
            entry = entry | {role: entry[keys[0]]}
    return entry


def _unlabelled(entry: dict[str, Any]) -> dict[str, Any]:
    kept = (*GRID_KEYS, "duration", "crop", "face", "subject", "family")
    return {key: value for key, value in entry.items() if key in kept or may_state_source(key)}


def _with_known_keys(entry: dict[str, Any], wrong_names: dict[str, str]) -> dict[str, Any]:
    entry = with_folded_keys(entry, "its entry")
    for meant, pattern in wrong_names.items():
        if meant not in entry and (key := next((key for key in entry if re.fullmatch(pattern, key)), None)):
            raise InputError(f'it has "{key}" and no "{meant}". Rename it, or add "{meant}" too.')
    return entry


def _recording(name: str, entry: dict[str, Any], problems: Problems, place: str) -> Recording:
    coding = _coding(entry, problems, place)
    require_length(coding.length)
    if any(isinstance(event, dict) and _THUMOS_KEY in event for event in entry.get("annotations", ())):
        coding = _within_duration(name, coding, problems)
    if "annotations" not in entry:
        coding = replace(coding, ignore=as_spans([0, coding.length]))
    subject, subset, family = (name_in(entry, key) for key in ("subject", "subset", "family"))
    return Recording(name, subject or name, coding.length, coding, subset=subset, family=family)


def _with_cant_tell(coding: Coding) -> Coding:
    """Mark what was watched and could not be coded: `cant_tell` events, and brief `ignore` spans."""
    spans, end = merge(coding.ignore), coding.length
    brief = spans[(lengths(spans) < _BLOCK_S) & (spans[:, 0] > _END_S) & (spans[:, 1] < end - _END_S)]
    if 0 < lengths(brief).sum() < _SAMPLED_SHARE * end:
        coding = replace(coding, unclear={ANY: brief})
    return coding.with_labels_read()


def _within_duration(name: str, coding: Coding, problems: Problems) -> Coding:
    """Cut events at the video's end. A few of THUMOS14's lie far beyond it, which is otherwise refused."""
    events, end = coding.events, coding.length
    if late := int((events.spans[:, 1] > end).sum()):
        events = replace(events, spans=events.spans.clip(max=end))[events.spans[:, 0] < end]
        dropped = len(coding.events) - len(events)
        problems.notices.append(
            f"Recording {name}: events past its {end:g} s: {late - dropped} clipped and {dropped} left out."
        )
        coding = replace(coding, events=events)
    return coding


def _coding(entry: dict[str, Any], problems: Problems, place: str) -> Coding:
    events, ignore = entry.get("annotations", []), entry.get("ignore") or []
    require(isinstance(events, list) and isinstance(ignore, list), "annotations and ignore must be lists.")
    duration = None if entry.get("duration") is None else parse_number(entry["duration"], "duration")
    require(duration is None or duration > 0, f"duration is {duration}. Give the length in seconds.")

    labels, spans, scores, uncoded = [], [], [], []
    known: set[tuple[str, ...]] = set()  # the sets of keys that need no folding
    for number, event in enumerate(events, 1):
        try:
            if isinstance(event, dict) and tuple(event) not in known:
                typed, event = tuple(event), _with_known_keys(event, _WRONG_NAMES_IN_EVENTS)
                known |= {typed} & {tuple(event)}
            label = name_in(event, "label") if isinstance(event, dict) else None
            if label is None:
                raise InputError('expected an event such as {"label": "smile", "segment": [1.5, 2.0]}.')
            span, score = _span(event.get("segment")), parse_number(event.get("score", 1), "score")
        except InputError as error:
            problems.errors.append(f"{place}, event {number}: {error}")
        else:
            labels.append(label)
            spans.append(span)
            scores.append(score)
    for label in dict.fromkeys(labels):
        require_writable(label, "a behaviour")
    for number, pair in enumerate(ignore, 1):
        with problems.collect(f"{place}, ignore span {number}"):
            uncoded.append(_span(pair))
    return Coding(Events.of(np.array(labels, dtype=str), spans, scores), as_spans(uncoded), duration)


def _span(pair: Any) -> tuple[float, float]:
    if not isinstance(pair, list) or len(pair) != 2:
        raise InputError(f"the span is {pair!r:.80}. Write it as [start, end] in seconds.")
    start, end = parse_number(pair[0], "the start"), parse_number(pair[1], "the end")
    if end < start:
        raise InputError(
            f"it is reversed: it ends at {end:g} s, before its start at {start:g} s. Correct the times."
        )
    return start, end
