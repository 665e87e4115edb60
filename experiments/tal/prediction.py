"""`predict` for a behaviour run."""

import logging
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from dyadscope.behaviour.delivery import Delivery
from dyadscope.codes.precodes import Scheme
from dyadscope.reports.blocks import SIMULATED
from dyadscope.runs import Run
from experiments.tal.inputs import read_inputs
from experiments.tal.predictor import Predictor

log = logging.getLogger("dyadscope")


def predict(run: Run, inputs: Sequence[Path], out: Path, cache: Path | None = None) -> None:
    delivery, predictor = Delivery(out), Predictor(run)
    recordings = read_inputs(predictor, inputs, cache)
    delivery.require_free([item.name for item in recordings])
    if predictor.stored["simulated"]:
        log.warning(SIMULATED)
    predictions = {item.name: predictor(item) for item in tqdm(recordings, unit="recording", delay=2)}
    coder = predictor.coder
    written = delivery.write(
        recordings, predictions, Scheme(list(coder.thresholds), coder.points, coder.rivals)
    )
    log.info("\n".join(f"Wrote {path}." for path in written))
