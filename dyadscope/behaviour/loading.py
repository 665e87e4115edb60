"""Loading a behaviour study of any kind, with the checks that hold for all of them."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from dyadscope import people
from dyadscope.behaviour import copies
from dyadscope.behaviour.layouts import annotated
from dyadscope.behaviour.layouts.faces import with_face
from dyadscope.behaviour.layouts.fields import GRID_KEYS, require_length
from dyadscope.behaviour.layouts.lab import loading as lab
from dyadscope.behaviour.layouts.lab import sheet
from dyadscope.behaviour.study import BehaviourStudy, Needs, Recording
from dyadscope.errors import InputError, Problems, listed, require, suggest
from dyadscope.events import OVERRUN_S, CodedBy, Coding, Events
from dyadscope.features.blocks import BlockFeatures
from dyadscope.io.folders import find
from dyadscope.io.garbage_collection import collector_paused
from dyadscope.io.spelling import near_twins, tidy
from dyadscope.io.study_settings import Settings
from dyadscope.spans import as_spans

KEYS = ("simulated", "exclusive", "face", *GRID_KEYS)


def load_study(root: Path | str, needs: Needs = Needs.BOTH) -> BehaviourStudy:
    """Load a study, or raise an InputError that lists all that is wrong with it."""
    problems = Problems()
    study = inspect_study(Path(root), problems, needs)
    problems.raise_errors()
    return study


def load_for_training(root: Path | str) -> BehaviourStudy:
    """The study with only the codes that people made or corrected."""
    study = load_study(root)
    return without_model_codings(study, Problems(notices=list(study.notices)))


def load_inputs(root: Path | str, only: Collection[Path] | None = None) -> BehaviourStudy:
    """The study's people, videos, features and offsets, for work that needs no labels.

    With `only`, just the recordings whose video or feature file resolves to one of those paths.
    """
    problems = Problems()
    study = inspect_study(Path(root), problems, Needs.INPUTS | Needs.OFFSETS, only)
    problems.raise_errors()
    return study


@collector_paused()
def inspect_study(
    root: Path, problems: Problems, needs: Needs = Needs.BOTH, only: Collection[Path] | None = None
) -> BehaviourStudy:
    """Load the valid part of a study, and add what is wrong with the rest to `problems`."""
    settings = study_settings(root, problems)
    if is_lab_study(root):
        study = lab.LabStudy(root, settings, problems, needs, only).read()
    else:
        study = annotated.read_study(root, settings, problems, needs, only)
    require(study.recordings or problems.errors or only, f"{root} lists no recordings. Add some.")
    return checked(study, settings, problems, needs)


def without_model_codings(study: BehaviourStudy, problems: Problems) -> BehaviourStudy:
    """The study in which pre-codes that nobody has corrected count as not coded."""
    recordings = [_without_model_codings(item) for item in study.recordings]
    if names := [new.name for new, old in zip(recordings, study.recordings, strict=True) if new is not old]:
        problems.notices.append(
            f"The pre-codes of {listed(names)} are as the model wrote them, so they are neither trained nor "
            "tested on. If a coder checked them and changed nothing, write yes in a column precodes_checked."
        )
    return replace(study, recordings=tuple(recordings), notices=tuple(problems.notices))


def _without_model_codings(item: Recording) -> Recording:
    codings = list(filter(None, (item.coding, item.second_coding)))
    human = [coding for coding in codings if coding.coded_by is not CodedBy.MODEL]
    if len(human) == len(codings):
        return item
    uncoded = Coding(Events.of(), as_spans([0, item.duration]), item.duration)
    return replace(item, coding=human[0] if human else uncoded, second_coding=None)


def is_lab_study(root: Path) -> bool:
    return find(root, sheet.NAME).exists()


def study_files(root: Path) -> list[str]:
    """List the folder's files that mark a kind of behaviour study."""
    return [name for name in (sheet.NAME, annotated.NAME) if find(root, name).exists()]


def study_settings(root: Path, problems: Problems) -> Settings:
    kinds = study_files(root)
    require(
        kinds,
        f"{root} is not a behaviour study: it has no {annotated.NAME} or {sheet.NAME}. "
        + (
            "It is a run: name its predictions.csv or predictions.json."
            if (root / "run.json").exists()
            else "Name the study's folder, or start one with `dyadscope draft`."
        ),
    )
    require(len(kinds) == 1, f"{root} has both {' and '.join(kinds)}. Keep the one that describes the study.")
    settings = Settings.of_study(root)
    with problems.collect():
        settings.allow({*KEYS, *(lab.KEYS if sheet.NAME in kinds else ())})
    return settings


def checked(study: BehaviourStudy, settings: Settings, problems: Problems, needs: Needs) -> BehaviourStudy:
    """Drop a study's invalid recordings, and clip events that slightly overrun."""
    root, recordings = study.root, []
    for item in study.recordings:
        with problems.collect(f"{root}, recording {item.name}"):
            require_length(item.duration)
            item = _with_sound_features(item) if Needs.INPUTS in needs else replace(item, features=None)
            recordings.append(_with_sound_events(item, problems) if item.coding.duration else item)
    people.check_names(root, recordings, problems)
    check_labels(root, recordings, problems)
    _check_channels(root, recordings, problems)
    if needs is Needs.BOTH:
        recordings = copies.with_copies_together(root, recordings, problems)
        people.check_sides(root, recordings, problems)
    study = replace(study, recordings=tuple(recordings), simulated=settings.flag("simulated"))
    with problems.collect(settings.place):
        study = with_face(study, settings, needs in (Needs.BOTH, Needs.INPUTS))
    with problems.collect():
        study = replace(
            study, exclusive=_exclusive_groups(settings, [] if problems.errors else study.behaviours)
        )
    return replace(study, notices=tuple(problems.notices))


def check_labels(source: object, recordings: Iterable[Recording], problems: Problems) -> None:
    """Refuse labels that differ only in spelling, which would split one behaviour."""
    places: dict[str, str] = {}
    for item in recordings:
        for coding in filter(None, (item.coding, item.second_coding)):
            for label in dict.fromkeys(coding.events.labels.tolist()):
                places.setdefault(label, item.name)
    for twins in near_twins(places):
        spelt = " and ".join(f"{label!r} in recording {places[label]}" for label in twins)
        problems.errors.append(f"{source}: a label is spelt {spelt}. Use one spelling.")


def fingerprint(study: BehaviourStudy) -> str:
    """A digest of everything in the study that training reads. Its location has no part."""
    digest = hashlib.sha256(repr((sorted(study.points), study.exclusive, study.simulated)).encode())
    for item in study.recordings:
        features = item.features and (item.features.grid, item.features.checksum)
        facts = (item.name, item.subject, item.family, item.subset, item.duration, item.covariates, features)
        digest.update(repr((*facts, item.precoded)).encode())
        digest.update(b"by behaviour" * item.coding.differs_by_behaviour)
        for coding in filter(None, (item.coding, item.second_coding)):
            ignored = [spans.tolist() for spans in (coding.ignore, *coding.ignore_by_label.values())]
            digest.update(repr((list(coding.events.rows()), ignored)).encode())
    return digest.hexdigest()[:16]


def _with_sound_features(recording: Recording) -> Recording:
    if features := recording.features:
        grid = features.grid
        if not grid.fits(features.steps, recording.duration):
            raise InputError(
                f"{features.paths[0]} has {features.steps} steps, "
                f"but {recording.duration:g} s at {grid.fps:g} "
                f"frames/s and a stride of {grid.stride:g} make about {grid.steps_in(recording.duration)}. "
                "Check duration, fps and feat_stride, and that the array is steps × channels and whole."
            )
        _ = features.checksum  # reads every value
    return recording


def _with_sound_events(recording: Recording, problems: Problems) -> Recording:
    """Both coders' events, with small overruns clipped and repeats dropped."""
    second = recording.second_coding and _sound(
        recording.second_coding, recording, problems, "second coder's "
    )
    return replace(recording, coding=_sound(recording.coding, recording, problems, ""), second_coding=second)


def _sound(coding: Coding, recording: Recording, problems: Problems, whose: str) -> Coding:
    events, duration = coding.events, recording.duration
    outside = (events.spans[:, 0] < -OVERRUN_S) | (events.spans[:, 1] > duration + OVERRUN_S)
    for label, start, end, _ in events[outside].rows():
        raise InputError(
            f"{whose}{label} at {start:g}–{end:g} s lies outside the recording's {duration:g} s "
            f"(events that do: {outside.sum()}). Check the duration, and that times are in seconds."
        )
    clipped = replace(events, spans=events.spans.clip(0, duration))
    if count := (clipped.spans != events.spans).any(axis=1).sum():
        problems.notices.append(
            f"Recording {recording.name}: {whose}events clipped to its {duration:g} s: {count}."
        )
    clipped = clipped[events.is_point | ~clipped.is_point].in_time_order()
    unique = clipped[~_repeats(clipped)]
    if count := len(clipped) - len(unique):
        problems.notices.append(
            f"Recording {recording.name}: {whose}events given twice and counted once: {count}."
        )
    return replace(coding, events=unique, duration=duration)


def _repeats(ordered: Events) -> np.ndarray:
    same = (ordered.labels[1:] == ordered.labels[:-1]) & (ordered.spans[1:] == ordered.spans[:-1]).all(axis=1)
    return np.r_[False, same][: len(ordered)]


def _exclusive_groups(settings: Settings, behaviours: list[str]) -> tuple[tuple[str, ...], ...]:
    """`exclusive: [[a, b], [c, d]]`, or `[a, b]` for one group."""
    groups = settings.values.get("exclusive") or []
    groups = groups if any(isinstance(group, list) for group in groups) else [groups]
    typed = [Settings(settings.place, {"exclusive": group}).texts("exclusive") for group in groups]
    named = [list(dict.fromkeys(map(tidy, group))) for group in typed]
    for label in (label for group in named for label in group):
        require(
            label in behaviours or not behaviours,
            f"{settings.place}: exclusive names {label!r}, which no event has. {suggest(label, behaviours)}",
        )
    return tuple(tuple(group) for group in named if group)


def _check_channels(root: Path, recordings: list[Recording], problems: Problems) -> None:
    if all(isinstance(item.features, BlockFeatures) for item in recordings if item.features):
        return  # their records name their streams, and a recording may lack some
    widths = {item.name: item.features.channels for item in recordings if item.features}
    for usual, _ in Counter(widths.values()).most_common(1):
        problems.errors += [
            f"{root}, recording {name}: its features have {width} channels, and the others {usual}. "
            "Extract all recordings in the same way."
            for name, width in widths.items()
            if width != usual
        ]
