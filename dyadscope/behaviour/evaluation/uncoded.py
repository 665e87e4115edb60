"""Leaving out, for each behaviour, the time in which it was not coded."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dyadscope.behaviour.study import Recording
from dyadscope.events import ANY, CodedBy, Coding
from dyadscope.spans import difference


def limited_to(coding: Coding, other: Coding) -> Coding:
    """Limit `coding` to the time that `other` coded too."""
    labels = coding.ignore_by_label.keys() | other.ignore_by_label.keys()
    return replace(
        coding,
        ignore=np.concatenate([coding.ignore, other.ignore]),
        ignore_by_label={label: np.r_[coding.ignored(label), other.ignored(label)] for label in labels},
    )


def both_coded(item: Recording, other: Coding) -> Recording:
    """The recording, with its coding limited to the time that `other` coded too."""
    return replace(item, coding=limited_to(item.coding, other))


def searched(coding: Coding) -> Coding:
    """The coding in which the time that a model declined counts as time in which it found nothing."""
    if coding.coded_by is not CodedBy.MODEL:
        return coding
    return replace(
        coding,
        ignore=difference(coding.ignore, coding.cant_tell(ANY)),
        ignore_by_label={
            label: difference(spans, coding.cant_tell(label))
            for label, spans in coding.ignore_by_label.items()
        },
    )


def double_coded(recordings: Sequence[Recording]) -> list[Recording]:
    """The recordings that a second person coded too, limited to the time that both coded."""
    shared = (
        both_coded(item, item.second_coding)
        for item in recordings
        if item.second_coding and item.second_coding.coded_by is not CodedBy.MODEL
    )
    return [item for item in shared if item.is_coded]
