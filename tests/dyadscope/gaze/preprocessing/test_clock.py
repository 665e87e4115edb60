import numpy as np
import pytest

from dyadscope.errors import InputError
from dyadscope.gaze.preprocessing.clock import checked_seconds
from dyadscope.gaze.samples import GazeSamples


def moving(times):
    x = np.arange(len(times), dtype=float)
    return GazeSamples("", np.array(times, float), x, x, source="a.csv")


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([0, 20, 40, 60], "time in seconds"),
        ([0, 2e-5, 4e-5, 6e-5], "50,000 samples a second"),
        ([0, 0.2, 0.4, 1e9], "longest gap is from 0.4"),
        (np.arange(0, 90_000, 0.9), "the limit is 24"),
        ([3, 3, 3, 3], "one moment"),
        (np.repeat([0, 0.02, 0.04], 2), "repeat a time with another gaze"),
    ],
)
def test_a_clock_that_cannot_be_right_is_refused(times, message):
    with pytest.raises(InputError, match=f"a.csv: .*{message}"):
        checked_seconds([moving(times)])


def test_a_pause_and_shared_milliseconds_are_real():
    assert checked_seconds([moving([0, 0.2, 0.4, 600]), moving(np.arange(2002) // 2 / 1000)]) == 601
