import csv
import json
import os
import re
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from behaviour_studies import metrics, same_weights, train
from coding_files import boris_marks, printed_rows, write_boris, write_opf
from hypothesis import given, settings
from hypothesis import strategies as st

from dyadscope.behaviour.decoding.bouts import Prediction
from dyadscope.behaviour.evaluation.codings import CodingReader
from dyadscope.behaviour.export.prediction_files import PredictionFiles
from dyadscope.behaviour.layouts.lab.drafting import draft_study
from dyadscope.behaviour.loading import load_study
from dyadscope.behaviour.study import Needs, Recording
from dyadscope.codes.precodes import CodingScheme
from dyadscope.errors import InputError
from dyadscope.events import CodedBy, Coding, Events
from dyadscope.features import signature
from dyadscope.features.settings import ExtractSettings
from dyadscope.io.tables import ColumnMap
from dyadscope.media.source import MAIN_VIDEO, Source

GRID = "fps: 4\nfeat_stride: 1\nnum_frames: 1\n"
MAP = """
behaviours:
  look: {actor: child, codes: [Toy, Face], cant_tell: EyesHidden}
  babble: {codes: Vocal, point: true}
cant_tell: [OffCamera]
unused: {actor: mother, codes: '*'}
"""
STATES, POINTS = ["Toy", "Face", "EyesHidden", "OffCamera", "Tyo"], ["Vocal"]
EVENTS = [
    ("child", "Toy", 12, 14),
    ("child", "Face", 14.001, 16),
    ("mother", "Toy", 13, 30),
    ("child", "Vocal", 21),
    ("child", "EyesHidden", 20, 25),
    ("child", "OffCamera", 30, 32),
]
SHEET = ["recording,subject,codes,offset", "r1,007,codes.boris,10", "r2,NA,codes.boris,"]


def lab(root, sheet=SHEET, code_map=MAP, **observations):
    """Recordings of 60 s, with features in place of videos."""
    (root / "features").mkdir(exist_ok=True)
    for name in ("r1", "r2"):
        np.save(root / "features" / f"{name}.npy", np.zeros((240, 2), np.float32))
    write_boris(root / "codes.boris", {"r1": EVENTS, "r2": EVENTS[:1]} | observations, STATES, POINTS)
    (root / "recordings.csv").write_text("\n".join(sheet))
    (root / "study.yaml").write_text(GRID + code_map)
    return root


def rows(coding):
    return [row[:3] for row in coding.events.rows()]


def test_the_map_makes_behaviours_on_the_recordings_clock(tmp_path):
    study = load_study(lab(tmp_path))
    first, second = study.recordings
    assert (first.subject, second.subject, first.offset, study.points) == ("007", "NA", 10, {"babble"})
    assert rows(first.coding) == [("look", 2, 6), ("babble", 11, 11)]
    assert first.coding.ignore.tolist() == first.coding.ignored("look").tolist() == [[10, 15], [20, 22]]
    assert first.coding.ignored("babble").tolist() == [[20, 22]]


def test_features_from_extract_keep_their_own_clock(tmp_path):
    made = ExtractSettings(streams="rgb")
    record = {"format": signature.FORMAT, "settings": asdict(made), "streams": {}}
    (lab(tmp_path) / "features/r1.json").write_text(json.dumps(record))
    assert [item.stored.grid.fps for item in load_study(tmp_path).recordings] == [made.grid.fps, 4]


def test_the_summary_tells_zero_from_missing(cli, tmp_path):
    sheet = [
        "recording;Subject;codes;Coded start;coded_end;sex",
        "r1;a;codes.boris;0:00:13;43,0;F",
        "r2;b;codes.boris;;;M",
        "r3;c;;;;",
    ]
    np.save(lab(tmp_path, sheet) / "features/r3.npy", np.zeros((240, 2)))
    assert cli("summary", tmp_path).out.splitlines() == [
        "recording,subject,behaviour,codable_s,count,total_s,proportion,rate_per_min,mean_bout_s,latency_s,"
        "coded_by,sex",
        "r1,a,babble,28.0,1,,,2.142857,,8.0,person,F",
        "r1,a,look,23.0,1,3.0,0.130435,2.608696,3.0,0.0,person,F",
        "r2,b,babble,60.0,0,,,0.0,,,person,M",
        "r2,b,look,60.0,1,2.0,0.033333,1.0,2.0,12.0,person,M",
        "r3,c,babble,0.0,,,,,,,,",
        "r3,c,look,0.0,,,,,,,,",
    ]


def test_check_tells_every_problem_at_once(cli, tmp_path):
    code_map = MAP.replace("behaviours:", "behaviours:\n  smile: Smile")
    bad = [("child", "Tyo", 1, 2), ("child", "Face", 5), ("child", "Toy", 50, 90), ("mother", "Face", 7)]
    err = cli("check", lab(tmp_path, code_map=code_map, r2=bad), status=2).err
    assert "event 1: the code 'Tyo' of 'child' is in no map (events: 1). Did you mean 'Toy'?" in err
    assert "event 3: 'Face' of 'child' starts at 5.000 s and is unpaired" in err
    assert "'Toy' of 'child' at 50–90 s lies outside the recording" in err
    assert "the behaviour 'smile' matches no event" in err
    assert err.count("error: ") == 4
    assert re.search("notice: .*'Face' of 'mother' .* unpaired", err)  # the map does not need it


def test_check_gives_notice_of_what_does_not_stop_a_run(cli, tmp_path):
    sheet = ["recording,subject,codes,split", "r1,a,codes.boris,train", "r2,b,codes.boris,Test"]
    err = cli(
        "check", lab(tmp_path, sheet, r2=[("child", "Toy", 1.15, 1.2), ("child", "Toy", 59, 60.004)])
    ).err
    assert "r2: events clipped to its 60 s: 1" in err
    assert "No event in test of: babble" in err
    assert "Bouts of look that are too short for the step of 0.25 s, and hold no step's centre: 1 of 3" in err


@pytest.mark.parametrize(
    ("sheet", "words"),
    [
        ([*SHEET, "r9,c,,"], "r9: it has no video"),
        ([*SHEET, "../r1,c,,"], "cannot hold a path"),
        ([*SHEET[:2], "r2,,codes.boris,"], "it has no subject"),
        ([*SHEET[:2], "r2,7,codes.boris,"], "a subject is spelt '007'"),
        ([*SHEET[:2], "r2,b,code.boris,"], "Did you mean 'codes.boris'?"),
        ([*SHEET[:2], "r2,b,codes.boris,soon"], "row 3: offset is 'soon'"),
        ([*SHEET, SHEET[2]], "give each row its coder"),
        (
            ["recording,subject,codes,coder", "r1,a,codes.boris,A", "r1,,codes.boris,B"],
            "both coders have the same codes",
        ),
        (
            ["recording,subject,codes,observation", "r1,a,codes.boris,r1", "r2,b,codes.boris,r1"],
            "also codes r1",
        ),
        (["recording,subject,codes,observation", "r1,a,codes.boris,R 1"], "Did you mean 'r1'?"),
        (
            ["recording,subject,codes,famly", "r1,a,codes.boris,f"],
            "did you mean 'family' by the column 'famly'",
        ),
        (
            ["recording,subject,codes,family,split", "r1,a,codes.boris,f,train", "r2,b,codes.boris,f,test"],
            "f is on both sides",
        ),
        (
            ["recording,subject,codes,coded_start,coded_end", "r1,a,codes.boris,100,200"],
            "window lies outside",
        ),
        (["recording,subject,codes,coded_start", "r1,a,codes.boris,40"], "has no event in coded time"),
    ],
)
def test_a_mistake_in_the_sheet_is_named(cli, tmp_path, sheet, words):
    assert words in cli("check", lab(tmp_path, sheet), status=2).err


def test_a_point_is_not_taken_as_a_state(cli, tmp_path):
    assert (
        "set `point: true`"
        in cli("check", lab(tmp_path, code_map=MAP.replace(", point: true", "")), status=2).err
    )


def test_coding_that_fills_only_part_of_the_video_must_state_its_window(cli, tmp_path):
    block = [("child", ("Toy", "Face")[second % 2], second, second + 1) for second in range(20, 40)]
    assert "no code from 0 to 20 s or from 40 to 60 s" in cli("check", lab(tmp_path, r2=block), status=2).err
    entry = {"events": boris_marks(block), "observation time interval": [20, 40]}
    assert load_study(lab(tmp_path, r2=entry)).recordings[1].coded_spans.tolist() == [[20, 40]]


def test_videos_in_one_boris_player_share_its_clock_and_offset(tmp_path):
    entry = {
        "events": boris_marks([("child", "Toy", 64, 67), ("", "Vocal", 100)]),
        "time offset": 5,
        "file": {"1": ["C:\\lab\\r1.mp4", "C:\\lab\\r2.mp4"]},
        "media_info": {"length": {"C:\\lab\\r1.mp4": 60, "C:\\lab\\r2.mp4": 60}},
    }
    sheet = ["recording,subject,codes,observation", "r1,a,codes.boris,both", "r2,a,codes.boris,both"]
    first, second = load_study(lab(tmp_path, sheet, both=entry)).recordings
    assert (first.offset, rows(first.coding)) == (5, [("look", 59, 60)])
    assert (second.offset, rows(second.coding)) == (65, [("look", 0, 2), ("babble", 35, 35)])


def test_a_second_coder_in_datavyu_columns_is_scored_inside_their_block(cli, tmp_path):
    def column(name, *cells):
        return [
            f"{name} (MATRIX,true,)-a|NOMINAL",
            *(f"00:00:{start:02}:000,00:00:{end:02}:000,({code})" for start, end, code in cells),
        ]

    columns = [
        *column("gaze", (2, 5, "f"), (30, 50, "f")),
        *column("gaze_rel", (2, 5, "f")),
        *column("block", (0, 10, "")),
    ]
    code_map = """
behaviours:
  face: {actor: gaze, codes: f}
  talk: {actor: speech, codes: '*'}
coders:
  rel: {actors: {gaze: gaze_rel}, window: {actor: block, codes: '*'}}
"""
    write_opf(tmp_path / "a.opf", *columns, *column("speech", (1, 3, "hi")))
    lab(tmp_path, ["recording,subject,codes,coder", "r1,a,a.opf,main", "r1,,a.opf,rel"], code_map)
    assert json.loads(cli("score", tmp_path, "--json").out)["kappa"] == {"face": 1, "talk": None}
    write_opf(tmp_path / "a.opf", *columns, *column("speech", (1, 0, "hi")))
    assert "its offset was never set" in cli("check", tmp_path, status=2).err


def deliver(root, out):
    bouts = Events.of(["look", "babble"], [[1, 2.5], [4, 4]], 0.8)
    recordings = load_study(root).recordings[:1]
    return PredictionFiles(out).write(
        recordings,
        {"r1": Prediction(bouts, bouts, {})},
        CodingScheme(["babble", "look"], frozenset(["babble"])),
    )


@pytest.mark.parametrize("suffix", [".csv", ".boris", ".eaf", ".opf"])
def test_pre_codes_load_back_under_the_labs_own_map(cli, tmp_path, suffix):
    deliver(lab(tmp_path), tmp_path / f"pre{suffix}")
    assert printed_rows(cli("events", tmp_path / f"pre{suffix}").out)[0]["start_s"] == "11.0"
    lab(tmp_path, [SHEET[0], f"r1,007,pre{suffix},10", SHEET[2]])
    assert rows(load_study(tmp_path).recordings[0].coding) == [("look", 1, 2.5), ("babble", 4, 4)]
    scored = json.loads(cli("score", tmp_path, tmp_path / f"pre{suffix}", "--json", "--include-trained").out)
    assert scored["kappa"]["babble"] == scored["AP"]["babble"]["0.7"] == 1


@pytest.mark.parametrize("suffix", [".boris", ".eaf", ".opf", ".csv"])
def test_pre_codes_of_a_loose_video_are_not_shifted_by_the_studys_offset(tmp_path, suffix):
    videos = pytest.importorskip("videos")
    video = videos.write_video(tmp_path / "r1.mp4", [videos.numbered(0)] * 60, fps=1)
    bouts = Events.of("look", [[1, 2.5]], 0.8)
    loose = Recording("r1", "r1", 60, Coding(Events.of()), sources={MAIN_VIDEO: Source(video)})
    PredictionFiles(tmp_path / f"pre{suffix}").write(
        [loose], {"r1": Prediction(bouts, bouts, {})}, CodingScheme(["look"])
    )
    sheet = [SHEET[0], f"r1,007,pre{suffix},", SHEET[2]]
    lab(tmp_path, sheet, MAP + "offset: 0.8", r2=EVENTS)
    if suffix == ".csv":
        assert rows(load_study(tmp_path).recordings[0].coding) == [("look", 1, 2.5)]
        (tmp_path / "pre.summary.csv").unlink()
        with pytest.raises(InputError, match="their clock is not known"):
            load_study(tmp_path)
        lab(tmp_path, [sheet[0], sheet[1] + "0", sheet[2]], MAP + "offset: 0.8", r2=EVENTS)
    first, second = load_study(tmp_path).recordings
    assert rows(first.coding) == [("look", 1, 2.5)] and (first.precoded, second.precoded) == (True, False)


def test_unchanged_pre_codes_are_a_persons_once_the_sheet_says_they_were_checked(cli, tmp_path):
    deliver(lab(tmp_path), tmp_path / "pre.boris")
    for answer, coded_by in (("no", CodedBy.MODEL), ("Yes", CodedBy.CORRECTED)):
        lab(
            tmp_path,
            [f"{SHEET[0]},precodes_checked", f"r1,007,pre.boris,10,{answer}", f"{SHEET[2]},yes"],
            r2=EVENTS,
        )
        study = load_study(tmp_path)
        assert [item.coding.coded_by for item in study.recordings] == [coded_by, CodedBy.PERSON]
        assert any("from a model's pre-codes: 1" in notice for notice in study.notices) == (answer == "Yes")
    lab(tmp_path, [f"{SHEET[0]},precodes_checked", "r1,007,pre.boris,10,soon"])
    assert "Write yes or no" in cli("check", tmp_path, status=2).err


def test_only_our_own_untouched_output_is_ever_replaced(tmp_path):
    out = lab(tmp_path) / "pre.boris"
    assert (
        deliver(tmp_path, out)
        == deliver(tmp_path, out)
        == [out, tmp_path / "pre.summary.csv", tmp_path / "pre.review.csv"]
    )
    out.write_text(out.read_text().replace("12.5", "12.75"))
    for path in (out, tmp_path / "codes.boris", tmp_path / "recordings.csv"):
        before = path.read_bytes()
        with pytest.raises(InputError, match="may hold a coder's work"):
            deliver(tmp_path, path)
        assert path.read_bytes() == before


def test_offsets_and_people_load_whatever_is_wrong_with_the_codes(tmp_path):
    entry = {"events": boris_marks([("child", "Tyo", 9)]), "time offset": 4}
    entry["file"] = {"1": ["r2.mp4"]}
    sheet = ["recording,subject,codes,offset,family", "r1,a,gone.boris,10,f", "r2,,codes.boris,,"]
    needs = Needs.INPUTS | Needs.OFFSETS
    study = load_study(lab(tmp_path, sheet, "behaviours: 1", r2=entry), needs)
    assert [(item.subject, item.family, item.offset) for item in study.recordings] == [
        ("a", "f", 10),
        ("r2", None, 4),
    ]
    (tmp_path / "codes.boris").write_text("{")
    with pytest.raises(InputError, match="recording r2: its offset is not known"):
        load_study(tmp_path, needs)
    assert len(load_study(tmp_path, Needs.INPUTS).recordings) == 2


def test_a_draft_keeps_a_code_map_and_so_can_be_finished(cli, tmp_path):
    (lab(tmp_path) / "recordings.csv").unlink()
    for name in ("._codes.boris", "~$codes.xlsx", os.fsdecode(b"caf\xe9.csv")):
        shutil.copy(tmp_path / "codes.boris", tmp_path / name)
    for here, there in ("ab", "ba"):
        (tmp_path / here).mkdir()
        (tmp_path / here / "loop").symlink_to(tmp_path / there)
    told = cli("draft", tmp_path).err
    assert "study.yaml is kept" in told and told.count("Left out") == 1 and "stray byte" in told
    assert (tmp_path / "study.yaml").read_text() == GRID + MAP
    assert cli("check", tmp_path, status=2).err.count("it has no subject") == 2
    sheet = tmp_path / "recordings.csv"
    sheet.write_text(re.sub(r"(?m)^(r\d),", r"\1,\1", sheet.read_text()))
    assert [len(item.coding.events) for item in load_study(tmp_path).recordings] == [2, 1]


WORDS = [*"=-'\"\\,|#*&!:{[% \n\xa0é", "<<", "~", "null", "no", "007", "${a}", "x" * 1100]
LABELS = st.lists(st.sampled_from(WORDS), min_size=1, max_size=3).map("".join).filter(str.strip)


@settings(max_examples=60)
@given(LABELS, LABELS)
def test_a_drafted_map_names_each_code_as_it_is(tmp_path_factory, track, label):
    root = tmp_path_factory.mktemp("draft")
    with (root / "r1.csv").open("w", newline="") as file:
        header = ["track", "label", "start_s", "end_s"]
        csv.writer(file).writerows([header, [track, label, 1, 2], ["other", "smile", 3, 4]])
    draft_study(root, ColumnMap())
    (codings,) = CodingReader(root / "study.yaml").read(root / "r1.csv")
    events = codings.recordings["r1"].coding.events
    assert sorted(events.spans.tolist()) == [[1, 2], [3, 4]] and len(set(events.labels)) == 2


def test_a_draft_of_real_codes_finds_their_window_points_and_cant_tell(cli, tmp_path, reference):
    shutil.copy(reference / "files/codes/boris/ecber_aggregated_v7.csv", tmp_path)
    cli("draft", tmp_path)
    (row,) = printed_rows((tmp_path / "recordings.csv").read_text())
    assert (row["recording"], row["coded_start"], row["coded_end"]) == ("6008BECNR", "689.0", "989.126")
    assert "it has no video" in cli("check", tmp_path, status=2).err
    summary = {row["behaviour"]: row for row in printed_rows(cli("summary", tmp_path).out)}
    assert "CantTellAffect" not in summary and summary["Vocal"]["total_s"] == ""
    assert float(summary["Vocal"]["codable_s"]) == pytest.approx(300.126 - 37.117)
    assert "exists already" in cli("draft", tmp_path, status=2).err


def test_a_draft_pairs_files_with_videos_and_tells_copies_from_second_coders(cli, tmp_path):
    videos = pytest.importorskip("videos")
    (tmp_path / "videos").mkdir()
    for name in ("p1_a", "p1_b", "p2", "p10"):
        videos.write_video(tmp_path / f"videos/{name}.mp4", [videos.numbered(0)] * 10, fps=1)
    linked = {"events": boris_marks([("", "no: *", 1, 2), ("", "007", 3, 4)]), "file": {"1": ["D:/p1_b.mp4"]}}
    write_boris(
        tmp_path / "all.boris",
        {"x": linked, "p2": [("", "007", 1, 2)], "p10": []},
        ["no: *", "007"],
        excluded={"007": "no: *"},
    )
    for name, start in (("p2 export.csv", 1), ("p2_rel.csv", 1.5), ("notes.csv", "")):
        (tmp_path / name).write_text(
            f"label,start_s,end_s\n007,{start},2\n007,8,9"[: None if start == 1.5 else -8]
            if start
            else "hello"
        )
    assert "notes.csv" in cli("draft", tmp_path).err
    sheet = printed_rows((tmp_path / "recordings.csv").read_text())
    assert [(row["recording"], row["subject"], row["codes"]) for row in sheet] == [
        ("p10", "p10", ""),
        ("p1_a", "", ""),  # they may be twins
        ("p1_b", "", "all.boris"),
        ("p2", "p2", "all.boris"),
        ("p2", "p2", "p2_rel.csv"),
    ]
    path = tmp_path / "recordings.csv"
    path.write_text(path.read_text().replace("p1_a,,", "p1_a,p1,").replace("p1_b,,", "p1_b,p1,"))
    study = load_study(tmp_path)
    assert study.behaviours == ["007", "no: *"] and study.exclusive == (("007", "no: *"),)


def test_the_manuals_code_map_means_what_it_says(tmp_path):
    page = (Path(__file__).parents[5] / "docs/lab-studies.md").read_text()
    marks = boris_marks(
        [
            ("Coded Segment", "on", 0, 40),
            ("child", "Smile", 1, 3),
            ("child", "Laugh", 2, 4),
            ("child", "LookEyes", 5, 6),
            ("CHI", "ba", 7, 8),
            ("mother", "Talk", 7, 8),
            ("child", "Smile", 45, 46),
        ]
    )
    marks += [[time, "child", "Look", "cup|left", ""] for time in (9, 10)]
    lab(
        tmp_path,
        ["recording,subject,codes", "r1,a,codes.boris"],
        re.search(r"(?s)```yaml\n(.*?)```", page)[1],
    )
    write_boris(tmp_path / "codes.boris", {"r1": {"events": marks}}, {mark[2] for mark in marks})
    (recording,) = load_study(tmp_path).recordings
    assert rows(recording.coding) == [
        ("smile", 1, 4),
        ("look_face", 5, 6),
        ("vocal", 7, 7),
        ("look_object", 9, 10),
    ]
    assert recording.coded_spans.tolist() == [[0, 40]]


def test_a_lab_study_whose_labels_differ_only_in_uncoded_time_trains_the_same_weights(tmp_path):
    def trained(name, hidden):
        events = [*EVENTS, ("child", "Vocal", 40), *hidden]
        (root := tmp_path / name).mkdir()
        lab(
            root,
            ["recording,subject,codes,coded_end", *(f"r{n},c{n},codes.boris,50" for n in (1, 2, 3))],
            r1=events,
            r2=events,
            r3=events,
        )
        for number in (1, 2, 3):
            np.save(
                root / f"features/r{number}.npy", np.random.default_rng(number).random((240, 2), np.float32)
            )
        return train(root, root / "run")

    plain = trained("plain", [])
    noisy = trained(
        "noisy", [("child", "Face", 30.5, 31.5), ("child", "Vocal", 31), ("child", "Toy", 52, 58)]
    )
    assert same_weights(plain, noisy) and metrics(plain)["test"] == metrics(noisy)["test"]
