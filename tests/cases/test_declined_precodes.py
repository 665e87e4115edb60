"""Time that a model declines is written in every format, and reads back as uncoded."""

import csv
import json
import re

import pytest

from dyadscope.behaviour.decoding.prediction import Prediction
from dyadscope.behaviour.export.prediction_files import PredictionFiles
from dyadscope.behaviour.loading import load_study
from dyadscope.behaviour.study import Needs, Recording
from dyadscope.codes.precodes import CodingScheme
from dyadscope.codes.writing import RENDERERS
from dyadscope.events import Coding, Events

LOOK, SMILE = "look left", "lächeln"
BOUTS = Events.of([LOOK, SMILE, LOOK], [[1, 5], [2, 4], [22, 26]], 0.9)
DECLINED = Events.of([LOOK, SMILE], [[10, 20], [10, 30]], 0.75)
TRUE = Events.join([BOUTS, Events.of([LOOK, SMILE], [[12, 14], [24, 28]])])
every_format = pytest.mark.parametrize("suffix", RENDERERS)


def deliver(out, bouts=BOUTS, declined=DECLINED, offset=0.0):
    said = Prediction(bouts, bouts, dict.fromkeys([LOOK, SMILE]), declined)
    item = Recording("r", "r", 60, Coding(Events.of()), offset=offset)
    PredictionFiles(out).write([item], {"r": said}, CodingScheme([LOOK, SMILE]))
    return out


def write_truth(folder, events=TRUE, **entry):
    annotations = [{"label": label, "segment": span} for label, *span, _ in events.rows()]
    database = {"r": {"duration": 60, "annotations": annotations} | entry}
    (folder / "annotations.json").write_text(json.dumps({"database": database}))
    return folder / "annotations.json"


def write_lab(folder, codes, code_map="", window=","):
    (folder / "recordings.csv").write_text(
        f"recording,subject,duration,codes,coded_start,coded_end\nr,r,60,{codes.name},{window}"
    )
    (folder / "study.yaml").write_text(code_map, encoding="utf-8")
    return folder


def column(table, name):
    return {row["behaviour"]: row[name] for row in csv.DictReader(table.splitlines())}


def codable(table):
    return {label: float(seconds) for label, seconds in column(table, "codable_s").items()}


@every_format
def test_the_file_and_the_tables_beside_it_hold_the_declined_time(cli, tmp_path, suffix):
    out = deliver(tmp_path / f"pre{suffix}")
    rows = csv.DictReader(cli("events", out).out.splitlines())
    spans = {row["label"]: (float(row["start_s"]), float(row["end_s"])) for row in rows}
    assert (spans["cant_tell"], spans[f"cant_tell_{SMILE}"]) == ((10, 20), (20, 30))
    beside, summary = (
        (tmp_path / "pre.summary.csv").read_text("utf-8-sig"),
        cli("summary", out, "--window", 0, 60).out,
    )
    assert codable(beside) == codable(summary) == {LOOK: 50, SMILE: 40}
    assert set(column(summary, "coded_by").values()) == {"model"}
    assert "1,cant_tell,10.0,20.0,0.75,not coded" in (tmp_path / "pre.review.csv").read_text("utf-8")


@every_format
def test_kappa_leaves_it_out_and_average_precision_does_not(cli, tmp_path, suffix):
    scored = json.loads(cli("score", write_truth(tmp_path), deliver(tmp_path / f"pre{suffix}"), "--json").out)
    assert scored["kappa"] == {LOOK: 1, SMILE: 1}
    assert {label: row["0.5"] for label, row in scored["AP"].items()} == pytest.approx(
        {LOOK: 2 / 3, SMILE: 0.5}
    )
    shares = {label: row["share"]["value"] for label, row in scored["declined"].items()}
    assert shares == pytest.approx({LOOK: 1 / 6, SMILE: 1 / 3})


@every_format
@pytest.mark.parametrize(("found", "other", "seconds"), [(LOOK, SMILE, 20), (SMILE, LOOK, 10)])
def test_it_holds_for_a_behaviour_that_was_never_found(cli, tmp_path, suffix, found, other, seconds):
    out = deliver(tmp_path / f"pre{suffix}", BOUTS.labelled(found))
    scored = json.loads(cli("score", write_truth(tmp_path), out, "--json").out)
    assert (scored["kappa"][other], scored["declined"][other]["declined_s"]) == (0, seconds)


@every_format
def test_a_wholly_declined_recording_has_no_figures(cli, tmp_path, suffix):
    out = deliver(tmp_path / f"pre{suffix}", Events.of(), Events.of([LOOK, SMILE], [[0, 60]] * 2), 0.0004)
    assert set(column((tmp_path / "pre.summary.csv").read_text("utf-8-sig"), "count").values()) == {""}
    scored = json.loads(
        cli("score", write_truth(tmp_path), out, "--json", "--report", tmp_path / "r.html").out
    )
    assert (scored["kappa"], scored["mean_mAP"]) == ({LOOK: None, SMILE: None}, 0)
    assert [row["minutes"] for row in scored["agreement"]["behaviours"].values()] == [0, 0]


@every_format
@pytest.mark.parametrize(
    ("code_map", "expected"),
    [
        ("", {LOOK: 50, SMILE: 40}),
        (f"behaviours: {{{LOOK}: [L], {SMILE}: [S]}}\ncant_tell: [X]", {LOOK: 50, SMILE: 40}),
        (f"behaviours: {{{LOOK}: [L], happy: [{SMILE}]}}", {LOOK: 50, "happy": 40}),
        (f"behaviours: [{LOOK}]\nunused: [{SMILE}]", {LOOK: 50}),
    ],
)
def test_a_study_of_precodes_needs_no_new_code_map(cli, tmp_path, suffix, code_map, expected):
    summary = cli("summary", write_lab(tmp_path, deliver(tmp_path / f"pre{suffix}"), code_map)).out
    assert codable(summary) == expected
    assert set(column(summary, "coded_by").values()) == {"model"}


def test_a_coder_who_codes_declined_time_has_corrected_the_file(cli, tmp_path):
    out = deliver(tmp_path / "pre.csv")
    out.write_text(out.read_text("utf-8").replace(f"cant_tell_{SMILE}", SMILE), "utf-8")
    summary = cli("summary", write_lab(tmp_path, out)).out
    assert codable(summary) == {LOOK: 50, SMILE: 50}
    assert set(column(summary, "coded_by").values()) == {"person from pre-codes"}


@pytest.mark.parametrize("code_map", ["", f"behaviours: [{LOOK}, {SMILE}]"])
def test_the_labels_hold_in_a_persons_file_within_the_watched_time(tmp_path, code_map):
    out = deliver(tmp_path / "pre.csv")
    (own := tmp_path / "own.csv").write_text(re.sub("(?m),[^,]*$", "", out.read_text("utf-8")), "utf-8")
    coding = load_study(write_lab(tmp_path, own, code_map, "0,28"), Needs.CODES).recordings[0].coding
    assert coding.coded_by == "person" and coding.ignored(SMILE).tolist() == [[10, 60]]
    assert [coding.cant_tell(label).tolist() for label in (LOOK, SMILE)] == [[[10, 20]], [[10, 28]]]


@pytest.mark.parametrize(
    ("ignore", "watched"),
    [
        ([[0, 5], [20, 23], [55, 60]], [[20, 23]]),
        ([[10, 45]], []),
        ([[10, 20], [30, 40], [50, 55]], []),  # time sampling
    ],
)
def test_only_brief_ignore_spans_inside_a_recording_were_watched(tmp_path, ignore, watched):
    coding = load_study(write_truth(tmp_path, ignore=ignore).parent, Needs.CODES).recordings[0].coding
    assert (coding.ignored(LOOK).tolist(), coding.cant_tell(LOOK).tolist()) == (ignore, watched)


def test_cant_tell_annotations_are_no_behaviour(cli, tmp_path):
    marks = Events.of(["cant_tell", f"cant_tell_{SMILE}"], [[0, 1], [40, 60]])
    path = write_truth(tmp_path, Events.join([TRUE, marks]))
    assert codable(cli("summary", tmp_path).out) == {LOOK: 59, SMILE: 39}
    assert load_study(tmp_path, Needs.CODES).recordings[0].coding.cant_tell(SMILE).tolist() == [
        [0, 1],
        [40, 60],
    ]
    assert "cant_tell,0" in cli("events", path).out
