"""The files that `predict` writes. None ever takes the place of a file that a person made or changed."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from dyadscope.behaviour.activitynet import results_text
from dyadscope.behaviour.bouts import Prediction
from dyadscope.behaviour.events import Coding, Events
from dyadscope.behaviour.measures import SUMMARY_COLUMNS, summary_rows
from dyadscope.behaviour.review import REVIEW_COLUMNS, review_rows
from dyadscope.behaviour.study import Recording
from dyadscope.codes.precodes import PreCodes, Scheme
from dyadscope.codes.writing import RENDERERS, bouts_csv, precode_paths, render_precodes
from dyadscope.errors import require
from dyadscope.storage import replacing, write_json, write_text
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
            []
            if out.suffix.lower() == ".json"
            else [out.with_suffix(f".{kind}.csv") for kind in ("summary", "review")]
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
            written[path.name] = [_digest(content), *([_digest(path.read_bytes())] if path.exists() else [])]
        write_json(self.ledger, {"format": FORMAT, "files": written})
        for path, content in files.items():
            with replacing(path) as partial:
                partial.write_bytes(content)
        return list(files)

    def _render(
        self, recordings: Sequence[Recording], predictions: Mapping[str, Prediction], scheme: Scheme
    ) -> dict[Path, bytes]:
        if not self.tables:
            return {
                self.out: results_text({name: one.detections for name, one in predictions.items()}).encode()
            }
        summary, review, precodes = [], [], []
        for item in recordings:
            found = predictions[item.name]
            precodes.append(PreCodes(item.name, found.bouts, item.video, item.offset))
            # Time that the study leaves uncoded is left out of the model's figures too.
            coding = replace(item.coding, events=found.bouts) if item.is_coded else Coding(found.bouts)
            summary += [
                [item.name, *row]
                for row in summary_rows(coding, item.duration, scheme.behaviours, scheme.points)
            ]
            review += [[item.name, *row] for row in review_rows(found.bouts, found.detections, item.offset)]
        return render_precodes(self.out, precodes, scheme) | {
            self.tables[0]: csv_text(["recording", *SUMMARY_COLUMNS], summary).encode(),
            self.tables[1]: csv_text(["recording", *REVIEW_COLUMNS], review).encode(),
        }

    def _require_ours(self, paths: Iterable[Path]) -> None:
        written = self._written()
        for path in sorted(paths):
            require(
                not path.exists()
                or (path.is_file() and _digest(path.read_bytes()) in written.get(path.name, [])),
                f"{path} already exists, and may hold a coder's work. Choose another name for --out.",
            )

    def _written(self) -> dict[str, list[str]]:
        ledger = read_json(self.ledger) if self.ledger.exists() else None
        usable = (
            isinstance(ledger, dict)
            and ledger.get("format") == FORMAT
            and isinstance(ledger.get("files"), dict)
        )
        return ledger["files"] if usable and ledger else {}


def write_bouts(path: Path, recordings: Iterable[Recording], bouts: Mapping[str, Events]) -> None:
    """The table alone, as a run keeps it for the recordings in `bouts`."""
    precodes = [
        PreCodes(item.name, bouts[item.name], offset=item.offset) for item in recordings if item.name in bouts
    ]
    write_text(path, bouts_csv(precodes))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
