"""Parsing numbers and times as people and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Iterable

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", ".", "-"}
_OTHER = {".": ",", ",": "."}
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{other} '’]\d{{3}})+([{mark}]\d*)?")
    for mark, other in _OTHER.items()
}
_PLAIN = {mark: re.compile(rf"[-+]?(\d+[{mark}]?\d*|[{mark}]\d+)([eE][-+]?\d+)?") for mark in _OTHER}
_CLOCK = re.compile(r"(-?)(?:(\d{1,9}):)?(\d{1,9}):([0-5]\d)(?:[.,](\d+)|:(\d{3}))?")


def parse(text: str, mark: str) -> float | None:
    """The number in `text`, given the decimal mark. NaN if it is left out, and None if it is no number."""
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").strip()
    if text.lower() in MISSING:
        return math.nan
    if len(text) > 100 or not (_PLAIN[mark].fullmatch(text) or _GROUPED[mark].fullmatch(text)):
        return None
    number = float(re.sub(f"[{_OTHER[mark]} '’]", "", text).replace(",", "."))
    return number if math.isfinite(number) else None


def parse_alone(text: str) -> float | None:
    """Parse a number whose decimal mark is unknown. 0,5 and 1.250 are read; 1,250 is None."""
    if text.isdecimal() and len(text) < 20:
        return float(text)
    mark = proven_mark([text]) if "," in text else "."
    return parse(text, mark) if mark else None


def parse_clock(text: str) -> float | None:
    """Seconds from h:mm:ss.fff, Datavyu's hh:mm:ss:fff, or m:ss.f. None for 1:30, which could be hours."""
    match = _CLOCK.fullmatch(text.strip())
    if not match:
        return None
    sign, hours, minutes, seconds, fraction, milliseconds = match.groups()
    if hours is None and fraction is None:
        return None
    whole = int(hours or 0) * 3600 + int(minutes) * 60 + int(seconds)
    return float(f"{sign}{whole}.{fraction or milliseconds or 0}")


def proven_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark shown by the first cell that reads only one way: 0,5 or 1.25, but not 1,250."""
    for cell in cells:
        if ("." in cell or "," in cell) and len(cell) < 40:
            readable = [mark for mark in _OTHER if parse(cell, mark) is not None]
            if len(readable) == 1:
                return readable[0]
    return None
