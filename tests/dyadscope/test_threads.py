from threading import Event

import pytest

from dyadscope.errors import InputError, require
from dyadscope.threads import map_in_threads


def test_a_users_mistake_is_a_result_and_the_rest_goes_on():
    first, second, third = map_in_threads(lambda n, _: require(n, "zero") or 6 // n, [2, 0, 3], 2)
    assert (first, type(second), str(second), third) == (3, InputError, "zero", 2)


@pytest.mark.parametrize("count", [2, 50])
def test_any_other_error_stops_the_work_in_hand_and_starts_no_more(count):
    started, finished = [], []

    def work(number, check_stop):
        started.append(number)
        if number == 1:
            raise OSError("the disk is full")
        for _ in range(1000):
            check_stop()
            Event().wait(0.01)
        finished.append(number)

    with pytest.raises(OSError, match="full"):
        map_in_threads(work, range(count), 2)
    assert sorted(started) == [0, 1] and not finished
