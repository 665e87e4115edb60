"""The results of a behaviour run: its figures, its printed tables and its report."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dyadscope.behaviour import evaluation
from dyadscope.behaviour.agreement import Agreement
from dyadscope.behaviour.bouts import Coder, Prediction
from dyadscope.behaviour.checking import behaviours_table, sides_table
from dyadscope.behaviour.events import Coding, Events
from dyadscope.behaviour.study import BehaviourStudy, Recording
from dyadscope.behaviour.uncoded import double_coded
from dyadscope.metrics.ap import match
from dyadscope.people import count_subjects
from dyadscope.reports.agreement_pictures import bland_altman_plots, kappa_plot
from dyadscope.reports.agreement_tables import agreement_tables
from dyadscope.reports.behaviour_methods import Procedure, methods
from dyadscope.reports.behaviour_pictures import precision_recall_curves, timeline
from dyadscope.reports.behaviour_prose import counted, tested, verdict
from dyadscope.reports.behaviour_tables import ap_table, behaviour_table
from dyadscope.reports.blocks import INTERVALS, Picture, Section, Table, show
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


class Tested(NamedTuple):
    """One split. With cross-validation there are several, and each person is tested in one."""

    sides: dict[str, list[Recording]]
    coder: Coder
    validation: dict[str, Prediction]
    test: dict[str, Prediction]


class BehaviourReport:
    def __init__(
        self, study: BehaviourStudy, folds: Sequence[Tested], histories: Mapping[str, list[dict[str, float]]]
    ) -> None:
        self.study, self.folds, self.histories = study, folds, histories
        self.recordings = sorted(
            (item for fold in folds for item in fold.sides["test"]), key=lambda item: item.name
        )
        self.coder = Coder.mean([fold.coder for fold in folds])
        self.predictions = {name: one for fold in folds for name, one in fold.test.items()}
        self.detections = {name: one.detections for name, one in self.predictions.items()}
        self.bouts = {name: one.bouts for name, one in self.predictions.items()}
        self.matches = match({item.name: item.coding for item in self.recordings}, self.detections)
        codings = {name: Coding(bouts) for name, bouts in self.bouts.items()}
        self.agreement = Agreement(self.recordings, codings, study.behaviours)
        self.metrics: dict[str, Any] = {
            "simulated": study.simulated,
            "test": self._test_figures(),
            "val": self._val_figures(),
        }

    def tables(self) -> list[Table]:
        """For the terminal, where the last is seen first."""
        return [*self._detail_tables(), verdict(self.metrics["test"], len(self.folds))[1]]

    def _detail_tables(self) -> list[Table]:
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

    def sections(self, procedure: Procedure) -> list[Section]:
        ap, *by_step, amounts = self._detail_tables()
        test = self.metrics["test"]
        agreement = test["agreement"]
        splits = [fold.sides for fold in self.folds]
        sides = self.folds[0].sides if len(self.folds) == 1 else {"tested in turn": self.recordings}
        return [
            Section("Verdict", [*verdict(test, len(self.folds)), kappa_plot(agreement, "model")]),
            Section("Timelines", self._timelines()),
            Section("Methods", [methods(self.study, splits, self.coder, self.histories, procedure, test)]),
            Section(
                "Agreement", [*agreement_tables(agreement, "model"), *bland_altman_plots(agreement, "model")]
            ),
            Section("Detections", [ap, precision_recall_curves(self.matches)]),
            Section("Steps and final bouts", [*by_step, amounts, self._thresholds()]),
            Section("Training", [training_curves(self.histories, ["train/loss", "val/mAP"])]),
            Section(
                "The study",
                [sides_table(sides), behaviours_table(self.study.recordings), *self.study.notices],
            ),
        ]

    def _timelines(self) -> list[str | Picture]:
        """Recordings from the worst agreement to the best, so that the choice flatters nobody."""
        means = self.agreement.by_recording()
        defined = int((~np.isnan(means)).sum())  # the others sort last
        ranks = np.unique(np.linspace(0, (defined or len(means)) - 1, _TIMELINES).round().astype(int))
        blocks: list[str | Picture] = [
            f"{len(ranks)} of the {len(means)} test recordings"
            + (", evenly spaced from the worst agreement to the best." if defined else ".")
        ]
        for index in np.argsort(means, kind="stable")[ranks]:
            item = self.recordings[index]
            caption = f"Recording {item.name}, whose mean time-based kappa is {show(means[index], 2)}."
            blocks.append(timeline(caption, item, self.bouts[item.name], self.study.behaviours))
        return blocks

    def _test_figures(self) -> dict[str, Any]:
        recordings, behaviours = self.recordings, self.study.behaviours
        blind: dict[str, Events] = {}
        for fold in self.folds:
            blind |= evaluation.blind_detections(fold.sides["train"], fold.sides["test"])
        figures = {
            "people": count_subjects(recordings),
            "recordings": len(recordings),
            "coded_by": Counter(item.coding.coded_by.value for item in recordings),
            **evaluation.ap_figures(self.matches, [item.person for item in recordings]),
            "blind": evaluation.detection_figures(recordings, blind),
            "steps": evaluation.step_figures(recordings, self.predictions, behaviours),
            "bouts": self.agreement.amounts(),
            "agreement": self.agreement.figures(),
        }
        if shared := double_coded(recordings):
            second = {item.name: item.second_coding.coded_events() for item in shared if item.second_coding}
            figures["double_coded"] = {
                "recordings": len(shared),
                "second_coder": evaluation.detection_figures(shared, second),
                "model": evaluation.detection_figures(shared, self.detections),
            }
        return figures

    def _val_figures(self) -> dict[str, Any]:
        """What a search over settings may look at."""
        scores = [
            evaluation.detection_figures(
                fold.sides["val"], {name: one.detections for name, one in fold.validation.items()}
            )["mAP"]
            for fold in self.folds
        ]
        splits = [{key: figure.value for key, figure in by_tiou.items()} for by_tiou in scores]
        return {
            "mAP": np.mean([split["mean"] for split in splits]),
            "splits": splits,
            "thresholds": [fold.coder.thresholds for fold in self.folds],
        }

    def _thresholds(self) -> Table:
        coder = self.coder
        rows = [
            [
                label,
                threshold,
                "point" if label in coder.points else "state",
                ", ".join(coder.rivals.get(label, ())),
            ]
            for label, threshold in coder.thresholds.items()
        ]
        columns = ["behaviour", "threshold", "kind", "never overlaps"]
        caption = (
            "The rules of the final bouts. Test people had no part in them."
            if len(self.folds) == 1
            else "The rules that `predict` uses, which pool the folds'. Each fold was tested with its own."
        )
        return Table(caption, columns, rows, 2)
