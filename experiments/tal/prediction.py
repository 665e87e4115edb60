"""`predict` for a behaviour run."""

import logging
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from dyadscope.behaviour.activitynet import write_results
from dyadscope.behaviour.bout_table import write_bouts
from dyadscope.errors import require
from dyadscope.reports.blocks import SIMULATED
from dyadscope.runs import Run
from experiments.tal.inputs import read_inputs
from experiments.tal.predictor import Predictor

log = logging.getLogger("dyadscope")


def predict(run: Run, inputs: Sequence[Path], out: Path) -> None:
    require(
        out.suffix.lower() in (".json", ".csv"), f"{out}: the suffix picks the format. Use .json or .csv."
    )
    require(not out.exists(), f"{out} already exists. Remove it, or choose another name.")
    predictor = Predictor(run)
    recordings = read_inputs(predictor, inputs)
    if predictor.stored["simulated"]:
        log.warning(SIMULATED)
    predictions = {item.name: predictor(item) for item in tqdm(recordings, unit="recording", delay=2)}
    if out.suffix.lower() == ".json":
        write_results(out, {name: prediction.detections for name, prediction in predictions.items()})
    else:
        write_bouts(out, {name: prediction.bouts for name, prediction in predictions.items()})
    log.info(f"Wrote {out}.")
