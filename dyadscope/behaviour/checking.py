"""What `dyadscope check` says of a behaviour study."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dyadscope.behaviour.loading import inspect_study, without_model_codings
from dyadscope.behaviour.study import BehaviourStudy, Recording
from dyadscope.errors import Problems
from dyadscope.events import Events
from dyadscope.features.settings import ExtractSettings
from dyadscope.io.cache import default_cache
from dyadscope.people import count_subjects
from dyadscope.reports.blocks import SIMULATED, Cell, ReportTable
from dyadscope.spans import lengths, merge
from dyadscope.splits import ROLES

_SHORT_SHARE = 0.05  # of a behaviour's bouts
_OVERLAP_S = 0.5  # in one recording


def check(root: Path, problems: Problems) -> list[str | ReportTable]:
    study = without_model_codings(inspect_study(root, problems), problems)
    if any(len(item.sources) > 1 for item in study.recordings):
        from dyadscope.behaviour.offsets import with_offsets  # slow to import

        placed = with_offsets(study.recordings, default_cache(root), problems)
        sources = [sources_table(root, study.recordings, placed)]
    else:
        sources = []
    by_subset = {
        subset or "no subset": recordings
        for subset in (*ROLES, None)
        if (recordings := [item for item in study.recordings if item.subset == subset])
    }
    problems.notices += [
        f"Recording {item.name} has no coded time, so it is left out of training and scoring."
        for item in study.recordings
        if not item.is_coded
    ]
    roles = {
        role: by_subset.get(role, []) + by_subset.get("no subset", []) * (role == "train") for role in ROLES
    }
    problems.notices += missing_behaviours(study, {role: own for role, own in roles.items() if own})
    problems.notices += short_bouts(study) + broken_exclusions(study)
    return [
        *([SIMULATED] if study.simulated else []),
        subsets_table(by_subset),
        behaviours_table(study.recordings),
        *sources,
    ]


def missing_behaviours(study: BehaviourStudy, by_subset: dict[str, list[Recording]]) -> list[str]:
    notices = []
    for subset, recordings in by_subset.items():
        present = set(Events.join(item.coding.coded_events() for item in recordings).labels.tolist())
        if missing := [label for label in study.behaviours if label not in present]:
            effect = {
                "train": "The model cannot learn what it never sees.",
                "val": "Their thresholds keep the default.",
                "test": "Their AP and sensitivity are undefined.",
            }[subset]
            notices.append(f"No event in {subset} of: {', '.join(missing)}. {effect}")
    return notices


def short_bouts(study: BehaviourStudy) -> list[str]:
    """Report bouts that are shorter than a step.

    A bout that holds no step's centre cannot be learnt. Recordings are judged at the finest step.
    """
    extracted = ExtractSettings().grid
    labels, missed, steps = [], [], []
    for item in study.recordings:
        grid = item.features.grid if item.features else extracted
        events = item.coding.coded_events().widened()
        labels.append(events.labels)
        missed.append(lengths(np.ceil(grid.to_steps(events.spans))) == 0)
        steps.append(grid.step_s)
    if not steps:
        return []
    names, index, totals = np.unique(np.concatenate(labels), return_inverse=True, return_counts=True)
    return [
        f"Bouts of {name} that are too short for the step of {np.median(steps):.2f} s, "
        "and hold no step's centre: "
        f"{count:.0f} of {total}. Extract features with a smaller step to learn them."
        for name, count, total in zip(
            names, np.bincount(index, np.concatenate(missed), len(names)), totals, strict=True
        )
        if count >= _SHORT_SHARE * total
    ]


def broken_exclusions(study: BehaviourStudy) -> list[str]:
    notices = []
    for group in study.exclusive:
        for item in study.recordings:
            spans = np.vstack([merge(item.coding.events.labelled(label).spans) for label in group])
            if (seconds := lengths(spans).sum() - lengths(merge(spans)).sum()) > _OVERLAP_S:
                notices.append(
                    f"Recording {item.name}: {', '.join(group)} exclude each other, "
                    f"but overlap for {seconds:.1f} s."
                )
    return notices


def subsets_table(by_subset: dict[str, list[Recording]]) -> ReportTable:
    rows: list[list[Cell]] = [
        [
            subset,
            count_subjects(recordings),
            len(recordings),
            sum(item.duration for item in recordings) / 60,
            sum(float(lengths(item.coded_spans).sum()) for item in recordings) / 60,
            sum(item.second_coding is not None for item in recordings),
        ]
        for subset, recordings in by_subset.items()
    ]
    return ReportTable(
        "Recordings", ["subset", "people", "recordings", "minutes", "coded", "double-coded"], rows, 1
    )


def sources_table(root: Path, recordings: Sequence[Recording], placed: Sequence[Recording]) -> ReportTable:
    """Each recording's files, and where on its clock they start."""
    rows: list[list[Cell]] = []
    for item, found in zip(recordings, placed, strict=True):
        for name, source in item.sources.items():
            offset = 0.0 if source is item.main else found.sources[name].offset
            how = "not known" if offset is None else "found" if source.offset is None else "stated"
            file = str(source.path.relative_to(root) if source.path.is_relative_to(root) else source.path)
            rows.append([item.name, name, file, offset, "main" if source is item.main else how])
    return ReportTable("Sources", ["recording", "source", "file", "offset s", "offset"], rows, 2)


def behaviours_table(recordings: Sequence[Recording]) -> ReportTable:
    events = Events.join(item.coding.coded_events() for item in recordings)
    rows: list[list[Cell]] = []
    for label in np.unique(events.labels).tolist():
        seconds = lengths(events.labelled(label).spans)
        coded, minutes = coverage(recordings, label)
        centiles = np.percentile(seconds, [5, 50, 95])
        rows.append([label, len(seconds), seconds.sum() / 60, *centiles, count_subjects(coded), minutes])
    columns = ["events", "minutes", "5th centile s", "median s", "95th s", "people coded", "minutes coded"]
    return ReportTable("Behaviours", ["behaviour", *columns], rows, 2)


def coverage(recordings: Sequence[Recording], label: str) -> tuple[list[Recording], float]:
    """The recordings in which a behaviour was coded, and for how many minutes in all."""
    seconds = {item: float(lengths(item.codable(label)).sum()) for item in recordings}
    return [item for item in recordings if seconds[item]], sum(seconds.values()) / 60
