"""Pairing start events with stop events."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from enum import Enum, auto

from dyadscope.codes.observations import Code, Observation


class Edge(Enum):
    START = auto()
    STOP = auto()
    TOGGLE = auto()  # a BORIS project does not say which
    POINT = auto()


def pair(observation: Observation, marks: Iterable[tuple[Hashable, Edge, Code]]) -> None:
    """Add the events that the marks make. A stop ends the latest start that has the same key."""
    by_key: dict[Hashable, list[tuple[Edge, Code]]] = defaultdict(list)
    point = Edge.POINT
    for key, edge, code in marks:
        if edge is point:
            observation.codes.append(code)
        else:
            by_key[key].append((edge, code))
    for edges in by_key.values():
        edges.sort(key=lambda mark: mark[1].start)
        _pair_one_key(observation, edges)


def _pair_one_key(observation: Observation, edges: list[tuple[Edge, Code]]) -> None:
    start, stop = Edge.START, Edge.STOP
    begun: Code | None = None
    for index in range(len(edges)):
        edge, code = edges[index]
        # Of a start and a stop at one instant, whichever makes sense goes first.
        if edge is (start if begun else stop) and index + 1 < len(edges):
            next_edge, next_code = edges[index + 1]
            if next_edge is not edge and next_code.start == code.start:
                edges[index + 1], edge, code = edges[index], next_edge, next_code
        if begun and edge is not start:
            observation.codes.append(Code._make((*begun[:3], code.start, *begun[4:])))
            begun = None
        elif edge is stop:
            observation.refuse(code, f"stops at {code.start:.3f} s with no start before it. Add the start.")
        else:
            if begun:
                observation.refuse(begun, _no_stop(begun))
            begun = code
    if begun:
        doubt = " The gap may be earlier, which would swap the starts and stops after it."
        observation.refuse(begun, _no_stop(begun) + (doubt if edge is Edge.TOGGLE else ""))


def _no_stop(code: Code) -> str:
    return f"starts at {code.start:.3f} s and is unpaired: it has no stop. Add the stop."
