"""Training on a behaviour study: its options, and its plan from the study to the results."""

from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from datamodules.behaviour import BehaviourData
from dyadscope.behaviour.copies import contents
from dyadscope.behaviour.decoding.bouts import BoutDecoder
from dyadscope.behaviour.decoding.detection import Decoding
from dyadscope.behaviour.extraction import borrowed_face
from dyadscope.behaviour.loading import fingerprint, load_for_training
from dyadscope.behaviour.preparation import on_model_steps, pool_size, with_study_features
from dyadscope.behaviour.study import BehaviourStudy
from dyadscope.errors import listed
from dyadscope.faces.answers import UNANSWERED
from dyadscope.features.settings import DEFAULT_STEP, ExtractSettings
from dyadscope.features.signature import settings_of
from dyadscope.features.streams.catalogue import DEFAULT_STREAMS
from dyadscope.people import TrainedOn
from dyadscope.runs import Run
from experiments.config import Config, Options
from experiments.fitting import Training
from experiments.results import Results
from experiments.tal.fit import fit_split
from experiments.tal.parent import Parent
from experiments.tal.protocol import Protocol
from experiments.tal.results import Fitted, training_results
from experiments.training import Plan, log_once, parent_run, with_parent
from lightning_modules.localizer import NETWORK_OPTIONS, Localizer
from lightning_modules.networks.localizers import network_class

OPTIONS = Options(
    "Train, test and report a model that finds behaviours in recordings. Repeat the command to resume it.",
    {
        "data": BehaviourData,
        "protocol": Protocol,
        "model": Localizer,
        "decode": Decoding,
        "extract": ExtractSettings,
    },
    {"max_epochs": 5, "gradient_clip_val": 1.0},
    mixed_precision=True,
)


def plan(config: Config) -> Plan:
    parent = Parent.of(run) if (run := parent_run(config)) else None
    _refuse_unused(config, parent)
    _keep_first_default(config)
    protocol = Protocol(**config.options("protocol"))
    loaded = load_for_training(config.study)
    stored = _with_features(loaded, config, parent)
    seen = parent.trained_on.among(stored.recordings, contents(stored.recordings)) if parent else set()
    known = [f"The run to start from was trained on {listed(sorted(seen))}, so they are not tested."] * bool(
        seen
    )
    log_once([*stored.notices, *known])  # before the splits, since a notice may be why they cannot be drawn
    splits = protocol.splits(stored, {item.person for item in stored.recordings if item.name in seen})
    pool = parent.record.pool if parent else pool_size(stored, protocol.step_frames, splits[0].train)
    study = on_model_steps(stored, pool)

    def work(training: Training) -> tuple[Results, dict[str, Any]] | None:
        folds = [
            fit_split(training, study, split, protocol, f"fold{number}-" if protocol.folds else "", parent)
            for number, split in enumerate(splits, 1)
        ]
        if not training.is_first:
            return None
        histories = {name: training.history(name) for fold in folds for name in fold.fits}
        preset = config.config.preset or "default"
        results = training_results(study, folds, histories, protocol, preset, config.seed, run)
        return results, _record(stored, pool, folds, parent)

    def with_uncoded_features() -> str:
        return with_parent(fingerprint(_with_features(loaded, config, parent, coded_only=False)), run)

    in_effect = _extraction_in_effect(config, inherits=bool(parent or loaded.recordings[0].features))
    first_format = with_uncoded_features if in_effect else None
    return Plan(with_parent(fingerprint(stored), run), work, in_effect, first_format)


def _keep_first_default(config: Config) -> None:
    """Let the command that began a run of format 1, whose default stream was `rgb`, still resume it."""
    run = config.config.run_dir and Run(Path(config.config.run_dir))
    if (
        run
        and run.begun
        and (run.manifest["format"], run.manifest["identity"].get("extract.streams")) == (1, ["rgb"])
        and ExtractSettings(**config.options("extract")).streams in (DEFAULT_STREAMS, ("rgb",))
    ):
        config.config.extract.streams = ("rgb",)


def _extraction_in_effect(config: Config, inherits: bool) -> dict[str, Any]:
    """Settings for a run's identity, so that defaults which have no effect on it cannot change it."""
    settings = ExtractSettings(**config.options("extract"))
    if inherits and settings.streams == DEFAULT_STREAMS:
        return {"extract.streams": ["rgb"], "extract.step": settings.step or DEFAULT_STEP}
    return {} if settings.has_own_rates else {"extract.step": settings.step}


def _refuse_unused(config: Config, parent: Parent | None) -> None:
    if parent:
        fixed = [f"model.{name}" for name in ("kind", "backbone", *NETWORK_OPTIONS)]
        reason = "the network is that of --from_run"
        config.refuse_unused(dict.fromkeys([*fixed, "protocol.step_frames"], reason), parent.network_options)
    model, data, decode = (config.options(group) for group in ("model", "data", "decode"))
    unused = {f"model.{name}": reason for name, reason in Localizer.unused_options(model).items()}
    if not data["crop"]:
        unused |= dict.fromkeys(["data.crop_steps", "data.reverse"], "data.crop is false")
    elif not (parent or network_class(model["kind"], model["backbone"]).learns_backwards):
        unused["data.reverse"] = "only the pyramid learns from reversed crops"
    if not model["regression"]:
        unused |= {
            f"decode.{name}": "model.regression is false"
            for name in ("nms", "nms_strength", "vote")
            if name in decode
        }
    config.refuse_unused(unused)
    # Built once here, so that a bad value is refused before the run has a folder.
    Localizer(**config.options("model"))
    BehaviourData(config.study, **config.options("data"))


def _with_features(
    study: BehaviourStudy, config: Config, parent: Parent | None, coded_only: bool = True
) -> BehaviourStudy:
    """The study with its features. Videos are extracted as the parent run's were."""
    settings, keys = (
        ExtractSettings(**config.options("extract")),
        [f"extract.{name}" for name in config.options("extract")],
    )
    ready = all(item.features for item in study.recordings)
    if parent and parent.record.features and not ready:
        inherited, reason = settings_of(parent.record.features), "features are extracted as for --from_run"
        if settings.face == UNANSWERED:
            log_once(borrowed_face([one for one in study.recordings if one.is_coded], inherited))
        else:  # this study's people may sit otherwise
            inherited = replace(inherited, face=settings.face)
    elif ready:
        study = with_study_features(study, settings, config.cache)
        inherited = ExtractSettings(**study.made_with["settings"]) if study.made_with else ExtractSettings()
        reason = "the study has its own feature files"
    else:
        return with_study_features(study, settings, config.cache, coded_only)
    differing = [key for key in keys if getattr(settings, key[8:]) != getattr(inherited, key[8:])]
    config.refuse_unused(
        dict.fromkeys(differing, reason), {"extract.streams": ("rgb",), "extract.step": DEFAULT_STEP}
    )
    return study if ready else with_study_features(study, inherited, config.cache, coded_only)


def _record(stored: BehaviourStudy, pool: int, folds: list[Fitted], parent: Parent | None) -> dict[str, Any]:
    """`records.Record`, as JSON."""
    names = {item.name for fold in folds for item in fold.by_subset["train"] + fold.by_subset["val"]}
    trained = [item for item in stored.recordings if item.name in names]
    trained_on = TrainedOn.of(trained, contents(trained), stored.simulated)
    return {
        "simulated": stored.simulated,
        "grids": [
            asdict(grid)
            for grid, _ in Counter(
                item.features.grid for item in stored.recordings if item.features
            ).most_common()
        ],
        "pool": pool,
        "models": [model.model_dump(exclude_none=True) for fold in folds for model in fold.models],
        "coder": BoutDecoder.mean([fold.decoder for fold in folds]).to_json(),
        "features": stored.made_with,
        "trained_on": (trained_on | parent.trained_on if parent else trained_on).to_json(),
    }
