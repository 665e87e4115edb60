"""The recordings that `predict` is asked to code: studies, videos, sound files and feature files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dyadscope.behaviour.extraction import borrowed_face, with_features
from dyadscope.behaviour.loading import load_inputs, study_files
from dyadscope.behaviour.membership import study_members
from dyadscope.behaviour.study import Recording
from dyadscope.errors import InputError, Problems, listed, log_notices, require
from dyadscope.events import Coding, Events
from dyadscope.features.signature import open_extracted, require_same_features, settings_of
from dyadscope.features.stored import Features
from dyadscope.io.cache import default_cache
from dyadscope.io.folders import visible
from dyadscope.media.probe import MEDIA_SUFFIXES, SOUND_SUFFIXES, probe_media
from dyadscope.media.source import MAIN_SOUND, MAIN_VIDEO, Source
from dyadscope.timegrid import TimeGrid
from experiments.tal.predictor import Predictor
from experiments.task import require_own_studies

# 29.97 and 30 frames/s count as one clock.
_SAME_CLOCK = 1.002


# The recordings by the study that they belong to, since each has a cache of its own.
Found = dict[Path | None, list[Recording]]


def find_inputs(predictor: Predictor, inputs: Sequence[Path]) -> Found:
    """Load every input's recordings. A file that a study lists is read as that study's."""
    require_own_studies(predictor.run, inputs)
    problems = Problems()
    paths = [path for given in inputs for path in _files_in(given)]
    members = study_members([path for path in paths if path.is_file()], predictor.run.study)
    found: Found = {}
    for path in paths:
        with problems.collect():
            if path.is_dir():
                found.setdefault(path, []).extend(load_inputs(path).recordings)
            else:
                root, recordings = members.get(path) or (None, [_loose(predictor, path)])
                if predictor.record.features and path.suffix.lower() in MEDIA_SUFFIXES:  # not its features
                    recordings = [replace(item, features=None) for item in recordings]
                if root:  # any of a recording's cameras and recorders stands for all of them
                    taken = {item.name for item in found.get(root, ()) if len(item.sources) > 1}
                    recordings = [item for item in recordings if item.name not in taken]
                found.setdefault(root, []).extend(recordings)
    for item in (item for own in found.values() for item in own):
        with problems.collect():
            check_features(predictor, item)
    problems.errors += [
        f"{count} inputs are named {name}. Rename them, or predict them separately. "
        "A video and its sound file are one recording only in a study, which `dyadscope draft` starts."
        for name, count in Counter(item.name for own in found.values() for item in own).items()
        if count > 1
    ]
    problems.raise_errors()
    return found


def check_features(predictor: Predictor, item: Recording) -> None:
    """Refuse a recording's ready-made features if they are unlike the run's."""
    if item.features:
        for path in item.features.paths:
            require_same_features(path, predictor.record.features)
        predictor.check(item)


def with_run_features(
    predictor: Predictor, found: Found, cache: Path | None = None, face: str | None = None
) -> list[Recording]:
    """The recordings, with features that suit the run. `face` is for cameras that have no answer."""
    problems, recordings = Problems(), list[Recording]()
    for root, own in found.items():
        with problems.collect():
            recordings += _with_features(predictor, own, root, cache, face)
    problems.raise_errors()
    return recordings


def _files_in(path: Path) -> list[Path]:
    """A folder that is no study stands for the videos and feature files in it, or else its sound files."""
    if not path.is_dir() or study_files(path):
        return [path]
    files = [file for file in visible(path) if file.suffix.lower() in (*MEDIA_SUFFIXES, ".npy")]
    others = [file for file in files if file.suffix.lower() not in SOUND_SUFFIXES]
    if others and (sounds := [file.name for file in files if file not in others]):
        log_notices(
            [
                f"Sound files in {path} are left out: {listed(sounds)}. Name them to code them alone, "
                "or pair them with the videos by `dyadscope draft`."
            ]
        )
    return others or files or [path]


def _loose(predictor: Predictor, path: Path) -> Recording:
    require(path.exists(), f"{path} does not exist. Check the path.")
    if path.suffix.lower() in MEDIA_SUFFIXES:
        media = probe_media(path)
        sources = {MAIN_VIDEO if media.width else MAIN_SOUND: Source(path)}
        return Recording(path.stem, path.stem, media.duration, Coding(Events.of()), sources=sources)
    require(path.suffix.lower() == ".npy", f"{path}: this run takes videos, sound, .npy features or a study.")
    features = open_extracted(path) or Features.open([path], _grid_of(predictor, path))
    duration = features.grid.duration(features.steps)
    return Recording(path.stem, path.stem, duration, Coding(Events.of()), features=features)


def _grid_of(predictor: Predictor, path: Path) -> TimeGrid:
    """The run's clock, for a file that has no record of its own."""
    steps = [grid.step_s for grid in predictor.record.grids]
    require(
        max(steps) <= _SAME_CLOCK * min(steps),
        f"{path}: the run's recordings differ in frame rate, so this file's times are unknown. "
        "Put it in a study whose annotations.json gives its fps.",
    )
    return predictor.record.grids[0]


def _with_features(
    predictor: Predictor,
    recordings: Sequence[Recording],
    root: Path | None,
    cache: Path | None,
    face: str | None,
) -> Sequence[Recording]:
    made_with = predictor.record.features
    if not (lacking := [item.name for item in recordings if not item.features]):
        return recordings
    if not made_with:
        raise InputError(
            f"Recording {lacking[0]} is a video or sound file, but this run learnt from ready-made features. "
            "Give its features as a .npy file, made in the same way."
        )
    settings = settings_of(made_with)
    if face:
        settings = replace(settings, face=face)
    else:
        log_notices(borrowed_face(recordings, settings, predictor.blocks))
    return with_features(recordings, settings, cache or default_cache(root), only=predictor.blocks)
