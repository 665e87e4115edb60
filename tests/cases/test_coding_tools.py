"""The coding tools' files are read as the tools mean them."""

import math

import pytest
from coding_files import boris_marks, printed_events, printed_rows, write_boris

from dyadscope.codes.reading import read_codes

LEADING = "Observation id,Observation date,Source,Time offset (s),Media duration (s),FPS"
TABULAR = "Subject,Behavior,Behavioral category,Behavior type,Time,Media file name,Image index,Comment"
AGGREGATED = (
    "Subject,Observation duration by subject by observation,Behavior,Behavioral category,Behavior type,"
    "Start (s),Stop (s),Duration (s),Media file name,Image index start,Comment start"
)
EXPORTS = {
    TABULAR: ["infant,smile,,START,1.5,v.mp4,NA,", "infant,smile,,STOP,4,v.mp4,NA,"],
    AGGREGATED: ["infant,9,smile,,STATE,1.5,4,2.5,v.mp4,NA,"],
}
VARIABLES = (
    "Actor,Label,Time,time ,Subject,Behavior,Behaviour,Event type,Status,Start (s),start_s,Track,Score"
)


def written(tmp_path, *lines, name="a.csv"):
    (tmp_path / name).write_text("\n".join(lines))
    return tmp_path / name


@pytest.mark.parametrize("own", EXPORTS, ids=["tabular", "aggregated"])
@pytest.mark.parametrize("variable", VARIABLES.split(","))
@pytest.mark.parametrize("once", [False, True], ids=["repeated", "written once"])
def test_boris_columns_win_over_variables(cli, tmp_path, own, variable, once):
    names = f"{LEADING},{variable},{own}".split(",")
    header = ",".join(dict.fromkeys(names) if once else names) + "," * (once and variable in own.split(","))
    rows = [f"p01,2020,player #1:v.mp4,0,20,25,0.5,{row}" for row in EXPORTS[own]]
    printed = cli("events", written(tmp_path, header, *rows))
    assert printed_events(printed.out) == [("infant", "smile", 1.5, 4)]
    assert printed_rows(printed.out)[0]["observation"] == "p01"


@pytest.mark.parametrize("variable", ["Observation id", "Time", "Subject", "Behavior", "Status", "Label"])
def test_observer_columns_win_over_variables(cli, tmp_path, variable):
    header = f"Time_Relative_hms,Time_Relative_f,Observation,Subject,Behavior,Event_Type,{variable}"
    rows = ["00:00:01,500,o,infant,smile,State start,7", "00:00:04,0,o,infant,smile,State stop,7"]
    printed = cli("events", written(tmp_path, header, *rows))
    assert printed.out.splitlines()[1:] == ["o,infant,smile,1.5,4.0"]


def test_datavyu_columns_win_over_codes(cli, tmp_path):
    header = "file,column,ordinal,onset,offset,onset,file,time,behavior,status"
    printed = cli("events", written(tmp_path, header, "f,look,1,1000,2000,a,b,c,d,start"))
    assert printed_events(printed.out) == [("look", "a|b|c|d|start", 1, 2)]


@pytest.mark.parametrize("tier", ["Hands", "Behaviour", "Code", "Duration", "Participant"])
def test_elan_export_with_a_column_for_each_tier(cli, tmp_path, tier):
    header = f"Begin Time - msec\tEnd Time - msec\t{tier}\tGaze"
    printed = cli("events", written(tmp_path, header, "1000\t2500\treach\t", "3000\t4000\tgrasp\ttoy"))
    assert printed_events(printed.out) == [
        (tier, "reach", 1, 2.5),
        *sorted([(tier, "grasp", 3, 4), ("Gaze", "toy", 3, 4)]),
    ]


def test_an_observation_id_that_stands_twice_is_reported(cli, tmp_path):
    path = write_boris(
        tmp_path / "a.boris", {name: [("", "look", 1, 2)] for name in ("a", "b", "c")}, ["look"]
    )
    path.write_text(path.read_text().replace('"c":', '"b":'))
    printed = cli("events", path)
    assert printed.out.splitlines()[1:] == ["a,,look,1.0,2.0"]
    assert "observation b" in printed.err and "given twice" in printed.err
    (tmp_path / "study.yaml").write_text("behaviours: {look: look}\nunused: '*'")
    written(
        tmp_path, "recording,subject,codes,duration", "a,a,a.boris,9", "b,b,a.boris,9", name="recordings.csv"
    )
    assert "given twice" in cli("summary", tmp_path, status=2).err


@pytest.mark.parametrize("made", [0, 1_700_000_000])
def test_the_boris_interval_is_on_the_clock_of_the_video(cli, tmp_path, made):
    entry = {
        "events": boris_marks([("", "look", made + 16, made + 18), ("", "look", made + 31, made + 34)]),
        "file": {"1": ["r.mp4"]},
        "media_info": {"length": {"r.mp4": 30}, "media_creation_time": {"r.mp4": made}},
        "media_creation_date_as_offset": bool(made),
        "time offset": 10,
        "observation time interval": [5, 25],
    }
    write_boris(tmp_path / "a.boris", {"r": entry}, ["look"])
    written(tmp_path, "recording,subject,codes", "r,c,a.boris", name="recordings.csv")
    (row,) = printed_rows(cli("summary", tmp_path).out)
    assert [float(row[name]) for name in ("total_s", "proportion", "latency_s")] == [5, 0.25, 1]


def test_an_export_does_not_know_when_a_second_player_starts(cli, tmp_path):
    media = "player #1:a.mp4;b.mp4|player #2:c.mp4,2,10;20|30,25"
    path = written(tmp_path, f"{LEADING},{TABULAR}", *(f"r,2020,{media},{row}" for row in EXPORTS[TABULAR]))
    first, second, other = read_codes(path)[0].media
    assert (first[:3], second[:3]) == (("a.mp4", 2, 10), ("b.mp4", 12, 20))
    assert (other.path, other.duration) == ("c.mp4", 30) and math.isnan(other.offset)
    written(tmp_path, "recording,subject,codes,observation", "c,c,a.csv,r", name="recordings.csv")
    assert "offset" in cli("summary", tmp_path, status=2).err


def test_elan_subdivisions_share_their_parents_time(cli, tmp_path):
    def tier(name, parent, kind, *notes):
        cells = "".join(
            f'<ANNOTATION><{kind}_ANNOTATION ANNOTATION_ID="{value}" {links}>'
            f"<ANNOTATION_VALUE>{value}</ANNOTATION_VALUE></{kind}_ANNOTATION></ANNOTATION>"
            for value, links in notes
        )
        return f'<TIER TIER_ID="{name}" {parent and f"PARENT_REF={parent!r}"}>{cells}</TIER>'

    def between(value, first, last):
        return value, f'TIME_SLOT_REF1="{first}" TIME_SLOT_REF2="{last}"'

    path = written(
        tmp_path,
        '<ANNOTATION_DOCUMENT><TIME_ORDER><TIME_SLOT TIME_SLOT_ID="s" TIME_VALUE="1000"/>',
        '<TIME_SLOT TIME_SLOT_ID="e" TIME_VALUE="5000"/></TIME_ORDER>',
        tier("inner", "part", "ALIGNABLE", between("c", "m", "n"), between("d", "n", "e")),
        tier("part", "top", "ALIGNABLE", between("a", "s", "m"), between("b", "m", "e")),
        tier("top", "", "ALIGNABLE", between("whole", "s", "e")),
        tier(
            "word",
            "part",
            "REF",
            ("y", 'ANNOTATION_REF="a" PREVIOUS_ANNOTATION="x"'),
            ("x", 'ANNOTATION_REF="a"'),
        ),
        "</ANNOTATION_DOCUMENT>",
        name="a.eaf",
    )
    spans = {label: (start, end) for _, label, start, end in printed_events(cli("events", path).out)}
    assert spans == {
        "whole": (1, 5),
        "a": (1, 3),
        "b": (3, 5),
        "c": (3, 4),
        "d": (4, 5),
        "x": (1, 2),
        "y": (2, 3),
    }


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1252", "regard_mère bébé côté"),
        ("cp1250", "uśmiech płacz"),
        ("cp1251", "плач смех улыбка"),
        ("mac_roman", "lächeln schütteln"),
        ("shift_jis", "指さし わらう"),
        ("gbk", "微笑 注视 发声"),
    ],
)
def test_labels_in_a_code_page_are_read_as_typed(cli, tmp_path, encoding, labels):
    rows = "".join(f"{label},{at},{at + 1}\n" for at, label in enumerate(labels.split()))
    (tmp_path / "a.csv").write_text(f"label,start_s,end_s\n{rows}", encoding)
    printed = cli("events", tmp_path / "a.csv")
    assert [event[1] for event in printed_events(printed.out)] == labels.split()


@pytest.mark.parametrize(("encoding", "labels"), [("utf-8", "è"), ("cp1252", "lächeln schütteln")])
def test_accents_that_come_late_in_a_large_file(tmp_path, encoding, labels):
    late = labels.split()
    text = "label,start_s,end_s\n" + "look,1,2\n" * 50_000 + "".join(f"{label},3,4\n" for label in late)
    (tmp_path / "a.csv").write_text(text, encoding)
    assert {code.label for code in read_codes(tmp_path / "a.csv")[0].codes} == {"look", *late}
