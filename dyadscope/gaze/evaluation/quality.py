"""How much of each recording can be used."""

from collections.abc import Collection

import numpy as np

from dyadscope.gaze.evaluation.confounds import equipment_warnings
from dyadscope.gaze.preprocessing.encoding import usable_steps
from dyadscope.gaze.preprocessing.movement import typical_shift
from dyadscope.gaze.preprocessing.sequence import RATE_HZ, GazeSequence
from dyadscope.gaze.study import GazeStudy, Participant
from dyadscope.people import count_subjects
from dyadscope.reports.blocks import Cell, ReportTable

COLUMNS = ("seconds", "usable_s", "lost_share", "no_face_share", "longest_gap_s")

_OTHER_UNITS = 10  # times the study's typical movement, either way
_LIKE_LOSS = {"n/a", "null", ".", "-1", "-999", "-9999", "lost", "missing", "invalid", "blink", "trackloss"}


def quality(sequence: GazeSequence) -> list[float]:
    """Measure a recording's data quality: a value for each of COLUMNS."""
    usable = usable_steps(sequence, ["regions"])
    gaps = np.diff(np.flatnonzero(np.r_[True, usable, True])) - 1
    no_face = np.nan if sequence.face is None else sequence.no_face_share
    return [sequence.seconds, usable.sum() / RATE_HZ, sequence.lost_share, no_face, gaps.max() / RATE_HZ]


def headcount(study: GazeStudy, names: Collection[str], noun: bool = False) -> str:
    """Format a count of people.

    `4`, or `4 people` with `noun`. The recordings follow in brackets where they are more.
    """
    people = count_subjects(study.participants[name] for name in names)
    text = f"{people} {'person' if people == 1 else 'people'}" if noun else str(people)
    return text if people == len(names) else f"{text} ({len(names)} recordings)"


def by_group(study: GazeStudy) -> ReportTable:
    groups: dict[str, list[Participant]] = {}
    for person in study.participants.values():
        groups.setdefault(person.group, []).append(person)
    rows: list[list[Cell]] = []
    for group, people in sorted(groups.items()):
        metrics = np.array([quality(person.sequence) for person in people])
        seconds, usable, lost = np.percentile(metrics[:, :3] * [1, 1, 100], [50, 0, 100], axis=0).T
        rows.append(
            [
                group,
                headcount(study, [person.name for person in people]),
                *("{:.0f} ({:.0f} to {:.0f})".format(*one) for one in (seconds, usable, lost)),
            ]
        )
    columns = ["group", "people", "seconds", "usable seconds", "lost samples, %"]
    return ReportTable("Recordings: the median, with the range.", columns, rows)


def quality_notices(study: GazeStudy) -> list[str]:
    sequences = study.sequences.items()
    shifts = {name: typical_shift(one.movement) for name, one in sequences if one.movement is not None}
    typical = np.median(list(shifts.values()) or [0])
    doubtful = {
        "Check the units of x and y: the gaze moves on quite another scale for": [
            name
            for name, shift in shifts.items()
            if not typical / _OTHER_UNITS <= shift <= typical * _OTHER_UNITS
        ],
        "More than half of the gaze is lost for": [name for name, one in sequences if one.lost_share > 0.5],
        "No face was found for over half of the time for": [
            name for name, one in sequences if one.no_face_share > 0.5
        ],
        "The gaze and the video are taken to start together, though their lengths differ. If they do not, "
        "give `offset` in participants.csv, for": [
            f"{name} ({one.doubt})" for name, one in sequences if one.doubt
        ],
        "If they mean a lost sample, empty the cells of these, which are read as regions:": sorted(
            {region for _, one in sequences for region in one.region_names if region in _LIKE_LOSS}
        ),
        "The gaze never meets the face, so check the alignment with `dyadscope describe`, for": [
            name
            for name, one in sequences
            if one.face is not None and not np.any(one.regions > 0)  # type: ignore[operator]
        ],
    }
    notices = [f"{text} {', '.join(names)}." for text, names in doubtful.items() if names]
    return [*equipment_warnings(study), *notices]
