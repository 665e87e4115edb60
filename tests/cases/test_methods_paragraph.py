"""What a behaviour report says is true of its own run."""

import html
import re
import shutil
from dataclasses import replace

import pytest
from behaviour_studies import edit, metrics, train, write_study

from dyadscope.events import CodedBy
from experiments.tal import train as training


def report(run):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", (run / "report.html").read_text())).split())


@pytest.mark.parametrize(
    ("options", "said", "unsaid"),
    [
        (
            [],
            [
                "a pyramid of convolutions and windowed self-attention, one for all behaviours",
                "ready-made features of 6 channels at steps of 0.250 s",
                "validation set was drawn at random. The test set was named by the study",
                "best validation mAP",
                "went on for 2 epochs",
                "coded by a person, and the test recordings by a person.",
            ],
            ["averaged", "famil", "pre-codes", "Point events", "fixed at"],
        ),
        (
            ["--preset=paper", "--protocol.step_frames=16"],
            ["encoder with classification and regression heads", "one for each", "0.500 s", "fixed at 0.4"],
            ["pyramid", "went on", "thresholds were chosen"],
        ),
        (["--preset=paper_classifier"], ["a classification head alone"], ["regression"]),
        (
            ["--preset=best", "--protocol.members=2", "--model.levels=1", "--trainer.limit_val_batches=0"],
            ["fitted from 2 seeds", "the last weights were kept"],
            ["attention", "best validation"],
        ),
        (
            ["--protocol.folds=2", "--model.kind=paper"],
            ["8 participants were each tested once", "ignored the study's own subsets", "transformer"],
            ["Test people had no part in them", "pyramid", "named by the study"],
        ),
    ],
)
def test_the_methods_follow_the_settings(tmp_path, options, said, unsaid):
    text = report(train(write_study(tmp_path / "study"), tmp_path / "run", *options))
    assert [fact for fact in said if fact not in text] == []
    assert [claim for claim in unsaid if claim in text] == []


def test_children_are_counted_and_not_their_visits_or_families(tmp_path):
    def relate(database):
        for number, entry in enumerate(database.values()):
            entry.update(subject=f"child{number // 2}", family=f"home{number // 4}")

    study = write_study(tmp_path / "study", [(None, 16)], steps=60)
    edit(study, relate)
    run = train(study, tmp_path / "run")
    assert metrics(run)["test"]["people"] == 2
    for fact in (
        "16 coded recordings of 8 participants from 4 families",
        "trained on 4 participants from 2 families, validated on 2 and tested on 2 others",
        "tested on 4 recordings of 2 people",
        "test set was drawn at random",
        "resamples of families",
    ):
        assert fact in report(run)


def test_the_report_says_who_made_the_codes(tmp_path, monkeypatch):
    study = write_study(tmp_path / "study")
    shutil.copy(study / "annotations.json", study / "annotations_coder2.json")
    loaded = training.load_for_training(study)

    def corrected(item):
        coding = replace(item.coding, coded_by=CodedBy.CORRECTED)
        return replace(
            item, coding=coding if item.name in ("r0", "r7") else item.coding, second_coding=coding
        )

    marked = replace(loaded, recordings=tuple(map(corrected, loaded.recordings)))
    monkeypatch.setattr(training, "load_for_training", lambda *_: marked)
    text = report(train(study, tmp_path / "run"))
    for fact in (
        "coded by a person (4) or by a person from a model's pre-codes (1), and the test",
        "test recordings by a person (2) or by a person from a model's pre-codes (1).",
        "Those codes were made by a person from a model's pre-codes.",
        "The codes of 1 test recording began as a model's pre-codes",
    ):
        assert fact in text
