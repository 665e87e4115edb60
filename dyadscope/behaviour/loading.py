"""Loading a behaviour study of any kind, with the checks that hold for all of them."""

import hashlib
import unicodedata
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from dyadscope.behaviour import activitynet
from dyadscope.behaviour.events import OVERRUN_S, Coding, Events
from dyadscope.behaviour.fields import GRID_KEYS
from dyadscope.behaviour.lab import reading as lab
from dyadscope.behaviour.lab import sheet
from dyadscope.behaviour.study import BehaviourStudy, Recording
from dyadscope.errors import InputError, Problems, require, suggest
from dyadscope.settings import Settings


def load_study(root: Path) -> BehaviourStudy:
    """The study, or an InputError that lists all that is wrong with it."""
    problems = Problems()
    study = inspect_study(root, problems)
    problems.raise_errors()
    return study


def inspect_study(root: Path, problems: Problems) -> BehaviourStudy:
    """The sound part of the study. What is wrong with the rest goes to `problems`."""
    settings = study_settings(root, problems)
    if (root / sheet.NAME).exists():
        return checked(lab.LabStudy(root, settings, problems).read(), settings, problems)
    return checked(activitynet.read_study(root, settings, problems), settings, problems)


def study_settings(root: Path, problems: Problems) -> Settings:
    kinds = [name for name in (sheet.NAME, "annotations.json") if (root / name).exists()]
    require(
        kinds,
        f"{root} is not a behaviour study: it has no annotations.json or {sheet.NAME}. "
        "Name the study's folder, "
        "or start one with `dyadscope draft`.",
    )
    require(len(kinds) == 1, f"{root} has both {' and '.join(kinds)}. Keep the one that describes the study.")
    settings = Settings.of_study(root)
    with problems.collect():
        settings.allow({"simulated", "exclusive", *GRID_KEYS, *(lab.KEYS if sheet.NAME in kinds else ())})
    return settings


def checked(study: BehaviourStudy, settings: Settings, problems: Problems) -> BehaviourStudy:
    """The study without its unsound recordings, and with small overruns clipped."""
    root = study.root
    recordings = []
    for recording in study.recordings:
        with problems.collect(f"{root}, recording {recording.name}"):
            recordings.append(with_sound_events(_with_sound_features(recording), problems))
    require(recordings or problems.errors, f"{root} lists no recordings. Add some.")
    study = replace(study, recordings=tuple(recordings), simulated=settings.flag("simulated"))
    with problems.collect():
        study = replace(
            study, exclusive=_exclusive_groups(settings, [] if problems.errors else study.behaviours)
        )
    for check in (_check_sides, _check_channels, _check_spellings):
        check(study, problems)
    return replace(study, notices=tuple(problems.notices))


def fingerprint(study: BehaviourStudy) -> str:
    """A digest of everything in the study that training reads. Its location has no part."""
    digest = hashlib.sha256(repr((sorted(study.points), study.exclusive, study.simulated)).encode())
    for item in study.recordings:
        features = item.features and (item.features.grid, item.features.checksum)
        facts = (item.name, item.subject, item.family, item.subset, item.duration, item.covariates, features)
        digest.update(repr(facts).encode())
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


def with_sound_events(recording: Recording, problems: Problems) -> Recording:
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
    named = [Settings(settings.place, {"exclusive": group}).texts("exclusive") for group in groups]
    for label in (label for group in named for label in group):
        require(
            label in behaviours or not behaviours,
            f"{settings.place}: exclusive names {label!r}, which no event has. {suggest(label, behaviours)}",
        )
    return tuple(tuple(group) for group in named if group)


def _check_sides(study: BehaviourStudy, problems: Problems) -> None:
    sides: dict[str, dict[str, str]] = defaultdict(dict)
    for recording in study.recordings:
        if recording.subset:
            sides[recording.person].setdefault(recording.subset, recording.name)
    for person, examples in sides.items():
        if len(examples) > 1:
            places = " and ".join(f"{name} is in {side}" for side, name in examples.items())
            problems.errors.append(
                f"{study.root}: {person} is on both sides of the split: {places}. "
                "Put all of one person's recordings in one subset."
            )
    families: dict[str, set[str]] = defaultdict(set)
    for recording in study.recordings:
        families[recording.subject].add(recording.person)
    for subject in (subject for subject, names in families.items() if len(names) > 1):
        problems.errors.append(f"{study.root}: give all recordings of {subject} the same family.")


def _check_channels(study: BehaviourStudy, problems: Problems) -> None:
    widths = {item.name: item.features.channels for item in study.recordings if item.features}
    for usual, _ in Counter(widths.values()).most_common(1):
        problems.errors += [
            f"{study.root}, recording {name}: its features have {width} channels, and the others {usual}. "
            "Extract all recordings in the same way."
            for name, width in widths.items()
            if width != usual
        ]


def _check_spellings(study: BehaviourStudy, problems: Problems) -> None:
    """Names that differ only in spelling would split one behaviour, or put one child on both sides."""
    for kind, names in (
        ("label", _labels),
        ("subject", lambda item: [item.subject]),
        ("family", lambda item: [item.family or ""]),
    ):
        spellings: dict[str, dict[str, str]] = defaultdict(dict)
        for recording in study.recordings:
            for name in names(recording):
                spellings[_likeness(kind, name)].setdefault(name, recording.name)
        for variants in (variants for variants in spellings.values() if len(variants) > 1):
            places = " and ".join(f"{name!r} in recording {where}" for name, where in variants.items())
            problems.errors.append(f"{study.root}: a {kind} is spelt {places}. Use one spelling.")


def _labels(recording: Recording) -> list[str]:
    codings = filter(None, (recording.coding, recording.second_coding))
    return np.unique(Events.join(coding.events for coding in codings).labels).tolist()


def _likeness(kind: str, name: str) -> str:
    """Spreadsheets drop the zeros of 007 in some cells and not in others."""
    folded = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
    return folded if kind == "label" else folded.lstrip("0")
