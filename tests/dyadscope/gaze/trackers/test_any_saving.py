"""Any gaze, in any tracker's columns and saved in any way, comes back as it was."""

import csv

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from dyadscope.gaze.trackers import read_gaze

# Participant, time, x and y; how many of the time's units make a second; how a lost point is written.
FORMATS = [
    (["participant", "time_s", "x", "y"], 1, ""),
    (["ParticipantName", "RecordingTimestamp", "GazePointX (ADCSpx)", "GazePointY (ADCSpx)"], 1000, ""),
    (["Participant name", "Recording timestamp [µs]", "Gaze point X", "Gaze point Y"], 10**6, ""),
    (["participant", "MicroSecondTimestamp", "GazePointX", "GazePointY"], 10**6, "0"),
]
PIXEL = st.integers(4, 8000).map(lambda quarters: quarters / 4)
LOOKS = st.lists(st.tuples(st.integers(1, 9), st.none() | st.tuples(PIXEL, PIXEL)), min_size=1, max_size=8)


@settings(max_examples=150)
@given(
    st.sampled_from(FORMATS),
    st.sampled_from(["007", "NA", "Zoë", "a, b", "1.0"]),
    LOOKS,
    st.sampled_from([",.", "\t.", "\t,", ";,", ";."]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from([str, str.lower, " {} ".format]),
    st.sampled_from([[], [["Gaze export"], []]]),
    st.booleans(),
    st.permutations(range(4)),
)
def test_samples_come_back(tmp_path_factory, form, name, looks, marks, encoding, spell, title, gaps, order):
    (header, per_second, lost), (separator, decimal) = form, marks
    times = np.cumsum([step for step, _ in looks]) / 100
    rows = [list(map(spell, header))]
    for time, (_, point) in zip(times, looks, strict=True):
        numbers = [f"{time * per_second:.10g}", *(map(str, point) if point else (lost, lost))]
        rows += [[name, *(number.replace(".", decimal) for number in numbers)], *[[""] * 4] * gaps]
    path = tmp_path_factory.getbasetemp() / "un export é.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator).writerows(title + [[row[at] for at in order] for row in rows])

    (samples,) = read_gaze(path)
    assert samples.participant == name
    np.testing.assert_allclose(samples.time_s, times)
    np.testing.assert_array_equal(np.c_[samples.x, samples.y], [at or (np.nan, np.nan) for _, at in looks])
