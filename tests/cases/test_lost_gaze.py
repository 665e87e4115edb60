"""A lost sample is never a look, however the file writes it, and a look is never lost."""

import numpy as np
import pytest
from coding_files import printed_rows, write_workbook
from gaze_studies import rows_of, write_rows

RNG = np.random.default_rng(0)
GAZE = np.repeat(RNG.uniform((300, 200), (1600, 900), (12, 2)), 20, axis=0) + RNG.normal(0, 4, (240, 2))
GAZE = GAZE.round(1)
CENTRED = (GAZE - (960, 540)).round(1)
BLINKS = [*range(30, 45), *range(130, 140)]


@pytest.fixture
def lost(cli, tmp_path):
    """The rows that `dyadscope gaze` prints as lost. The first column is the time."""

    def run(rows, header="time_s,x,y", *options, step=0.02):
        write_rows(tmp_path / "g.csv", header, [(round(n * step, 3), *row) for n, row in enumerate(rows)])
        printed = printed_rows(cli("gaze", tmp_path / "g.csv", *options).out)
        assert len(printed) == len(rows)
        return [index for index, row in enumerate(printed) if row["x"] == row["y"] == ""]

    return run


def marked(points, marks):
    return [marks.get(index, tuple(point)) for index, point in enumerate(points)]


def flagged(good, bad, points=GAZE):
    return [(*point, *(bad if index in BLINKS else good)) for index, point in enumerate(points)]


@pytest.mark.parametrize(
    "mark",
    [(0, 0), (-1, -1), (-9999, -9999), (999, 999), (1e8, 1e8), (3.4e38, 3.4e38), (-32768, 5), (0, 1080)],
)
def test_a_placeholder_is_lost_beside_an_empty_cell(lost, mark):
    assert lost(marked(GAZE, dict.fromkeys(BLINKS, mark) | {200: ("", "")})) == [*BLINKS, 200]


@pytest.mark.parametrize("scale", [1, 1 / 2000])
def test_several_kinds_of_placeholder_are_lost_even_once(lost, scale):
    marks = {3: (0, 0), 50: (-1, -1), 51: (-999, -999), 90: (123456, 1), 120: (1e308, 1e308)}
    assert lost(marked(GAZE * scale, marks)) == list(marks)


@pytest.mark.parametrize("kept", [0, 30])
def test_placeholders_may_be_most_or_all_of_a_recording(lost, kept):
    assert lost(marked(GAZE, dict.fromkeys(range(kept, 240), (0, 0)))) == list(range(kept, 240))


def test_zeros_are_lost_in_centred_coordinates_even_during_a_look_at_the_centre(lost):
    points = np.vstack([np.random.default_rng(1).normal(0, 3, (160, 2)).round(2), CENTRED])
    assert lost(marked(points, dict.fromkeys(BLINKS, (0, 0)))) == BLINKS


@pytest.mark.parametrize(
    "points",
    [
        np.vstack([np.random.default_rng(1).normal(0, 1, (200, 2)).round(), CENTRED]),
        np.random.default_rng(1).normal(0, 3, (500, 2)).round(),
        np.repeat([(0, 0), (-300, 40), (0, 0), (250, -90), (10, 200)], 20, axis=0),
        np.arange(20).reshape(-1, 1) * (3, 2),
        marked(CENTRED, {100: (0, 0)}),
        marked(GAZE, {100: (999, 500)}),
        GAZE * 100,
    ],
)
def test_real_points_stay_points(lost, points):
    assert lost([*points, ("", "")]) == [len(points)]


def test_each_participant_is_judged_by_their_own_gaze(lost):
    rows = [(*point, "a") for point in marked(GAZE / 2000, {5: (999, 0.5)})]
    assert lost(
        [*rows, *((*point, "b") for point in marked(GAZE, {5: (999, 500)}))], "time_s,x,y,child ID"
    ) == [5]


@pytest.mark.parametrize(
    ("headings", "good", "bad"),
    [
        ("validity", [1], [0]),
        ("Validity", [0], [4]),
        ("Gaze validity", ["Valid"], ["Invalid"]),
        ("is_valid", ["TRUE"], ["FALSE"]),
        ("TrackLoss", ["FALSE"], ["TRUE"]),
        ("blink", ["FALSCH"], ["WAHR"]),
        ("valid", ["VRAI"], ["FAUX"]),
        ("blink", [-1], [1]),
        ("blink", [0], [-1]),
        ("FPOGV", [1], [0]),
        ("FPOGV,BPOGV", [0, 1], [0, 0]),
        ("RIGHT_IN_BLINK", [0], [1]),
        ("LEFT_IN_BLINK,RIGHT_IN_BLINK", [".", 0], [".", 1]),
        ("LEFT_IN_BLINK,RIGHT_IN_BLINK", [1, 0], [1, 1]),
        ("confidence", [0.97], [0.2]),
        ("ValidityLeft,ValidityRight", [0, 4], [4, 4]),
        ("left_gaze_point_validity,right_gaze_point_validity", [0, 1], [0, 0]),
    ],
)
def test_validity_is_read_under_its_usual_headings(lost, headings, good, bad):
    assert lost(flagged(good, bad), f"time_s,x,y,{headings}") == BLINKS
    assert lost(flagged(good, bad), f"t,a,b,{headings}", "--columns=time=t,x=a,y=b", "--unit=s") == BLINKS


def test_a_blink_column_in_unknown_words_is_refused(cli, tmp_path):
    rows = [(n / 50, *row) for n, row in enumerate(flagged(["open"], ["shut"]))]
    write_rows(tmp_path / "g.csv", "time_s,x,y,blink", rows)
    assert "blink marks every sample as lost" in cli("gaze", tmp_path / "g.csv", status=2).err


@pytest.mark.parametrize("bad", [0, 1])
def test_a_validity_that_could_mean_either_is_refused_until_its_role_is_given(cli, lost, tmp_path, bad):
    columns = "--columns=time=time_s,x=x,y=y,lost=validity"
    assert lost(flagged([0], [bad]), "time_s,x,y,validity", columns) == BLINKS * bad
    assert "whether 0 in validity is a good sample" in cli("gaze", tmp_path / "g.csv", status=2).err


@pytest.mark.parametrize(
    ("good", "bad", "mark"),
    [((1, 1), (0, 0), (-1, -1)), ((1, 0), (0, 0), None), ((0, 0), (4, 4), None), ((0, 0), (0, 0), (-1, -1))],
)
def test_studio_and_pygaze_share_headings_but_not_codes(lost, good, bad, mark):
    points = marked(GAZE, dict.fromkeys(BLINKS, mark) if mark else {})
    header = "TimeStamp,GazePointX,GazePointY,ValidityLeft,ValidityRight"
    assert lost(flagged(good, bad, points), header, step=20) == BLINKS


@pytest.mark.parametrize(
    ("name", "summary"), [("Total", np.max), ("a", np.sum), ("a", np.mean), ("b", np.sum)]
)
def test_a_row_of_totals_is_refused(cli, tmp_path, name, summary):
    rows = np.column_stack([np.arange(12) / 50, GAZE[:12]])
    table = [*(("a", *row) for row in rows), (name, *summary(rows, 0).round(3))]
    write_rows(tmp_path / "g.csv", "participant,time_s,x,y", table)
    assert "row 14: this is a row of totals" in cli("gaze", tmp_path / "g.csv", status=2).err


def test_sheets_that_name_nobody_are_not_joined(cli, tmp_path):
    write_rows(tmp_path / "participants.csv", "participant,group", [("a", "TD"), ("b", "ASD")])
    (tmp_path / "study.yaml").write_text("control: TD")
    write_rows(tmp_path / "gaze" / "b.csv", "time_s,x,y", [(n / 50, *GAZE[n]) for n in range(100)])
    rows = [["time_s", "x", "y"], *([n / 50, *GAZE[n].tolist()] for n in range(200))]
    book = write_workbook(tmp_path / "gaze" / "a.xlsx", Ann=rows[:51], Ben=rows)
    assert {row["participant"] for row in printed_rows(cli("gaze", book).out)} == {"Ann", "Ben"}
    assert "sheets Ann, Ben" in cli("describe", tmp_path, "--out", tmp_path / "out", status=2).err
    write_rows(
        tmp_path / "participants.csv", "participant,group,recording", [("a", "TD", "Ben"), ("b", "ASD", "")]
    )
    cli("describe", tmp_path, "--out", tmp_path / "out")
    assert rows_of(tmp_path / "out" / "quality.csv")[0]["seconds"] == "4.0"


def test_the_real_reading_study_loses_none_of_its_centred_points(cli, reference):
    for path in sorted((reference / "data/reading-gaze/gaze").iterdir()):
        assert ",,\n" not in cli("gaze", path).out
