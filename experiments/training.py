"""A training run on one process or many: its folder, its fits and its results."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.utilities import rank_zero_only

from dyadscope.errors import InputError, log_notices, require
from dyadscope.hardware import best_device, has_bf16
from dyadscope.io.outputs import Outputs
from dyadscope.runs import CONFIG, METRICS, REPORT, STUDY, SUMMARY, Run
from experiments.config import Config
from experiments.fitting import Training
from experiments.launch import launch, quiet_lightning
from experiments.results import Results
from experiments.stopping import callers_signals
from experiments.task import task_of_run
from experiments.tracking import tracked
from experiments.trial import agent_folder, under_agent

log = logging.getLogger("dyadscope")


@dataclass(frozen=True)
class Plan:
    """A task's protocol for one study, ready to run."""

    fingerprint: str  # stands for the study's content
    # Fits all that is not yet fitted. In the first process it gives the results, and what `predict` needs.
    work: Callable[[Training], tuple[Results, dict[str, Any]] | None]
    settings: dict[str, Any] = field(default_factory=dict)  # by dotted name, in place of the config's own
    first_format: Callable[[], str] | None = None  # the fingerprint in a run of format 1, if that differs


def train(config: Config) -> Run:
    """Start the processes, claim the folder, do the work that is left, and store its results."""
    plan = config.task.plan(config)
    identity = _identity(config, plan)
    with quiet_lightning(), callers_signals(), ExitStack() as stack:
        fabric = launch(config)
        # Whatever class the run names was typed or trusted, or the settings would have been refused.
        run = Run(_folder(config, identity), trusted=True)
        identity |= {STUDY: _fingerprint(plan, run)}
        state: bool | InputError | OSError = False
        if fabric.is_global_zero:
            try:
                stack.enter_context(run.claim(config.task.name, identity))
                if config.config.wandb or (config.config.wandb is None and under_agent()):
                    stack.enter_context(tracked(config, run))
                if not (state := run.finished):
                    _outputs(run).require_replaceable(
                        run.folder / name for name in (METRICS, REPORT, SUMMARY)
                    )
            except (InputError, OSError) as error:
                state = error
        state = fabric.broadcast(state)
        if isinstance(state, Exception):
            raise state if fabric.is_global_zero else SystemExit(0)
        require(
            fabric.all_reduce(torch.tensor(int(run.begun), device=fabric.device), reduce_op="sum")
            == fabric.world_size,
            f"Not every machine sees {run.folder}. Give a --run_dir on a file system that they share.",
        )

        if state:
            log.info("This run is already finished.")
        else:
            if fabric.is_global_zero:
                _write_settings(run, config)
                log.info(f"Training on {fabric.world_size} × {fabric.device.type}, into {run.folder}.")
            done = plan.work(Training(config, run, fabric.is_global_zero, _precision(config, fabric.device)))
            if done and fabric.is_global_zero:
                results, predictor = done
                _outputs(run).write(results.in_folder(run.folder))
                run.finish(predictor)
        fabric.barrier()
    return run


def results_again(run: Run, study: Path, cache: Path | None) -> Results:
    """Compute a finished run's results from its stored models, with no training."""
    one_process = {"accelerator": "auto", "devices": 1, "num_nodes": 1, "strategy": "auto"}
    values = {"config": run.folder / CONFIG, "trust_files": run.trusted is True, "trainer": one_process}
    config = Config(task_of_run(run), values=values | {"data.study": study, "data.cache": cache})
    plan = config.task.plan(config)
    changes = run.changes(config.task.name, _identity(config, plan))
    edits = "; ".join(
        text for key, text in changes.items() if not key.startswith((STUDY, "trainer.", "from_run"))
    )
    require(not edits, f"{run.folder / CONFIG} no longer has the run's settings ({edits}). Undo the change.")
    require(
        _fingerprint(plan, run) == run.manifest["identity"].get(STUDY),
        f"{config.study} is not the study that {run.folder} was trained on, or has changed since. "
        "Name that study with --study. To score the run on this one, use `dyadscope evaluate`.",
    )
    with quiet_lightning(), callers_signals():
        done = plan.work(Training(config, run, True, _precision(config, best_device())))
    assert done
    return done[0]


def parent_run(config: Config) -> Run | None:
    """The run to fine-tune, if there is one."""
    if not config.config.from_run:
        return None
    typed = config.config.model.backbone
    trusted = config.trusts_files or (typed["class_path"] if isinstance(typed, dict) else False)
    parent = Run.open_finished(Path(config.config.from_run), trusted)
    require(
        task_of_run(parent).name == config.task.name,
        f"{parent.folder} was trained by train-{parent.manifest['task']}. Name a run of this command.",
    )
    return parent


def with_parent(fingerprint: str, parent: Run | None) -> str:
    """A fingerprint that also stands for the weights that training starts from."""
    weights = json.dumps(parent.manifest.get("checkpoints")) if parent else None
    return hashlib.sha256(f"{fingerprint} {weights}".encode()).hexdigest()[:16] if parent else fingerprint


@rank_zero_only
def log_once(notices: Iterable[str]) -> None:
    """Log a study's notices, in the first process alone."""
    log_notices(notices)


def _precision(config: Config, device: torch.device) -> str:
    return "bf16-mixed" if config.task.options().mixed_precision and has_bf16(device) else "32-true"


def _identity(config: Config, plan: Plan) -> dict[str, Any]:
    return config.identity() | plan.settings | {STUDY: plan.fingerprint}


def _fingerprint(plan: Plan, run: Run) -> str:
    if plan.first_format and run.begun and run.manifest["format"] == 1:
        return plan.first_format()
    return plan.fingerprint


def _folder(config: Config, identity: dict[str, Any]) -> Path:
    """The same command finds the same folder, and so resumes; any other gets a folder of its own."""
    if under_agent():
        return agent_folder(config.config.run_dir)
    if config.config.run_dir:
        return Path(config.config.run_dir)
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:8]
    return Path("runs") / f"{config.study.resolve().name}-{config.config.preset or 'default'}-{digest}"


def _outputs(run: Run) -> Outputs:
    return Outputs(run.folder, remedy="Choose another --run_dir")


def _write_settings(run: Run, config: Config) -> None:
    """A run may resume in another place or on other devices, so its settings are written again."""
    path = run.folder / CONFIG
    try:
        _outputs(run).write({path: config.dump().encode()})
    except InputError:
        log.warning(f"notice: {path} may have been edited, and is left as it is. run.json has the settings.")
