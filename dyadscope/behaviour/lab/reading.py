"""Loading a lab's study: each row's video, its coders' observations, and their meaning under the code map."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from pathlib import Path

from dyadscope.behaviour.events import Coding, Events
from dyadscope.behaviour.fields import (
    features_of,
    open_features,
    parse_crop,
    require_length,
    require_plain_name,
    stated_grid,
    video_of,
)
from dyadscope.behaviour.lab import codemap, sheet
from dyadscope.behaviour.lab.codemap import CodeMap
from dyadscope.behaviour.lab.proposal import stated_or_proposed
from dyadscope.behaviour.lab.sheet import Row, read_sheet
from dyadscope.behaviour.lab.translation import Placement, Translator
from dyadscope.behaviour.study import BehaviourStudy, Needs, Recording
from dyadscope.codes.observations import Media, Observation
from dyadscope.codes.reading import read_codes
from dyadscope.errors import InputError, Problems, require, suggest
from dyadscope.features.stored import Features
from dyadscope.folders import Finder, visible
from dyadscope.settings import Settings
from dyadscope.spans import as_spans
from dyadscope.spelling import near_twins
from dyadscope.splits import parse_role
from dyadscope.tables import ColumnMap
from dyadscope.video.probe import probe

KEYS = (*codemap.KEYS, "columns", "unit", "offset")
_MAX_NAMES = 200
_SHARED = ("subject", "video", "family", "split", "crop", "face")  # by all coders of a recording


class LabStudy:
    def __init__(self, root: Path, settings: Settings, problems: Problems, needs: Needs) -> None:
        self.root, self.settings, self.problems, self.needs = root, settings, problems, needs
        self.files = Finder(root)
        self._names_in = cache(lambda folder: [path.name for path in visible(folder)])
        self.sheet = read_sheet(self.files.find(sheet.NAME), problems)
        self.observations: dict[str, Observation] = {}
        self.code_map = CodeMap(settings.place, {})
        if Needs.CODES in needs:
            self.observations = self._find_observations(ColumnMap.of_settings(settings))
            self.code_map = stated_or_proposed(settings, self.observations.values(), problems)
        elif Needs.OFFSETS in needs:
            self.sheet = {name: [rows[0].with_subject()] for name, rows in self.sheet.items()}
            self.observations = self._find_clocks()
        else:
            self.sheet = {name: [rows[0].unlabelled()] for name, rows in self.sheet.items()}
        self.translator = Translator(self.code_map, problems)

    def read(self) -> BehaviourStudy:
        recordings = []
        for name, rows in self.sheet.items():
            with self.problems.collect(f"{rows[0].place}, recording {name}"):
                recordings.append(self._recording(name, rows))
        if Needs.CODES not in self.needs:
            return BehaviourStudy(self.root, tuple(recordings))
        self.translator.report_unmapped()
        if self.observations and len(recordings) == len(self.sheet):
            self.translator.report_unmatched()
        if count := sum(observation.by_model for observation in self.observations.values()):
            self.problems.notices.append(
                f"Codings that began as a model's pre-codes: {count}. "
                "Coders tend to accept what they are shown, so a model is tested on these "
                "only if their split says so, or nothing else is coded."
            )
        return BehaviourStudy(self.root, tuple(recordings), self.code_map.points)

    def _find_observations(self, mapping: ColumnMap) -> dict[str, Observation]:
        """By the place of each row. A file is read once, however many rows name it."""

        @cache
        def index(path: Path) -> _File | None:
            with self.problems.collect(f"{row.place}, recording {name}"):
                files.append(_File(read_codes(path, mapping)))
                return files[-1]
            return None

        files: list[_File] = []
        found, first_use = {}, dict[int, Row]()
        for name, rows in self.sheet.items():
            for row in rows:
                with self.problems.collect(f"{row.place}, recording {name}"):
                    if not row.texts["codes"] or not (file := index(self._existing(row.texts["codes"]))):
                        continue
                    found[row.place] = observation = file.choose(row)
                    first = first_use.setdefault(id(observation), row)
                    require(
                        first.texts["recording"] == name or first.texts["subject"] == row.texts["subject"],
                        f"{observation.place} also codes {first.texts['recording']}, of another subject. "
                        "Name the right file and observation.",
                    )
        for file in files:
            self.problems.errors += file.divided(first_use)
        return found

    def _find_clocks(self) -> dict[str, Observation]:
        """The observations that can be read. Another is an error only if its offset is stated nowhere."""
        index = cache(lambda path: _File(read_codes(path, ColumnMap.of_settings(self.settings))))
        found = {}
        for name, (row,) in self.sheet.items():
            try:
                if row.texts["codes"]:
                    found[row.place] = index(self._existing(row.texts["codes"])).choose(row)
            except InputError as error:
                if row.times.get("offset", self.settings.number("offset")) is None:
                    self.problems.errors.append(
                        f"{row.place}, recording {name}: its offset is not known, as its codes cannot be "
                        f"read. Give the row an offset (0 for none), or mend this: {error}"
                    )
        return found

    def _existing(self, typed: str) -> Path:
        if path := self.files.file(typed):
            return path
        path = self.files.find(typed)
        hint = _nearest(path.name, self._names_in(path.parent))
        raise InputError(f"{path} is missing. {hint or 'Check the path.'}")

    def _recording(self, name: str, rows: list[Row]) -> Recording:
        require_plain_name(name)
        first, *others = rows
        self._check_coders(rows)
        require(
            first.texts["subject"], "it has no subject. Name the child, so that splits keep children apart."
        )
        video, features, duration = self._inputs(name, first)
        placements = [self._placement(row, first, video, duration) for row in rows]
        coding, *second = (
            self._coding(row, placement) for row, placement in zip(rows, placements, strict=True)
        )
        return Recording(
            name=name,
            subject=first.texts["subject"],
            duration=duration,
            coding=coding,
            second_coding=second[0] if others and others[0].texts["codes"] else None,
            subset=parse_role(first.texts["split"]),
            family=first.texts["family"] or None,
            covariates=first.covariates,
            features=features,
            video=video,
            crop=parse_crop(re.findall(r"[^\s,;\[\]()]+", first.texts["crop"]) or None),
            face=first.texts["face"] or None,
            offset=placements[0].offset,
        )

    def _check_coders(self, rows: list[Row]) -> None:
        if len(rows) == 1:
            return
        require(len(rows) == 2, f"it has {len(rows)} rows. Keep one, or two with a second coder.")
        first, second = rows
        coders = [row.texts["coder"] for row in rows]
        require(
            coders[0] != coders[1],
            f"{second.place} has the same name. Rename it, or give each row its coder.",
        )
        for column in _SHARED:
            same = second.texts[column] in ("", first.texts[column])
            require(same, f"its {column} is different in {second.place}. Make them agree.")
        one, other = (self.observations.get(row.place) for row in rows)
        require(
            one is None or one is not other or any(coder in self.code_map.coders for coder in coders),
            "both coders have the same codes. Name each one's own file or observation, or say under `coders` "
            "in study.yaml which columns are the second coder's.",
        )

    def _inputs(self, name: str, row: Row) -> tuple[Path | None, Features | None, float]:
        features, codes_only = None, Needs.INPUTS not in self.needs
        if not (codes_only and "duration" in row.times) and (stored := features_of(self.files, name)):
            features = open_features(stored, stated_grid(self.settings), "in study.yaml")
        try:
            video = self._existing(row.texts["video"]) if row.texts["video"] else video_of(self.files, name)
            require(video or features, f"it has no video. Name one, or add features/{name}.npy.")
        except InputError as error:
            if not (features or codes_only):
                raise
            video = None
            if not codes_only:
                self.problems.notices.append(
                    f"{row.place}: {error} The features of {name} are used without it."
                )

        duration = row.times.get("duration")
        if duration is None and video:
            duration = probe(video).duration
        if duration is None and features:
            duration = features.grid.duration(features.steps)
        if duration is None and (media := self._media(row, Path(row.texts["video"] or name))):
            duration = media.duration
        if duration is None or duration <= 0:
            raise InputError("its length is not known. Name its video, or give its duration in seconds.")
        require_length(duration)
        return video, features, duration

    def _media(self, row: Row, video: Path | None) -> Media | None:
        observation = self.observations.get(row.place)
        return observation.linked(video.stem if video else row.texts["recording"]) if observation else None

    def _placement(self, row: Row, first: Row, video: Path | None, duration: float) -> Placement:
        observation = self.observations.get(row.place)
        media = self._media(row, video or Path(first.texts["video"] or f"{first.texts['recording']}.mp4"))
        offset = row.times.get("offset", self.settings.number("offset"))
        if observation and observation.by_model and media:  # pre-codes say which clock they were written on
            offset = media.offset
        elif observation and observation.by_model and offset and "offset" not in row.times:
            raise InputError(
                "its pre-codes link no video, so their clock is not known. Give this row an offset: "
                f"{offset:g} if predict was given the study, and 0 if it was given the file alone."
            )
        elif offset is None:
            linked = [media] if media else observation.media if observation else []
            offset = linked[0].offset if linked else first.times.get("offset", 0.0)
            require(
                all(one.offset == offset for one in linked),
                "its coding file links several videos, and does not say where this one starts. "
                "Give its offset.",
            )
        start, end = row.times.get("coded_start", offset), row.times.get("coded_end", offset + duration)
        window = (start, end) if row.times.keys() & {"coded_start", "coded_end"} else None
        require(
            not window or start < end,
            f"its coded window, {start:g}–{end:g} s, is empty or reversed. Correct it.",
        )
        joined = any(one.joined for one in ([media] if media else observation.media if observation else []))
        return Placement(duration, offset, window, joined, row.texts["coder"])

    def _coding(self, row: Row, placement: Placement) -> Coding:
        observation = self.observations.get(row.place)
        if observation is None or Needs.CODES not in self.needs:
            return Coding(Events.of(), as_spans([0, placement.duration or 0]), placement.duration)
        coding = self.translator.coding(observation, placement)
        if not len(coding.events):
            self.problems.notices.append(
                f"{row.place}: {observation.place} has no event of any behaviour in coded time, "
                "and is taken to mean that none "
                "occurred. If it is not coded yet, leave its `codes` cell empty."
            )
        return replace(coding, events=Events.of(coding.events.labels, coding.events.spans))


class _File:
    """A coding file's observations, by each name that a row could know them by."""

    def __init__(self, observations: list[Observation]) -> None:
        self.observations = observations
        self.by_name: dict[str, list[Observation]] = {}
        self.by_video: dict[str, list[Observation]] = {}
        for observation in observations:
            self.by_name.setdefault(observation.name, []).append(observation)
            for stem in {media.stem for media in observation.media}:
                self.by_video.setdefault(stem.casefold(), []).append(observation)

    def divided(self, used: Collection[int]) -> list[str]:
        """Rows under another spelling of an observation's name would be left out. `used` holds ids."""
        return [
            f"{self.observations[0].source}: an observation is spelt {' and '.join(map(repr, twins))}. "
            "Use one spelling, or names that are less alike."
            for twins in near_twins(self.by_name)
            if len({any(id(one) in used for one in self.by_name[name]) for name in twins}) > 1
        ]

    def choose(self, row: Row) -> Observation:
        stated, name = row.texts["observation"], row.texts["recording"]
        found = self.by_name.get(stated or name, [])
        if not stated and not found:
            found = self.by_video.get((Media(row.texts["video"]).stem or name).casefold(), [])
            # A model's table names its recordings, and leaves out those with no bouts.
            if (
                not found
                and len(self.observations) == 1
                and not (self.observations[0].by_model and "" not in self.by_name)
            ):
                found = self.observations
        if len(found) == 1:
            return found[0]
        if not self.observations:
            return Observation(row.texts["codes"])
        raise InputError(
            f"{row.texts['codes']} has {len(found) or 'no'} observations for {stated or name!r}. "
            "Name one in the "
            f"column `observation`. {_nearest(stated or name, self.by_name)}"
        )


def _nearest(name: str, names: Collection[str]) -> str:
    """Empty if none is near, or if there are so many that a search for each row would be slow."""
    hint = suggest(name, names) if len(names) <= _MAX_NAMES else ""
    return hint if hint.startswith("Did") else ""
