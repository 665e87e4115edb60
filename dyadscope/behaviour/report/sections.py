"""The printed tables and the report of a behaviour model's evaluation."""

import numpy as np

from dyadscope.behaviour.checking import behaviours_table, subsets_table
from dyadscope.behaviour.evaluation.run_metrics import RunMetrics
from dyadscope.behaviour.report.agreement_plots import bland_altman_plots, kappa_plot
from dyadscope.behaviour.report.agreement_tables import agreement_tables, declined_tables
from dyadscope.behaviour.report.methods import Histories
from dyadscope.behaviour.report.metric_tables import ap_table, behaviour_table
from dyadscope.behaviour.report.plots import precision_recall_curves, timeline
from dyadscope.behaviour.report.review import review_sections
from dyadscope.behaviour.report.streams import reliance_tables, streams_sections
from dyadscope.behaviour.report.verdicts import counted, tested, verdict
from dyadscope.reports.blocks import INTERVALS, Picture, ReportTable, Section, show
from dyadscope.reports.plotting import training_curves

_TIMELINES = 6
_DETECTION_RATES = {
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "precision": "precision",
    "f1": "F1",
}
_OVERALL_RATES = {
    "macro_f1": "macro F1",
    "accuracy": "accuracy",
    "majority": "majority rule",
    "prevalence": "prevalence",
}
_AMOUNTS = {
    "coded_count": "coded bouts",
    "model_count": "model's",
    "count_bias": "bias in count",
    "duration_bias": "bias in duration",
}


class BehaviourReport:
    def __init__(self, evaluation: RunMetrics) -> None:
        self.evaluation, self.metrics = evaluation, evaluation.metrics
        self.study, self.folds, self.recordings = evaluation.study, evaluation.folds, evaluation.recordings

    def tables(self) -> list[ReportTable]:
        """The tables to print, with the most important last."""
        test = self.metrics["test"]
        declined = declined_tables(test["declined"], "the model")
        streams = reliance_tables(self.metrics.get("streams", {}))
        return [*self._detail_tables(), *streams, *declined, verdict(test, len(self.folds))[1]]

    def _detail_tables(self) -> list[ReportTable]:
        test = self.metrics["test"]
        others = {"features ignored": test["blind"]["mAP"]}
        if pair := test.get("double_coded"):
            others[f"second coder, on {counted(pair['recordings'], 'recording')}"] = pair["second_coder"][
                "mAP"
            ]
            others["model, on the same"] = pair["model"]["mAP"]
        return [
            ap_table(f"Average precision on {tested(test)} in the test. {INTERVALS}", test, others),
            behaviour_table("By step: finding each behaviour", test["steps"], _DETECTION_RATES),
            behaviour_table(
                "By step: overall, beside always giving the commoner answer", test["steps"], _OVERALL_RATES
            ),
            behaviour_table(
                "Final bouts. A bias of -0.1 is 10 % less than the coder found.", test["bouts"], _AMOUNTS
            ),
        ]

    def sections(self, methods: str, histories: Histories | None = None) -> list[Section]:
        """The report. Without `histories` it has no section on training."""
        ap, *by_step, amounts = self._detail_tables()
        test = self.metrics["test"]
        agreement, declined = test["agreement"], declined_tables(test["declined"], "the model")
        curves = [training_curves(histories, ["train/loss", "val/mAP"])] if histories else []
        by_subset = self.folds[0].by_subset if len(self.folds) == 1 else {"tested in turn": self.recordings}
        return [
            Section("Verdict", [*verdict(test, len(self.folds)), *declined, kappa_plot(agreement, "model")]),
            *streams_sections(self.evaluation),
            Section("Timelines", self._timelines()),
            Section("Methods", [methods]),
            Section(
                "Agreement", [*agreement_tables(agreement, "model"), *bland_altman_plots(agreement, "model")]
            ),
            *review_sections(self.metrics.get("review")),
            Section(
                "Detections", [ap, precision_recall_curves(self.evaluation.matches, self.evaluation.tious)]
            ),
            Section("Steps and final bouts", [*by_step, amounts, self._thresholds()]),
            *([Section("Training", curves)] if curves else []),
            Section(
                "The study",
                [subsets_table(by_subset), behaviours_table(self.study.recordings), *self.study.notices],
            ),
        ]

    def _timelines(self) -> list[str | Picture]:
        """Recordings from the worst agreement to the best, so that the choice is unbiased."""
        means = self.evaluation.agreement.by_recording()
        defined = int((~np.isnan(means)).sum())  # the others sort last
        ranks = np.unique(np.linspace(0, (defined or len(means)) - 1, _TIMELINES).round().astype(int))
        blocks: list[str | Picture] = [
            f"{len(ranks)} of the {len(means)} test recordings"
            + (", evenly spaced from the worst agreement to the best." if defined else ".")
        ]
        for index in np.argsort(means, kind="stable")[ranks]:
            item = self.recordings[index]
            caption = f"Recording {item.name}, whose mean time-based kappa is {show(means[index], 2)}."
            said = self.evaluation.predictions[item.name]
            blocks.append(timeline(caption, item, said.bouts, self.study.behaviours, said.declined))
        return blocks

    def _thresholds(self) -> ReportTable:
        decoder = self.evaluation.decoder
        rows = [
            [
                label,
                threshold,
                "point" if label in decoder.points else "state",
                ", ".join(decoder.exclusive_with.get(label, ())),
            ]
            for label, threshold in decoder.thresholds.items()
        ]
        columns = ["behaviour", "threshold", "kind", "never overlaps"]
        caption = (
            "The rules of the final bouts. Test people had no part in them."
            if len(self.folds) == 1
            else "The rules that `predict` uses, which pool the folds'. Each fold was tested with its own."
        )
        caption += "".join(f" No gap is left between {', '.join(group)}." for group in decoder.partitions)
        return ReportTable(caption, columns, rows, 2)
