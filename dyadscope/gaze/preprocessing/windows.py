"""Sliding windows over participants' sequences. A window is a position, not a copy."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dyadscope.gaze.preprocessing.encoding import Encoded
from dyadscope.gaze.preprocessing.sequence import RATE_HZ
from dyadscope.metrics.participants import visit_shares

WIDEST = 3600 * RATE_HZ  # steps

_STEPS_AT_ONCE = 512_000


class Windows:
    """Every window of `width` steps that holds usable gaze, numbered person by person.

    A recording shorter than `width` has one window, padded with zeros at its end. `subjects` names the
    child of each recording, where some have several.
    """

    def __init__(
        self,
        people: Mapping[str, Encoded],
        width: int,
        stride: int = 1,
        subjects: Mapping[str, str] | None = None,
    ) -> None:
        self.people, self.width = list(people), width
        self.shares = visit_shares(self.people, subjects)
        visits: dict[str, list[int]] = {}
        for index, name in enumerate(self.people):
            visits.setdefault(subjects[name] if subjects else name, []).append(index)
        self.visits = list(visits.values())  # for each child, indices into `people`
        steps = np.array([len(usable) for _, usable in people.values()])
        self.offsets = np.append(0, np.maximum(steps, width).cumsum())  # of each person, in `values`
        self.values = np.concatenate(
            [np.pad(values, ((0, max(0, width - len(values))), (0, 0))) for values, _ in people.values()]
        )
        starts = [_usable_starts(usable, width)[::stride] for _, usable in people.values()]
        self.counts = np.array([len(own) for own in starts])
        self.first = np.append(0, self.counts.cumsum())  # each person's first window
        self.owner = np.repeat(np.arange(len(starts)), self.counts)
        self.starts = np.concatenate(starts)  # within the owner's recording
        self.lengths = np.minimum(steps, width)[self.owner]
        self.positions = self.offsets[self.owner] + self.starts  # within `values`
        self._view = sliding_window_view(self.values, width, axis=0).transpose(0, 2, 1)

    def __len__(self) -> int:
        return len(self.owner)

    def take(self, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(windows, width, channels), and how many steps of each are real."""
        return self._view[self.positions[windows]], self.lengths[windows]

    def batches(self, size: int) -> list[np.ndarray]:
        """Yield batches of `size` windows, or of fewer where they would take much memory."""
        size = min(size, _STEPS_AT_ONCE // self.width)
        return np.split(np.arange(len(self)), range(size, len(self), size))

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Sample random windows.

        Random windows. Children take turns, so neither a long recording nor many visits count for more.
        """
        turns = np.tile(np.arange(len(self.visits)), (-(-count // len(self.visits)), 1))
        children = rng.permuted(turns, axis=1).ravel()[:count]
        sizes = np.array([len(own) for own in self.visits])
        places = (sizes.cumsum() - sizes)[children] + rng.integers(sizes[children])
        owners = np.concatenate(self.visits)[places]
        return self.first[owners] + rng.integers(self.counts[owners])

    def by_person(self) -> Iterator[tuple[str, slice]]:
        for index, person in enumerate(self.people):
            yield person, slice(self.first[index], self.first[index + 1])


def _usable_starts(usable: np.ndarray, width: int) -> np.ndarray:
    before = np.append(0, usable.cumsum())
    width = min(width, len(usable))
    return np.flatnonzero(before[width:] > before[:-width])
