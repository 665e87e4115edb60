"""Pre-codes stay known as a model's through a save or an export, until a person changes their events."""

import json
import os
import re
import zipfile

import pympi
import pytest

from dyadscope.codes.precodes import CodingScheme, PreCodes, summary_path
from dyadscope.codes.reading import read_codes
from dyadscope.codes.writing import render_precodes
from dyadscope.events import Events
from dyadscope.io.outputs import Outputs
from dyadscope.io.tables import ColumnMap

SCHEME = CodingScheme(["look", "babble"], frozenset(["babble"]))
BOUTS = Events.of(["look", "babble", "look"], [[1, 2.5], [3, 3], [4.0004, 6]], [0.9, 0.8, 1.0])
TRAINED, UNSEEN = PreCodes("a", BOUTS, offset=0.8, in_training=True), PreCodes("b", BOUTS)
MODEL, CORRECTED = "model", "person from pre-codes"


def write(path, *recordings, scheme=SCHEME):
    path.write_bytes(render_precodes(path, recordings, scheme)[path])
    return path


def marks(path, mapping=None):
    return [(one.coded_by, one.in_training) for one in read_codes(path, mapping)]


def save_in_datavyu(path, change=str):
    """As on Windows, and without the columns' comments."""
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name).decode("cp1252", "replace") for name in archive.namelist()}
    entries["db"] = change(re.sub(r"(MATRIX,\w+,).*?\)", r"\1)", entries["db"]))
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in entries.items():
            archive.writestr(name, text.replace("\n", "\r\n").encode("cp1252", "replace"))
    return entries


def test_each_observation_of_a_project_is_judged_alone(tmp_path):
    path = write(tmp_path / "pre.boris", TRAINED, UNSEEN)
    project = json.loads(path.read_text())
    project["observations"]["b"]["events"][0][0] += 0.04
    project["observations"]["a"]["events"] = [
        [*event, "NA"] for event in project["observations"]["a"]["events"]
    ]
    path.write_text(json.dumps(project))
    assert marks(path) == [(MODEL, True), (CORRECTED, False)]


def test_an_eaf_that_is_saved_again_is_not_corrected(tmp_path):
    document = pympi.Elan.Eaf(str(write(tmp_path / "pre.eaf", TRAINED)), suppress_version_warning=True)
    document.to_file(str(tmp_path / "saved.eaf"))
    document.timeslots["ts1"] += 40
    document.to_file(str(tmp_path / "moved.eaf"))
    assert marks(tmp_path / "saved.eaf") + marks(tmp_path / "moved.eaf") == [(MODEL, True), (CORRECTED, True)]


def test_an_opf_that_is_saved_again_is_not_corrected(tmp_path):
    save_in_datavyu(path := write(tmp_path / "pre.opf", TRAINED))
    assert marks(path) == [(MODEL, True)]
    save_in_datavyu(path, lambda db: re.sub(r".*\(babble,.*\n", "", db))
    assert marks(path) == [(CORRECTED, True)]


def test_the_summary_holds_the_marks_of_a_csv(tmp_path):
    recordings = [TRAINED, UNSEEN, PreCodes("empty", Events.of())]
    path = write(tmp_path / "pre.csv", *recordings)
    rows = [f"{one.name},{'yes' if one.in_training else 'no'},{one.digest}" for one in recordings]
    summary_path(path).write_text("\n".join(["recording,in_training,bouts_digest", *rows]))
    path.write_text(path.read_text().replace("b,look,1.0,", "b,look,1.2,").replace(".0,", ","))
    assert marks(path) == [(MODEL, True), (CORRECTED, False), (MODEL, False)]
    path.write_text(path.read_text().replace("b,look", "other,look"))
    assert [one.name for one in read_codes(path)] == ["a", "other", "b"]


def test_without_a_digest_the_folders_record_or_a_missing_confidence_decides(tmp_path):
    path = write(tmp_path / "pre.csv", UNSEEN)
    text = path.read_text()
    assert marks(path) == [(MODEL, False)]
    path.write_text(text + "b,look,8,9,\n")
    assert marks(path) == [(CORRECTED, False)]
    Outputs(tmp_path).write({(path := tmp_path / "known.csv"): text.encode()})
    path.write_text(text.replace("2.5", "2.6"))
    assert marks(path) == [(CORRECTED, False)]


def test_a_coders_ratings_under_the_same_header_are_not_pre_codes(tmp_path):
    (tmp_path / "a.csv").write_text("recording,label,start_s,end_s,score\na,look,1,2,3\n")
    assert marks(tmp_path / "a.csv") == [("person", False)]


@pytest.mark.parametrize("aggregated", [False, True])
@pytest.mark.parametrize(("late", "expected"), [(0, MODEL), (0.5, CORRECTED)])
def test_a_boris_export_of_one_behaviour(tmp_path, aggregated, late, expected):
    entry = json.loads(write(tmp_path / "pre.boris", TRAINED).read_text())["observations"]["a"]
    variables, events = entry["independent_variables"], [one for one in entry["events"] if one[2] == "look"]
    times = "Start (s),Stop (s),Comment start" if aggregated else "Time,Comment"
    rows = []
    for (start, *_, comment), (end, *_) in zip(events[::2], events[1::2], strict=True):
        both = [f"START,{start},{comment}", f"STOP,{end + late},"]
        rows += [f"STATE,{start},{end + late},{comment}"] if aggregated else both
    lines = [f"Observation id,FPS,{','.join(variables)},Subject,Behavior,Behavior type,{times}"]
    lines += [f"a,25,{','.join(variables.values())},No focal subject,look,{row}" for row in rows]
    (path := tmp_path / "export.csv").write_text("\n".join(lines))
    assert marks(path) == [(expected, True)]
    assert [code.score for code in read_codes(path)[0].codes] == [0.9, 1]


def test_elans_exports(tmp_path):
    document = pympi.Elan.Eaf(str(write(tmp_path / "pre.eaf", TRAINED)), suppress_version_warning=True)
    lines = [
        "\t".join(map(str, [tier, document.get_parameters_for_tier(tier).get("PARTICIPANT", ""), *note[:3]]))
        for tier in document.get_tier_names()
        for note in document.get_annotation_data_for_tier(tier)
    ]
    (path := tmp_path / "rows.txt").write_text("\n".join(lines))
    mapping = ColumnMap.of_options("track=1,start=3,end=4,label=5", "ms")
    assert marks(path, mapping) == [(MODEL, True)]
    assert [code.score for code in read_codes(path, mapping)[0].codes] == [0.9, 0.8, 1]
    header = "Begin Time - ss.msec\tEnd Time - ss.msec\tlook\tconfidence@look\n"
    path.write_text(header + "1\t2\tlook\t0.900\n")
    assert marks(path) == [(MODEL, False)]
    path.write_text(header + "1\t2\tlook\t0.900\n3\t4\tlook\t\n")
    assert marks(path) == [(CORRECTED, False)]


def test_datavyus_exports(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "file,column,ordinal,onset,offset,behaviour,model_confidence\nf,look,1,1000,2000,look,0.900\n"
    )
    assert marks(path) == [(MODEL, False)]
    assert [(code.label, code.score) for code in read_codes(path)[0].codes] == [("look", 0.9)]
    path.write_text("look.onset,look.offset,look.behaviour,look.model_confidence\n1000,2000,look,0.900\n")
    mapping = ColumnMap.of_options("start=look.onset,end=look.offset,label=look.behaviour", "ms")
    assert marks(path, mapping) == [(MODEL, False)]


LABELS = ["lächeln", "lacheln", "笑顔", "2 hands"]
FOREIGN = Events.of(LABELS, [[at, at + 0.5] for at in range(4)], 0.5)


def test_a_boris_project_is_ascii(tmp_path):
    path = write(tmp_path / "pré.boris", PreCodes("Zoë", FOREIGN), scheme=CodingScheme(LABELS))
    assert path.read_bytes().isascii()
    assert [code.label for code in read_codes(path)[0].codes] == LABELS


def test_an_opf_keeps_any_name_through_datavyu_on_windows(tmp_path):
    video = tmp_path / "Łódź 1.mp4"
    path = write(tmp_path / "pre.opf", PreCodes("Zoë", FOREIGN, video), scheme=CodingScheme(LABELS))
    entries = save_in_datavyu(
        path, lambda db: db.replace(",0.500)\nlacheln ", ",0.500)\n00:00:09:000,00:00:10:000,(,)\nlacheln ")
    )
    assert "".join(entries.values()).isascii()
    assert all(
        re.fullmatch("[a-zA-Z][a-zA-Z0-9_]*", name) for name in re.findall(r"(.*) \(MAT", entries["db"])
    )
    assert "plugin: f13f226e-df7e-31dc-8bba-f35c71e53479" in entries["project"]
    (observation,) = read_codes(path)
    assert [code.label for code in observation.codes] == [*LABELS, "lächeln"]
    assert (observation.title, observation.media[0].path) == ("Zoë", str(video))


def test_an_eaf_links_its_video_as_elan_does_also_across_drives(tmp_path, monkeypatch):
    def across_drives(*_):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    item = PreCodes("r", BOUTS, tmp_path / "é 100%25.mp4")
    assert read_codes(write(tmp_path / "pre.eaf", item))[0].media[0].path == str(item.video)
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "relpath", across_drives)
        text = write(tmp_path / "pre.eaf", item).read_text(encoding="utf-8")
    assert f'MEDIA_URL="file://{item.video}"' in text and "RELATIVE_MEDIA_URL" not in text
