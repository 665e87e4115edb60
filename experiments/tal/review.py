"""`review --replay` for a behaviour run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from dyadscope.behaviour.decoding.bouts import BoutDecoder
from dyadscope.behaviour.decoding.step_outputs import StepOutputs
from dyadscope.behaviour.evaluation.codings import CodingReader
from dyadscope.behaviour.export.reviewed_files import ReviewedFiles
from dyadscope.behaviour.inputs.model_inputs import ModelInputs
from dyadscope.behaviour.loading import load_for_training
from dyadscope.behaviour.report.review import remaining_blocks
from dyadscope.behaviour.review.correction import sketch
from dyadscope.behaviour.review.queue import ReviewQueue
from dyadscope.behaviour.review.recording import Reviewable
from dyadscope.behaviour.review.replay import entries_of, replay
from dyadscope.behaviour.study import Recording
from dyadscope.errors import listed, log_notices, require
from dyadscope.events import CodedBy, Events
from dyadscope.reports.blocks import SIMULATED, ReportTable
from dyadscope.runs import Run
from experiments.tal.inputs import check_features, with_run_features
from experiments.tal.predict import log, named_in_training
from experiments.tal.predictor import Predictor
from experiments.task import require_own_studies


def replay_review(
    run: Run, root: Path, codes: Path, reader: CodingReader, share: float, out: Path, cache: Path | None
) -> list[str | ReportTable]:
    """Review that share of a study's uncoded time from `codes`, write the results, and give what to print."""
    require_own_studies(run, [root])
    predictor, study = Predictor(run), load_for_training(root)
    uncoded = [item for item in study.recordings if not item.is_coded]
    require(
        uncoded,
        f"Every recording of {root} is coded, and only uncoded ones are reviewed. Add some, or try it on a "
        "copy of the study without the test people's codes.",
    )
    for item in uncoded:
        check_features(predictor, item)
    entries = _entries(root, codes, reader, uncoded, list(predictor.decoder.thresholds))
    files = ReviewedFiles(out, uncoded, codes, share)
    files.require_free()
    recordings = with_run_features(predictor, {root: uncoded}, cache)
    in_training = named_in_training(predictor, recordings)

    inputs, decoder = predictor.models[0][1], predictor.decoder
    sources = {
        item.name: reviewable(predictor.on_steps(item), predictor.outputs(item), decoder, inputs)
        for item in tqdm(recordings, unit="recording", delay=2)
    }
    queue = ReviewQueue(sources, set_aside=sources.keys() - entries.keys())
    seconds = queue.seconds
    (spent,) = replay(queue, entries, [share * seconds])
    written = files.write(queue, decoder.scheme, in_training)
    log.info("\n".join(f"Wrote {path}." for path in written))
    return [
        *[SIMULATED] * (study.simulated or predictor.record.simulated),
        f"Reviewed {spent:.1f} s of {seconds:.1f} s ({100 * spent / seconds:.1f} %), from {codes}.\n",
        *remaining_blocks(queue.remaining()),
    ]


def reviewable(
    item: Recording, outputs: StepOutputs, decoder: BoutDecoder, inputs: ModelInputs | None
) -> Reviewable:
    """What the queue needs of a recording whose features are on the model's steps."""
    return Reviewable(outputs, decoder, sketch((inputs or ModelInputs([])).view(item.stored).read()))


def _entries(
    root: Path, codes: Path, reader: CodingReader, uncoded: Sequence[Recording], behaviours: Sequence[str]
) -> dict[str, Events]:
    """What `codes` says of each uncoded recording that it holds."""
    _, given = replace(reader, watched=True).read(root, codes)
    names = [item.name for item in uncoded]
    codings = {name: one.coding for name in names if (one := given.recordings.get(name))}
    require(
        not given.ranked and not any(coding.events.is_ranking for coding in codings.values()),
        f"{codes} holds ranked detections, which overlap. Replay a coder's file, or final bouts.",
    )
    codings = {name: coding for name, coding in codings.items() if not _is_blank(given.recordings[name])}
    require(codings, f"{codes} codes none of the uncoded recordings, {listed(names)}. Check the names.")
    labels = {label for coding in codings.values() for label in coding.events.labels.tolist()}
    require(
        not labels or labels & {*behaviours},
        f"The run finds {listed(behaviours)}, and {codes} has {listed(sorted(labels))}. "
        "Match the names with --map.",
    )
    lacking, unused = {*names} - codings.keys(), {*behaviours} - labels
    by_model = {name for name, coding in codings.items() if coding.coded_by is CodedBy.MODEL}
    notices = {
        "lacks these recordings, which keep the model's codes and are not in the estimate": lacking,
        "has these behaviours, which the run does not know and which are left out": labels - {*behaviours},
        "has no event of these behaviours, so they count as absent in reviewed time": unused,
        "holds a model's codes for these recordings, which here stand for a person's": by_model,
    }
    log_notices(reader.problems.notices)
    log_notices([f"{codes} {text}: {listed(sorted(own))}." for text, own in notices.items() if own])
    return {name: entries_of(coding, behaviours) for name, coding in codings.items()}


def _is_blank(item: Recording) -> bool:
    """Whether a recording is only listed, with no coded time."""
    return not item.is_coded if item.coding.duration else item.coding.ignore.tolist() == [[0, 0]]
