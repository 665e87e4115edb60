import contextlib
import random
import zipfile
from itertools import pairwise

import pytest
from coding_files import boris_marks, printed_events, printed_rows, write_boris, write_opf, write_workbook
from hypothesis import given
from hypothesis import strategies as st

from dyadscope import limits
from dyadscope.codes.observations import Code, Observation
from dyadscope.codes.pairing import Edge, pair
from dyadscope.codes.precodes import CodingScheme, PreCodes
from dyadscope.codes.reading import read_codes
from dyadscope.codes.writing import render_precodes
from dyadscope.errors import InputError
from dyadscope.events import Events

OBSERVER = [
    ["Time_Relative_sf", "Observation", "Event_Log", "Subject", "Behavior", "Modifier_1", "Event_Type"],
    [1.5, "o1", "a", "child", "look", "toy", "State start"],
    [2, "o1", "a", "mother", "look", "", "State start"],
    [2.5, "o1", "a", "", "", "", "Point"],
    [3, "o1", "a", "child", "look", "", "State stop"],
    [4, "o1", "a", "mother", "look", "", "State stop"],
    [1, "o2", "a", "child", "babble", "", "State point"],
]
OBSERVED = [
    ("child", "look", 1.5, 3),
    ("mother", "look", 2, 4),
    ("", "", 2.5, 2.5),
    ("child", "babble", 1, 1),
]


def written(tmp_path, name, *lines):
    (tmp_path / name).write_text("\n".join(lines))
    return tmp_path / name


def test_an_observer_sheet_holds_many_observations(cli, tmp_path):
    printed = cli("events", write_workbook(tmp_path / "a.xlsx", Sheet1=OBSERVER)).out
    assert printed_events(printed) == OBSERVED
    assert [row["observation"] for row in printed_rows(printed)] == ["o1", "o1", "o1", "o2"]


@pytest.mark.parametrize(
    ("time", "kind"),
    [("Time_Relative_sf", "Event_Type"), ("Relative Time (seconds)", "Event Type"), ("Time", "State Event")],
)
def test_observer_text_in_utf_16_with_a_header_block(cli, tmp_path, time, kind):
    rows = [
        ["Number of header lines:", 3],
        ["Project", "x"],
        [],
        [time, *OBSERVER[0][1:-1], kind],
        *OBSERVER[1:],
    ]
    text = "".join("".join(f'"{str(cell).replace(".", ",")}";' for cell in row) + "\r\n" for row in rows)
    (tmp_path / "a.txt").write_text(text, encoding="utf-16")
    assert printed_events(cli("events", tmp_path / "a.txt").out) == OBSERVED


def test_observer_milliseconds_are_not_frames(cli, tmp_path):
    path = written(
        tmp_path, "a.txt", "Time_Relative_hms,Time_Relative_f,Behavior,Event_Type", "00:01:02,40,a,Point"
    )
    assert printed_events(cli("events", path).out) == [("", "a", 62.04, 62.04)]


def test_sound_events_are_printed_and_each_bad_row_is_reported(cli, tmp_path):
    rows = [
        "1,a,State start",
        "2,a,State start",
        "3,a,State stop",
        "4,a,State stop",
        "x,b,Point",
        "5,b,Odd",
        ",b,Point",
    ]
    printed = cli("events", written(tmp_path, "a.txt", "Time,Behavior,Event_Type", *rows))
    assert printed_events(printed.out) == [("", "a", 2, 3)]
    assert sorted(line.split(", row ")[1][0] for line in printed.err.splitlines()) == list("25678")


def test_intervals_that_are_reversed_or_open_are_reported(cli, tmp_path):
    printed = cli(
        "events",
        written(
            tmp_path,
            "a.csv",
            "label,onset_ms,offset_ms",
            "a,2000,1000",
            "b,1,",
            "NA,5,1500",
            "Total,2006,2500",
        ),
    )
    assert printed_events(printed.out) == [("", "NA", 0.005, 1.5)]
    assert "row 5: 'Total' is in a row of totals" in printed.err
    assert "row 2: 'a' is reversed" in printed.err and "row 3: 'b' is unpaired" in printed.err


def test_a_unit_is_never_guessed(cli, tmp_path):
    path = written(tmp_path, "a.csv", "label,start,duration", "a,1500,500")
    assert "which unit start is in" in cli("events", path, status=2).err
    assert printed_events(cli("events", path, "--unit", "ms").out) == [("", "a", 1.5, 2)]
    path = written(tmp_path, "b.csv", "Tier,Begin Time - ss.msec,End Time - ss.msec,Annotation", "t,1.5,2,a")
    assert printed_events(cli("events", path).out) == [("t", "a", 1.5, 2)]
    assert "is in s, but the unit given is ms" in cli("events", path, "--unit", "ms", status=2).err


def test_boris_states_toggle_for_each_subject_code_and_modifier(cli, tmp_path):
    marks = [
        [1, "a", "s", "m1", ""],
        [2, "a", "s", "m2", ""],
        [3, "a", "s", "m1", ""],
        [4, "a", "s", "m2", ""],
    ]
    marks += [[5, "", "p", "", ""], [6, "b", "s", "", "", 150], [7, "", "gone", "", ""]]
    printed = cli("events", write_boris(tmp_path / "a.boris", {"o": {"events": marks}}, ["s"], ["p"]))
    assert printed_events(printed.out) == [("a", "s", 1, 3), ("a", "s", 2, 4), ("", "p", 5, 5)]
    assert "event 6: 's' of 'b' starts at 6.000 s and is unpaired" in printed.err
    assert "event 7: 'gone' is not in the ethogram" in printed.err


def test_boris_variables_may_share_names_with_another_kind_of_export(cli, tmp_path):
    header = "Start time,Stop time,Status,Subject,Behavior,Behavior type,Time"
    path = written(tmp_path, "a.csv", header, "9,9,done,,s,START,1", "9,9,done,,s,STOP,2")
    assert printed_events(cli("events", path).out) == [("", "s", 1, 2)]


@given(st.lists(st.integers(0, 40), max_size=14), st.randoms(use_true_random=False))
def test_pairing_does_not_depend_on_the_order_of_rows(times, rng):
    edges = sorted(set(times))
    spans = [span for span in pairwise(edges) if sum(span) % 3]  # many of them touch
    marks = [
        ("key", edge, Code("", "a", time, time, ""))
        for span in spans
        for edge, time in zip((Edge.START, Edge.STOP), span, strict=True)
    ]
    rng.shuffle(marks)
    pair(observation := Observation("file"), marks)
    assert [code[2:4] for code in observation.codes] == spans and not observation.faults


def test_datavyu_escapes_and_unset_offsets(cli, tmp_path):
    cells = [
        r"00:00:01:000,00:00:02:000,(a\,b,c\\)",
        "00:00:03:000,00:00:00:000,(two\\",
        "lines,.)",
        "00:00:09:000,00:00:05:000,(x,y)",
    ]
    printed = cli(
        "events", write_opf(tmp_path / "a.opf", "look (MATRIX,false,a note)-p|NOMINAL,q|NOMINAL", *cells)
    )
    assert printed_events(printed.out) == [("look", "a,b|c\\", 1, 2), ("look", "two\nlines|.", 3, 3)]
    assert "'x|y' of 'look' is reversed" in printed.err


def test_elan_annotations_take_their_parents_times_or_are_reported(cli, tmp_path):
    def note(kind, name, value, **links):
        attributes = "".join(f' {key}="{link}"' for key, link in links.items())
        text = f"<ANNOTATION_VALUE>{value}</ANNOTATION_VALUE>"
        return f'<ANNOTATION><{kind} ANNOTATION_ID="{name}"{attributes}>{text}</{kind}></ANNOTATION>'

    path = written(
        tmp_path,
        "a.eaf",
        '<ANNOTATION_DOCUMENT><TIME_ORDER><TIME_SLOT TIME_SLOT_ID="1" TIME_VALUE="500"/>',
        '<TIME_SLOT TIME_SLOT_ID="2"/>',
        '<TIME_SLOT TIME_SLOT_ID="3" TIME_VALUE="900"/></TIME_ORDER><TIER TIER_ID="low">',
        note("REF_ANNOTATION", "c", "c", ANNOTATION_REF="b"),
        note("REF_ANNOTATION", "b", "b", ANNOTATION_REF="a"),
        note("REF_ANNOTATION", "loop", "", ANNOTATION_REF="loop"),
        '</TIER><TIER TIER_ID="top">',
        note("ALIGNABLE_ANNOTATION", "a", "", TIME_SLOT_REF1=1, TIME_SLOT_REF2=3),
        note("ALIGNABLE_ANNOTATION", "loose", "", TIME_SLOT_REF1=1, TIME_SLOT_REF2=2),
        "</TIER></ANNOTATION_DOCUMENT>",
    )
    printed = cli("events", path)
    assert printed_events(printed.out) == [
        ("low", "b", 0.5, 0.9),
        ("low", "c", 0.5, 0.9),
        ("top", "", 0.5, 0.9),
    ]
    assert printed.err.count("is not aligned") == 2


def test_xml_and_zip_bombs_are_refused(cli, tmp_path, monkeypatch):
    path = written(
        tmp_path, "a.eaf", '<!DOCTYPE a [<!ENTITY b "bb">]><ANNOTATION_DOCUMENT>&b;</ANNOTATION_DOCUMENT>'
    )
    assert "DTDForbidden" in cli("events", path, status=2).err
    monkeypatch.setattr(limits, "DATAVYU_BYTES", 1 << 20)
    assert "limit of 1 MB" in cli("events", write_opf(tmp_path / "a.opf", " " * (2 << 20)), status=2).err


@pytest.mark.parametrize("suffix", [".boris", ".eaf", ".opf", ".csv", ".txt", ".xlsx"])
def test_a_damaged_file_gives_events_or_a_message_and_never_a_traceback(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    if suffix == ".xlsx":
        write_workbook(path, Sheet1=OBSERVER)
    elif suffix == ".txt":
        written(tmp_path, path.name, *(";".join(map(str, row)) for row in OBSERVER))
    elif suffix == ".boris":
        entry = {
            "events": boris_marks([("c", "s", 1, 2)]),
            "file": {"1": ["v"]},
            "media_info": {"length": {"v": 9}},
        }
        write_boris(path, {"o": entry}, ["s"])
    else:
        precodes = PreCodes("r", Events.of("a", [[1, 2], [3, 4]], 0.5), tmp_path / "r.mp4")
        path.write_bytes(render_precodes(path, [precodes], CodingScheme(["a"]))[path])
    whole, rng, read = path.read_bytes(), random.Random(0), 0

    def damaged(content):
        at = rng.randrange(len(content))
        scrap = rng.choice(
            [b"", b"\\", b'"', b"-", b"\n", b",", b"9" * 400, b"[]", b"null", b"\xff", b"\0", b"e999"]
        )
        return content[:at] + scrap + content[at + rng.choice([0, 1, 3, 20]) :]

    for trial in range(200):
        path.write_bytes(whole)
        if zipfile.is_zipfile(path) and trial % 4:
            with zipfile.ZipFile(path) as archive:
                entries = {name: archive.read(name) for name in archive.namelist()}
            with zipfile.ZipFile(path, "w") as archive:
                for name, content in entries.items():
                    archive.writestr(name, damaged(content) if rng.random() < 0.3 else content)
        else:
            path.write_bytes(damaged(whole))
        with contextlib.suppress(InputError):
            assert all(code.start <= code.end for one in read_codes(path) for code in one.codes)
            read += 1
    assert 0 < read < 200
