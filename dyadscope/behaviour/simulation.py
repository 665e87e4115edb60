"""A simulated study of infants at play, shaped like the paper's: 2048 channels and four behaviours.

Features are a noisy, rectified mix of the behaviours, of what else goes on, and of each child's own look.
Short bouts, faint bouts and the coders' own errors keep any model from a perfect score.
"""

from pathlib import Path
from typing import Any

import numpy as np

from dyadscope.events import Events
from dyadscope.io.storage import write_json, write_text
from dyadscope.spans import as_spans, covers, lengths, merge, seconds_within
from dyadscope.timegrid import TimeGrid

GRID = TimeGrid(fps=30, stride=8, frames=8)
CHANNELS = 2048
# Median seconds of a bout. The looks and looking elsewhere take turns; the others come and go freely.
LOOKS = {"look_face": 1.3, "look_object": 3.5, "elsewhere": 1.1}
# Median seconds of a bout, and of the pause before the next.
FREE = {"smile": (1.6, 7.0), "vocalization": (0.8, 4.0)}
# How plainly each shows in the features. Video says least of the voice.
CLARITY = {"look_face": 1.7, "look_object": 1.7, "smile": 1.6, "vocalization": 1.3}
_DISTRACTIONS = 12


def simulate(
    folder: Path, seed: int = 0, signal: bool = True, people: int = 30, seconds: float = 180
) -> None:
    """Write a simulated study.

    Two recordings of each child. Without `signal`, the features follow events that nobody coded.
    """
    rng = np.random.default_rng(seed)
    mixing = rng.normal(0, 0.2, (len(CLARITY) + _DISTRACTIONS, CHANNELS))
    first: dict[str, Any] = {}
    second: dict[str, Any] = {}
    (folder / "features").mkdir(parents=True)
    for child in range(people):
        pace = {label: rng.lognormal(0, 0.3) for label in (*LOOKS, *FREE)}
        own_mixing, own_look = mixing + rng.normal(0, 0.1, mixing.shape), rng.normal(0, 0.3, CHANNELS)
        for visit in (1, 2):
            name, duration = f"child{child + 1:02}_visit{visit}", round(seconds * rng.uniform(0.9, 1.1), 1)
            events = _behave(rng, duration, pace)
            shown = events if signal else _behave(rng, duration, dict.fromkeys(pace, 1.0))
            np.save(
                folder / "features" / f"{name}.npy", _features(rng, shown, duration, own_mixing, own_look)
            )
            hidden = duration * (rng.uniform(0.1, 0.8) + np.array([0, 0.04]))  # the child is out of view
            entry = {
                "subject": f"child{child + 1:02}",
                "subset": "test" if child % 3 == 2 else "train",
                "duration": duration,
                "ignore": [hidden.round(2)] if rng.random() < 0.3 else [],
            }
            for database in (first, second) if visit == 1 else (first,):
                database[name] = entry | {
                    "annotations": _code(rng, events, duration, as_spans(entry["ignore"]))
                }
    grid = {"fps": GRID.fps, "feat_stride": GRID.stride, "num_frames": GRID.frames}
    write_json(folder / "annotations.json", grid | {"database": first})
    write_json(folder / "annotations_coder2.json", {"database": second})
    write_text(folder / "study.yaml", "simulated: true\n")


def _behave(rng: np.random.Generator, duration: float, pace: dict[str, float]) -> Events:
    labels, spans = [], []
    time, look = 0.0, "look_object"
    while time < duration:
        labels.append(look)
        spans.append((time, time := time + LOOKS[look] * pace[look] * rng.lognormal(0, 0.8)))
        others = [other for other in LOOKS if other != look]
        look = others[rng.integers(2)]
    for label, (bout, pause) in FREE.items():
        time = 0.0
        while (time := time + pause * pace[label] * rng.lognormal(0, 0.9)) < duration:
            labels.append(label)
            spans.append((time, time := time + bout * rng.lognormal(0, 0.6)))
    events = Events.of(labels, as_spans(spans).clip(max=duration))
    return events[events.labels != "elsewhere"]


def _features(
    rng: np.random.Generator, events: Events, duration: float, mixing: np.ndarray, look: np.ndarray
) -> np.ndarray:
    steps = GRID.steps_in(duration)
    cells = GRID.spans(steps)
    causes = np.column_stack(
        [_drift(rng, steps, 0.5 if row < len(CLARITY) else 1.0) for row in range(len(mixing))]
    )
    for column, (label, clarity) in enumerate(CLARITY.items()):
        bouts = events.labelled(label).spans
        strengths = np.r_[1, rng.lognormal(0, 0.3, len(bouts))][np.searchsorted(bouts[:, 0], cells[:, 1])]
        causes[:, column] += clarity * strengths * seconds_within(cells, bouts) / GRID.step_s
    values = (causes @ mixing + look).astype(np.float32) + rng.standard_normal((steps, CHANNELS), np.float32)
    return (0.3 * values.clip(min=0)).astype(np.float16)


def _drift(rng: np.random.Generator, steps: int, spread: float) -> np.ndarray:
    """Noise that lingers for about a second."""
    kernel = 0.6 ** np.arange(12)
    return np.convolve(rng.normal(0, spread, steps + 11), kernel / np.linalg.norm(kernel), "valid")


def _code(
    rng: np.random.Generator, events: Events, duration: float, ignore: np.ndarray
) -> list[dict[str, Any]]:
    """A coder who misses some brief bouts and is a little early or late, alike for bouts that meet."""
    times, which = np.unique(events.spans, return_inverse=True)
    spans = np.sort(times + rng.normal(0, 0.07, len(times)))[which].reshape(-1, 2).clip(0, duration).round(3)
    seen = (rng.random(len(events)) > 0.5 * np.exp(-lengths(spans) / 0.4)) & ~covers(
        ignore, spans.mean(axis=1)
    )
    return [
        {"label": label, "segment": span}
        for label in CLARITY
        for span in merge(spans[seen & (events.labels == label)]).tolist()
    ]
