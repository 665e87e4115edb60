"""Loading a lab's study: each row's video, its coders' observations, and their meaning under the code map."""

import math
import os
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from pathlib import Path

from dyadscope.behaviour.layouts.fields import (
    features_of,
    is_among,
    open_features,
    require_length,
    require_plain_name,
    stated_grid,
)
from dyadscope.behaviour.layouts.lab import codemap, sheet
from dyadscope.behaviour.layouts.lab.codemap import CodeMap
from dyadscope.behaviour.layouts.lab.links import link_through_another, main_link
from dyadscope.behaviour.layouts.lab.observation_lookup import CodingFile, names_of, nearest
from dyadscope.behaviour.layouts.lab.passes import (
    Pass,
    RecordingPasses,
    by_coding,
    share_a_pass,
    with_codings,
)
from dyadscope.behaviour.layouts.lab.proposed_map import stated_or_proposed
from dyadscope.behaviour.layouts.lab.sheet import Row, read_sheet
from dyadscope.behaviour.layouts.lab.translation import Placement, Translator
from dyadscope.behaviour.layouts.sources import Stated
from dyadscope.behaviour.study import BehaviourStudy, Needs, Recording
from dyadscope.codes.observations import Observation
from dyadscope.codes.reading import read_codes
from dyadscope.errors import InputError, Problems, require
from dyadscope.events import OVERRUN_S, CodedBy, Coding, Events
from dyadscope.features.stored import Features
from dyadscope.io.folders import Finder, visible
from dyadscope.io.study_settings import Settings
from dyadscope.io.tables import ColumnMap
from dyadscope.media.source import Source, main_name, probe_source
from dyadscope.spans import as_spans
from dyadscope.splits import parse_role

KEYS = (*codemap.KEYS, "columns", "unit", "offset")
_SHARED = ("subject", "video", "family", "split", "crop", "face")  # by all rows of a recording


class LabStudy:
    def __init__(
        self,
        root: Path,
        settings: Settings,
        problems: Problems,
        needs: Needs,
        only: Collection[Path] | None = None,
    ) -> None:
        """With `only`, just the recordings of which a file resolves to one of those paths."""
        self.root, self.settings, self.problems, self.needs = root, settings, problems, needs
        self.files = Finder(root)
        self._names_in = cache(lambda folder: [path.name for path in visible(folder)])
        self.sheet, self.columns = read_sheet(self.files.find(sheet.NAME), problems)
        self._names = {name for rows in self.sheet.values() for name in names_of(rows[0])}
        if only is not None:
            self.sheet = {
                name: rows for name, rows in self.sheet.items() if is_among(self._files(rows[0]), only)
            }
        self._coding_files: dict[Path, CodingFile | InputError] = {}
        self.observations: dict[str, Observation] = {}
        self.code_map = CodeMap(settings.place, {})
        firsts = {name: rows[0] for name, rows in self.sheet.items()}
        if Needs.CODES in needs:
            self.observations = self._find_observations()
            self.code_map = stated_or_proposed(settings, self.observations.values(), problems)
        elif Needs.OFFSETS in needs:
            self.sheet = {name: [replace(row, subject=row.subject or name)] for name, row in firsts.items()}
            self.observations = self._find_offsets()
        else:
            self.sheet = {
                name: [replace(row, subject=name, codes="", family="", split="")]
                for name, row in firsts.items()
            }
        self.translator = Translator(self.code_map, problems)

    def read(self, needs_second: bool = True) -> BehaviourStudy:
        """Read the study. Unless `needs_second`, a second coding that may cover only a part is left out."""
        items = []
        for name, rows in self.sheet.items():
            with self.problems.collect(f"{rows[0].place}, recording {name}"):
                items.append(self._recording(name, rows))
        if Needs.CODES not in self.needs:
            return BehaviourStudy(self.root, tuple(item.recording for item in items))
        self.translator.report_unmapped()
        if self.observations and len(items) == len(self.sheet):
            self.translator.report_unmatched()
        recordings = with_codings(items, self.code_map.behaviours, needs_second, self.problems)
        if count := sum(item.coding.coded_by is CodedBy.CORRECTED for item in recordings):
            self.problems.notices.append(
                f"Codings that a person made from a model's pre-codes: {count}. Coders tend to accept what "
                "they are shown, so a model is tested on these only if their split says so, or nothing "
                "else is coded."
            )
        return BehaviourStudy(self.root, recordings, self.code_map.points)

    def _files(self, row: Row) -> list[Path | None]:
        return [features_of(self.files, row.recording), *self.columns.files_of(row.recording, row.sources)]

    def _coding_file(self, path: Path) -> CodingFile | InputError:
        """Read a coding file once, however many rows name it."""
        if path not in self._coding_files:
            try:
                observations = read_codes(path, ColumnMap.of_settings(self.settings))
                self._coding_files[path] = CodingFile(observations, self._names)
            except InputError as error:
                self._coding_files[path] = error
        return self._coding_files[path]

    def _find_observations(self) -> dict[str, Observation]:
        """Each row's observation, by the row's place."""
        found, first_use, reported = {}, dict[int, Row](), set[Path]()
        for name, rows in self.sheet.items():
            for row in (row for row in rows if row.codes):
                with self.problems.collect(f"{row.place}, recording {name}"):
                    file = self._coding_file(path := self._existing(self.files.find(row.codes)))
                    if isinstance(file, InputError):
                        if path in reported:
                            continue
                        reported.add(path)
                        raise file
                    row = replace(row, subject=rows[0].subject, sources=rows[0].sources)  # may be blank here
                    found[row.place] = observation = file.choose(row)
                    first = first_use.setdefault(id(observation), row)
                    if first.recording == name:
                        continue
                    also = f"{observation.place} also codes {first.recording}"
                    require(
                        first.subject == row.subject,
                        f"{also}, of another subject. Name the right file and observation.",
                    )
                    require(
                        not (
                            file.is_by_subject_alone(row, observation)
                            or file.is_by_subject_alone(first, observation)
                        ),
                        f"{also}. Add a column `recording` to it, or name the `observation` in both rows.",
                    )
        for file in self._coding_files.values():
            self.problems.errors += file.spelling_errors(first_use) if isinstance(file, CodingFile) else []
        return found

    def _find_offsets(self) -> dict[str, Observation]:
        """Read observations for their offsets alone. One that fails is an error if no offset is stated."""
        found = {}
        for name, (row,) in self.sheet.items():
            try:
                if row.codes:
                    file = self._coding_file(self._existing(self.files.find(row.codes)))
                    if isinstance(file, InputError):
                        raise InputError(str(file))
                    found[row.place] = file.choose(row)
            except InputError as error:
                if row.times.get("offset", self.settings.number("offset")) is None:
                    self.problems.errors.append(
                        f"{row.place}, recording {name}: its offset is not known, as its codes cannot be "
                        f"read. Give the row an offset (0 for none), or fix this: {error}"
                    )
        return found

    def _existing(self, path: Path) -> Path:
        if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
            return path
        hint = nearest(path.name, self._names_in(path.parent))
        raise InputError(f"{path} is missing. {hint or 'Check the path.'}")

    def _recording(self, name: str, rows: list[Row]) -> RecordingPasses:
        require_plain_name(name)
        first, codings = rows[0], by_coding(rows)
        self._check_rows(rows)
        require(first.subject, "it has no subject. Name the child, so that splits keep children apart.")
        stated = self._sources(name, first)
        sources, features, duration = self._inputs(name, first, stated)
        steps = None if sources else features
        placements = {row.place: self._placement(row, first, stated, steps, duration) for row in rows}
        recording = Recording(
            name=name,
            subject=first.subject,
            duration=duration,
            coding=Coding(Events.of(), as_spans([0, duration]), duration),
            subset=parse_role(first.split),
            family=first.family or None,
            covariates=first.covariates,
            features=features,
            sources=sources,
            offset=placements[first.place].offset,
        )
        coded = self.observations if Needs.CODES in self.needs else {}
        main, second = (
            [self._pass(row, placements[row.place]) for row in own if row.place in coded] for own in codings
        )
        return RecordingPasses(recording, main, second)

    def _check_rows(self, rows: list[Row]) -> None:
        for at, row in enumerate(rows[1:], 1):
            for column in _SHARED:
                same = getattr(row, column) in ("", getattr(rows[0], column))
                require(same, f"its {column} is different in {row.place}. Make them agree.")
            for source, stated in row.sources.items():
                first = rows[0].sources.get(source, Stated())
                same = all(own in ("", None, other) for own, other in zip(stated, first, strict=True))
                require(same, f"its {source} is different in {row.place}. Make them agree.")
            observation = self.observations.get(row.place)
            for other in rows[:at]:
                require(
                    observation is None
                    or observation is not self.observations.get(other.place)
                    or not share_a_pass(row, other)
                    or any(one.coder in self.code_map.coders for one in (row, other)),
                    "both coders have the same codes. Name each one's own file or observation, or say under "
                    "`coders` in study.yaml which columns are the second coder's.",
                )

    def _sources(self, name: str, row: Row) -> dict[str, Source]:
        try:
            return self.columns.sources(name, row.sources)
        except InputError:
            if Needs.INPUTS in self.needs:
                raise
            return {}

    def _inputs(
        self, name: str, row: Row, stated: dict[str, Source]
    ) -> tuple[dict[str, Source], Features | None, float]:
        """The sources that are there, the features and the duration."""
        features, codes_only = None, Needs.INPUTS not in self.needs
        if not (codes_only and "duration" in row.times) and (stored := features_of(self.files, name)):
            features = open_features(stored, stated_grid(self.settings), "in study.yaml")
        require(
            stated or features or codes_only,
            f"it has no video. Name one, or a sound file under `audio`, or add features/{name}.npy.",
        )
        sources, main = {}, main_name(stated)
        for key, source in stated.items():
            try:
                self._existing(source.path)
                sources[key] = source
            except InputError as error:
                if not (features or codes_only):
                    raise
                if not codes_only:
                    self.problems.notices.append(
                        f"{row.place}: {error} The features of {name} are used without it."
                    )
        sources = sources if main in sources else {}

        duration = row.times.get("duration")
        if duration is None and sources:
            duration = probe_source(main, sources[main].path).duration
        if duration is None and features:
            duration = features.grid.duration(features.steps)
        observation = self.observations.get(row.place)
        if duration is None and observation and (media := main_link(observation, name, stated)):
            duration = media.duration
        if duration is None or duration <= 0:
            raise InputError("its length is not known. Name its video, or give its duration in seconds.")
        require_length(duration)
        return sources, features, duration

    def _placement(
        self, row: Row, first: Row, sources: dict[str, Source], features: Features | None, duration: float
    ) -> Placement:
        """Take a row's offset and coded window from the row, its coding file or study.yaml.

        `features` are those that stand in for a missing video.
        """
        observation = self.observations.get(row.place)
        media = main_link(observation, first.recording, sources) if observation else None
        offset = row.times.get("offset", self.settings.number("offset"))
        seen = None
        if observation and not media and offset is None:
            media, seen = link_through_another(observation, first.recording, sources, duration, self.root)
        coded_s = (media and media.duration) or duration  # the video's length, as its coding file gives it
        fits_steps = features and features.grid.fits(features.steps, coded_s)
        is_cut = not (abs(coded_s - duration) <= OVERRUN_S or fits_steps)
        if media and is_cut and "offset" not in row.times:
            raise InputError(
                f"its coding file says that {media.name} lasts {coded_s:g} s, and the video lasts "
                f"{duration:g} s. Name the video that was coded or, if this one was cut from it, give the "
                "row an offset: the time on the coder's clock at which it starts."
            )
        linked = [media] if media else observation.media if observation else []
        by_model = observation and observation.by_model
        if by_model and media and not is_cut and not math.isnan(media.offset):
            offset = media.offset  # pre-codes say which clock they were written on
        elif observation and observation.offset is not None:
            offset = observation.offset
        elif by_model and offset and "offset" not in row.times:
            raise InputError(
                "its pre-codes link no video, so their clock is not known. Give this row an offset: "
                f"{offset:g} if predict was given the study, and 0 if it was given the file alone."
            )
        elif offset is None:
            offset = linked[0].offset if linked else first.times.get("offset", 0.0)
            require(
                all(one.offset == offset for one in linked),  # NaN equals nothing
                "its coding file links several videos, and does not say where this one starts. "
                "Give the row an offset: the time on the coder's clock at which it does.",
            )

        window = seen
        if row.times.keys() & {"coded_start", "coded_end"}:
            start, end = row.times.get("coded_start", offset), row.times.get("coded_end", offset + duration)
            window = start, end
            require(start < end, f"its coded window, {start:g}–{end:g} s, is empty or reversed. Correct it.")
        elif is_cut and media and coded_s < duration and not math.isnan(media.offset):
            window = media.offset, media.offset + coded_s  # the coder saw no more
        joined = any(one.joined for one in linked)
        return Placement(duration, offset, window, joined, row.coder, subject=first.subject)

    def _pass(self, row: Row, placement: Placement) -> Pass:
        observation = self.observations[row.place]
        if row.is_checked:
            observation = replace(observation, corrected=True)
        translation = self.translator.translate(observation, placement)
        events = translation.coding.events
        if not len(events):
            self.problems.notices.append(
                f"{row.place}: {observation.place} has no event of any behaviour in coded time, and is taken "
                "to mean that none occurred. If it is not coded yet, leave its `codes` cell empty."
            )
        coding = replace(translation.coding, events=Events.of(events.labels, events.spans))
        return Pass(row, observation, placement.offset, replace(translation, coding=coding))
