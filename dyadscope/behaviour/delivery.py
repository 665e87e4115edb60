"""The files that `predict` writes. None ever takes the place of a file that a person made or changed."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from dyadscope.behaviour.activitynet import results_text
from dyadscope.behaviour.bouts import Prediction
from dyadscope.behaviour.events import Coding, Events
from dyadscope.behaviour.measures import SUMMARY_COLUMNS, summary_rows
from dyadscope.behaviour.review import REVIEW_COLUMNS, review_rows
from dyadscope.behaviour.study import Recording
from dyadscope.codes.precodes import PreCodes, Scheme
from dyadscope.codes.writing import RENDERERS, precode_paths, render_precodes
from dyadscope.errors import InputError, require
from dyadscope.storage import replacing, sha256, write_json
from dyadscope.tables import csv_text
from dyadscope.text import read_json

FORMAT = 1
SUFFIXES = (".json", *RENDERERS)


class Delivery:
    """A hidden file beside `out` keeps the digest of each file as it was written."""

    def __init__(self, out: Path) -> None:
        require(
            out.suffix.lower() in SUFFIXES, f"{out}: the suffix picks the format. Use {', '.join(SUFFIXES)}."
        )
        self.out, self.ledger = out, out.with_name(".dyadscope-written.json")
        self.tables = (
            [] if out.suffix.lower() == ".json" else [summary_path(out), out.with_suffix(".review.csv")]
        )

    def require_free(self, names: Sequence[str]) -> None:
        """For a check before the work, which may take hours."""
        self._require_ours({*precode_paths(self.out, names).values(), *self.tables})

    def write(
        self, recordings: Sequence[Recording], predictions: Mapping[str, Prediction], scheme: Scheme
    ) -> list[Path]:
        files = self._render(recordings, predictions, scheme)
        self._require_ours(files)
        written = self._written()
        for path, content in files.items():  # the old digest stays too, in case this process dies halfway
            written[path.name] = [
                hashlib.sha256(content).hexdigest(),
                *([sha256(path)] if path.exists() else []),
            ]
        write_json(self.ledger, {"format": FORMAT, "files": written})
        _write_together(files, self.tables)
        return list(files)

    def _render(
        self, recordings: Sequence[Recording], predictions: Mapping[str, Prediction], scheme: Scheme
    ) -> dict[Path, bytes]:
        if not self.tables:
            return {
                self.out: results_text({name: one.detections for name, one in predictions.items()}).encode()
            }
        bouts = {name: one.bouts for name, one in predictions.items()}
        review = [
            [item.name, *row]
            for item in recordings
            for row in review_rows(bouts[item.name], predictions[item.name].detections, item.offset)
        ]
        return _with_summary(self.out, recordings, bouts, scheme) | {
            self.tables[1]: csv_text(["recording", *REVIEW_COLUMNS], review).encode()
        }

    def _require_ours(self, paths: Iterable[Path]) -> None:
        written = self._written()
        for path in sorted(paths):
            require(
                not path.exists() or (path.is_file() and sha256(path) in written.get(path.name, [])),
                f"{path} already exists, and may hold a coder's work. Choose another name for --out.",
            )

    def _written(self) -> dict[str, list[str]]:
        """Empty if the ledger is missing or damaged, and then no file counts as ours."""
        with suppress(InputError):
            match read_json(self.ledger):
                case {"format": version, "files": dict(files)} if version == FORMAT:
                    return {name: digests for name, digests in files.items() if isinstance(digests, list)}
        return {}


def summary_path(out: Path) -> Path:
    return out.with_suffix(".summary.csv")


def write_bouts(
    path: Path, recordings: Iterable[Recording], bouts: Mapping[str, Events], scheme: Scheme
) -> None:
    """The bouts and their summary, as a run keeps them for the recordings in `bouts`."""
    chosen = [item for item in recordings if item.name in bouts]
    _write_together(_with_summary(path, chosen, bouts, scheme), [summary_path(path)])


def _with_summary(
    out: Path, recordings: Sequence[Recording], bouts: Mapping[str, Events], scheme: Scheme
) -> dict[Path, bytes]:
    """The summary also lists the recordings in which nothing was found."""
    precodes, summary = [], []
    for item in recordings:
        found = bouts[item.name]
        precodes.append(PreCodes(item.name, found, item.video, item.offset))
        # Time that the study leaves uncoded is left out of the model's figures too.
        coding = replace(item.coding, events=found) if item.is_coded else Coding(found)
        rows = summary_rows(coding, item.duration, scheme.behaviours, scheme.points)
        summary += [[item.name, *row] for row in rows]
    table = csv_text(["recording", *SUMMARY_COLUMNS], summary).encode()
    return render_precodes(out, precodes, scheme) | {summary_path(out): table}


def _write_together(files: Mapping[Path, bytes], tables: Sequence[Path]) -> None:
    """A full disk changes nothing. A kill leaves whole files, and no table beside bouts that it is not of."""
    with ExitStack() as stack:  # which moves the files into place in reverse
        for path in reversed([*(path for path in files if path not in tables), *tables]):
            stack.enter_context(replacing(path)).write_bytes(files[path])
        for path in tables:
            path.unlink(missing_ok=True)
