from threading import Barrier, Event
from types import SimpleNamespace

import numpy as np
import pytest

from dyadscope.errors import Problems
from dyadscope.gaze.layouts import extraction
from dyadscope.gaze.layouts.roster import RosterEntry
from dyadscope.gaze.samples import GazeSamples


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(extraction, "pa", SimpleNamespace(cpu_count=lambda: 2))


def found(name, sequence, times=(0, 0.2, 0.4)):
    gaze = [GazeSamples(name, np.array(times), regions=np.zeros(len(times), int))]
    return RosterEntry(name, name), SimpleNamespace(gaze=gaze, sequence=sequence)


def test_recordings_are_worked_on_together_and_keep_their_order():
    both = Barrier(2, timeout=60)
    recordings = [found(name, lambda waiting, name=name: (both.wait(), name)[1]) for name in "abcd"]
    assert [made for _, made in extraction.sequences_of(recordings, Problems())] == list("abcd")


def test_an_interruption_ends_the_work_in_hand():
    begun, pause, finished = Event(), Event(), []

    def slow(waiting):
        begun.set()
        for _ in range(6000):
            waiting()
            pause.wait(0.01)
        finished.append(True)

    def recordings():
        yield found("a", slow)
        assert begun.wait(60)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        extraction.sequences_of(recordings(), Problems())
    assert not finished


def test_tiny_files_cannot_span_weeks():
    recordings = [found(str(name), lambda waiting: None, (0, 0.2, 0.4, 3000)) for name in range(500)]
    assert len(extraction.sequences_of(recordings, problems := Problems())) == 12
    assert "more than their rows can fill" in problems.errors[0]
