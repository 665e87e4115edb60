"""Codings from a study or from a file of any format, as recordings that can be compared and summarised."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from dyadscope.behaviour import activitynet
from dyadscope.behaviour.events import Coding, Events
from dyadscope.behaviour.lab import sheet
from dyadscope.behaviour.lab.codemap import CodeMap
from dyadscope.behaviour.lab.proposal import stated_or_proposed
from dyadscope.behaviour.lab.reading import LabStudy
from dyadscope.behaviour.lab.translation import Placement, Translator, coded_block
from dyadscope.behaviour.loading import checked, study_settings, with_sound_events
from dyadscope.behaviour.study import Recording
from dyadscope.codes.observations import Observation
from dyadscope.codes.reading import read_codes
from dyadscope.errors import Problems, require
from dyadscope.settings import Settings
from dyadscope.tables import ColumnMap, read_table
from dyadscope.text import read_yaml
from dyadscope.video.probe import probe


@dataclass(frozen=True)
class Codings:
    """A recording whose file does not state its length has a `coding.duration` of None."""

    recordings: dict[str, Recording]
    complete: bool = False  # a recording that is absent was searched, and nothing was found in it
    ranked: bool = False  # known to be ranked detections
    simulated: bool = False
    mapped: tuple[str, ...] = ()  # the code map's behaviours, which need not all occur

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
    problems: Problems = field(default_factory=Problems)
    code_map: CodeMap | None = None

    def read(self, *paths: Path) -> list[Codings]:
        """Coding files after the first source take their recordings' names, lengths and offsets from it."""
        settings = Settings.parse(
            str(self.map_path or "a code map (--map)"), self.map_path and read_yaml(self.map_path)
        )
        loose = [path for path in paths if not path.is_dir() and path.suffix.lower() != ".json"]
        whole = {
            path: self._study(path) if path.is_dir() else _json(path) for path in paths if path not in loose
        }
        columns = self.columns if self.columns != ColumnMap() else ColumnMap.of_settings(settings)
        files = {path: read_codes(path, columns) for path in loose}
        if self.code_map is None or self.map_path:
            observations = [observation for file in files.values() for observation in file]
            self.code_map = stated_or_proposed(settings, observations, self.problems)
        translator = Translator(self.code_map, self.problems)
        results: list[Codings] = []
        for path in paths:
            known = results[0].recordings if results else {}
            results.append(whole[path] if path in whole else self._file(path, files[path], known, translator))
        translator.report_unmapped()
        self.problems.raise_errors()
        return results

    def _study(self, root: Path) -> Codings:
        settings = study_settings(root, self.problems)
        if not (root / sheet.NAME).exists():
            codings = _json(root / "annotations.json", root / "annotations_coder2.json")
            recordings = dict(codings.recordings)
            for name, item in codings.recordings.items():
                with self.problems.collect(f"{root}, recording {name}"):
                    recordings[name] = (
                        with_sound_events(item, self.problems) if item.coding.duration else item
                    )
            return replace(codings, recordings=recordings, simulated=settings.flag("simulated"))
        lab = LabStudy(root, settings, self.problems, codes_only=True)
        self.code_map = self.code_map or lab.code_map
        study = lab.read()
        study = replace(study, recordings=tuple(replace(item, features=None) for item in study.recordings))
        study = checked(study, settings, self.problems)
        return Codings(
            {item.name: item for item in study.recordings},
            simulated=study.simulated,
            mapped=tuple(lab.code_map.behaviours),
        )

    def _file(
        self, path: Path, observations: list[Observation], known: dict[str, Recording], translator: Translator
    ) -> Codings:
        recordings = {}
        for observation in observations:
            name = _name(path, observation, known, alone=len(observations) == 1)
            require(
                name not in recordings, f"{path} codes {name} twice. Keep one observation of it in the file."
            )
            if known and name not in known:
                self.problems.notices.append(
                    f"Left out, as the first coding has no {name!r}: {observation.place}."
                )
                continue
            with self.problems.collect():
                placement = self._placement(path, observation, known.get(name))
                coding = translator.coding(observation, placement)
                recordings[name] = Recording(name, name, _length(coding), coding, offset=placement.offset)
        is_table = (
            all(one.by_model and not one.media for one in observations) and path.suffix.lower() == ".csv"
        )
        if is_table and (searched := _searched(path)):
            empty = Coding(Events.of())
            recordings = {name: Recording(name, name, 0.0, empty) for name in searched} | recordings
            is_table = False
        return Codings(recordings, complete=is_table, mapped=tuple(translator.code_map.behaviours))

    def _placement(self, path: Path, observation: Observation, known: Recording | None) -> Placement:
        video = known.video.stem if known and known.video else ""
        media = observation.linked(video) or next(iter(observation.media), None)
        offset = media.offset if media else known.offset if known else 0.0
        duration = known.coding.duration if known else None
        joined = bool(media and media.joined and media.stem == video)
        if duration is None and media:
            lengths = [
                one.duration for one in observation.media if one is media or (one.joined and media.joined)
            ]
            beside = [file for file in (path.parent / media.path, path.parent / media.name) if file.is_file()]
            duration = (
                sum(filter(None, lengths)) if all(lengths) else probe(beside[0]).duration if beside else None
            )
        window = self.window
        # With no length known, the recording may go on long after the last code.
        if not (window or observation.window or joined) and (
            window := coded_block(observation, offset, offset + (duration or 1e7))
        ):
            self.problems.notices.append(
                f"{observation.place} is taken as coded only from {window[0]:g} to {window[1]:g} s, "
                "which its codes "
                "fill without a break. Give --window to choose other times."
            )
        if self.window and not duration:
            duration = self.window[1] - offset
        return Placement(duration, offset, window, joined)


def _json(path: Path, second_path: Path | None = None) -> Codings:
    second = activitynet.read_second_coder(second_path) if second_path and second_path.exists() else {}
    recordings = {}
    entries = activitynet.read_entries_and_codings(path)
    for name, (entry, coding) in entries.items():
        subset = str(entry.get("subset") or "") or None
        recordings[name] = Recording(
            name,
            str(entry.get("subject") or name),
            _length(coding),
            coding if "annotations" in entry else replace(coding, ignore=np.array([[0, _length(coding)]])),
            second.get(name),
            subset,
            str(entry.get("family") or "") or None,
        )
    if any(entry.get("ranked_here") for entry, _ in entries.values()):
        return Codings(recordings, ranked=True)
    scored = any((item.coding.events.scores != 1).any() for item in recordings.values())
    return Codings(
        recordings, complete=scored or not any(item.coding.duration for item in recordings.values())
    )


def _searched(path: Path) -> list[str]:
    """A table of bouts has no row for an empty recording, but the file that we wrote beside it does."""
    summary, ranking = path.with_suffix(".summary.csv"), path.with_suffix(".json")
    if summary.is_file():
        return read_table(summary, ["recording"]).texts("recording")
    entries = activitynet.read_entries(ranking) if ranking.is_file() and path.stem == "predictions" else {}
    return [name for name, entry in entries.items() if entry.get("ranked_here")]


def _length(coding: Coding) -> float:
    return coding.duration or float(coding.events.widened().spans.max(initial=0))


def _name(path: Path, observation: Observation, known: dict[str, Recording], alone: bool) -> str:
    """Its own name, or that of the known recording that its video or its file is named after."""
    names = [observation.name, *(media.stem for media in observation.media)]
    if not observation.name:
        names += [path.stem, observation.title]
    if name := next((name for name in names if name in known), None):
        return name
    return next(iter(known)) if alone and len(known) == 1 else observation.name or path.stem
