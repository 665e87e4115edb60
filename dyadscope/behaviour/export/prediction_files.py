"""The files that hold a model's predictions. All give times on the coder's clock."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from dyadscope.behaviour.copies import digests
from dyadscope.behaviour.decoding.bouts import Prediction
from dyadscope.behaviour.evaluation.measures import SUMMARY_COLUMNS, summary_rows
from dyadscope.behaviour.export.review import REVIEW_COLUMNS, review_rows
from dyadscope.behaviour.layouts.activitynet import results_text
from dyadscope.behaviour.study import Recording
from dyadscope.codes.precodes import CodingScheme, PreCodes, summary_path
from dyadscope.codes.writing import RENDERERS, precode_paths, render_precodes
from dyadscope.errors import require
from dyadscope.events import CodedBy
from dyadscope.io.outputs import Outputs
from dyadscope.io.tables import csv_text

SUFFIXES = (".json", *RENDERERS)
MARKS = ("coded_by", "in_training", "offset_s", "bouts_digest")


class PredictionFiles:
    """What `predict` writes to `out`, and beside it."""

    def __init__(self, out: Path) -> None:
        require(
            out.suffix.lower() in SUFFIXES, f"{out}: the suffix picks the format. Use {', '.join(SUFFIXES)}."
        )
        self.out = out

    def require_free(self, recordings: Sequence[Recording]) -> None:
        """Refuse an output that could not be written, before the work."""
        names = [item.name for item in recordings]
        self._outputs(recordings).require_replaceable(set(precode_paths(self.out, names).values()))

    def write(
        self,
        recordings: Sequence[Recording],
        predictions: Mapping[str, Prediction],
        scheme: CodingScheme,
        in_training: Collection[str] = (),
    ) -> list[Path]:
        """Write the predictions. `in_training` names the recordings of the model's training people."""
        if self.out.suffix.lower() == ".json":
            files, tables = {self.out: _ranked(recordings, predictions, in_training)}, dict[Path, bytes]()
        else:
            files, tables = _final(self.out, recordings, predictions, scheme, in_training)
            tables[self.out.with_suffix(".review.csv")] = _review(recordings, predictions)
        self._outputs(recordings).write(files, tables)
        return [*files, *tables]

    def _outputs(self, recordings: Sequence[Recording]) -> Outputs:
        return Outputs(self.out.parent, as_inputs(recordings))


def as_inputs(recordings: Sequence[Recording]) -> list[str]:
    """The recordings, as `Outputs` knows whom a file belongs to."""
    return [" ".join([item.name, *digests(item)[:1]]) for item in recordings]


def run_prediction_files(
    folder: Path, recordings: Sequence[Recording], predictions: Mapping[str, Prediction], scheme: CodingScheme
) -> dict[Path, bytes]:
    """A run's ranked detections, final bouts and summary for its test recordings."""
    files, tables = _final(folder / "predictions.csv", recordings, predictions, scheme, ())
    return {folder / "predictions.json": _ranked(recordings, predictions, ())} | files | tables


def _ranked(
    recordings: Sequence[Recording], predictions: Mapping[str, Prediction], in_training: Collection[str]
) -> bytes:
    detections = {item.name: predictions[item.name].detections for item in recordings}
    return results_text(detections, {item.name: item.offset for item in recordings}, in_training).encode()


def _final(
    out: Path,
    recordings: Sequence[Recording],
    predictions: Mapping[str, Prediction],
    scheme: CodingScheme,
    in_training: Collection[str],
) -> tuple[dict[Path, bytes], dict[Path, bytes]]:
    """The files of bouts, and their summary, which also lists the recordings in which nothing was found."""
    precodes, summary = [], []
    for item in recordings:
        said = predictions[item.name]
        main = item.main.path if item.main else None
        further = [(one.path, one.offset) for one in item.sources.values() if one.offset is not None]
        precodes.append(
            own := PreCodes(
                item.name, said.entries, main, item.offset, item.name in in_training, further=further
            )
        )
        marks = [CodedBy.MODEL, "yes" if own.in_training else "no", item.offset, own.digest]
        rows = summary_rows(said.coding, item.duration, scheme.behaviours, scheme.points)
        summary += [[item.name, *row, *marks] for row in rows]
    table = csv_text(["recording", *SUMMARY_COLUMNS, *MARKS], summary).encode()
    return render_precodes(out, precodes, scheme), {summary_path(out): table}


def _review(recordings: Sequence[Recording], predictions: Mapping[str, Prediction]) -> bytes:
    rows = [
        [item.name, *row]
        for item in recordings
        for said in [predictions[item.name]]
        for row in review_rows(said.bouts, said.detections, item.offset, said.cant_tell)
    ]
    return csv_text(["recording", *REVIEW_COLUMNS], rows).encode()
