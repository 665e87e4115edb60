"""A gaze study's descriptive measures, for each participant."""

import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dyadscope.gaze.evaluation import quality
from dyadscope.gaze.evaluation.statistics import approximate_entropy, transition_counts
from dyadscope.gaze.preprocessing.regions import REGIONS
from dyadscope.gaze.preprocessing.sequence import RATE_HZ
from dyadscope.gaze.study import GazeStudy
from dyadscope.io.tables import csv_text
from dyadscope.metrics.rates import defined_mean, ratio

Rows = Iterable[Sequence[object]]

TABLES = ("quality", "looks", "regions", "transitions", "entropy")
LONGEST_WINDOW = 12  # steps, for the entropy
_OFF_FACE = ("outside", "outside face", "non-face", "0")


@dataclass(frozen=True, eq=False)
class Description:
    study: GazeStudy

    @cached_property
    def groups(self) -> dict[str, list[str]]:
        """Each group's participants, the controls first."""
        groups: dict[str, list[str]] = {case.control: [] for case in self.study.cases}
        for person in sorted(self.study.participants.values(), key=lambda person: person.group):
            groups.setdefault(person.group, []).append(person.name)
        return groups

    @cached_property
    def regions(self) -> list[str]:
        """The study's region names, or none unless everyone has regions."""
        sequences = self.study.sequences.values()
        if any(sequence.regions is None for sequence in sequences):
            return []
        names = {name for sequence in sequences for name in sequence.region_names}
        return [name for name in REGIONS if name in names] + sorted(names - set(REGIONS))

    @property
    def off_face(self) -> int | None:
        """The region that means a look away from the face, if the study's names show one."""
        return next((self.regions.index(name) for name in _OFF_FACE if name in self.regions), None)

    @cached_property
    def looks(self) -> dict[str, np.ndarray]:
        return {name: one.regions_among(self.regions) for name, one in self.study.sequences.items()}

    @cached_property
    def steps_in(self) -> dict[str, np.ndarray]:
        return {
            name: np.bincount(own[own >= 0], minlength=len(self.regions)) for name, own in self.looks.items()
        }

    @cached_property
    def transitions(self) -> dict[str, np.ndarray]:
        return {name: transition_counts(own, len(self.regions)) for name, own in self.looks.items()}

    @cached_property
    def entropy(self) -> dict[str, np.ndarray]:
        return {name: approximate_entropy(own, LONGEST_WINDOW) for name, own in self.looks.items()}

    def mean_over_people(self, names: Sequence[str], values: np.ndarray) -> np.ndarray:
        """The mean of a row for each recording, in which a child with several counts once."""
        subjects = np.array([self.study.participants[name].subject for name in names])
        return defined_mean(
            np.array([defined_mean(values[subjects == one], 0) for one in np.unique(subjects)]), 0
        )

    def tables(self) -> dict[str, bytes]:
        """Tidy CSV by the table's name: each row starts with the participant and their group."""
        tables: dict[str, tuple[Sequence[str], Callable[[str], Rows]]]
        tables = {"quality": (quality.COLUMNS, self._quality_rows)}
        contents = {}
        if self.regions:
            contents["looks"] = self._looks_table()
            tables |= {
                "regions": (("region", "seconds", "share"), self._region_rows),
                "transitions": (("from", "to", "count"), self._transition_rows),
                "entropy": (("window_steps", "approximate_entropy"), self._entropy_rows),
            }
        for table, (columns, rows_of) in tables.items():
            rows = (
                (one.name, one.group, *row)
                for one in self.study.participants.values()
                for row in rows_of(one.name)
            )
            contents[table] = csv_text(["participant", "group", *columns], rows).encode()
        return contents

    def _quality_rows(self, name: str) -> Rows:
        return [quality.quality(self.study.participants[name].sequence)]

    def _looks_table(self) -> bytes:
        """Millions of rows with few distinct cells, so each of those is made into CSV once."""
        cells = [*((region, "") for region in self.regions), ("", "no face"), ("", "lost")]
        ends = [csv_text(["", *pair], []) for pair in cells]  # NO_FACE and LOST count from the end
        file = io.BytesIO()
        file.write(csv_text(["participant", "group", "time_s", "region", "missing"], []).encode())
        for name, person in self.study.participants.items():
            start = csv_text([name, person.group, ""], []).removesuffix("\n")
            steps = enumerate(self.looks[name].tolist(), person.sequence.first_step)
            file.write("".join(f"{start}{step / RATE_HZ}{ends[look]}" for step, look in steps).encode())
        return file.getvalue()

    def _region_rows(self, name: str) -> Rows:
        steps = self.steps_in[name]
        return zip(self.regions, steps / RATE_HZ, ratio(steps, steps.sum()), strict=True)

    def _transition_rows(self, name: str) -> Rows:
        return [
            (self.regions[a], self.regions[b], count)
            for (a, b), count in np.ndenumerate(self.transitions[name])
        ]

    def _entropy_rows(self, name: str) -> Rows:
        return enumerate(self.entropy[name].tolist(), 1)
