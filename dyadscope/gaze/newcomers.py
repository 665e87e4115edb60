"""People to be judged by a finished run. They need no group."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from dyadscope.errors import Problems, require
from dyadscope.gaze.loading import ROSTER, SETTINGS, recordings
from dyadscope.gaze.recording import Recording
from dyadscope.gaze.roster import read_roster
from dyadscope.gaze.setup import Setup
from dyadscope.gaze.sources import Sources
from dyadscope.gaze.study import Participant
from dyadscope.settings import Settings


def load_newcomers(
    inputs: Sequence[Path], trained_with: Settings, cache: Path | None = None
) -> list[Participant]:
    """From folders laid out as a study, and from loose files, which pair up by name.

    Files are read with the settings of the run's own study, except where a folder's study.yaml differs.
    """
    problems, people = Problems(), {}
    for path in inputs:
        require(path.exists(), f"{path} does not exist. Check the path.")
    for name, covariates, recording in _find(inputs, trained_with, cache, problems):
        with problems.collect(name):
            require(
                name not in people, "two of the inputs have this name. Rename one, or predict them apart."
            )
            people[name] = Participant(name, "", recording.sequence(), covariates)
    problems.raise_errors()
    require(people, "No gaze file was given. Name gaze files, with any videos or landmarks, or a study.")
    return list(people.values())


def _find(
    inputs: Sequence[Path], trained_with: Settings, cache: Path | None, problems: Problems
) -> Iterator[tuple[str, dict[str, str], Recording]]:
    unlisted = [
        Sources.of_files(
            [path for path in inputs if not path.is_dir()], Setup.of_settings(trained_with), cache
        )
    ]
    for root in filter(Path.is_dir, inputs):
        own = Settings.of_study(root)
        own.allow(SETTINGS)
        setup = Setup.of_settings(Settings(own.place, trained_with.values | own.values))
        require(
            (root / "gaze").is_dir(), f"{root} has no gaze/ folder. Name a study, or the files themselves."
        )
        if (root / ROSTER).exists():
            entries = read_roster(root / ROSTER, problems, labelled=False)
            sources = Sources.of_folder(root, setup, [entry.name for entry in entries], cache)
            for entry, recording in recordings(entries, sources, problems):
                yield entry.name, entry.covariates, recording
        else:
            unlisted.append(Sources.of_folder(root, setup, [], cache))
    for sources in unlisted:
        for name, _, _ in sources.unlisted.values():
            yield name, {}, sources.recording(name)
