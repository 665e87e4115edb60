"""Giving a study's recordings the features that a model reads."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dyadscope.behaviour.extraction import for_sources, with_features
from dyadscope.behaviour.loading import inspect_study
from dyadscope.behaviour.study import BehaviourStudy, Needs
from dyadscope.errors import Problems, require
from dyadscope.features.settings import ExtractSettings
from dyadscope.features.signature import shared_signature, signature
from dyadscope.features.stored import Features
from dyadscope.io.cache import default_cache

# One network learns one length of step. Frame rates such as 25 and 30 may share it; 30 and 60 may not.
STEP_RATIO = 1.25
MOST_POOLED = 4096


def with_study_features(
    study: BehaviourStudy, settings: ExtractSettings, cache: Path | None
) -> BehaviourStudy:
    """The study with its own feature files, or else with features extracted from its recordings."""
    lacking = [item.name for item in study.recordings if not item.features]
    if not lacking:
        paths = [path for item in study.recordings for path in item.stored.paths]
        return replace(study, made_with=shared_signature(paths))
    settings = replace(settings, face=study.face or settings.face)  # so that the run follows the same person
    require(
        len(lacking) == len(study.recordings),
        f"{study.root}: some recordings have features, but not {', '.join(lacking)}. "
        "Add theirs, or remove features/ to extract all from the videos.",
    )
    settings = for_sources(settings, (name for item in study.recordings for name in item.sources))
    recordings = with_features(study.recordings, settings, cache or default_cache(study.root))
    return replace(study, recordings=recordings, made_with=signature(settings))


def fill_cache(
    root: Path, cache: Path, settings: ExtractSettings, shard: slice, devices: Sequence[str] | None
) -> None:
    """Extract the study's videos that have no features. A faulty recording does not hold up the others."""
    problems = Problems()
    study = inspect_study(root, problems, Needs.INPUTS)
    recordings = [item for item in study.recordings if item.sources and not item.features]
    require(recordings or problems.errors, f"{root} has no video that lacks features.")
    with problems.collect():
        with_features(recordings[shard], settings, cache, devices=devices)
    problems.raise_errors()


def pool_size(study: BehaviourStudy, step_frames: int | None) -> int:
    """How many stored steps to average into one of about `step_frames` frames."""
    stride = np.median([item.stored.grid.stride for item in study.recordings])
    return int(np.clip(round((step_frames or 0) / stride), 1, MOST_POOLED))


def on_model_steps(study: BehaviourStudy, pool: int) -> BehaviourStudy:
    """The study with each `pool` stored steps averaged. Its recordings must have steps of similar length."""
    by_step = sorted(study.recordings, key=lambda item: item.stored.grid.step_s)
    finest, coarsest = by_step[0], by_step[-1]
    require(
        coarsest.stored.grid.step_s <= STEP_RATIO * finest.stored.grid.step_s,
        f"A step lasts {finest.stored.grid.step_s:.3f} s in recording {finest.name} but "
        f"{coarsest.stored.grid.step_s:.3f} s in {coarsest.name}. Extract all at one frame rate.",
    )
    return replace(
        study, recordings=tuple(replace(r, features=r.stored.pooled(pool)) for r in study.recordings)
    )


def require_like_training(name: str, features: Features, channels: int, steps_s: list[float]) -> None:
    """Refuse features that differ from a model's training features in width or in length of step."""
    require(
        features.channels == channels,
        f"Recording {name} has {features.channels} channels, but the model was trained on {channels}. "
        "Extract its features as the study's were, as steps × channels.",
    )
    require(
        not steps_s
        or any(abs(np.log(features.grid.step_s / step_s)) <= np.log(STEP_RATIO) for step_s in steps_s),
        f"Recording {name} has steps of {features.grid.step_s:.3f} s, but the model was trained on steps of "
        f"{min(steps_s, default=0):.3f} s. Extract its features as the study's were.",
    )
