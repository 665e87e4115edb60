"""A table's children, actors, coders and sheets are kept apart."""

import pytest
from coding_files import printed_events, printed_rows, write_workbook

from dyadscope.codes.reading import read_codes

MAP = ["--columns", "start=start_s,end=end_s,label=label"]


def table(tmp_path, header, *rows, overlapping=False):
    """Each row gets a look of its own."""
    looks = [f"{row},look,{at * (1 if overlapping else 10)},{at * 10 + 5}" for at, row in enumerate(rows)]
    (tmp_path / "all.csv").write_text("\n".join([f"{header},label,start_s,end_s", *looks]))
    return tmp_path / "all.csv"


def column(printed, name):
    return [row[name] for row in printed_rows(printed.out)]


@pytest.mark.parametrize("options", [[], MAP], ids=["header", "map"])
@pytest.mark.parametrize(
    ("header", "rows", "names", "tracks"),
    [
        ("participant", "p1 p2 p2", "p1 p2 p2", ""),
        ("Child ID", "1 2 3", "1 2 3", ""),
        ("id", "a b c", "a b c", ""),
        ("id", "101 104 107", "101 104 107", ""),
        ("id", "p1 p2 p3", "p1 p2 p3", ""),
        ("id", "1 1 2", "1 1 2", ""),
        ("subject", "s1 s2", "s1 s2", ""),
        ("child,visit", "a,1 a,2 b,1", "a_1 a_2 b_1", ""),
        ("session,child", "1,a 1,b", "a b", ""),
        ("child,file", "a,x a,y b,z", "x y z", ""),
        ("id,child", "1,a 2,a 3,b", "a a b", ""),
        ("subject", "infant mother", "", "infant mother"),
        ("participant", "CHI MOT", "", "CHI MOT"),
        ("speaker_type", "KCHI FEM", "", "KCHI FEM"),
        ("subject,who", "Ann,x Bo,y", "Ann Bo", "x y"),
        ("tier,role", "gaze,a gaze,b hand,b", "", "a/gaze b/gaze b/hand"),
        ("tier,speaker", "CHI,CHI gaze@MOT,MOT", "", "CHI gaze@MOT"),
    ],
)
def test_children_are_observations_and_actors_are_tracks(cli, tmp_path, options, header, rows, names, tracks):
    printed, blank = cli("events", table(tmp_path, header, *rows.split()), *options), [""] * len(rows.split())
    assert column(printed, "observation") == (names.split() or blank)
    assert column(printed, "track") == (tracks.split() or blank)


def test_an_id_numbers_the_rows_unless_one_behaviour_would_overlap_itself(cli, tmp_path):
    assert column(cli("events", table(tmp_path, "id", 1, 2, 3)), "observation") == ["", "", ""]
    path = table(tmp_path, "id", 1, 2, 3, overlapping=True)
    assert column(cli("events", path), "observation") == ["1", "2", "3"]


def test_coders_share_an_observation_and_are_shown_apart(cli, tmp_path):
    path = table(tmp_path, "child,Rater", "a,X", "a,Y", "b,X")
    assert [(one.name, one.subject, one.coder) for one in read_codes(path)] == [
        ("a", "a", "X"),
        ("a", "a", "Y"),
        ("b", "b", "X"),
    ]
    assert column(cli("events", path, *MAP), "observation") == ["a (coder X)", "a (coder Y)", "b"]


def test_a_map_names_the_child_and_the_coder(cli, tmp_path):
    path = table(tmp_path, "Kind,von", "a,X", "a,Y", "b,X")
    printed = cli("events", path, MAP[0], MAP[1] + ",subject=Kind,coder=von")
    assert column(printed, "observation") == ["a (coder X)", "a (coder Y)", "b"]


def test_a_row_without_its_child_is_reported(cli, tmp_path):
    printed = cli("events", table(tmp_path, "child", "a", "", "b"))
    assert column(printed, "observation") == ["a", "b"] and "row 3" in printed.err


@pytest.mark.parametrize(("second", "names"), [(2, ["o (coder x)", "o (coder y)"]), (6, ["o", "o"])])
def test_event_logs_of_the_same_stretch_are_coders(cli, tmp_path, second, names):
    rows = [
        f"{start + late},o,{log},look,State {edge}"
        for log, start in (("x", 1), ("y", second))
        for late, edge in ((0, "start"), (3, "stop"))
    ]
    (tmp_path / "a.txt").write_text("\n".join(["Time,Observation,Event_Log,Behavior,Event_Type", *rows]))
    assert column(cli("events", tmp_path / "a.txt"), "observation") == names


@pytest.mark.parametrize("options", [[], MAP], ids=["header", "map"])
def test_each_sheet_is_a_recording(cli, tmp_path, options):
    header = ["label", "start_s", "end_s", "session"]
    sheets = {"p01": [header, ["look", 1, 2, 1]], "notes": [["x"]], "p02": [header, ["look", 3, 4, 1]]}
    printed = cli("events", write_workbook(tmp_path / "a.xlsx", **sheets), *options)
    assert column(printed, "observation") == (["p01", "p02"] if options else ["p01_1", "p02_1"])
    assert printed_events(printed.out) == [("", "look", 1, 2), ("", "look", 3, 4)]
