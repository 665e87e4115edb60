"""Loading a study as localization researchers keep it: annotations.json, with features, videos or sound."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from dyadscope.behaviour.layouts.activitynet import name_in, read_document
from dyadscope.behaviour.layouts.fields import (
    features_of,
    is_among,
    open_features,
    require_plain_name,
    stated_grid,
)
from dyadscope.behaviour.layouts.sources import SourceColumns, Stated, may_state_source
from dyadscope.behaviour.study import BehaviourStudy, Needs, Recording
from dyadscope.errors import InputError, Problems, require
from dyadscope.events import Coding
from dyadscope.io.folders import Finder
from dyadscope.io.spelling import respelt
from dyadscope.io.study_settings import Settings, parse_number
from dyadscope.media.source import MAIN_VIDEO, Source
from dyadscope.people import check_visits
from dyadscope.spans import as_spans
from dyadscope.splits import parse_role

NAME, SECOND_NAME = "annotations.json", "annotations_coder2.json"


def read_study(
    root: Path, settings: Settings, problems: Problems, needs: Needs, only: Collection[Path] | None = None
) -> BehaviourStudy:
    files, grid = Finder(root), stated_grid(settings)
    path = files.find(NAME)
    document = read_document(path, problems, Needs.CODES in needs)
    second: dict[str, Coding] = {}
    if Needs.CODES in needs and (second_path := files.file(SECOND_NAME)):
        with problems.collect():
            second = _second_coder(second_path, document.recordings, problems)

    keys = dict.fromkeys(key for entry in document.entries.values() for key in entry if may_state_source(key))
    cells = {key: [str(entry.get(key) or "") for entry in document.entries.values()] for key in keys}
    columns = SourceColumns(path, cells, document.entries, [], problems)
    recordings = []
    for name, item in document.recordings.items():
        entry = document.entries[name]
        with problems.collect(f"{path}, recording {name}"):
            stated = _stated(columns, entry)
            if only is not None and not is_among(
                [features_of(files, name), *columns.files_of(name, stated)], only
            ):
                continue
            for key in sorted(grid.keys() & entry.keys() - {"fps"}):
                require(
                    parse_number(entry[key], key) == grid[key],
                    f"{key} is {entry[key]} here and {grid[key]:g} in study.yaml. Keep one of them.",
                )
            if Needs.INPUTS in needs or (not item.coding.duration and features_of(files, name)):
                item = _with_inputs(files, item, grid | entry, columns.sources(name, stated))
            subset = parse_role(item.subset) if Needs.INPUTS in needs else item.subset
            recordings.append(replace(item, subset=subset, second_coding=second.get(name)))
    unnamed = len(recordings) > 1 and all(item.person == item.name for item in recordings)
    if needs is Needs.BOTH:
        check_visits(
            path,
            [item for item in recordings if not name_in(document.entries[item.name], "subject")],
            problems,
        )
    if unnamed and needs is Needs.BOTH:
        problems.notices.append(
            'Each recording counts as a different person. If a child has several, give them one "subject".'
        )
    return BehaviourStudy(root, tuple(recordings))


def _second_coder(path: Path, first: dict[str, Recording], problems: Problems) -> dict[str, Coding]:
    """Read the second coder's file. A recording listed without `annotations` was not coded twice."""
    document = read_document(path, problems)
    for name, known in respelt(document.recordings, first).items():
        problems.errors.append(f"{path}: {name!r} is spelt {known!r} in {NAME}. Use one spelling.")
    if count := len(document.recordings.keys() - first.keys()):
        problems.notices.append(
            f"Recordings of {path.name} that are left out, as {NAME} lacks them: {count}."
        )
    return {
        name: item.coding
        for name, item in document.recordings.items()
        if "annotations" in document.entries[name]
    }


def _stated(columns: SourceColumns, entry: dict[str, Any]) -> dict[str, Stated]:
    stated = {MAIN_VIDEO: Stated(crop=entry.get("crop"), face=name_in(entry, "face"))}
    for (source, field), key in columns.headings.items():
        value: Any = entry.get(key) if field == "crop" else name_in(entry, key)
        if value:
            value = (
                parse_number(value, key) / (1000 if key.endswith("_ms") else 1)
                if field == "offset"
                else value
            )
            stated[source] = stated.get(source, Stated())._replace(**{field: value})
    return stated


def _with_inputs(
    files: Finder, item: Recording, entry: dict[str, Any], sources: dict[str, Source]
) -> Recording:
    require_plain_name(item.name)
    features, duration = None, item.coding.duration
    if stored := features_of(files, item.name):
        features = open_features(stored, entry, f"at the top of {NAME}, or in study.yaml")
        duration = duration or features.grid.duration(features.steps)
    require(
        features or sources,
        f"features/{item.name}.npy is missing, and videos/ and audio/ have no file of that name. "
        "Add one of them, or remove the recording.",
    )
    for source in () if features else sources.values():
        require(source.path.is_file(), f"{source.path} is missing. Check the path.")
    if duration is None:
        raise InputError('give its "duration" in seconds.')
    ignore = item.coding.ignore if "annotations" in entry else as_spans([0, duration])
    return replace(
        item,
        duration=duration,
        coding=replace(item.coding, ignore=ignore, duration=duration),
        features=features,
        sources={name: source for name, source in sources.items() if source.path.is_file()},
    )
