"""The Python API, which `dyadscope` exports. A mistake in the input raises `InputError`.

Each job is imported when it is called, so that only training pays for Lightning.
"""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dyadscope.errors import InputError, log_notices, require
from dyadscope.io.storage import plain
from dyadscope.runs import Run
from experiments.task import task_named, task_of_run

if TYPE_CHECKING:
    from dyadscope.behaviour.study import BehaviourStudy

__all__ = [
    "InputError",
    "Run",
    "compare",
    "evaluate",
    "export_run",
    "extract",
    "open_run",
    "predict",
    "rebuild_report",
    "score",
    "train",
]

Place = str | PathLike[str]


def train(task: str, study: Place, run_dir: Place | None = None, **settings: Any) -> Run:
    """Train, test and report a model. Calling it again resumes.

    Args:
        task: "tal" for behaviour, or "fxs" for gaze.
        study: The study's folder.
        run_dir: The run's folder. By default one under runs/.
        settings: The command's options, with a dict for each group, as in `trainer={"max_epochs": 3}`.
    """
    from experiments import training
    from experiments.config import Config

    if isinstance(parent := settings.get("from_run"), Run):
        settings |= {"from_run": parent.folder} | ({"trust_files": True} if parent.trusted is True else {})
    places = {"data.study": study} | ({} if run_dir is None else {"run_dir": run_dir})
    return training.train(Config(task_named(task), values=settings | places))


def extract(study: Place, cache: Place | None = None, **settings: Any) -> "BehaviourStudy":
    """Load a behaviour study with its features. Those of videos are extracted, unless the cache has them."""
    from dyadscope.behaviour.extraction import with_features
    from dyadscope.behaviour.loading import load_study
    from dyadscope.features.settings import ExtractSettings
    from dyadscope.io.cache import default_cache

    loaded = load_study(Path(study))
    folder = Path(cache or default_cache(loaded.root))
    return replace(loaded, recordings=with_features(loaded.recordings, ExtractSettings(**settings), folder))


def open_run(folder: Run | Place, trust_files: bool = False) -> Run:
    """Open a finished run. With `trust_files`, a class that it names may be imported."""
    if isinstance(folder, Run):
        return Run.open_finished(folder.folder, trust_files or folder.trusted)
    return Run.open_finished(Path(folder), trust_files)


def predict(
    run: Run | Place, *inputs: Place, cache: Place | None = None, trust_files: bool = False
) -> list[dict[str, Any]]:
    """A behaviour run's final bouts, or a gaze run's probabilities, as rows with the CSV's columns."""
    require(inputs, "Name the files or the study to predict.")
    run = open_run(run, trust_files)
    return task_of_run(run).predict(run, list(map(Path, inputs)), _path(cache))


def evaluate(
    run: Run | Place,
    study: Place,
    out: Place | None = None,
    *,
    cache: Place | None = None,
    trust_files: bool = False,
) -> dict[str, Any]:
    """Test a finished run on another study, and give the metrics. With `out`, write the report there too.

    The people whom the run was trained on are left out, and so are unshared behaviours and groups.
    """
    from experiments import from_run

    results = from_run.evaluate(open_run(run, trust_files), Path(study), _path(out), _path(cache))
    log_notices(results.warnings)
    return plain(results.metrics)


def compare(
    a: Run | Place,
    b: Run | Place,
    study: Place | None = None,
    *,
    cache: Place | None = None,
    trust_files: bool = False,
) -> dict[str, Any]:
    """Score two runs on the same test people, and give what `dyadscope compare --json` prints.

    Each metric has `a`, `b`, `chance` and the `difference`, which is b - a with a paired 95 % interval.
    """
    from experiments import from_run

    runs = open_run(a, trust_files), open_run(b, trust_files)
    return plain(from_run.compare(*runs, _path(study), _path(cache)).metrics)


def rebuild_report(
    run: Run | Place, study: Place | None = None, *, cache: Place | None = None, trust_files: bool = False
) -> Path:
    """Write a finished run's report again without training, and give its path. Name `study` if it moved."""
    from experiments import from_run

    return from_run.rebuild_report(open_run(run, trust_files), _path(study), _path(cache))


def export_run(run: Run | Place, out: Place) -> Run:
    """Copy a run into the new folder `out` for another lab, with nothing about its participants."""
    from experiments import from_run

    return from_run.export_run(open_run(run), Path(out))


def score(
    truth: Place,
    other: Place | None = None,
    *options: object,
    subset: str | None = None,
    tious: Sequence[float] | None = None,
    bin_s: float | None = None,
    tolerance_s: float | None = None,
    all_time: bool = False,
    include_trained: bool = False,
    code_map: Place | None = None,
    window: tuple[float, float] | None = None,
    report: Place | None = None,
) -> dict[str, Any]:
    """Compare two codings, and give what `dyadscope score --json` prints.

    The keywords are that command's options. `options` takes them as they are typed, as in "--subset=test".
    """
    from experiments.scoring import ScoreOptions, score_codings

    given: dict[str, Any] = {
        "subset": subset,
        "tious": tious,
        "bin_s": bin_s,
        "tolerance_s": tolerance_s,
        "window": window,
    }
    given |= {"code_map": code_map and Path(code_map), "report": report and Path(report)}
    given |= {"all_time": all_time or None, "include_trained": include_trained or None}
    chosen = replace(
        ScoreOptions.parse(options), **{key: one for key, one in given.items() if one is not None}
    )
    return plain(score_codings(Path(truth), _path(other), chosen))


def _path(place: Place | None) -> Path | None:
    return None if place is None else Path(place)
