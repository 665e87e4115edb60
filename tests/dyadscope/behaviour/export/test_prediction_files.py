"""What `predict` leaves when it is cut short."""

import errno
import itertools
import json
from pathlib import Path

import pytest
from coding_files import write_both_studies

from dyadscope.behaviour.decoding.bouts import Prediction
from dyadscope.behaviour.export.prediction_files import SUFFIXES, PredictionFiles
from dyadscope.behaviour.study import Recording
from dyadscope.codes.precodes import CodingScheme
from dyadscope.errors import InputError
from dyadscope.events import Coding, Events


def deliver(out, end, names=("007", "NA")):
    """The first recording has one bout, and the others none."""
    recordings = [Recording(name, name, 60, Coding(Events.of())) for name in names]
    found = dict.fromkeys(names, Events.of()) | {names[0]: Events.of("look", [[1, end]], 0.5)}
    PredictionFiles(out).write(
        recordings, {name: Prediction(one, one, {}) for name, one in found.items()}, CodingScheme(["look"])
    )
    return shown(out.parent)


def shown(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def fail_at(patch, method, call, error):
    real, calls = getattr(Path, method), itertools.count()

    def failing(*args, **keywords):
        if next(calls) >= call:
            raise error
        return real(*args, **keywords)

    patch.setattr(Path, method, failing)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("method", ["write_bytes", "replace"])
def test_a_failure_at_any_step_leaves_whole_files_that_agree(tmp_path, suffix, method):
    out = tmp_path / f"pre{suffix}"
    new = deliver(out, 3)
    for call in range(len(new) + 1):  # the ledger is written too
        old = deliver(out, 2)
        with pytest.MonkeyPatch.context() as patch, pytest.raises(OSError, match="No space"):
            fail_at(patch, method, call, OSError(errno.ENOSPC, "No space left on device"))
            deliver(out, 3)
        left = shown(tmp_path).items()
        assert left <= old.items() | new.items()
        if method == "write_bytes":
            assert left == old.items()
        elif any(name.endswith(".csv") for name, _ in left):
            assert left <= old.items() or left <= new.items()
        assert deliver(out, 3) == new


@pytest.mark.parametrize("ledger", ["", "[]", '{"format": 1, "files": {"pre.csv": 5}}'])
def test_with_a_damaged_ledger_nothing_is_replaced(tmp_path, ledger):
    before = deliver(tmp_path / "pre.csv", 2)
    (tmp_path / ".dyadscope-written.json").write_text(ledger)
    with pytest.raises(InputError, match="may hold a coder's work"):
        deliver(tmp_path / "pre.csv", 3)
    assert shown(tmp_path) == before


def test_the_summary_tells_which_recordings_were_searched(cli, tmp_path):
    study, out = write_both_studies(tmp_path) / "annotated", tmp_path / "out/any name.csv"
    deliver(out, 4, ["007", "1e3"])
    assert json.loads(cli("score", study, out, "--json", "--subset", "test").out)["recordings"] == 1
