"""Datavyu's .opf files: a zip of `db`, the spreadsheet as text, and `project`, which links the video.

A column is a track, and a cell's label is its codes joined by bars.
"""

import io
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import yaml

from dyadscope import limits
from dyadscope.codes.observations import Code, Fault, Kind, Media, Observation
from dyadscope.codes.precodes import CODER, CodingScheme, PreCodes
from dyadscope.codes.stamps import Stamp
from dyadscope.errors import require
from dyadscope.io import numerals
from dyadscope.io.archives import open_archive, read_entry
from dyadscope.io.study_settings import Settings
from dyadscope.io.text import decode, parse_yaml

CONFIDENCE = "model_confidence"
_LINE = re.compile(r"((?:[^\\\n]|\\.|\\\Z)*+)\n?", re.DOTALL)  # a backslash also escapes a line's end
_COLUMN = re.compile(r"(?>(.*?) \(([A-Z_]+)(?=[,)]))(?:,.*?)?\)(?:-(.*))?", re.DOTALL)
_CELL = re.compile(r"(-?\d[\d:]*),(-?\d[\d:]*),(.*)", re.DOTALL)
_BRACKETED = re.compile(r"\((?:[^\\)]|\\.|\)(?!\Z))*+\)", re.DOTALL)
_VALUE = re.compile(r"((?:[^\\,]|\\.)*+),", re.DOTALL)
_SPELLING = re.compile(r"(\w+)_spells_((?:[0-9a-f]{2})+)")
_MAX_NAME = 100  # Datavyu takes 254 characters
_NAME = re.compile(rf"[a-zA-Z]\w{{0,{_MAX_NAME}}}", re.ASCII)


@dataclass
class Marks:
    """The stamp and behaviour names of pre-codes, stored as the code names of a hidden column."""

    stamp: str = ""
    labels: dict[str, str] = field(default_factory=dict)  # by column, where its name is not the behaviour's
    names: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, names: Iterable[str]) -> Self:
        marks = cls()
        for name in names:
            if match := _SPELLING.fullmatch(name):
                marks.labels[match[1]] = bytes.fromhex(match[2]).decode(errors="replace")
            elif Stamp.parse(name):
                marks.stamp = name
            elif Stamp.parse(whole := f"{marks.stamp}_{name}"):
                marks.stamp = whole
            else:
                continue
            marks.names.append(name)
        return marks

    def precode(self, code: Code, confidence: str) -> Code:
        """A cell of pre-codes, with its confidence and its behaviour's own spelling."""
        label = self.labels.get(code.label or code.track, code.label)
        return code._replace(label=label).scored(numerals.parse(confidence, "."))


def read(path: Path) -> list[Observation]:
    with open_archive(path, limits.DATAVYU_BYTES) as archive:
        stored = read_entry(archive, "db") if "db" in archive.namelist() else b""
        text = re.sub(r"\r\n?", "\n", decode(stored, path))
        observation = _project(archive, path)
    track, is_matrix, is_ours = None, False, False
    hidden = re.search(rf"(?m)^{CODER} \(MATRIX,.*\)-(.*)", text)
    marks = Marks.of(re.split("[|,]", hidden[1]) if hidden else [])
    observation.stamp = marks.stamp
    for number, line in enumerate(_LINE.findall(text), 1):
        cell = _CELL.fullmatch(line)
        if cell and track is not None and (not is_matrix or _BRACKETED.fullmatch(cell[3].strip())):
            start, end = numerals.parse_clock(cell[1]), numerals.parse_clock(cell[2])
            values = _VALUE.findall(cell[3].strip()[1:-1] + ",") if is_matrix else [cell[3]]
            score = _unescaped(values.pop()) if is_ours and len(values) > 1 else ""
            label = "|".join(map(_unescaped, values))
            code = Code(track, label, start or 0.0, end or 0.0, f"line {number}")
            if start is None or end is None:
                observation.refuse(
                    code, f"has the times {cell[1]} and {cell[2]}. Write them as 00:01:30:500."
                )
            else:
                observation.add(as_cell(marks.precode(code, score) if is_ours else code))
        elif not cell and (column := _COLUMN.fullmatch(line)):
            track, is_matrix = _unescaped(column[1]), column[2] == "MATRIX"
            is_ours = (column[3] or "").endswith(f",{CONFIDENCE}|NOMINAL")
            observation.by_model |= is_ours
        elif line.strip() and (cell or track is not None):  # version and vocabulary precede the columns
            message = (
                f"{path}, line {number}: {line[:80]!r} is neither a cell nor a column. Save it in Datavyu."
            )
            observation.faults.append(Fault(Kind(track or "", ""), message))
    require(
        track is not None or text.startswith("#"), f"{path} has no spreadsheet. Save it again in Datavyu."
    )
    return [observation]


def as_cell(code: Code) -> Code:
    """Mark a cell as unfinished if its offset is 0, which means that it was never set."""
    return code._replace(end=code.start, unfinished=True) if not code.end > 0 else code


def _unescaped(text: str) -> str:
    return re.sub(r"(?s)\\(.)", r"\1", text) if "\\" in text else text


def _project(archive: zipfile.ZipFile, path: Path) -> Observation:
    """Read the linked videos. Each viewer's offset is in `project` or in a zip entry of its own."""
    names = archive.namelist()
    project = parse_yaml(decode(read_entry(archive, "project"), path), path) if "project" in names else None
    settings = Settings.parse(f"{path}, project", project)
    viewers, media = settings.values.get("viewerSettings"), []
    for entry in viewers if isinstance(viewers, list) else []:
        viewer = Settings.parse(f"{path}, project", entry)
        own = read_entry(archive, name) if (name := viewer.text("settingsId")) in names and name else b""
        stored = re.search(rb"(?m)^offset=(-?\d{1,12})", own)
        offset = int(stored[1]) if stored else viewer.number("offset") or 0
        media.append(Media(viewer.text("feed") or "", offset / 1000))
    return Observation(str(path), media=media, title=settings.text("name") or "")


def render(recordings: Sequence[PreCodes], scheme: CodingScheme, path: Path) -> bytes:
    """Write one recording, with a column for each behaviour and the confidence in each cell.

    All is ASCII, since Datavyu reads and saves in the locale's encoding.
    """
    (item,) = recordings
    columns = _column_names(scheme.codes(item))
    marks = re.split("_(?=of_)", str(item.stamp(columns, scheme)))  # in two, as a name's length is limited
    marks += [
        f"{column}_spells_{label.encode().hex()}" for label, column in columns.items() if column != label
    ]
    lines = ["#4", f"{CODER} (MATRIX,false,)-" + ",".join(f"{mark}|NOMINAL" for mark in marks)]
    for label, column in columns.items():
        value = re.sub(r"([\\,()|\n-])", r"\\\1", label) if label.isascii() else column
        lines.append(f"{column} (MATRIX,true,Precoded by {CODER})-behaviour|NOMINAL,{CONFIDENCE}|NOMINAL")
        lines += [
            f"{_clock(start)},{_clock(start if label in scheme.points else end)},({value},{score:.3f})"
            for start, end, score in item.milliseconds(label)
        ]
    facts = {"dbFile": path.name, "name": item.name, "origpath": str(path.absolute().parent), "version": 5}
    entries = {"project": f"!project\n{_yaml(facts)}viewerSettings:", "db": "\n".join([*lines, ""])}
    for number, (media, starts) in enumerate(item.media, 1):
        feed = _yaml({"feed": str(media.absolute())}).strip()
        entries["project"] += _VIEWER.format(feed=feed, number=number)
        entries[str(number)] = f"offset={round(1000 * starts)}\nvolume=1.0\nvisible=true\nheight=360\n"
    entries["project"] += "\n" if item.media else " []\n"
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, text in entries.items():
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def _column_names(labels: Sequence[str]) -> dict[str, str]:
    """Make a unique column name for each label: a Latin letter, then letters, digits and _."""
    names = {label: label for label in labels if _NAME.fullmatch(label)}
    names.pop(CODER, None)
    for number, label in enumerate(labels, 1):
        if label in names:
            continue
        letters = (one for one in unicodedata.normalize("NFKD", label) if not unicodedata.combining(one))
        name = re.sub(r"\W", "_", "".join(letters), flags=re.ASCII)[:_MAX_NAME]
        if not name[:1].isalpha():
            name = f"behaviour{number}_{name.strip('_')}".rstrip("_")
        while name in (CODER, *labels, *names.values()):
            name += "_"
        names[label] = name
    return {label: names[label] for label in labels}


# The plugin is the FFmpeg player.
_VIEWER = """
- !vs
  classifier: datavyu.video
  {feed}
  plugin: f13f226e-df7e-31dc-8bba-f35c71e53479
  settingsId: '{number}'
  trackSettings: !ts
    bookmark: '-1'
    bookmarks: []
    locked: false
    version: 2
  version: 3"""


def _yaml(values: dict[str, object]) -> str:
    return yaml.safe_dump(values, width=float("inf"))


def _clock(milliseconds: int) -> str:
    seconds = milliseconds // 1000
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}:{milliseconds % 1000:03}"
