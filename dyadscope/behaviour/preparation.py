"""Giving a study's recordings the features that a model reads."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dyadscope.behaviour.extraction import for_sources, with_features
from dyadscope.behaviour.loading import inspect_study
from dyadscope.behaviour.study import BehaviourStudy, Needs, Recording
from dyadscope.errors import Problems, listed, require
from dyadscope.events import Events
from dyadscope.features.blocks import BlockFeatures
from dyadscope.features.settings import ExtractSettings
from dyadscope.features.signature import shared_signature, signature
from dyadscope.io.cache import default_cache
from dyadscope.spans import lengths
from dyadscope.timegrid import TimeGrid

if TYPE_CHECKING:  # SciPy is slow to import
    from dyadscope.behaviour.inputs.model_inputs import View

# One network learns one length of step. Frame rates such as 25 and 30 may share it; 30 and 60 may not.
STEP_RATIO = 1.25
MOST_POOLED = 4096
_STEPS_A_BOUT, _LONGEST_STEP_S = 4, 0.32
_FEWEST_BOUTS = 5  # of a behaviour that has a say in the step


def with_study_features(
    study: BehaviourStudy, settings: ExtractSettings, cache: Path | None, coded_only: bool = False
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
    wanted = [item for item in study.recordings if item.is_coded or not coded_only]
    require(wanted, f"{study.root} has no coded recording. Code some, and name their files in the study.")
    settings = for_sources(settings, (name for item in wanted for name in item.sources))
    done = {item.name: item for item in with_features(wanted, settings, cache or default_cache(study.root))}
    recordings = tuple(done.get(item.name, item) for item in study.recordings)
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


def pool_size(study: BehaviourStudy, step_frames: int | None, training: Collection[str] = ()) -> int:
    """How many stored steps to average into one of about `step_frames` frames.

    Where no step was chosen at all, it follows the bouts of the `training` people.
    """
    grids = [item.features.grid for item in study.recordings if item.features]
    if not step_frames and study.made_with and not study.made_with["settings"]["step"]:
        return step_for([item for item in study.recordings if item.person in training], grids[0])
    return int(
        np.clip(round((step_frames or 0) / np.median([grid.stride for grid in grids])), 1, MOST_POOLED)
    )


def step_for(recordings: Sequence[Recording], grid: TimeGrid) -> int:
    """How many steps of `grid` to average, as a power of two, so that short bouts still last several."""
    events = Events.join(item.coding.coded_events() for item in recordings).widened()
    bouts = list(map(lengths, events.spans_by_label().values()))
    common = [own for own in bouts if len(own) >= _FEWEST_BOUTS] or bouts
    step_s = min(_LONGEST_STEP_S, min((np.percentile(own, 25) for own in common), default=0) / _STEPS_A_BOUT)
    return 2 ** int(np.log2(max(step_s / grid.step_s, 1) + 1e-6))


def at_step(item: Recording, step_s: float) -> Recording:
    """The recording with steps of this length, if its streams have rates of their own."""
    if not isinstance(features := item.features, BlockFeatures):
        return item
    frames = step_s * features.grid.fps
    grid = TimeGrid(features.grid.fps, *[round(frames, 6)] * 2)
    return (
        item
        if grid == features.grid
        else replace(item, features=replace(features, grid=grid, steps=grid.steps_in(item.duration)))
    )


def on_model_steps(study: BehaviourStudy, pool: int) -> BehaviourStudy:
    """The study with each `pool` stored steps averaged. Its recordings must have steps of similar length."""
    by_step = sorted(
        (item for item in study.recordings if item.features), key=lambda item: item.stored.grid.step_s
    )
    finest, coarsest = by_step[0], by_step[-1]
    require(
        coarsest.stored.grid.step_s <= STEP_RATIO * finest.stored.grid.step_s,
        f"A step lasts {finest.stored.grid.step_s:.3f} s in recording {finest.name} but "
        f"{coarsest.stored.grid.step_s:.3f} s in {coarsest.name}. Extract all at one frame rate.",
    )
    return replace(
        study,
        recordings=tuple(
            replace(r, features=r.features and r.features.pooled(pool)) for r in study.recordings
        ),
    )


def require_same_blocks(recordings: Sequence[Recording]) -> None:
    """For a network that reads every channel: refuse a recording that lacks another's camera or sound."""
    held = {
        item.name: [block.name for block in item.features.blocks]
        for item in recordings
        if isinstance(item.features, BlockFeatures)
    }
    every = list(dict.fromkeys(block for own in held.values() for block in own))
    for name, own in held.items():
        require(
            not (lacking := [block for block in every if block not in own]),
            f"Recording {name} has no {listed(lacking)}, and this network needs the same streams of all. "
            "Add its file, name fewer streams with --extract.streams, or use the default network.",
        )


def require_like_training(name: str, features: "View", channels: int, steps_s: list[float]) -> None:
    """Refuse what a model would read if it differs from its training input in width or in length of step."""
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
