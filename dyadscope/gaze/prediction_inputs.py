"""People to be judged by a finished run. They need no group."""

from collections.abc import Sequence
from pathlib import Path

from dyadscope.errors import Problems, require
from dyadscope.gaze.layouts.extraction import sequences_of
from dyadscope.gaze.layouts.roster import read_roster
from dyadscope.gaze.layouts.setup import Setup
from dyadscope.gaze.layouts.study_files import Found, StudyFiles
from dyadscope.gaze.loading import ROSTER, SETTINGS, participant_of
from dyadscope.gaze.study import Participant
from dyadscope.io.folders import Finder
from dyadscope.io.spelling import name_key
from dyadscope.io.study_settings import Settings


def load_prediction_inputs(
    inputs: Sequence[Path], trained_with: Settings, cache: Path | None = None, calibrated: bool = False
) -> list[Participant]:
    """Load the participants to predict.

    From folders laid out as a study, and from loose files, which pair up by name.
    Files are read with the settings of the run's own study, except where a folder's study.yaml differs.
    `calibrated` says that the run's study had one calibration.csv for everyone.
    """
    problems, people = Problems(), {}
    for path in inputs:
        require(path.exists(), f"{path} does not exist. Check the path.")
    for entry, sequence in sequences_of(_find(inputs, trained_with, cache, calibrated, problems), problems):
        if name_key(entry.name) in people:
            problems.errors.append(f"Two of the inputs hold {entry.name}. Rename one, or predict them apart.")
        people[name_key(entry.name)] = participant_of(entry, sequence)
    problems.raise_errors()
    require(people, "No gaze file was given. Name gaze files, with any videos or landmarks, or a study.")
    return list(people.values())


def _find(
    inputs: Sequence[Path], trained_with: Settings, cache: Path | None, calibrated: bool, problems: Problems
) -> Found:
    for root in filter(Path.is_dir, inputs):
        own = Settings.of_study(root)
        own.allow(SETTINGS)
        # A unit belongs to its column map.
        inherited = trained_with.values | ({"unit": ""} if "columns" in own.values else {})
        sources = StudyFiles.of_folder(
            root, Setup.of_settings(Settings(own.place, inherited | own.values)), cache
        )
        require(sources.files["gaze"], f"{root} has no gaze/ files. Name a study, or the files themselves.")
        if calibrated and not own.values:
            _require_calibration(sources, root)
        if roster := Finder(root).file(ROSTER):
            yield from sources.listed(read_roster(roster, problems, labelled=False), problems)
        else:
            yield from sources.unlisted(problems)
    files = [path for path in inputs if not path.is_dir()]
    loose = StudyFiles.of_files(files, Setup.of_settings(trained_with), cache)
    if calibrated and files:
        _require_calibration(loose, files[0])
    yield from loose.unlisted(problems)
    if not problems.errors and loose.files["gaze"]:
        problems.errors += [f"{path} pairs with no gaze file. Give both one name." for path in loose.unused()]


def _require_calibration(sources: StudyFiles, place: Path) -> None:
    """Without it the gaze would be placed on the video by another rule than the run was trained with."""
    require(
        sources.files["calibration"] or not (sources.files["videos"] or sources.files["landmarks"]),
        f"{place}: the run's study placed the gaze on the video with its calibration.csv. Give that file too "
        "or, if it does not apply, predict a folder with a study.yaml of its own.",
    )
