"""Small coding files, as each tool lays them out."""

import csv
import io
import json
import zipfile

import xlsxwriter


def printed_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def printed_events(text):
    """(track, label, start, end) for each row that `dyadscope events` printed."""
    return [
        (row["track"], row["label"], float(row["start_s"]), float(row["end_s"])) for row in printed_rows(text)
    ]


def write_workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def boris_marks(events):
    """A project's events, from (subject, code, start, end). A point has no end."""
    marks = [[time, subject, code, "", ""] for subject, code, *times in events for time in times]
    return sorted(marks, key=lambda mark: mark[0])


def write_boris(path, observations, states, points=(), excluded=None):
    """`observations` maps a name to its events, or to its whole entry."""
    kinds = dict.fromkeys(states, "State event") | dict.fromkeys(points, "Point event")
    project = {
        "project_format_version": "7.0",
        "behaviors_conf": {
            str(index): {"code": code, "type": kind, "excluded": (excluded or {}).get(code, "")}
            for index, (code, kind) in enumerate(kinds.items())
        },
        "observations": {
            name: entry if isinstance(entry, dict) else {"events": boris_marks(entry)}
            for name, entry in observations.items()
        },
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(project))
    return path


def write_opf(path, *lines):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("db", "\r\n".join(["#4", *lines, ""]))
    return path
