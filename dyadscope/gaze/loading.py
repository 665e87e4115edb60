"""Reading a gaze study, and telling all of its problems at once."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from dyadscope.errors import Problems, require, suggest
from dyadscope.gaze import setup
from dyadscope.gaze.recording import Recording
from dyadscope.gaze.roster import Entry, read_roster
from dyadscope.gaze.sources import Sources, key
from dyadscope.gaze.study import Case, GazeStudy, Participant
from dyadscope.settings import Settings

ROSTER = "participants.csv"
SETTINGS = ("control", "cases", "simulated", *setup.KEYS)


def load_study(root: Path, cache: Path | None = None) -> GazeStudy:
    problems = Problems()
    study = read_study(root, problems, cache)
    problems.raise_errors()
    return study


def read_study(root: Path, problems: Problems, cache: Path | None = None) -> GazeStudy:
    """What is sound of the study. Everything else goes into `problems`."""
    require((root / ROSTER).is_file(), f"{root} is not a gaze study: it has no {ROSTER}. Check the path.")
    settings = Settings.of_study(root)
    with problems.collect():
        settings.allow(SETTINGS)
    entries = read_roster(root / ROSTER, problems)
    cases: list[Case] = []
    with problems.collect():
        cases = _cases(settings, entries)

    sources = Sources.of_folder(root, setup.Setup.of_settings(settings), [one.name for one in entries], cache)
    participants: dict[str, Participant] = {}
    seen: dict[str, str] = {}
    for entry, recording in recordings(entries, sources, problems):
        with problems.collect(f"{entry.place}, {entry.name}"):
            sequence = recording.sequence()
            participants[entry.name] = Participant(
                entry.name, entry.group, sequence, entry.covariates, entry.family, entry.role
            )
            if (twin := seen.setdefault(sequence.digest(), entry.name)) != entry.name:
                problems.notices.append(f"{twin} and {entry.name} have the same gaze. Is one file a copy?")
            if len(recording.gaze) > 1:
                problems.notices.append(
                    f"{entry.name}: {len(recording.gaze)} recordings are joined end to end."
                )
    if not problems.errors and (unused := sources.unused()):
        problems.notices.append(f"Nobody in {ROSTER} owns {', '.join(path.name for path in unused)}.")
    faceless = [name for name, person in participants.items() if person.sequence.regions is None]
    if faceless and (sources.videos or sources.landmarks):
        problems.errors.append(
            f"{root}: there is no video and no landmark file for {', '.join(faceless)}. "
            "Add them, named after the participant, or remove the rows."
        )
    reading = {name: value for name, value in settings.values.items() if name in setup.KEYS}
    return GazeStudy(
        root,
        dict(sorted(participants.items())),
        tuple(cases),
        reading,
        settings.flag("simulated"),
        tuple(problems.notices),
    )


def recordings(
    entries: Sequence[Entry], sources: Sources, problems: Problems
) -> Iterator[tuple[Entry, Recording]]:
    """One at a time, since raw samples are large."""
    for entry in entries:
        with problems.collect(f"{entry.place}, {entry.name}"):
            yield entry, sources.recording(entry.name, entry.offset, entry.recording)


def recordings_of(root: Path, cache: Path | None = None) -> Iterator[tuple[str, Recording]]:
    """The raw files of a study that has already loaded without error."""
    entries = read_roster(root / ROSTER, Problems())
    reading = setup.Setup.of_settings(Settings.of_study(root))
    sources = Sources.of_folder(root, reading, [entry.name for entry in entries], cache)
    return ((entry.name, recording) for entry, recording in recordings(entries, sources, Problems()))


def _cases(settings: Settings, entries: Sequence[Entry]) -> list[Case]:
    groups = {key(entry.group): entry.group for entry in entries}
    names = ", ".join(sorted(groups.values()))
    require(len(groups) > 1, f"{ROSTER} needs two groups or more to compare, and has only: {names}.")

    def group(name: str) -> str:
        require(
            key(name) in groups,
            f"{settings.place}: there is no group {name!r}. {suggest(name, groups.values())}",
        )
        return groups[key(name)]

    named = settings.text("control") or groups.get("control")
    require(
        named, f"{settings.place}: name the control group, as in `control: NAME`. The groups are {names}."
    )
    control = group(str(named))
    listed = settings.section("cases")
    if not listed.values:
        return [Case(name, name, control) for name in sorted(groups.values()) if name != control]

    cases = []
    for name in listed.values:
        section = listed.section(name)
        section.allow(["group", "only", "all_controls"])
        limits = section.section("only")
        only = {key(covariate): limits.text(covariate) or "" for covariate in limits.values}
        Settings(limits.place, only).allow(entries[0].covariates)
        case = Case(name, group(section.text("group") or name), control, only, section.flag("all_controls"))
        require(case.group != control, f"{section.place}: {control} is the control group. Name another.")
        cases.append(case)
    return cases
