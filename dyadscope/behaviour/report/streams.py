"""Which streams each behaviour relies on, and what to try for one that was not learnt."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from dyadscope.behaviour.evaluation.declined import MUCH
from dyadscope.behaviour.evaluation.run_metrics import RunMetrics
from dyadscope.behaviour.inputs.model_inputs import ModelInputs
from dyadscope.behaviour.report.verdicts import FAIR_KAPPA, counted, percent
from dyadscope.behaviour.study import Recording
from dyadscope.features.blocks import stream_of
from dyadscope.features.streams.catalogue import STREAMS
from dyadscope.people import count_subjects
from dyadscope.reports.blocks import Cell, ReportTable, Section
from dyadscope.spans import lengths

_FEW_BOUTS, _FEW_PEOPLE = 100, 10
_WEAK = 0.4  # a correlation


def reliance(models: Sequence[ModelInputs]) -> dict[str, dict[str, Any]]:
    """For each behaviour, over all of a run's models: the streams that are read, needed and centred."""
    result = {}
    for label in sorted({label for one in models for label in one.correlations}):
        own = [one for one in models if label in one.correlations]
        names = dict.fromkeys(name for one in own for name in one.correlations[label])
        means = {name: round(fmean(one.correlations[label].get(name, 0) for one in own), 3) for name in names}
        ranked = sorted(means, key=lambda name: -means[name])
        read = [
            stream for one in own for stream in one.streams if one.behaviours.index(label) in stream.helps
        ]
        result[label] = {
            "reads": [name for name in ranked if any(stream.name == name for stream in read)],
            "needs_one_of": [name for name in ranked if any(name in one.needs[label] for one in own)],
            "centred": [name for name in ranked if any(one.name == name and one.centred for one in read)],
            "correlations": means,
        }
    return result


def reliance_tables(streams: Mapping[str, Mapping[str, Any]]) -> list[ReportTable]:
    rows = [
        [label, ", ".join(row["reads"]), " or ".join(row["needs_one_of"])] for label, row in streams.items()
    ]
    caption = "The streams that each behaviour relies on, the strongest first. Training people chose them."
    return [ReportTable(caption, ["behaviour", "reads", "is declined without"], rows)] if rows else []


def streams_sections(evaluation: RunMetrics) -> list[Section]:
    streams, sections = evaluation.metrics.get("streams", {}), []
    if streams:
        names = list(dict.fromkeys(name for row in streams.values() for name in row["correlations"]))
        rows: list[list[Cell]] = [
            [name, *(row["correlations"].get(name) for row in streams.values())] for name in names
        ]
        caption = (
            "Each stream alone: how a linear model of it correlates with the codes, in training people who "
            "were held out in turn. A stream that no coded recording has is not listed."
        )
        blocks: list[str | ReportTable] = [
            *reliance_tables(streams),
            ReportTable(caption, ["stream", *streams], rows, 2),
        ]
        blocks += [
            f"For {label}, {' and '.join(row['centred'])} did better when partly centred on each "
            "recording's own mean. That also shrinks real differences between recordings: "
            "see the ICC of proportions."
            for label, row in streams.items()
            if row["centred"]
        ]
        sections.append(Section("Streams", blocks))
    advice = [
        f"{label}: {' '.join(own)}"
        for label in evaluation.study.behaviours
        if (own := [*_advice(evaluation, label)])
    ]
    return sections + [Section("What to try", advice)] * bool(advice)


def _advice(evaluation: RunMetrics, label: str) -> Iterator[str]:
    """Nothing for a behaviour that was learnt. Otherwise, each likely cause that this run shows."""
    test, relies = evaluation.metrics["test"], evaluation.metrics.get("streams", {}).get(label)
    declined = max(np.nan_to_num(test["declined"][label][key].value) for key in ("share", "of_bouts"))
    if declined > MUCH:
        lacking = " and ".join(relies["needs_one_of"]) if relies else "the features"
        yield (
            f"The model declined up to {percent(declined)} of its time, mostly where {lacking} were "
            "missing or unlike those of training. Look at those recordings with `dyadscope describe`."
        )
    kappa = test["agreement"]["behaviours"][label]["time_kappa"].value
    if not kappa < FAIR_KAPPA or "train" not in (by_subset := evaluation.folds[0].by_subset):
        return
    yield f"Its kappa is {kappa:.2f}."
    causes = list(_causes(label, by_subset["train"] + by_subset["val"], relies))
    if (pair := test["agreement"].get("second_coder")) and pair["human"][label][
        "time_kappa"
    ].value < FAIR_KAPPA:
        causes.append("Two people agree poorly on it too. Sharpen its definition before coding more.")
    yield from causes or ["Code more people who are like those whom it fails on, or try `--preset best`."]


def _causes(label: str, learnt: Sequence[Recording], relies: Mapping[str, Any] | None) -> Iterator[str]:
    bouts = {item: item.coding.coded_events().labelled(label).widened().spans for item in learnt}
    seconds, people = (
        lengths(np.vstack([*bouts.values()])),
        count_subjects([item for item in learnt if len(bouts[item])]),
    )
    if len(seconds) < _FEW_BOUTS or people < _FEW_PEOPLE:
        yield (
            f"It was learnt from {counted(len(seconds), 'bout')} of {counted(people, 'person', 'people')}. "
            f"Code more, up to at least {_FEW_BOUTS} bouts of {_FEW_PEOPLE} people. Short stretches will do."
        )
    if len(seconds) and np.median(seconds) < 2 * (step_s := learnt[0].stored.grid.step_s):
        yield f"Half of its bouts last under two steps of {step_s:.2f} s. Use a smaller step."
    if relies and max(relies["correlations"].values()) < _WEAK:
        held = [stream_of(name) for name in relies["correlations"]]
        yield (
            "No stream shows it clearly. Check that the codes are in step with the recordings, and with "
            "`dyadscope describe` that the right face is followed."
            + " No sound was used: if it is heard, add a recorder."
            * (not any(STREAMS[one].hears for one in held))
            + " No face was used: if it shows in one, add a closer camera." * ("face_shape" not in held)
        )
