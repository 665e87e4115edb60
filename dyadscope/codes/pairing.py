"""The one pairing of starts with stops."""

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
    for key, edge, code in marks:
        if edge is Edge.POINT:
            observation.codes.append(code)
        else:
            by_key[key].append((edge, code))
    for edges in by_key.values():
        edges.sort(key=lambda mark: mark[1].start)
        _pair_one_key(observation, edges)


def _pair_one_key(observation: Observation, edges: list[tuple[Edge, Code]]) -> None:
    begun: Code | None = None
    edge = None
    for index in range(len(edges)):
        # Of a start and a stop at one instant, whichever makes sense goes first.
        unwanted, wanted = (Edge.START, Edge.STOP) if begun else (Edge.STOP, Edge.START)
        if edges[index][0] is unwanted and index + 1 < len(edges):
            following, code = edges[index + 1]
            if following is wanted and code.start == edges[index][1].start:
                edges[index], edges[index + 1] = edges[index + 1], edges[index]
        edge, code = edges[index]
        if begun and edge is not Edge.START:
            observation.codes.append(begun._replace(end=code.start))
            begun = None
        elif edge is Edge.STOP:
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
