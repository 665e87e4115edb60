"""The recordings that `predict` is asked to code: studies, and loose feature files."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from dyadscope.behaviour.events import Coding, Events
from dyadscope.behaviour.loading import load_study
from dyadscope.behaviour.study import Recording
from dyadscope.errors import Problems, require
from dyadscope.features.stored import Features
from experiments.tal.predictor import Predictor

# 29.97 and 30 frames/s count as one clock.
_SAME_CLOCK = 1.002


def read_inputs(predictor: Predictor, inputs: Sequence[Path]) -> list[Recording]:
    """Every recording, with features that suit the run. All problems are told at once."""
    problems = Problems()
    recordings: list[Recording] = []
    for path in inputs:
        with problems.collect():
            recordings += load_study(path).recordings if path.is_dir() else [_loose_features(predictor, path)]
    for recording in recordings:
        with problems.collect():
            predictor.check(recording)
    problems.errors += [
        f"{count} inputs are named {name}. Rename them, or predict them separately."
        for name, count in Counter(recording.name for recording in recordings).items()
        if count > 1
    ]
    problems.raise_errors()
    return recordings


def _loose_features(predictor: Predictor, path: Path) -> Recording:
    require(path.exists(), f"{path} does not exist. Check the path.")
    require(
        path.suffix.lower() == ".npy", f"{path}: this run takes .npy features, or a study that holds them."
    )
    steps = [grid.step_s for grid in predictor.grids]
    require(
        max(steps) <= _SAME_CLOCK * min(steps),
        f"{path}: the run's recordings differ in frame rate, so this file's times are unknown. "
        "Put it in a study whose annotations.json gives its fps.",
    )
    features = Features.open([path], predictor.grids[0])
    duration = features.grid.duration(features.steps)
    return Recording(path.stem, path.stem, duration, Coding(Events.of()), features=features)
