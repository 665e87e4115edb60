"""The files that hold a review's results. All give times on the coder's clock."""

from collections.abc import Collection, Sequence
from pathlib import Path

from dyadscope.behaviour.evaluation.measures import SUMMARY_COLUMNS, summary_rows
from dyadscope.behaviour.export.prediction_files import MARKS, as_inputs
from dyadscope.behaviour.review.queue import ReviewQueue
from dyadscope.behaviour.study import Recording
from dyadscope.codes.precodes import CodingScheme, PreCodes, summary_path
from dyadscope.codes.provenance import REVIEWED
from dyadscope.events import CodedBy
from dyadscope.io.outputs import Outputs, path_input
from dyadscope.io.tables import csv_text
from dyadscope.spans import lengths


class ReviewedFiles:
    """What a replay of `codes` on that share of the recordings writes in `folder`."""

    def __init__(self, folder: Path, recordings: Sequence[Recording], codes: Path, share: float) -> None:
        self.recordings, self.bouts, self.spans = recordings, folder / "bouts.csv", folder / "reviewed.csv"
        self.outputs = Outputs(
            folder, [*as_inputs(recordings), f"replay {path_input(codes, folder)} {share}"]
        )

    def require_free(self) -> None:
        """Refuse an output that could not be written, before the work."""
        self.outputs.require_replaceable([self.bouts, self.spans])

    def write(self, queue: ReviewQueue, scheme: CodingScheme, in_training: Collection[str]) -> list[Path]:
        """Write the bouts, the reviewed spans, and a summary that also says who made the codes."""
        bouts, spans, summary = [], [], []
        for item in self.recordings:
            final, own = queue.bouts(item.name), queue.reviewed(item.name)
            codes = PreCodes(item.name, final.entries, offset=item.offset)
            bouts += [[item.name, code.label, code.start, code.end] for code in codes.codes]
            spans += [[item.name, *span] for span in (own + item.offset).round(6).tolist()]
            marks = [
                CodedBy.CORRECTED if len(own) else CodedBy.MODEL,
                "yes" if item.name in in_training else "no",
                item.offset,
                codes.digest,
                round(float(lengths(own).sum()), 6),
            ]
            rows = summary_rows(final.coding, item.duration, scheme.behaviours, scheme.points)
            summary += [[item.name, *row, *marks] for row in rows]
        files = {
            self.bouts: csv_text(["recording", "label", "start_s", "end_s"], bouts).encode(),
            self.spans: csv_text(["recording", "start_s", "end_s"], spans).encode(),
        }
        table = csv_text(["recording", *SUMMARY_COLUMNS, *MARKS, REVIEWED], summary).encode()
        self.outputs.write(files, {summary_path(self.bouts): table})
        return [*files, summary_path(self.bouts)]
