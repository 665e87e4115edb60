import json

import gaze_studies
import pytest
from behaviour_studies import same_weights, train, write_study

from experiments import api

QUICK = {"trainer": {"max_epochs": 2}, "data": {"epoch_batches": 4, "crop_steps": 48}, "model": {"width": 16}}


def test_the_behaviour_job_gives_what_the_commands_give(cli, tmp_path):
    study = write_study(tmp_path / "étude 1")
    run = api.train("tal", str(study), tmp_path / "007", preset=None, decode={"vote": 0.6}, **QUICK)
    assert same_weights(run.folder, train(study, tmp_path / "typed"))
    assert api.open_run(str(run.folder)).metrics["test"]["recordings"] == 3

    cli("predict", run.folder, study, "--out", tmp_path / "out.csv")
    written = gaze_studies.rows_of(tmp_path / "out.csv")
    rows = api.predict(run, study)
    assert rows and [list(row) for row in rows] == [list(row) for row in written]
    for row, text in zip(rows, written, strict=True):
        assert row == pytest.approx({key: type(row[key])(cell) for key, cell in text.items()}, abs=1e-3)

    assert api.predict(run, study / "features") == rows  # a plain folder stands for its files

    printed = cli("score", study, tmp_path / "out.csv", "--json", "--subset=test").out
    assert api.score(study, tmp_path / "out.csv", "--subset=test") == json.loads(printed)


def test_a_recording_may_be_named_by_its_video_file(tmp_path):
    for file, name in ("a.csv", "{}.MP4"), ("b.csv", "{}"):
        rows = [(name.format(recording), "look", 1, 2) for recording in ("p1.5", "p2")]
        gaze_studies.write_rows(tmp_path / file, "video,label,start_s,end_s", rows)
    result = api.score(tmp_path / "a.csv", tmp_path / "b.csv")
    assert (result["recordings"], result["mean_mAP"]) == (2, 1)


def test_the_gaze_job_gives_what_the_commands_give(cli, tmp_path):
    study = gaze_studies.write_study(tmp_path / "study", gaze_studies.two_groups())
    quick = {"trainer": {"max_epochs": 1}, "data": {"epoch_windows": 64}, "evaluation": {"splits": 2}}
    run = api.train("fxs", study, tmp_path / "run", jobs=1, **quick)
    cli("predict", run.folder, study / "gaze/td0.csv", "--out", tmp_path / "out.csv")
    [written], [row] = gaze_studies.rows_of(tmp_path / "out.csv"), api.predict(run, study / "gaze/td0.csv")
    assert row == written | {"probability": pytest.approx(float(written["probability"]))}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: api.train("TAL", "."), "Did you mean 'tal'"),
        (lambda: api.train("tal", ".", model={"widht": 3}), "widht"),
        (lambda: api.score("a.csv", "b.csv", "--subst", 1), "--subst"),
        (lambda: api.predict("nowhere", "a.npy"), "is not a run"),
        (lambda: api.score("missing.csv", "other.csv"), "missing.csv"),
    ],
)
def test_a_mistake_raises_the_commands_message(call, message):
    with pytest.raises(api.InputError, match=message):
        call()
