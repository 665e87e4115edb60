"""Reading a gaze study, and reporting all of its problems at once."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from dyadscope.errors import InputError, Problems, require
from dyadscope.gaze.layouts import cases, setup
from dyadscope.gaze.layouts.extraction import sequences_of
from dyadscope.gaze.layouts.roster import RosterEntry, read_roster
from dyadscope.gaze.layouts.study_files import Found, StudyFiles
from dyadscope.gaze.preprocessing.sequence import GazeSequence
from dyadscope.gaze.samples import MAX_REGIONS
from dyadscope.gaze.study import GazeStudy, Participant, gaze_digests
from dyadscope.io.folders import Finder
from dyadscope.io.spelling import require_distinct
from dyadscope.io.study_settings import Settings
from dyadscope.people import with_copies_together

ROSTER = "participants.csv"
SETTINGS = ("simulated", *cases.KEYS, *setup.KEYS)


def load_study(root: str | Path, cache: str | Path | None = None) -> GazeStudy:
    """Load a gaze study.

    The study, with each participant's sequence. Videos that `cache` does not know are searched first.
    """
    problems = Problems()
    study = read_study(Path(root), problems, Path(cache) if cache else None)
    problems.raise_errors()
    return study


def read_study(root: Path, problems: Problems, cache: Path | None = None) -> GazeStudy:
    """Load the valid part of a gaze study, and add what is wrong with the rest to `problems`."""
    settings, entries, sources = _open(root, problems, cache)
    comparisons, simulated = [], False
    with problems.collect():
        simulated = settings.flag("simulated")
        settings.allow(SETTINGS)
    with problems.collect():
        comparisons = cases.read_cases(settings, entries) if entries else []

    people = [
        participant_of(entry, sequence)
        for entry, sequence in sequences_of(sources.listed(entries, problems), problems)
    ]
    people = _with_copies_as_families(root / ROSTER, sorted(people, key=lambda one: one.name), problems)
    participants = {person.name: person for person in people}
    with problems.collect():
        _check_regions(participants)
    faceless = [name for name, person in participants.items() if person.sequence.regions is None]
    if faceless and (sources.files["videos"] or sources.files["landmarks"]):
        problems.errors.append(
            f"{root}: there is no video and no landmark file for {', '.join(faceless)}. "
            "Add them, named after the participant, or remove the rows."
        )
    if not problems.errors:
        problems.notices += _oddities(participants, comparisons)
        if unused := [path.relative_to(root).as_posix() for path in sources.unused()]:
            problems.notices.append(f"Nobody in {ROSTER} owns {', '.join(unused)}.")
    reading = {name: value for name, value in settings.values.items() if name in setup.KEYS}
    shared = "calibration" in sources.files["calibration"]
    return GazeStudy(
        root, participants, tuple(comparisons), reading, simulated, tuple(problems.notices), shared
    )


def recordings_of(root: Path, cache: Path | None = None) -> Found:
    """The raw files of a study that has already loaded without error."""
    _, entries, sources = _open(root, Problems(), cache)
    return sources.listed(entries, Problems())


def participant_of(entry: RosterEntry, sequence: GazeSequence) -> Participant:
    facts = entry.covariates, entry.measures, entry.subject, entry.family, entry.subset
    return Participant(entry.name, entry.group, sequence, *facts)


def _open(
    root: Path, problems: Problems, cache: Path | None
) -> tuple[Settings, list[RosterEntry], StudyFiles]:
    if not (roster := Finder(root).file(ROSTER)):
        raise InputError(f"{root} is not a gaze study: it has no {ROSTER}. Check the path.")
    settings, entries = Settings.of_study(root), read_roster(roster, problems)
    return settings, entries, StudyFiles.of_folder(root, setup.Setup.of_settings(settings), cache)


def _check_regions(participants: Mapping[str, Participant]) -> None:
    seen = {region: name for name, one in participants.items() for region in one.sequence.region_names}
    require(
        len(seen) <= MAX_REGIONS,
        f"The gaze files hold {len(seen):,} regions, and the limit is {MAX_REGIONS}. Merge some of them.",
    )
    require_distinct({region: f"in the gaze of {name}" for region, name in seen.items()}, "regions")


def _with_copies_as_families(
    source: Path, people: list[Participant], problems: Problems
) -> list[Participant]:
    """People with the same gaze become one family: that of one of them, or else one named `as <subject>`."""
    marked = [replace(one, subject=f"as {one.subject}") for one in people]  # child 3 is not family 3
    joined = with_copies_together(source, marked, gaze_digests(people), "gaze", problems)
    stated: dict[str | None, str] = {}
    for one, new in zip(people, joined, strict=True):
        if one.family:
            stated[new.family] = min(one.family, stated.get(new.family, one.family))
    return [
        replace(one, family=stated.get(new.family, new.family))
        for one, new in zip(people, joined, strict=True)
    ]


def _oddities(participants: Mapping[str, Participant], comparisons: Sequence[cases.Case]) -> list[str]:
    """What may be meant, and more often is a slip."""
    notices = []
    if any("na" in person.sequence.region_names for person in participants.values()):
        notices.append("NA is read as the name of a region. If it means a lost sample, empty those cells.")
    if idle := [name for name, one in participants.items() if not any(c.includes(one) for c in comparisons)]:
        notices.append(f"None of the `cases` in study.yaml takes in {', '.join(idle)}.")
    return notices
