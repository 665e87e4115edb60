"""`predict` for a behaviour run."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from dyadscope.behaviour.bouts import Prediction
from dyadscope.behaviour.delivery import Delivery
from dyadscope.behaviour.study import Recording
from dyadscope.codes.intervals import MODEL_COLUMNS
from dyadscope.reports.blocks import SIMULATED
from dyadscope.runs import Run
from experiments.tal.inputs import read_inputs
from experiments.tal.predictor import Predictor

log = logging.getLogger("dyadscope")


def predict(run: Run, inputs: Sequence[Path], out: Path, cache: Path | None = None) -> None:
    delivery, predictor = Delivery(out), Predictor(run)
    recordings = read_inputs(predictor, inputs, cache)
    delivery.require_free([item.name for item in recordings])
    written = delivery.write(recordings, _predictions(predictor, recordings), predictor.coder.scheme)
    log.info("\n".join(f"Wrote {path}." for path in written))


def rows(run: Run, inputs: Sequence[Path], cache: Path | None = None) -> list[dict[str, Any]]:
    """The final bouts, on each recording's own clock."""
    predictor = Predictor(run)
    return [
        dict(zip(MODEL_COLUMNS, (name, *bout), strict=True))
        for name, prediction in _predictions(predictor, read_inputs(predictor, inputs, cache)).items()
        for bout in prediction.bouts.rows()
    ]


def _predictions(predictor: Predictor, recordings: Sequence[Recording]) -> dict[str, Prediction]:
    if predictor.simulated:
        log.warning(SIMULATED)
    return {item.name: predictor(item) for item in tqdm(recordings, unit="recording", delay=2)}
