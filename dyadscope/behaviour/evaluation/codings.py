"""Codings from a study or from a file of any format, as recordings that can be compared and summarised."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from dyadscope import people
from dyadscope.behaviour import loading
from dyadscope.behaviour.layouts import activitynet, annotated
from dyadscope.behaviour.layouts.fields import require_length
from dyadscope.behaviour.layouts.lab import loading as lab
from dyadscope.behaviour.layouts.lab.codemap import CodeMap
from dyadscope.behaviour.layouts.lab.proposed_map import stated_or_proposed
from dyadscope.behaviour.layouts.lab.translation import Placement, Translator
from dyadscope.behaviour.layouts.lab.watched import certain_block, spans_of
from dyadscope.behaviour.study import Needs, Recording
from dyadscope.codes.observations import Observation
from dyadscope.codes.reading import read_codes
from dyadscope.errors import Problems, require
from dyadscope.events import CodedBy, Events
from dyadscope.io.folders import Finder
from dyadscope.io.garbage_collection import collector_paused
from dyadscope.io.spelling import composed, respelt
from dyadscope.io.study_settings import Settings
from dyadscope.io.tables import ColumnMap
from dyadscope.media.probe import MEDIA_SUFFIXES, probe_media


@dataclass(frozen=True)
class Codings:
    """The coded recordings of one file or study.

    A recording whose file does not state its length has a `coding.duration` of None.
    """

    recordings: dict[str, Recording]
    complete: bool = False  # a recording that is absent was searched, and nothing was found in it
    ranked: bool = False  # known to be ranked detections
    simulated: bool = False
    mapped: tuple[str, ...] = ()  # the code map's behaviours, which need not all occur
    in_training: frozenset[str] = frozenset()  # recordings of people whom the model was trained on
    unplaced: frozenset[str] = frozenset()  # recordings whose offset is not known, left on the coder's clock

    @property
    def behaviours(self) -> list[str]:
        found = (label for item in self.recordings.values() for label in item.coding.events.labels.tolist())
        return sorted({*self.mapped, *found})

    @property
    def points(self) -> set[str]:
        events = Events.join(item.coding.events for item in self.recordings.values())
        return set(events.labels[events.is_point].tolist()) - set(events.labels[~events.is_point].tolist())


@dataclass
class CodingReader:
    """Reads several sources under one code map: that of `map_path`, of a lab's study, or a proposed one."""

    map_path: Path | None = None
    columns: ColumnMap = field(default_factory=ColumnMap)
    window: tuple[float, float] | None = None  # what was coded in loose files, on the coder's clock
    model_codings: bool = True  # whether a study's uncorrected pre-codes count as codings
    needs_second: bool = True  # whether a doubt about a study's second coder is an error
    problems: Problems = field(default_factory=Problems)
    code_map: CodeMap | None = None
    watched: bool = False  # whether a loose file that states no window covers all of its recording

    def __post_init__(self) -> None:
        self.window = self.window and (self.window[0], self.window[1])
        require(
            not self.window or 0 < self.window[1] - self.window[0] < 1e7, "--window must end after it starts."
        )

    @collector_paused()
    def read(self, *paths: Path) -> list[Codings]:
        """Read each source's codings.

        Coding files after the first source take their recordings' names, lengths and offsets from it.
        """
        settings = Settings.read(self.map_path) if self.map_path else Settings("a code map (--map)", {})
        settings.allow({*loading.KEYS, *lab.KEYS})
        loose = [path for path in paths if not path.is_dir() and path.suffix.lower() != ".json"]
        whole = {
            path: self._study(path) if path.is_dir() else self._json(path)
            for path in paths
            if path not in loose
        }
        columns = self.columns or ColumnMap.of_settings(settings)
        files = {path: read_codes(path, columns) for path in loose}
        if self.code_map is None or self.map_path:
            observations = [observation for file in files.values() for observation in file]
            self.code_map = stated_or_proposed(settings, observations, self.problems)
        translator = Translator(self.code_map, self.problems)
        results: list[Codings] = []
        for path in paths:
            known = results[0].recordings if results else {}
            if path in whole:
                results.append(whole[path])
            else:
                observations = _one_coder(path, files[path]) if len(paths) > 1 else files[path]
                results.append(self._file(path, observations, known, translator))
        results[1:] = [_on_clock_of(results[0], other) for other in results[1:]]
        translator.report_unmapped()
        self.problems.raise_errors()
        for path, codings in zip(paths[1:], results[1:], strict=True):
            _check_against(path, codings.recordings, results[0].recordings, self.problems)
        recordings = [item for codings in results for item in codings.recordings.values()]
        loading.check_labels(" and ".join(map(str, paths)), recordings, self.problems)
        self.problems.raise_errors()
        return results

    def _study(self, root: Path) -> Codings:
        settings = loading.study_settings(root, self.problems)
        mapped: tuple[str, ...] = ()
        if loading.is_lab_study(root):
            reader = lab.LabStudy(root, settings, self.problems, Needs.CODES)
            self.code_map = self.code_map or reader.code_map
            study, mapped = reader.read(self.needs_second), tuple(reader.code_map.behaviours)
        else:
            study = annotated.read_study(root, settings, self.problems, Needs.CODES)
        require(study.recordings or self.problems.errors, f"{root} lists no recordings. Add some.")
        study = loading.checked(study, settings, self.problems, Needs.CODES)
        if not self.model_codings:
            study = loading.without_model_codings(study, self.problems)
        return Codings(
            {item.name: item for item in study.recordings}, simulated=study.simulated, mapped=mapped
        )

    def _json(self, path: Path) -> Codings:
        document = activitynet.read_document(path, self.problems)
        if document.is_ours:
            return Codings(document.recordings, ranked=True, in_training=document.in_training)
        recordings = list(document.recordings.values())
        people.check_names(path, recordings, self.problems)
        scored = any((item.coding.events.scores != 1).any() for item in recordings)
        return Codings(
            _as_detections(document.recordings) if scored else document.recordings,
            complete=scored or not any(item.coding.duration for item in recordings),
        )

    def _file(
        self, path: Path, observations: list[Observation], known: dict[str, Recording], translator: Translator
    ) -> Codings:
        recordings, in_training, unplaced = {}, set(), set()
        several_coders = len({observation.coder for observation in observations}) > 1
        alone = len({observation.name for observation in observations}) == 1
        for observation in observations:
            name = _name(path, observation, known, alone)
            subject = observation.subject or name
            name += f" ({observation.coder})" if several_coders and not known else ""
            require(
                name not in recordings, f"{path} codes {name} twice. Keep one observation of it in the file."
            )
            if known and name not in known and not respelt([name], known):
                self.problems.notices.append(
                    f"Left out, as the first coding has no {name!r}: {observation.place}."
                )
                continue
            with self.problems.collect():
                placement = self._placement(path, observation, known.get(name))
                coding = translator.coding(observation, placement)
                recordings[name] = Recording(name, subject, coding.length, coding, offset=placement.offset)
                in_training |= {name} if observation.in_training else set()
                unplaced |= set() if observation.media or observation.offset is not None else {name}
                with self.problems.collect(observation.place):
                    require_length(coding.length)
        if known and any(one.by_model and not one.stamp for one in observations):
            self.problems.notices.append(
                f"{path} does not say whom its model was trained on. Score only people that it has not seen. "
                "For a .csv, keep the summary that `predict` wrote beside it."
            )
        if any(one.reviewed for one in observations):
            self.problems.notices.append(
                f"{path} holds a model's codes, of which a person checked a part: no independent coding."
            )
        # A table of detections has no row for a recording in which nothing was found, unless the
        # summary that `predict` wrote beside it lists them all.
        is_table = path.suffix.lower() == ".csv" and all(
            not one.media and (one.by_model or any(code.score != 1 for code in one.codes))
            for one in observations
        )
        return Codings(
            _as_detections(recordings) if is_table else recordings,
            complete=is_table and not any(one.listed for one in observations),
            mapped=tuple(translator.code_map.behaviours),
            in_training=frozenset(in_training),
            unplaced=frozenset(unplaced),
        )

    def _placement(self, path: Path, observation: Observation, known: Recording | None) -> Placement:
        main = known.main.path if known and known.main else None
        media = observation.linked(main) or next(iter(observation.media), None)
        offset = media.offset if media else observation.offset
        if offset is None:
            offset = known.offset if known else 0.0
        if math.isnan(offset):  # as for a further player in a BORIS export
            require(known, f"{observation.place} does not say where its video starts. List it in a study.")
            offset = known.offset if known else offset
        duration = known.coding.duration if known else None
        joined = bool(media and media.joined and main and media.likeness(main))
        if duration is None and media:
            lengths = [
                one.duration for one in observation.media if one is media or (one.joined and media.joined)
            ]
            files = Finder(path.parent)
            if all(lengths):
                duration = sum(filter(None, lengths))
            elif beside := files.file(media.path) or files.file(media.name):
                duration = probe_media(beside).duration
        window = self.window or ((offset, offset + (duration or 1e7)) if self.watched else None)
        # With no length known, the recording may go on long after the last code.
        if not (window or observation.window or joined or observation.by_model) and (
            window := certain_block(spans_of(observation), offset, offset + (duration or 1e7))
        ):
            self.problems.notices.append(
                f"{observation.place} is taken as coded only from {window[0]:g} to {window[1]:g} s, "
                "which its codes fill without a break. Give --window to choose other times."
            )
        if self.window and not duration:
            duration = self.window[1] - offset
        return Placement(duration, offset, window, joined, ranked=True)


def _check_against(
    path: Path, other: dict[str, Recording], first: dict[str, Recording], problems: Problems
) -> None:
    """Mistakes that would otherwise pass as a coding that found nothing right."""
    for name, known in respelt(other, first).items():
        problems.errors.append(
            f"{path}: the recording {name!r} is {known!r} in the first coding. Use one spelling."
        )
    starts = [
        item.coding.events.spans[:, 0] > duration
        for name, item in other.items()
        if name in first and (duration := first[name].coding.duration)
    ]
    late, count = sum(int(one.sum()) for one in starts), sum(map(len, starts))
    if late > count / 2:
        problems.errors.append(
            f"{path}: {late} of {count} events start after their recording has ended. Give times in seconds."
        )


def _as_detections(recordings: dict[str, Recording]) -> dict[str, Recording]:
    """Mark the scored events of another tool as a model's."""
    return {
        name: item if item.precoded else replace(item, coding=replace(item.coding, coded_by=CodedBy.MODEL))
        for name, item in recordings.items()
    }


def _one_coder(path: Path, observations: list[Observation]) -> list[Observation]:
    """Refuse a side of a comparison in which several people coded one recording."""
    for name, count in Counter(one.name for one in observations).most_common(1):
        coders = [one.coder for one in observations if one.name == name]
        require(
            count == 1 or not any(coders),
            f"{path} holds the codes of {' and '.join(map(repr, coders))} for one recording. "
            "Give each coder a row in a study, or a file of their own.",
        )
    return [replace(one, coder="") for one in observations]


def _on_clock_of(first: Codings, other: Codings) -> Codings:
    """Put pre-codes back on the coder's clock where the first coding, with no known offset, is on it."""
    moved = {
        name: replace(item, coding=item.coding.later(item.offset), duration=item.duration + item.offset)
        for name, item in other.recordings.items()
        if name in first.unplaced and name not in other.unplaced and item.precoded and item.offset
    }
    return replace(other, recordings=other.recordings | moved)


def _name(path: Path, observation: Observation, known: dict[str, Recording], alone: bool) -> str:
    """Its own name, or that of the known recording that its video or its file is named after."""
    typed = Path(observation.name)
    own = (
        observation.name.removesuffix(typed.suffix)
        if typed.suffix.lower() in MEDIA_SUFFIXES
        else observation.name
    )
    names = [observation.name, own, *(media.stem for media in observation.media)]
    if not observation.name:
        names += [composed(path.stem), observation.title]
    if name := next((name for name in names if name in known), None):
        return name
    return next(iter(known)) if alone and len(known) == 1 else own or composed(path.stem)
