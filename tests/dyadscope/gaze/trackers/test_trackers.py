import json

import numpy as np
import pytest
from coding_files import printed_rows, write_workbook

from dyadscope.errors import InputError
from dyadscope.gaze.samples import Stimulus
from dyadscope.gaze.trackers import read_gaze
from dyadscope.io.tables import ColumnMap

PUPIL = "time=timestamp [ns],x=gaze x [px],y=gaze y [px],lost=blink id"


def export(tmp_path, *rows):
    path = tmp_path / "export.tsv"
    path.write_text("".join(row.replace("|", "\t") + "\r\n" for row in rows))
    return path


@pytest.mark.parametrize("name", ["tobii_studio2.tsv", "tobii_studio2_preamble.tsv", "pupil_invisible.csv"])
def test_real_exports_give_their_expected_answers(cli, reference, name):
    expected = json.loads((reference / "files/gaze/expected.json").read_text())[name]
    options = ["--columns", PUPIL] if "pupil" in name else []
    rows = printed_rows(cli("gaze", reference / "files/gaze" / name, *options).out)
    assert len(rows) == expected["samples"]
    assert sum(row["x"] == row["y"] == "" for row in rows) == expected.get(
        "lost", expected.get("samples_in_blinks")
    )
    per_second = {"us": 10**6, "ns": 10**9}[expected["unit"]]
    for row, end in ((rows[0], "first"), (rows[-1], "last")):
        assert float(row["time_s"]) == pytest.approx(int(expected[end]) / per_second, rel=0, abs=5e-7)


def test_the_pro_lab_export_gives_its_expected_answer(reference):
    name = "tobii_pro_lab_invented.tsv"
    expected = json.loads((reference / "files/gaze/expected.json").read_text())[name]
    recordings = read_gaze(reference / "files/gaze" / name)
    assert [one.participant for one in recordings] == expected["participants"]
    assert sum(map(len, recordings)) == expected["samples"]
    assert sum(one.lost.sum() for one in recordings) == expected["lost"]
    for one in recordings:
        assert 1 / np.median(np.diff(one.time_s)) == pytest.approx(expected["rate_hz"], rel=0.001)
        assert one.media == (Stimulus("", one.time_s[0], one.time_s[-1], 240, 0, 1440, 1080, (640, 480)),)


@pytest.mark.parametrize("space", [" ", ""])
def test_studio_3_with_two_participants_and_no_validity(tmp_path, space):
    header = "ParticipantName|RecordingTimestamp|StudioEvent|GazePointX (ADCSpx)|GazePointY (ADCSpx)"
    header += "|GazePointX (MCSpx)"
    rows = ["007|0|MovieStart|||", "007|8||100|200|1", "007|16||||", "007|25||0|0|", "NA|8||300,5|400|1"]
    first, second = read_gaze(export(tmp_path, header.replace(" ", space), *rows))
    assert (first.participant, first.time_s.tolist(), first.lost.tolist()) == (
        "007",
        [0.008, 0.016, 0.025],
        [0, 1, 1],
    )
    assert (second.participant, second.x.tolist(), second.y.tolist()) == ("NA", [300.5], [400])


@pytest.mark.parametrize(
    ("unit", "step"), [(" [ms]", 8), (" [μs]", 8000), (" [?s]", 8000), ("", 8), ("", 8000)]
)
def test_pro_lab_in_each_unit_as_text_and_as_a_workbook(tmp_path, unit, step):
    rows = [[f"Recording timestamp{unit}", "Sensor", "Recording name", "Gaze point X", "Gaze point Y"]]
    rows += [[step, "Eye Tracker", "a", 10.5, 20], [step + 1, "Mouse", "a", "", ""]]
    rows += [[2 * step, "Eye Tracker", "a", "", ""], [step, "Eye Tracker", "b", 1, 2]]
    text = export(tmp_path, *("|".join(map(str, row)) for row in rows))
    for path in (text, write_workbook(tmp_path / "export.xlsx", Data=rows)):
        first, second = read_gaze(path)
        assert (first.time_s.tolist(), first.lost.tolist(), first.x[0]) == ([0.008, 0.016], [0, 1], 10.5)
        assert (second.recording, len(second)) == ("b", 1)


def test_a_plain_file_keeps_the_origin_and_loses_half_points(cli, tmp_path):
    path = export(tmp_path, "time_s|x|y", "0.1|1|", "0|0|0", "0.2|NA|NA")
    assert cli("gaze", path).out == "participant,time_s,x,y\n,0,0,0\n,0.1,,\n,0.2,,\n"


def test_regions_are_any_names(tmp_path):
    (samples,) = read_gaze(export(tmp_path, "time_s|region", "0|007", "0.2|", "0.4|NA"))
    assert (samples.region_names, samples.regions.tolist()) == (("007", "na"), [0, -1, 1])


def test_a_column_map_needs_its_unit(tmp_path):
    path = export(tmp_path, "t|gx|gy|ok", "500|1|2|1", "600|0|0|0")
    with pytest.raises(InputError, match="which unit"):
        read_gaze(path, ColumnMap.of_options("time=t,x=gx,y=gy", None))
    (samples,) = read_gaze(path, ColumnMap.of_options("time=t,x=gx,y=gy,valid=ok", "ms"))
    assert (samples.time_s.tolist(), samples.lost.tolist()) == ([0.5, 0.6], [0, 1])


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (["time_s|x|y", *(f"{time}|1|1" for time in [*range(9), *range(9)])], "row 11: the clock goes back"),
        (["time_s|x|y", "|1|1"], "row 2: this sample has no time"),
        (["time_s|x|y"], "holds no gaze samples"),
        (["RecordingTimestamp|GazePointX (MCSpx)|GazePointY (MCSpx)", "1|2|3"], "point on the screen"),
    ],
)
def test_what_cannot_be_read_rightly_is_refused(cli, tmp_path, rows, words):
    assert words in cli("gaze", export(tmp_path, *rows), status=2).err
