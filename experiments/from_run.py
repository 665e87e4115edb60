"""The jobs that start from a finished run, as far as both tasks share them."""

import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from dyadscope import __version__
from dyadscope.errors import InputError, require
from dyadscope.io.outputs import Outputs, path_input
from dyadscope.io.storage import plain
from dyadscope.people import TrainedOn
from dyadscope.reports.blocks import INTERVALS, SIMULATED, Cell, ReportTable
from dyadscope.runs import MANIFEST, METRICS, REPORT, SUMMARY, WITHHELD, Manifest, Run
from experiments.results import Results
from experiments.task import require_own_studies, task_of_run

log = logging.getLogger("dyadscope")

_NEW_REPORT = "report.new.html"
_DRIFT = 0.005  # by which a metric may differ on other hardware before a rebuilt report says so
# All that an export keeps of the settings, and of a checkpoint.
_EXPORTED_SETTINGS = ("seed_everything", "model.", "protocol.", "decode.", "evaluation.")
_EXPORTED_KEYS = ("state_dict", "hyper_parameters", "hparams_name", "pytorch-lightning_version")


def evaluate(run: Run, study: Path, out: Path | None, cache: Path | None) -> Results:
    """Test a run on another study, and write the results if there is an `out`."""
    require_own_studies(run, [study])
    if out is None:
        return task_of_run(run).evaluate(run, study, cache)
    require(not Run(out).begun, f"{out} is a run's folder, with results of its own. Choose another --out.")
    outputs = Outputs(out, [json.dumps(run.manifest.get("checkpoints")), path_input(study, out)])
    outputs.require_replaceable(out / name for name in (METRICS, REPORT, SUMMARY))
    results = task_of_run(run).evaluate(run, study, cache)
    outputs.write(results.in_folder(out))
    return results


def compare(a: Run, b: Run, study: Path | None, cache: Path | None) -> Results:
    """Score two runs on the people who are test people of both."""
    task, other = task_of_run(a), task_of_run(b)
    require(
        task.name == other.name,
        f"{a.folder} is a {task.kind} run, and {b.folder} a {other.kind} run. Name two runs of one task.",
    )
    require_own_studies(a, [study] if study else [])
    paired = task.compare(a, b, study, cache)
    rows: list[list[Cell]] = [[name, *pair] for name, pair in paired.metrics.items()]
    caption = (
        f"Test people whom the runs share: {paired.people}. {INTERVALS} "
        "The difference's interval is paired. Training with another seed would give other metrics."
    )
    warnings = list(dict.fromkeys([*[SIMULATED] * paired.simulated, *paired.warnings]))
    table = ReportTable(caption, ["metric", "A", "B", "B − A", "chance"], rows)
    metrics = {"a": str(a.folder), "b": str(b.folder), **paired._asdict(), "warnings": warnings}
    return Results(f"A is {a.folder}, and B is {b.folder}", warnings, [table], [], metrics)


def rebuild_report(run: Run, study: Path | None, cache: Path | None) -> Path:
    """Write the report again. One that may have been edited stays, and the new one goes beside it."""
    require(
        not run.exported,
        f"{run.folder} is an export, and holds no results. To test it on a study, use `dyadscope evaluate`.",
    )
    from experiments.training import results_again

    results = results_again(run, run.find_study(study), cache)
    if (drift := _largest_change(run.metrics, plain(results.metrics))) > _DRIFT:
        warning = (
            f"These metrics were computed again, and differ from those in {METRICS} by up to {drift:.3f}."
        )
        log.warning(f"notice: {warning}")
        results = replace(results, warnings=[*results.warnings, warning])
    outputs, path = Outputs(run.folder, remedy="Rename it"), run.folder / REPORT
    try:
        outputs.require_replaceable([path])
    except InputError:
        log.warning(f"notice: {path} may have been edited, and is left as it is.")
        path = run.folder / _NEW_REPORT
    outputs.write({path: results.page})
    return path


def export_run(run: Run, out: Path) -> Run:
    """Copy a run's models, and all that `predict` needs, without anything about its participants."""
    require(
        not out.exists() or (out.is_dir() and not any(out.iterdir())),
        f"{out} already exists. Name a new folder, so that it holds the export alone.",
    )
    manifest, export = run.manifest, Run(out)
    nobody = TrainedOn(frozenset([WITHHELD]), bool(manifest["predictor"].get("simulated"))).to_json()
    predictor, fits = task_of_run(run).export_record(run, nobody)
    for name in fits:
        _export_checkpoint(run.checkpoint(name), export.checkpoint(name), nobody)
    settings = {key: one for key, one in manifest["identity"].items() if key.startswith(_EXPORTED_SETTINGS)}
    version = manifest.get("dyadscope", __version__)
    export.write_manifest(
        Manifest(
            format=manifest["format"],
            dyadscope=version,
            task=manifest["task"],
            identity=settings,
            exported=True,
        )
    )
    export.finish(predictor)
    log.info(f"Wrote {out}. Its {MANIFEST} still names the behaviours, groups and regions.")
    return export


def _export_checkpoint(source: Path, target: Path, trained_on: dict[str, Any]) -> None:
    from dyadscope.io.tensors import read_tensors, write_tensors
    from lightning_modules.networks.weights import EXTRA_STATE, decode_spec, encode_spec

    stored = read_tensors(source, "Copy the run folder again.")
    checkpoint = {key: stored[key] for key in _EXPORTED_KEYS if key in stored}
    if EXTRA_STATE in (state := checkpoint["state_dict"]):
        state[EXTRA_STATE] = encode_spec(decode_spec(state[EXTRA_STATE]) | {"trained_on": trained_on})
    write_tensors(target, checkpoint)


def _largest_change(old: Any, new: Any) -> float:
    """The greatest difference between the estimates that two trees of metrics both hold."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return 0.0
    if isinstance(old.get("value"), float) and isinstance(new.get("value"), float):
        return abs(old["value"] - new["value"])
    return max((_largest_change(old[key], new[key]) for key in old.keys() & new.keys()), default=0.0)
