"""Finding the observation that a row of recordings.csv refers to, in a coding file that has several."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from dyadscope.behaviour.layouts.lab.sheet import Row
from dyadscope.codes.observations import Media, Observation
from dyadscope.errors import InputError, suggest
from dyadscope.io.spelling import likeness, near_twins

_MAX_NAMES = 200
_MAX_LISTED = 10


class CodingFile:
    """A coding file's observations, by each name that a row could know them by."""

    def __init__(self, observations: list[Observation], study_names: Collection[str]) -> None:
        """`study_names` has the `names_of` every row in the study."""
        self.observations, self.study_names = observations, study_names
        self.by_name: dict[str, list[Observation]] = defaultdict(list)
        self.by_video: dict[str, list[Observation]] = defaultdict(list)
        self.by_subject: dict[str, list[Observation]] = defaultdict(list)
        self.coders = {likeness(one.coder) for one in observations if one.coder}
        for observation in observations:
            self.by_name[observation.name].append(observation)
            self.by_subject[observation.subject].append(observation)
            for stem in {media.stem.casefold() for media in observation.media}:
                self.by_video[stem].append(observation)

    def spelling_errors(self, used: Collection[int]) -> list[str]:
        """Report names spelt in two ways, of which only one is read. `used` holds observations' ids."""
        errors = (
            f"{self.observations[0].source}: an observation is spelt {' and '.join(map(repr, twins))}. "
            "Use one spelling, or names that are less alike."
            for index in (self.by_name, self.by_subject)
            for twins in near_twins(index)
            if len({any(id(one) in used for one in index[name]) for name in twins}) > 1
        )
        return list(dict.fromkeys(errors))

    def choose(self, row: Row) -> Observation:
        """The one observation that fits the row's names and coder."""
        if not self.observations:
            return Observation(row.codes)
        own, coder = names_of(row), likeness(row.coder)
        found = self._named(row) or self._unnamed(row)
        found = (
            [one for one in found if one.subject and likeness(one.subject) in own]
            or [one for one in found if len(found) == 1 and likeness(one.subject) not in self.study_names]
            or [one for one in found if not one.subject]
        )
        if coder in self.coders:
            found = [one for one in found if likeness(one.coder) == coder]
        if len(found) == 1:
            return found[0]
        name = row.observation or row.recording
        listed = [_described(one) for one in (found or self.observations)[: _MAX_LISTED + 1]]
        listed[_MAX_LISTED:] = ["..."] * len(listed[_MAX_LISTED:])
        column = "coder" if len({one.coder for one in found}) > 1 else "observation"
        raise InputError(
            f"{row.codes} has {len(found) or 'no'} observations for {name!r}"
            f"{':' if found else '. It holds:'} {'; '.join(listed)}. Check the file and the subject, or name "
            f"one in the column `{column}`. {'' if found else nearest(name, self.by_name)}".strip()
        )

    def is_by_subject_alone(self, row: Row, observation: Observation) -> bool:
        """Whether nothing but the child's name ties the observation to the row."""
        return bool(observation.subject) and len(self.by_subject) > 1 and not self._named(row)

    def _named(self, row: Row) -> list[Observation]:
        stated, name = row.observation, row.recording
        video = stated or Media(row.main_file).stem or name
        return (
            self.by_name.get(stated or name)
            or self.by_video.get(video.casefold())
            or self.by_subject.get(stated or name, [])
        )

    def _unnamed(self, row: Row) -> list[Observation]:
        """The child's observations, or else the file's only one, unless they are evidently another's."""
        if row.observation:
            return []
        found = self.by_subject.get(row.subject, []) if row.subject else []
        # A model's table names its recordings, and leaves out those with no bouts.
        is_table = self.observations[0].by_model and "" not in self.by_name
        if not found and len(self.by_name) == len(self.by_subject) == 1 and not is_table:
            found = self.observations
        return [one for one in found if not self._is_anothers(one, row)]

    def _is_anothers(self, observation: Observation, row: Row) -> bool:
        own, subject = names_of(row), likeness(observation.subject)
        if subject and not _is_among(subject, own):
            # A file that is named after the recording may know its child by a first name or another id.
            is_named = any(f" {name} " in f" {likeness(Media(row.codes).stem)} " for name in own)
            if not is_named or differs_in_number(subject, own) or _is_among(subject, self.study_names):
                return True
        videos = {likeness(media.stem) for media in observation.media}
        return any(
            names.isdisjoint(own)
            and any(name in self.study_names or differs_in_number(name, own) for name in names)
            for names in (videos, {likeness(observation.name)} - {""})
        )


def names_of(row: Row) -> set[str]:
    """The `likeness` of its recording, its subject and its video."""
    names = row.recording, row.subject, Media(row.main_file).stem
    return {likeness(name) for name in names if name}


def differs_in_number(name: str, others: Iterable[str]) -> bool:
    """Whether it is another of the same series, as p02 is to p01."""

    def shape(text: str) -> str:  # a bare 1 is not of the series 101
        return re.sub(r"\d" if text.isdecimal() else r"\d+", "0", text.casefold())

    return any(shape(one) == shape(name) and _numbers(one) != _numbers(name) for one in others)


def nearest(name: str, names: Collection[str]) -> str:
    """Suggest a near spelling, unless there are so many names that searching would be slow."""
    hint = suggest(name, names) if len(names) <= _MAX_NAMES else ""
    return hint if hint.startswith("Did") else ""


def _is_among(subject: str, names: Iterable[str]) -> bool:
    return any(subject == name or _numbers(subject) == _numbers(name) != [] for name in names)


def _numbers(name: str) -> list[str]:
    return [digits.lstrip("0") for digits in re.findall(r"\d+", name)]


def _described(observation: Observation) -> str:
    parts = {
        "": observation.name,
        "of subject ": observation.subject if observation.subject != observation.name else "",
        "of video ": "" if observation.name or not observation.media else observation.media[0].stem,
        "by coder ": observation.coder,
    }
    return " ".join(f"{words}{text!r}" for words, text in parts.items() if text) or observation.source
