"""Leaving out, for each behaviour, the time in which it was not coded."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dyadscope.behaviour.study import Recording
from dyadscope.events import CodedBy, Coding


def limited_to(coding: Coding, other: Coding) -> Coding:
    """Limit `coding` to the time that `other` coded too."""
    labels = coding.ignore_by_label.keys() | other.ignore_by_label.keys()
    return replace(
        coding,
        ignore=np.concatenate([coding.ignore, other.ignore]),
        ignore_by_label={label: np.r_[coding.ignored(label), other.ignored(label)] for label in labels},
    )


def double_coded(recordings: Sequence[Recording]) -> list[Recording]:
    """The recordings that a second person coded too, limited to the time that both coded."""
    shared = (
        replace(item, coding=limited_to(item.coding, item.second_coding))
        for item in recordings
        if item.second_coding and item.second_coding.coded_by is not CodedBy.MODEL
    )
    return [item for item in shared if item.is_coded]
