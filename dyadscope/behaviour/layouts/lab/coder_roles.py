"""Sorting a video's coding files into the main coding, its passes, a second coder's and copies."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from dyadscope.behaviour.layouts.lab.file_search import FoundCoding
from dyadscope.behaviour.layouts.lab.passes import SEVERAL_ROWS
from dyadscope.behaviour.layouts.lab.proposed_map import is_about_coding
from dyadscope.codes.observations import Observation
from dyadscope.events import CodedBy

_RELIABILITY = re.compile(r"rel|reli|reliab\w*|irr|ioa|interrater|double")
_SECOND = re.compile(r"(?:coder|rater|observer)(?:2|b)|second|secondary")
_MAIN = re.compile(r"(?:coder|rater|observer)(?:1|a)|main|primary|master")

_Vocabulary = frozenset[tuple[str, str]]


class CoderRole(NamedTuple):
    coded: FoundCoding
    coder: str
    coding_pass: str


class _File(NamedTuple):
    coded: FoundCoding
    words: tuple[str, ...]  # of its path, observation and coder, apart from its recording's name
    vocabulary: _Vocabulary

    @property
    def observation(self) -> Observation:
        return self.coded.observation

    def is_named(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.fullmatch, self.words))

    @property
    def is_second(self) -> bool:
        return self.is_named(_RELIABILITY) or self.is_named(_SECOND)


def assign_roles(
    codings: Mapping[str, list[FoundCoding]], root: Path, notes: list[str]
) -> dict[str, list[CoderRole]]:
    """Each recording's rows, the main coding first. The coder is blank where that is unclear."""
    files = {
        name: _distinct([_File(one, _words(one, name, root), _vocabulary(one)) for one in found], notes)
        for name, found in codings.items()
    }
    everywhere = [set(file.words) for own in files.values() for file in own]
    common = set.intersection(*everywhere) if everywhere else set()
    files = {
        name: [file._replace(words=tuple(word for word in file.words if word not in common)) for file in own]
        for name, own in files.items()
    }
    passes = _Passes(list(files.values()))
    roles = {}
    for name, own in files.items():
        by_pass: dict[str, list[_File]] = defaultdict(list)
        for file in own:
            by_pass[passes.name_of(file)].append(file)
        whole = by_pass.pop("", [])
        if by_pass and whole:  # one file for everything, beside passes
            parts = [file for files_of_pass in by_pass.values() for file in files_of_pass]
            groups = [(parts, whole), (whole, parts)]
            known = [pair for pair in groups if all(file.is_second for file in pair[1])]
            coders = ("coder1", "coder2") if len(known) == 1 else ("", "")
            roles[name] = [
                CoderRole(file.coded, coder and (file.observation.coder or coder), passes.name_of(file))
                for coder, group in zip(coders, (known or groups)[0], strict=True)
                for file in group
            ]
        else:
            roles[name] = [
                role
                for title, same_pass in (by_pass or {"": whole}).items()
                for role in _coders(same_pass, title, notes)
            ]
    return roles


def _distinct(files: list[_File], notes: list[str]) -> list[_File]:
    """Drop copies of the same events, and pre-codes of a video that a person has coded."""
    if len(files) < 2:
        return files
    kept: dict[object, _File] = {}
    for file in sorted(files, key=lambda file: list(CodedBy).index(file.observation.coded_by)):
        observation = file.observation
        origin = observation.codes[0].start if observation.codes else 0
        events = sorted((code.label, round(code.start - origin, 2)) for code in observation.codes)
        key = observation.coder, file.is_second, *events
        if kept and (key in kept or observation.by_model):
            notes.append(f"Left out, as its video is coded already: {observation.place}.")
        else:
            kept[key] = file
    return list(kept.values())


def _words(coded: FoundCoding, recording: str, root: Path) -> tuple[str, ...]:
    def split(text: str) -> list[str]:
        return re.findall(r"[^\W_]+", re.sub(r"(coder|rater|observer)[\W_]", r"\1", text.casefold()))

    path, observation = coded
    own = set(split(recording))
    text = f"{path.relative_to(root).with_suffix('')}/{observation.name}/{observation.coder}"
    return tuple(dict.fromkeys(word for word in split(text) if word not in own))


def _vocabulary(coded: FoundCoding) -> _Vocabulary:
    return frozenset(
        pair for pair in {code[:2] for code in coded.observation.codes} if not is_about_coding(*pair)
    )


class _Passes:
    """The study's passes: groups of codes that the files of one video keep apart."""

    def __init__(self, recordings: list[list[_File]]) -> None:
        mains = [[file for file in own if file.vocabulary and not file.is_second] for own in recordings]
        seeds = [
            file
            for own in mains
            if any(one.vocabulary.isdisjoint(other.vocabulary) for one, other in combinations(own, 2))
            for file in own
        ]
        groups = _connected(file.vocabulary for file in seeds)
        mixed = sum(
            sum(not group.isdisjoint(file.vocabulary) for group in groups) > 1
            for own in mains
            for file in own
        )
        self.groups: dict[str, _Vocabulary] = {}
        for group in groups if len(groups) > 1 and mixed < len(seeds) else ():
            inside = Counter(word for file in seeds if file.vocabulary <= group for word in file.words)
            outside = {word for file in seeds if not file.vocabulary <= group for word in file.words}
            name = next((word for word, _ in inside.most_common() if word not in outside), "")
            self.groups[name or f"pass{len(self.groups) + 1}"] = group

    def name_of(self, file: _File) -> str:
        """The file's pass, by its codes or else its name. Empty for a file that codes everything."""
        names = [name for name, group in self.groups.items() if not group.isdisjoint(file.vocabulary)]
        names = names or [name for name in self.groups if name in file.words]
        return names[0] if len(names) == 1 else ""


def _connected(vocabularies: Iterable[_Vocabulary]) -> list[_Vocabulary]:
    groups: list[_Vocabulary] = []
    for vocabulary in dict.fromkeys(vocabularies):
        apart = [group for group in groups if group.isdisjoint(vocabulary)]
        groups = [*apart, vocabulary.union(*(group for group in groups if group not in apart))]
    return groups


def _coders(files: list[_File], coding_pass: str, notes: list[str]) -> list[CoderRole]:
    """Choose the main coding of one pass, and its reliability coding."""
    if files and all(file.is_named(_RELIABILITY) for file in files):
        notes += [
            f"Left out, as a reliability coding with no main one: {file.observation.place}." for file in files
        ]
        return []
    if len(files) < 2:
        return [CoderRole(file.coded, file.observation.coder, coding_pass) for file in files]
    main = _main(files)
    coders = dict.fromkeys(file.observation.coder for file in files)
    is_one_table = len({(file.observation.source, file.observation.name) for file in files}) == 1
    if main is None and is_one_table and len(coders) == len(files) and all(coders):
        main = files[0]
        notes.append(
            f"{main.observation.place} has the coders {', '.join(coders)}. The first one's is taken as "
            "the main coding. Swap their rows to change that."
        )
    if main is None:
        places = " or ".join(file.observation.place for file in files)
        notes.append(f"The main coding may be {places}. {SEVERAL_ROWS}")
        return [CoderRole(file.coded, "", coding_pass) for file in files]
    second, *rest = (file for file in files if file is not main)
    notes += [f"Left out, as its video has two coders already: {file.observation.place}." for file in rest]
    return [
        CoderRole(file.coded, file.observation.coder or f"coder{number}", coding_pass)
        for number, file in enumerate([main, second], 1)
    ]


def _main(files: list[_File]) -> _File | None:
    """Find the main coding by its name. A fuller file may be another person's, or an old version."""
    named = [file for file in files if file.is_named(_MAIN) and not file.is_named(_RELIABILITY)]
    found = named or [file for file in files if not file.is_second]
    return found[0] if len(found) == 1 else None
