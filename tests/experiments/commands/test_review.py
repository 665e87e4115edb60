import csv
import json
import shutil

import behaviour_studies
import numpy as np
import pytest

from dyadscope.behaviour.review.answers import within
from dyadscope.events import Events
from dyadscope.spans import as_spans, complement, lengths

NEW = ["r5", "r6", "r7"]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A run on a double-coded study, and a copy of the study in which the test people are uncoded."""
    root = tmp_path_factory.mktemp("review")
    coded = behaviour_studies.write_study(root / "coded", steps=400, points=True)
    shutil.copytree(coded, root / "study")
    behaviour_studies.edit(
        root / "study", lambda database: [database[name].pop("annotations") for name in NEW]
    )
    shutil.copy(coded / "annotations.json", coded / "annotations_coder2.json")
    behaviour_studies.train(coded, root / "run")
    return root


@pytest.fixture
def review(lab, cli, tmp_path):
    def run(codes, *options, out="out", study=lab / "study", status=0):
        arguments = study, "--run", lab / "run", "--replay", codes, "--out", tmp_path / out, *options
        return cli("review", *arguments, status=status)

    return run


def table(path):
    with path.open() as file:
        return list(csv.reader(file))


def spans_of(folder, name):
    return as_spans([row[1:] for row in table(folder / "reviewed.csv") if row[0] == name])


def bouts_of(folder, name):
    own = [row for row in table(folder / "bouts.csv") if row[0] == name]
    return Events.of([row[1] for row in own], [row[2:] for row in own])


def database(lab):
    return json.loads((lab / "coded/annotations.json").read_text())["database"]


def events_of(entry):
    return Events.of(*([one[key] for one in entry["annotations"]] for key in ("label", "segment")))


def write_codes(path, events, offset=0):
    lines = [
        f"{name},{label},{a + offset},{b + offset}"
        for name, own in events.items()
        for label, a, b, _ in own.rows()
    ]
    path.write_text("\n".join(["recording,label,start_s,end_s", *lines]))
    return path


def contents(folder):
    return [(folder / name).read_bytes() for name in ("bouts.csv", "reviewed.csv", "bouts.summary.csv")]


def test_the_reviewed_share_is_the_coders_and_scores_as_reviewed(lab, review, cli, tmp_path):
    printed, out, entries = review(lab / "coded/annotations.json"), tmp_path / "out", database(lab)
    assert "Estimated agreement" in printed.out and "trained on" not in printed.err
    assert table(out / "bouts.csv")[0] == ["recording", "label", "start_s", "end_s"]
    assert table(out / "reviewed.csv")[0] == ["recording", "start_s", "end_s"]
    assert {row[0] for row in table(out / "bouts.csv")[1:]} == {*NEW}
    budget = 0.2 * sum(entries[name]["duration"] for name in NEW)
    assert budget - 6 < sum(lengths(spans_of(out, name)).sum() for name in NEW) <= budget
    for name in NEW:
        ours, theirs = (
            within(one, spans_of(out, name)) for one in (bouts_of(out, name), events_of(entries[name]))
        )
        assert sorted(ours.rows()) == sorted(theirs.rows())
    scored = cli("score", lab / "coded", out / "bouts.csv", "--json")
    reviewed = sum(len(spans_of(out, name)) > 0 for name in NEW)
    assert json.loads(scored.out)["coded_by"]["other"]["person from pre-codes"] == reviewed
    assert "a person checked a part" in scored.err


def test_nothing_outside_the_reported_spans_is_read(lab, review, tmp_path):
    entries = {name: database(lab)[name] for name in NEW}
    review(write_codes(tmp_path / "all.csv", {name: events_of(entries[name]) for name in NEW}))
    for name, entry in entries.items():
        spans = spans_of(tmp_path / "out", name)
        rest = complement(spans, 0, entry["duration"])
        events = Events.join([within(events_of(entry), spans), Events.of("smile", rest)])
        entry["annotations"] = [{"label": label, "segment": [a, b]} for label, a, b, _ in events.rows()]
        entry["ignore"] = rest[::2].tolist()
    (tmp_path / "changed.json").write_text(json.dumps({"database": entries}))
    review(tmp_path / "changed.json", out="changed")
    assert contents(tmp_path / "changed") == contents(tmp_path / "out")


def test_a_recording_that_is_never_asked_for_need_not_be_in_the_codes(lab, review, tmp_path):
    review(lab / "coded", "--share", 0.02)
    asked = {name: events_of(database(lab)[name]) for name in NEW if len(spans_of(tmp_path / "out", name))}
    assert 0 < len(asked) < len(NEW)
    review(write_codes(tmp_path / "some.csv", asked), "--share", 0.02, out="some")
    assert contents(tmp_path / "some") == contents(tmp_path / "out")


def test_a_file_with_long_silences_counts_as_watched_and_ignored_time_does_not(lab, review, tmp_path):
    early = {name: within(events_of(database(lab)[name]), as_spans([0, 30])) for name in NEW}
    review(write_codes(tmp_path / "early.csv", early), "--share", 1)
    assert sorted(bouts_of(tmp_path / "out", "r5").rows()) == sorted(early["r5"].rows())
    (tmp_path / "one.json").write_text(
        json.dumps({"database": {"r5": {"annotations": [], "ignore": [[10, 50]]}}})
    )
    printed = review(tmp_path / "one.json", "--share", 1, out="one")
    assert list(bouts_of(tmp_path / "one", "r5").rows()) == [("cant_tell", 10, 50, 1)]
    assert "lacks these recordings" in printed.err and not len(spans_of(tmp_path / "one", "r6"))


def test_times_are_on_the_coders_clock(lab, review, cli, tmp_path):
    events = {name: events_of(database(lab)[name]) for name in NEW}
    review(write_codes(tmp_path / "codes.csv", events))
    shutil.copytree(lab / "study/features", (study := tmp_path / "lab") / "features")
    write_codes(study / "r0.csv", {"r0": events_of(database(lab)["r0"])})
    sheet = [
        "recording,subject,codes,offset",
        "r0,child-r0,r0.csv,0",
        *(f"{name},child-{name},,100" for name in NEW),
    ]
    (study / "recordings.csv").write_text("\n".join(sheet))
    behaviours = "{look: [look], smile: [smile], babble: {codes: [babble], point: true}}"
    (study / "study.yaml").write_text(f"fps: 32\nfeat_stride: 8\nnum_frames: 8\nbehaviours: {behaviours}")
    review(write_codes(tmp_path / "late.csv", events, 100), study=study, out="late")
    for name in NEW:
        assert np.allclose(spans_of(tmp_path / "late", name), spans_of(tmp_path / "out", name) + 100)
        assert np.allclose(
            bouts_of(tmp_path / "late", name).spans, bouts_of(tmp_path / "out", name).spans + 100
        )


def test_training_people_are_named_and_not_scored(lab, review, cli, tmp_path):
    study = shutil.copytree(lab / "study", tmp_path / "study")
    behaviour_studies.edit(study, lambda database: database["r0"].pop("annotations"))
    assert "trained on the people in r0" in review(lab / "coded", study=study).err
    assert "Left out, as the model was trained" in cli("score", lab / "coded", tmp_path / "out/bouts.csv").err


def test_only_its_own_unedited_results_are_replaced(lab, review, tmp_path):
    review(lab / "coded")
    before = contents(tmp_path / "out")
    review(lab / "coded")
    assert "other inputs" in review(lab / "coded", "--share", 0.1, status=2).err
    assert contents(tmp_path / "out") == before
    (tmp_path / "out/bouts.csv").write_bytes(before[0] + b"r5,look,0,1\n")
    assert "edited since" in review(lab / "coded", status=2).err


def test_mistakes_are_named(lab, review, cli, tmp_path):
    assert "--replay" in cli("review", lab / "study", "--run", lab / "run", status=2).err
    assert "from 0 to 1" in review(lab / "coded", "--share", 20, status=2).err
    assert "only uncoded" in review(lab / "coded", study=lab / "coded", status=2).err
    assert "codes none of" in review(lab / "study", status=2).err
    assert "ranked detections" in review(lab / "run/predictions.json", status=2).err
    other = write_codes(tmp_path / "other.csv", {"r5": Events.of("frown", [1, 2])})
    assert "Match the names" in review(other, status=2).err
    assert not (tmp_path / "out").exists()


def test_a_double_coded_run_reports_kappa_against_the_share_reviewed(lab, cli):
    metrics = behaviour_studies.metrics(lab / "run")
    curve = metrics["review"]["curve"]
    for label, row in metrics["test"]["agreement"]["behaviours"].items():
        assert curve[0]["time_kappa"][label]["value"] == pytest.approx(row["time_kappa"]["value"])
    assert curve[-1]["mean_kappa"]["value"] > curve[0]["mean_kappa"]["value"] + 0.1
    assert metrics["review"]["second_coder"]["mean_kappa"]["value"] == 1
    (lab / "run/report.html").unlink()
    assert "differ" not in cli("report", lab / "run").err
    assert "Agreement against the share reviewed" in (lab / "run/report.html").read_text()
