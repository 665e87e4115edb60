"""Applying the code map to an observation, to get a coding on the recording's clock."""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from dyadscope.behaviour.layouts.lab.actors import check_actors
from dyadscope.behaviour.layouts.lab.codemap import CodeMap, Meaning
from dyadscope.behaviour.layouts.lab.watched import in_words, long_silences, spans_of
from dyadscope.codes.observations import Code, Kind, Observation, describe
from dyadscope.codes.stamps import Stamp
from dyadscope.errors import InputError, Problems, require, suggest
from dyadscope.events import ANY, OVERRUN_S, Coding, Events
from dyadscope.io.spelling import likeness, tidy
from dyadscope.spans import as_spans, complement, covers, difference, lengths, merge, seconds_within

_ADJACENT_S = 0.0015  # Datavyu and BORIS start the next state a millisecond after the last one stops
_FAR_S = 1e10  # a coder's clock may count from 1970


@dataclass(frozen=True)
class Placement:
    """An observation's offset and coded window, and whose recording it codes."""

    duration: float | None = None
    offset: float = 0.0  # seconds on the coder's clock at which the recording starts
    window: tuple[float, float] | None = None  # what was coded, on the coder's clock
    joined: bool = False  # the observation goes on over other videos
    coder: str = ""
    ranked: bool = False  # codes of one behaviour that overlap with different scores stay apart
    subject: str = ""
    alone: bool = False  # it is in no study, whose map would name every behaviour


@dataclass(frozen=True)
class Translation:
    """An observation's meaning, on the recording's clock."""

    coding: Coding
    uncoded: np.ndarray  # outside its windows
    unclear: dict[str, np.ndarray]  # for each behaviour, the time that is coded as "can't tell"
    behaviours: frozenset[str]  # those that it has codes of
    unasked: frozenset[str]  # in pre-codes: those that neither the model nor the coder has coded
    has_window: bool  # it is known what was watched
    doubt: str  # why it may cover only a part, if it has no window


@dataclass
class Translator:
    """Applies a code map to a whole study, and reports each unmapped code once, not for each event."""

    code_map: CodeMap
    problems: Problems
    _unmapped: dict[tuple[str, str], list[str]] = field(default_factory=lambda: defaultdict(list))
    _matched: set[str] = field(default_factory=set)
    _kept: set[str] = field(default_factory=set)
    _spellings: set[tuple[str, str]] = field(default_factory=set)
    _seen: dict[tuple[Kind, str], None] = field(default_factory=dict)  # with the coder, in order
    _own_names: set[str] = field(default_factory=set)
    _doubts: dict[object, list[tuple[Observation, str]]] = field(default_factory=lambda: defaultdict(list))

    def coding(self, observation: Observation, placement: Placement) -> Coding:
        """The coding of a file that is given alone."""
        translation = self.translate(observation, replace(placement, alone=True))
        if translation.doubt:
            events = translation.doubt, *sorted(translation.coding.events.rows())
            self._doubts[events].append((observation, translation.doubt))
        return translation.coding

    def translate(self, observation: Observation, placement: Placement) -> Translation:
        require(
            abs(placement.offset) < _FAR_S / 2,
            f"{observation.place}: its offset is {placement.offset:g}. Give it in seconds.",
        )
        found, hidden, windows = self._by_meaning(observation, placement)
        uncoded = self._uncoded(observation, placement, windows)
        events = Events.join(
            self._events(observation, name, codes, placement, uncoded) for name, codes in found.items()
        )
        events = Coding(events, uncoded).coded_events()
        self._matched.update(found.keys())
        self._kept.update(events.labels.tolist())

        unclear = {name: _hidden_spans(codes, placement) for name, codes in hidden.items()}
        unmapped = {name: unclear.pop(name) for name in hidden if name not in self.code_map.behaviours}
        unasked = self._unasked(observation) - found.keys()
        not_theirs = self.code_map.left_out_by(placement.coder)
        watched = {
            name: difference(spans, uncoded)
            for name, spans in unclear.items()
            if name not in (*unasked, *not_theirs)
        }
        unclear |= dict.fromkeys(not_theirs, as_spans([-_FAR_S, _FAR_S]))
        left_out = unclear | dict.fromkeys(unasked, as_spans([-_FAR_S, _FAR_S]))

        def on_recording(*spans: np.ndarray) -> np.ndarray:
            return merge((np.vstack(spans) - placement.offset).round(6).clip(0, placement.duration or _FAR_S))

        coding = Coding(
            replace(events, spans=(events.spans - placement.offset).round(6)),
            on_recording(uncoded, *left_out.values()),
            placement.duration,
            {
                name: on_recording(uncoded, left_out.get(name, as_spans()))
                for name in self.code_map.behaviours
                if left_out
            },
            observation.coded_by,
            {name: on_recording(spans) for name, spans in watched.items()},
        )
        if placement.alone and observation.by_model and hidden:
            # It may be compared with a coding of behaviours that the model never found, and the map lacks.
            coding = replace(coding, ignore_by_label=coding.ignore_by_label | {ANY: on_recording(uncoded)})
            coding = coding.with_cant_tell(
                {name: on_recording(difference(spans, uncoded)) for name, spans in unmapped.items()}
            )
        has_window = bool(placement.window or observation.window or windows or observation.by_model)
        return Translation(
            coding,
            on_recording(uncoded),
            {name: on_recording(spans) for name, spans in unclear.items()},
            frozenset(found),
            frozenset(unasked),
            has_window,
            "" if has_window else self._doubt(observation, placement),
        )

    def report_unmapped(self) -> None:
        """Refuse what is left open: codes in no map, rules with two readings, and files' watched time."""
        for alike in self._doubts.values():
            if len({one.source for one, _ in alike}) == 1:  # two files of the same events agree in any window
                self.problems.errors += [
                    f"{one.place}: {doubt} Give --window START END: the stretch that was watched, or the "
                    "video's ends if all of it was."
                    for one, doubt in alike
                ]
        check_actors(self.code_map, self._seen, self._own_names, self.problems)
        for (track, label), places in self._unmapped.items():
            named = tidy(label) in self.code_map.spellings
            hint = (
                "The map has it for another actor or modifier."
                if named
                else suggest(label, self.code_map.spellings)
            )
            self.problems.errors.append(
                f"{places[0]}: the code {describe(track, label)} is in no map (events: {len(places)}). "
                f"{hint and hint + ' '}"
                f"Correct it, or list it under behaviours, cant_tell or unused in {self.code_map.place}."
            )

    def report_unmatched(self) -> None:
        """Refuse behaviours that have no event."""
        for name, behaviour in self.code_map.behaviours.items():
            if name in self._matched:
                if name not in self._kept and not self.problems.errors:
                    self.problems.errors.append(
                        f"{self.code_map.place}: the behaviour {name!r} has no event in coded time. "
                        "Check the coded windows."
                    )
                continue
            rule, tracks = behaviour.rules[0], {track for track, _ in self._spellings}
            if any(one.matches(kind) for one in behaviour.rules for kind, _ in self._seen):
                hint = "`unused` or `cant_tell` takes its codes. Name the actor and the code in its rule."
            elif rule.actors and rule.actors[0] not in tracks:
                hint = f"Check its actor, {rule.actors[0]!r}. {suggest(rule.actors[0], tracks)}"
            else:
                hint = suggest(rule.codes[0], {label for _, label in self._spellings})
            self.problems.errors.append(
                f"{self.code_map.place}: the behaviour {name!r} matches no event. {hint}"
            )

    def _by_meaning(
        self, observation: Observation, placement: Placement
    ) -> tuple[dict[str, list[Code]], dict[str, list[Code]], list[Code]]:
        """The codes that make each behaviour, those that hide each, and those that mark the window."""
        by_kind, coder = defaultdict(list), placement.coder
        for code in observation.codes:
            if code.start < -_FAR_S or code.end > _FAR_S:
                raise InputError(
                    observation.message(code, f"is at {code.start:g}–{code.end:g} s. Check the unit.")
                )
            by_kind[code.track, code.label, code.category, code.modifiers].append(code)
        found: dict[str, list[Code]] = defaultdict(list)
        hidden: dict[str, list[Code]] = defaultdict(list)
        windows = []
        for kind, codes in by_kind.items():
            self._spellings.add(kind[:2])
            if not observation.by_model:
                self._seen[Kind(*kind), coder] = None
            if kind[0] and likeness(kind[0]) == likeness(placement.subject):
                self._own_names.add(kind[0])
            meaning = self.code_map.meaning(Kind(*kind), coder, observation.by_model)
            if meaning is None:
                # A point with no actor and no behaviour is a coder's comment.
                if codes := [code for code in codes if any(kind[:2]) or code.end > code.start]:
                    self._unmapped[kind[:2]] += [f"{observation.place}, {codes[0].at}"] * len(codes)
                continue
            for name in meaning.behaviours:
                found[name] += codes
            for name in meaning.hides:
                hidden[name] += codes
            windows += codes if meaning.is_window else []
            if meaning.hides or meaning.is_window or set(meaning.behaviours) - self.code_map.points:
                for code in (code for code in codes if code.unfinished):
                    self._refuse(observation, code, "is unpaired: its offset was never set. Set it.")
        for fault in observation.faults:
            needed = self.code_map.meaning(fault.kind, coder, observation.by_model)
            (self.problems.notices if needed == Meaning() else self.problems.errors).append(fault.message)
        return found, hidden, windows

    def _unasked(self, observation: Observation) -> set[str]:
        """The behaviours that the model behind these pre-codes cannot code."""
        stamp = Stamp.parse(observation.stamp)
        return {
            name
            for name, behaviour in self.code_map.behaviours.items()
            if stamp and stamp.lacks([name, *(code for rule in behaviour.rules for code in rule.codes)])
        }

    def _uncoded(self, observation: Observation, placement: Placement, windows: list[Code]) -> np.ndarray:
        """The time outside any of the stated windows, on the coder's clock."""
        stated = [as_spans(window) for window in (placement.window, observation.window) if window]
        if windows or (self.code_map.window_of(placement.coder) and not stated and not observation.by_model):
            stated.append(merge(as_spans([code[2:4] for code in windows])))
            require(
                len(stated[-1]),
                f"{observation.place}: no state marks the coded window that {self.code_map.place} names. "
                "Add one, or give coded_start and coded_end in recordings.csv.",
            )
        video = as_spans([placement.offset, placement.offset + (placement.duration or _FAR_S)])
        stated += [video] if placement.joined else []
        stated += [as_spans([0, _FAR_S])] if observation.from_zero and placement.offset < 0 else []
        uncoded = merge(np.vstack([as_spans(), *(complement(spans, -_FAR_S, _FAR_S) for spans in stated)]))
        require(
            seconds_within(video, uncoded)[0] < lengths(video)[0] - 1e-3,
            f"{observation.place}: the coded window lies outside the recording. Check it, and the offset.",
        )
        return uncoded

    def _doubt(self, observation: Observation, placement: Placement) -> str:
        if not placement.duration or any(code.score != 1 for code in observation.codes):
            return ""  # a detector searches all of a recording
        start, end = placement.offset, placement.offset + placement.duration
        played = [one for one in observation.media if placement.joined and one.joined and one.duration]
        ends = [start, end, *(one.offset + shift for one in played for shift in (0, one.duration or 0))]
        spans = spans_of(observation)
        # A long state that is ignored, such as Datavyu's `id` cell, does not show what was watched.
        for at in np.flatnonzero(lengths(spans) > placement.duration / 2):
            if self.code_map.meaning(observation.codes[at].kind, placement.coder) == Meaning():
                spans[at, 1] = spans[at, 0]
        silences = [
            silence
            for silence in long_silences(spans, min(ends), max(ends))
            if min(silence.end, end) - max(silence.start, start) > OVERRUN_S
        ]
        if not silences:
            return ""
        return (
            f"it has no code {in_words(silences)}, a gap too long to be chance, "
            "so perhaps only a part was coded."
        )

    def _events(
        self,
        observation: Observation,
        name: str,
        codes: list[Code],
        placement: Placement,
        uncoded: np.ndarray,
    ) -> Events:
        codes.sort(key=lambda code: code.start)
        if name in self.code_map.points:
            spans = as_spans([(code.start, code.start) for code in codes])
        else:
            instants = [code for code in codes if code.start == code.end and not code.unfinished]
            if instants:
                reason = f"has no length, and {name!r} is a state (such events here: {len(instants)})"
                self._refuse(observation, instants[0], f"{reason}. Give it an end, or set `point: true`.")
            codes = _bouts([code for code in codes if code.end > code.start], placement.ranked)
            spans = as_spans([code[2:4] for code in codes])

        first, last = (
            placement.offset - OVERRUN_S,
            placement.offset + (placement.duration or math.inf) + OVERRUN_S,
        )
        early, late = spans[:, 0] < first, spans[:, 1] > last
        if (outside := early | late).any():
            outside = early & ~covers(uncoded, spans[:, 0]) | late & ~covers(uncoded, spans[:, 1])
        if outside.any():
            code = codes[int(np.argmax(outside))]
            self._refuse(
                observation,
                code,
                f"at {code.start:g}–{code.end:g} s lies outside the recording, which runs from "
                f"{first + OVERRUN_S:g} to {last - OVERRUN_S:g} s on the coder's clock (such events here: "
                f"{outside.sum()}). Check the times, their unit, the offset and the video.",
            )
        return Events.of(name, spans, [code.score for code in codes])[~outside]

    def _refuse(self, observation: Observation, code: Code, reason: str) -> None:
        self.problems.errors.append(observation.message(code, reason))


def _hidden_spans(codes: list[Code], placement: Placement) -> np.ndarray:
    """The codes' spans. Files keep milliseconds, so a model's that end that near the recording's reach it."""
    spans = Events.of("", [code[2:4] for code in codes]).widened().spans
    is_models = np.array([[code.from_model] for code in codes])
    for end in (placement.offset, placement.offset + (placement.duration or _FAR_S)):
        spans[is_models & (abs(spans - end) < _ADJACENT_S)] = end
    return spans


def _bouts(codes: list[Code], ranked: bool) -> list[Code]:
    """Merge codes that overlap into one bout, and also different codes that follow without a break."""
    bouts: list[Code] = []
    for code in codes:
        last = bouts[-1] if bouts and not (ranked and bouts[-1].score != code.score) else None
        if last and (code.start < last.end or (code.start < last.end + _ADJACENT_S and code[:2] != last[:2])):
            bouts[-1] = code._replace(start=last.start, end=max(last.end, code.end), at=last.at)
        else:
            bouts.append(code)
    return bouts
