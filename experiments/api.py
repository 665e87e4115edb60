"""The commands' main jobs from Python. Results are values, and a mistake in the input raises `InputError`.

Each job is imported when it is called, so that only training pays for Lightning.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib import import_module
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from dyadscope.behaviour.study import BehaviourStudy
from dyadscope.errors import InputError, require, suggest
from dyadscope.runs import TASKS, Run

__all__ = ["InputError", "Run", "extract", "open_run", "predict", "score", "train"]

Place = str | PathLike[str]


def train(task: str, study: Place, run_dir: Place | None = None, **settings: Any) -> Run:
    """`dyadscope train-<task>`. Settings are its options: `preset="best", trainer={"max_epochs": 3}`."""
    from experiments.config import Config

    require(task in TASKS, f"There is no task {task!r}. {suggest(task, TASKS)}")
    command = import_module(f"experiments.commands.train_{task}")
    places = {"data.study": study} | ({} if run_dir is None else {"run_dir": run_dir})
    return command.train(Config(command.TASK, list(_options(settings | places))))


def extract(study: Place, cache: Place | None = None, **settings: Any) -> BehaviourStudy:
    """A behaviour study with its features. Those of videos are extracted, unless the cache has them."""
    from dyadscope.behaviour.extraction import with_features
    from dyadscope.behaviour.loading import load_study
    from dyadscope.features.cache import default_cache
    from dyadscope.features.settings import ExtractSettings

    loaded = load_study(Path(study))
    folder = Path(cache or default_cache(loaded.root))
    return replace(loaded, recordings=with_features(loaded.recordings, ExtractSettings(**settings), folder))


def open_run(folder: Place) -> Run:
    return Run.open_finished(Path(folder))


def predict(run: Run | Place, *inputs: Place, cache: Place | None = None) -> list[dict[str, Any]]:
    """A behaviour run's final bouts, or a gaze run's verdicts, as rows keyed by the columns of the CSV."""
    require(inputs, "Name the files or the study to predict.")
    run = open_run(run.folder if isinstance(run, Run) else run)
    rows = import_module(f"experiments.{run.manifest['task']}.predict").rows
    return rows(run, list(map(Path, inputs)), None if cache is None else Path(cache))


def score(truth: Place, other: Place | None = None, *options: object) -> dict[str, Any]:
    """What `dyadscope score --json` prints. Options are typed as they are for the command."""
    from experiments.commands.score import figures

    return figures([*map(str, options), "--", *(fspath(path) for path in (truth, other) if path is not None)])


def _options(settings: Mapping[str, Any], group: str = "") -> Iterator[str]:
    for key, value in settings.items():
        if isinstance(value, Mapping) and not group:
            yield from _options(value, f"{key}.")
        else:
            text = fspath(value) if isinstance(value, str | PathLike) else json.dumps(value)
            yield f"--{group}{key}={text}"
