import numpy as np
import pytest
from gaze_studies import write_rows

from dyadscope.errors import InputError
from dyadscope.gaze.trackers import read_gaze

WALK = np.random.default_rng(0).normal(0, 9, (200, 2)).cumsum(0).round() + 500
LOST = np.arange(200) % 9 == 4


@pytest.fixture
def read(tmp_path):
    def samples(header, rows):
        write_rows(tmp_path / "a.csv", f"time_s,{header}", [(n / 50, *row) for n, row in enumerate(rows)])
        (only,) = read_gaze(tmp_path / "a.csv")
        return only

    return samples


@pytest.mark.parametrize("mark", ["NaN", "NA", ".", "#N/A", 0, -1, -9999, 1e8])
def test_a_placeholder_is_a_lost_sample(read, mark):
    rows = [(mark, mark) if lost else point for point, lost in zip(WALK, LOST, strict=True)]
    assert read("x,y", rows).lost.tolist() == LOST.tolist()


def test_a_steady_look_at_the_origin_is_a_look(read):
    points = np.vstack([np.random.default_rng(0).normal(0, 0.6, (100, 2)).round(), WALK - 400])
    assert (points == 0).all(1).sum() > 20 and not read("x,y", points).lost.any()


@pytest.mark.parametrize("words", [("1", "0"), ("1.00", "0.00"), ("T", "F"), ("Valid", "Invalid")])
def test_a_valid_column_needs_no_map(read, words):
    assert read("x,y,Valid", [(5, 6, word) for word in words]).lost.tolist() == [False, True]


def test_spellings_of_one_region_are_one(read):
    cells = ["Bébé  A", "be\u0301be\u0301\xa0a\u200b", "1", "1.0", "NaN", "#N/A"]
    samples = read("region", [(cell,) for cell in cells])
    assert (samples.region_names, samples.regions.tolist()) == (("1", "bébé a"), [1, 1, 0, 0, -1, -1])


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        ("x,y,valid", [(1, 2, 0), (1, 2, 4)], "row 3: valid is '4'"),
        ("x,y", [(1e12, 2), (2e12, 2)], "row 2: the point is too large"),
        ("x,y,participant", [(1, 2, "a"), (1, 2, "")], "row 3: participant is empty"),
        ("region", [(f"r{row}",) for row in range(257)], "limit is 256"),
        ("region", [("r" * 201,)], "Shorten"),
    ],
)
def test_what_would_be_misread_is_refused(read, header, rows, message):
    with pytest.raises(InputError, match=message):
        read(header, rows)
