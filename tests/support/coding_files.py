"""Small coding files, as each tool lays them out."""

import csv
import io
import json
import zipfile

import numpy as np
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


NAMES = ["007", "NA", "Zoé b", "1e3"]
CODE_MAP = """\
fps: 4.0
feat_stride: 1
num_frames: 1
behaviours:
  look: {actor: child, codes: [Toy, Face]}
  no: {codes: Vocal, point: true}
  sourire é: Sourire é
cant_tell: [OffCamera]
unused: '*'
"""
CODES = [("Toy", 1.5, 4), ("Face", 9, 12.25), ("Vocal", 21, 21), ("OffCamera", 30, 32), ("Sourire é", 40, 42)]


def write_both_studies(folder):
    """One set of recordings, as `lab` and as `annotated`, with predictions. Names are easy to mangle."""
    sheet = ["recording,subject,codes,family,split,offset"]
    codes, bouts = ["recording,track,label,start_s,end_s"], ["recording,label,start_s,end_s,score"]
    database, results = {}, {}
    for number, name in enumerate(NAMES):
        subset = ["train", "test"][number // 2]
        for study in ("lab", "annotated"):
            (folder / study / "features").mkdir(parents=True, exist_ok=True)
            np.save(folder / study / f"features/{name}.npy", np.random.default_rng(number).random((240, 2)))
        sheet.append(f"{name},{name},mes codés/all.csv,f{number},{subset},0.5")
        codes += [f"{name},child,{label},{start},{end}" for label, start, end in CODES]
        database[name] = {
            "duration": 60,
            "subject": name,
            "family": f"f{number}",
            "subset": subset,
            "ignore": [[50, 55]],
            "annotations": [{"label": "look", "segment": [1, 4]}, {"label": "é a", "segment": [9, 12]}],
        }
        found = [("look", 1, 4.5, 0.25), ("look", 2, 9, 0.5), ("look", 20, 24, 0.75), ("é a", 9, 12, 0.5)]
        results[name] = [{"label": label, "score": score, "segment": span} for label, *span, score in found]
        bouts += [",".join(map(str, [name, *row])) for row in found]
    document = {"fps": 4, "feat_stride": 1, "num_frames": 1, "database": database}
    (folder / "lab/mes codés").mkdir()
    for name, text in {
        "lab/recordings.csv": "\n".join([*sheet, ""]),
        "lab/mes codés/all.csv": "\n".join([*codes, ""]),
        "lab/study.yaml": CODE_MAP,
        "annotated/annotations.json": json.dumps(document, ensure_ascii=False),
        "annotated/annotations_coder2.json": json.dumps({"database": database}, ensure_ascii=False),
        "found.json": json.dumps({"results": results}, ensure_ascii=False),
        "found.csv": "\n".join([*bouts, ""]),
    }.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder
