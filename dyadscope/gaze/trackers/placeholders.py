"""Finding lost samples that a file writes as points, such as 0,0 or -9999,-9999."""

import numpy as np

_NINES = [10.0**digits - 1 for digits in range(3, 10)]
_LARGE_CODES = [*_NINES, 2**15 - 1, 2**15, 2**16 - 1, 1e8]  # in either sign
_CODES = [0, -1, -9, -99, 999, -999, 9999]  # as both x and y
_BEYOND_ANY_SCREEN = 9999
_FAR = 4  # times the range of the gaze, from the origin
_TAIL = 0.02  # of the gaze on each side, which does not count towards its range
_MAX_SAMPLES = 5000  # samples to learn that range from
_CANDIDATES = 4  # how many other frequent points to examine


def placeholders(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Which of one recording's samples are placeholders. They are in time order, with NaN where lost."""
    found = _far_out_of_range(x) | _far_out_of_range(y)
    rows = np.flatnonzero(~found & ~np.isnan(x) & ~np.isnan(y))
    found[rows] = _noiseless(x[rows] + 1j * y[rows])
    return found


def _far_out_of_range(values: np.ndarray) -> np.ndarray:
    """Large values far beyond the rest of their axis, which may be in any unit."""
    sizes = np.abs(values)
    coded = sizes >= min(_LARGE_CODES)
    coded[coded] = np.isin(sizes[coded], _LARGE_CODES)
    large = coded | (sizes >= _BEYOND_ANY_SCREEN)
    if not large.any():
        return large
    distinct = np.unique(_subsample(values[~coded & ~np.isnan(values)]))
    small = distinct[np.abs(distinct) < _BEYOND_ANY_SCREEN]
    if not len(distinct):
        return sizes >= _BEYOND_ANY_SCREEN
    low, high = _range(small if 2 * len(small) >= len(distinct) else distinct)
    return large & ((values / _FAR < min(low, 0)) | (values / _FAR > max(high, 0)))


def _noiseless(points: np.ndarray) -> np.ndarray:
    """Round points, given as x + iy, that lack the tracker's noise.

    The eye reaches a real point through its surroundings, and those recur about as often as it does.
    """
    coded = points.real == points.imag
    coded[coded] = np.isin(points.real[coded], _CODES)
    if coded.all():
        return coded & (len(points) >= 3)
    rest = points[~coded]
    distinct = np.unique(_subsample(rest))
    steps = np.abs(_subsample(np.diff(rest, prepend=rest[0])))
    noisy = len(distinct) >= 20 and (steps > 0).mean() > 0.5  # an export of fixations repeats every point
    candidates = np.unique(points[coded]).tolist()
    if noisy:  # 0,0 becomes another corner when y is flipped, or the origin is moved to the centre
        corners, counts = np.unique(rest[_in_a_corner(rest, distinct, _TAIL)], return_counts=True)
        counts[(2 * corners != np.round(2 * corners)) | (counts < 5)] = 0
        candidates += [corners[index] for index in np.argsort(-counts)[:_CANDIDATES] if counts[index]]

    found = np.zeros(len(points), dtype=bool)
    for point in candidates:
        at = points == point
        outside, recurs = _in_a_corner(np.array(point), distinct, 5 * _TAIL), at.sum() >= 3
        if not (outside or (noisy and recurs)):
            continue
        reach = 0.1 * np.abs(distinct - np.median(distinct.real) - 1j * np.median(distinct.imag)).mean()
        if not (outside and coded[at.argmax()] and recurs):
            reach = 3 * max(reach, np.median(steps))  # the evidence is weaker, so the jump must be larger
        if _is_jumped_to(points, at, reach) or _stands_out(point, at.sum(), points[~at & ~coded]):
            found |= at
    return found


def _is_jumped_to(points: np.ndarray, at: np.ndarray, reach: float) -> bool:
    edges = np.flatnonzero(np.diff(at))
    return bool((np.abs(points[edges + 1] - points[edges]) > reach).mean() > 0.5)


def _stands_out(point: complex, count: int, others: np.ndarray) -> bool:
    """Whether it recurs ten times as often as the eight nearest points do together."""
    if len(others) > count:
        others = others[np.argpartition(np.abs(others - point), count)[: count + 1]]
    near, counts = np.unique(others, return_counts=True)
    return bool(count >= 5 + 10 * (counts[np.argsort(np.abs(near - point))[:8]] - 1).sum())


def _in_a_corner(points: np.ndarray, usual: np.ndarray, tail: float) -> np.ndarray:
    """Whether each point is beyond the range of the `usual` ones, in both x and y."""
    (left, right), (top, bottom) = _range(usual.real, tail), _range(usual.imag, tail)
    return ((points.real < left) | (points.real > right)) & ((points.imag < top) | (points.imag > bottom))


def _range(values: np.ndarray, tail: float = _TAIL) -> np.ndarray:
    return np.quantile(values, [tail, 1 - tail], method="nearest")


def _subsample(values: np.ndarray) -> np.ndarray:
    return values[:: 1 + len(values) // _MAX_SAMPLES]
