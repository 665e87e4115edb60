"""ActivityNet's JSON layouts: `database` for coded recordings, and `results` for ranked detections."""

import json
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dyadscope import __version__
from dyadscope.behaviour.events import Coding, Events
from dyadscope.behaviour.fields import (
    GRID_KEYS,
    parse_crop,
    parse_grid,
    parse_subset,
    require_plain_name,
    stated_grid,
)
from dyadscope.behaviour.study import BehaviourStudy, Recording
from dyadscope.codes.observations import Code, Observation
from dyadscope.errors import InputError, Problems, require
from dyadscope.features.stored import Features
from dyadscope.settings import Settings, parse_number
from dyadscope.spans import as_spans
from dyadscope.storage import write_text
from dyadscope.text import read_json

# Our results list every recording that was searched, even those in which nothing was found.
_OURS = "dyadscope "
_NEAR_MISSES = {
    "subject": r"(subj(ect)?|participant|child|infant|person)[ _-]?(id|name)?",
    "subset": "split|set",
}


def read_codings(path: Path) -> dict[str, Coding]:
    """Each recording's events, from either layout."""
    return {name: coding for name, (_, coding) in read_entries_and_codings(path).items()}


def read_observations(path: Path) -> list[Observation]:
    """The file as any other coding file reads: each recording is an observation."""
    return [
        Observation(
            str(path),
            name,
            [
                Code("", label, start, end, "")
                for label, start, end, _ in coding.events.in_time_order().rows()
            ],
        )
        for name, coding in read_codings(path).items()
    ]


def read_entries_and_codings(path: Path) -> dict[str, tuple[dict[str, Any], Coding]]:
    problems, codings = Problems(), {}
    for name, entry in read_entries(path).items():
        with problems.collect(f"{path}, recording {name}"):
            codings[name] = entry, _coding(entry, problems, f"{path}, recording {name}")
    problems.raise_errors()
    return codings


def read_entries(path: Path) -> dict[str, Any]:
    """Each recording's entry in the `database` layout, with the file's own time grid filled in."""
    document = read_json(path)
    if isinstance(document, dict) and isinstance(results := document.get("results"), dict):
        ours = str(document.get("version")).startswith(_OURS)
        return {
            name: {"annotations": detections, "ranked_here": ours} for name, detections in results.items()
        }
    if not isinstance(document, dict) or not isinstance(document.get("database"), dict):
        raise InputError(f'{path}: expected {{"database": {{name: ...}}}} or {{"results": {{name: ...}}}}.')
    shared = {key: document[key] for key in GRID_KEYS if key in document}
    return {
        name: shared | _with_known_keys(entry, f"{path}, recording {name}")
        if isinstance(entry, dict)
        else entry
        for name, entry in document["database"].items()
    }


def _with_known_keys(entry: dict[str, Any], place: str) -> dict[str, Any]:
    """Unknown keys are passed over, so a misnamed subject or subset would split a child silently."""
    entry = {key.strip().lower(): value for key, value in entry.items()}
    for meant, pattern in _NEAR_MISSES.items():
        if meant not in entry and (key := next((key for key in entry if re.fullmatch(pattern, key)), None)):
            raise InputError(f'{place} has "{key}" and no "{meant}". Rename it, or add "{meant}" too.')
    return entry


def write_results(path: Path, detections: Mapping[str, Events]) -> None:
    write_text(path, results_text(detections))


def results_text(detections: Mapping[str, Events]) -> str:
    results = {
        name: [
            {"label": label, "score": score, "segment": [start, end]}
            for label, start, end, score in found.rows()
        ]
        for name, found in detections.items()
    }
    return json.dumps({"version": _OURS + __version__, "results": results}, ensure_ascii=False) + "\n"


def read_study(root: Path, settings: Settings, problems: Problems) -> BehaviourStudy:
    """`annotations.json`, with `features/` or `videos/`, and a second coder in `annotations_coder2.json`."""
    path, second_path = root / "annotations.json", root / "annotations_coder2.json"
    second: dict[str, Coding] = {}
    if second_path.exists():
        with problems.collect():
            second = read_second_coder(second_path)
    grid = stated_grid(settings)
    videos = {video.stem: video for video in sorted(root.glob("videos/[!.]*"))}

    recordings = []
    for name, entry in read_entries(path).items():
        place = f"{path}, recording {name}"
        with problems.collect(place):
            coding = _coding(entry, problems, place)
            for key in grid.keys() & entry.keys() - {"fps"}:
                same = parse_number(entry[key], key) == grid[key]
                require(
                    same, f"{key} is {entry[key]} here and {grid[key]:g} in study.yaml. Keep one of them."
                )
            recording = _recording(root, name, grid | entry, coding, videos.get(name))
            recordings.append(replace(recording, second_coding=second.get(name)))
    if len(recordings) > 1 and all(item.subject == item.name and not item.family for item in recordings):
        problems.notices.append(
            'Each recording counts as a different person. If a child has several, give them one "subject".'
        )
    return BehaviourStudy(root, tuple(recordings))


def read_second_coder(path: Path) -> dict[str, Coding]:
    """A recording that is listed without `annotations` was not coded twice."""
    return {
        name: coding
        for name, (entry, coding) in read_entries_and_codings(path).items()
        if "annotations" in entry
    }


def _recording(root: Path, name: str, entry: dict[str, Any], coding: Coding, video: Path | None) -> Recording:
    require_plain_name(name)
    features, duration = None, coding.duration
    stored = root / "features" / f"{name}.npy"
    if stored.exists() or video is None:
        require(
            stored.exists() or stored.parent.is_dir() or not (root / "videos").is_dir(),
            f"there is no video named {name} in {root / 'videos'}. Add it, or remove the recording.",
        )
        features = Features.open(
            [stored], parse_grid(entry, "at the top of annotations.json, or in study.yaml")
        )
        duration = duration or features.grid.duration(features.steps)
    if duration is None:
        raise InputError('give its "duration" in seconds.')
    if "annotations" not in entry:
        coding = replace(coding, ignore=as_spans([0, duration]))

    return Recording(
        name=name,
        subject=_name(entry, "subject") or name,
        duration=duration,
        coding=coding,
        subset=parse_subset(_name(entry, "subset")),
        family=_name(entry, "family"),
        features=features,
        video=video,
        crop=parse_crop(entry.get("crop")),
        face=_name(entry, "face"),
    )


def _name(entry: dict[str, Any], key: str) -> str | None:
    value = entry.get(key)
    require(not isinstance(value, list | dict), f"give {key} a single value.")
    return None if value is None else unicodedata.normalize("NFC", str(value).strip()) or None


def _coding(entry: Any, problems: Problems, place: str) -> Coding:
    require(isinstance(entry, dict), 'expected an entry such as {"duration": 180, "annotations": []}.')
    events, ignore = entry.get("annotations", []), entry.get("ignore") or []
    require(isinstance(events, list) and isinstance(ignore, list), "annotations and ignore must be lists.")
    duration = None if entry.get("duration") is None else parse_number(entry["duration"], "duration")
    require(duration is None or duration > 0, f"duration is {duration}. Give the length in seconds.")

    labels, spans, scores, uncoded = [], [], [], []
    for number, event in enumerate(events, 1):
        try:
            label = _name(event, "label") if isinstance(event, dict) else None
            if label is None:
                raise InputError('expected an event such as {"label": "smile", "segment": [1.5, 2.0]}.')
            span, score = _span(event.get("segment")), parse_number(event.get("score", 1), "score")
        except InputError as error:
            problems.errors.append(f"{place}, event {number}: {error}")
        else:
            labels.append(label)
            spans.append(span)
            scores.append(score)
    for number, pair in enumerate(ignore, 1):
        with problems.collect(f"{place}, ignore span {number}"):
            uncoded.append(_span(pair))
    return Coding(Events.of(np.array(labels, dtype=str), spans, scores), as_spans(uncoded), duration)


def _span(pair: Any) -> tuple[float, float]:
    if not isinstance(pair, list) or len(pair) != 2:
        raise InputError(f"the span is {pair!r}. Write it as [start, end] in seconds.")
    start, end = parse_number(pair[0], "the start"), parse_number(pair[1], "the end")
    if end < start:
        raise InputError(
            f"it is reversed: it ends at {end:g} s, before its start at {start:g} s. Correct the times."
        )
    return start, end
