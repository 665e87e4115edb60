"""`predict` for a behaviour run."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from dyadscope.behaviour.copies import contents
from dyadscope.behaviour.decoding.bouts import Prediction, bout_rows
from dyadscope.behaviour.evaluation.declined import MUCH
from dyadscope.behaviour.export.prediction_files import PredictionFiles
from dyadscope.behaviour.study import Recording
from dyadscope.errors import listed
from dyadscope.reports.blocks import SIMULATED
from dyadscope.runs import Run
from dyadscope.spans import lengths
from experiments.tal.inputs import find_inputs, with_run_features
from experiments.tal.predictor import Predictor

log = logging.getLogger("dyadscope")


def write_predictions(
    run: Run, inputs: Sequence[Path], out: Path, cache: Path | None, face: str | None
) -> None:
    delivery, predictor = PredictionFiles(out), Predictor(run)
    found = find_inputs(predictor, inputs)
    delivery.require_free([item for recordings in found.values() for item in recordings])
    recordings = with_run_features(predictor, found, cache, face)
    in_training = named_in_training(predictor, recordings)
    written = delivery.write(
        recordings, _predictions(predictor, recordings), predictor.decoder.scheme, in_training
    )
    log.info("\n".join(f"Wrote {path}." for path in written))


def predict(run: Run, inputs: Sequence[Path], cache: Path | None) -> list[dict[str, Any]]:
    """The final bouts, as the .csv holds them."""
    predictor = Predictor(run)
    recordings = with_run_features(predictor, find_inputs(predictor, inputs), cache)
    named_in_training(predictor, recordings)
    predictions = _predictions(predictor, recordings)
    return [row for item in recordings for row in bout_rows(item.name, predictions[item.name], item.offset)]


def named_in_training(predictor: Predictor, recordings: Sequence[Recording]) -> set[str]:
    """Name the recordings of people whom the run was trained on, in a notice too."""
    names = predictor.trained_on.among(recordings, contents(recordings))
    if names:
        log.warning(
            f"notice: This run was trained on the people in {listed(sorted(names))}. Its codes for them are "
            "no test of it, so files mark them as in_training, and `score` leaves them out."
        )
    return names


def _predictions(predictor: Predictor, recordings: Sequence[Recording]) -> dict[str, Prediction]:
    if predictor.record.simulated:
        log.warning(SIMULATED)
    predictions = {item.name: predictor(item) for item in tqdm(recordings, unit="recording", delay=2)}
    shares = {item.name: _most_declined(predictions[item.name]) / item.duration for item in recordings}
    if much := [f"{name} ({100 * share:.0f} %)" for name, share in shares.items() if share > MUCH]:
        log.warning(
            f"notice: For one behaviour or more, the model can't tell in much of {listed(much)}. That time "
            "is marked cant_tell, and counts in no rate or proportion. Code it by hand if you can."
        )
    return predictions


def _most_declined(said: Prediction) -> float:
    """The most seconds that any behaviour was declined for."""
    return max(float(lengths(said.declined.labelled(label).spans).sum()) for label in said.steps)
