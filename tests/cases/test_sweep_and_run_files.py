"""Sweeps and runs replace only their own files, and mean what W&B and history.csv mean."""

import json
import shutil
from pathlib import Path

import gaze_studies
import pytest
from gaze_studies import rows_of

from dyadscope.errors import InputError
from experiments.paper_tables import PaperTable, Spread, write_tables
from experiments.sweeps.definition import Sweep
from experiments.sweeps.search import Search
from experiments.sweeps.trials import Trial

STORED = Path(__file__).parents[1] / "stored"
RESULTS = ["results.csv", "best.yaml", "selection.json", "summary.txt"]


@pytest.fixture
def stored(tmp_path, monkeypatch):
    return lambda name: monkeypatch.chdir(shutil.copytree(STORED / name, tmp_path / "copy"))


def annotate(path):
    with path.open("a") as file:
        file.write("# checked by Ana\n")
    return path.read_bytes()


def write_sweep(path, parameters, command=("train-tal", "${args}"), **more):
    path.write_text(json.dumps({"method": "grid", "command": command, "parameters": parameters, **more}))
    return path


@pytest.mark.parametrize("recorded", [False, True])
@pytest.mark.parametrize("name", RESULTS)
def test_an_edited_result_is_kept(cli, stored, name, recorded):
    stored("sweep-1")
    if recorded:
        cli("rank", "sweep.yaml", "sweep")
    edited = annotate(path := Path("sweep", name))
    assert name in cli("rank", "sweep.yaml", "sweep", status=2).err
    assert path.read_bytes() == edited
    path.rename("mine")
    cli("rank", "sweep.yaml", "sweep")
    assert path.read_bytes() == (STORED / "sweep-1" / path).read_bytes()


def test_unedited_results_follow_the_trials_but_not_another_metric(cli, stored):
    stored("sweep-1")
    Path("sweep/sweep.json").unlink()  # as under `wandb agent`
    for name in RESULTS:
        Path("sweep", name).unlink()
    Path("sweep/trial-001").rename("later")
    cli("rank", "sweep.yaml", "sweep")
    Path("sweep/.dyadscope-written.json").unlink()
    Path("later").rename("sweep/trial-001")
    cli("rank", "sweep.yaml", "sweep")
    assert [row["trial"] for row in rows_of(Path("sweep/results.csv"))] == ["trial-001", "trial-002"]

    other = write_sweep(Path("other.yaml"), {"model.lr": {"value": 1}}, metric={"name": "val/mAP@0.7"})
    assert "other inputs" in cli("rank", other, "sweep", status=2).err


def test_an_edited_table_is_kept(tmp_path):
    def write(score):
        table = PaperTable("Table 1", "Scores.", ["x"], {("look", "ours"): [Spread.of([score])]}, "behaviour")
        write_tables(tmp_path, [table], [])

    write(0.25)
    write(0.5)
    edited = annotate(tmp_path / "tables.tex")
    with pytest.raises(InputError, match=r"tables\.tex"):
        write(0.75)
    assert (tmp_path / "tables.tex").read_bytes() == edited
    assert "0.500" in (tmp_path / "tables.md").read_text()


def test_repeating_a_finished_run_changes_no_file(cli, stored):
    stored("run-1")
    names = "config.yaml", "summary.txt", "predictions.csv", "report.html", "notes.txt"
    edited = {name: annotate(Path("tal", name)) for name in names}
    cli("train-tal", "--config=tal/config.yaml", "--run_dir=tal")
    assert {name: Path("tal", name).read_bytes() for name in names} == edited


def test_a_stopped_run_goes_on_around_the_users_files(cli, stored):
    stored("run-1")
    command = "train-tal", "--config=stopped/config.yaml", "--run_dir=stopped"
    settings, notes = annotate(Path("stopped/config.yaml")), annotate(Path("stopped/summary.txt"))
    assert "summary.txt" in cli(*command, status=2).err
    assert Path("stopped/summary.txt").rename("stopped/notes.txt").read_bytes() == notes
    history = annotate(Path("stopped/fits/model/history.csv"))
    assert "history.csv" in cli(*command, status=2).err
    assert Path("stopped/fits/model/history.csv").rename("history.csv").read_bytes() == history
    assert "Resuming" in cli(*command).err
    assert Path("stopped/config.yaml").read_bytes() == settings


@pytest.mark.parametrize(("keep", "pick"), [("last", lambda losses: losses[-1]), ("val/loss", min)])
def test_a_sweeps_loss_is_that_of_the_history(cli, tmp_path, keep, pick):
    study = gaze_studies.write_study(tmp_path / "study", gaze_studies.two_groups())
    run = tmp_path / "sweep/trial"
    options = *gaze_studies.QUICK, "--evaluation.splits=2", f"--evaluation.keep={keep}", "--model.lr=0.5"
    cli("train-fxs", "--data.study", study, "--run_dir", run, *options, "--trainer.max_epochs=4")
    parameters, command = {"model.lr": {"value": 0.5}}, ["train-fxs", "${args}"]
    cli(
        "rank", write_sweep(tmp_path / "s.yaml", parameters, command, metric={"name": "val/loss"}), run.parent
    )
    kept = [
        pick([float(row["val/loss"]) for row in rows_of(path)]) for path in run.glob("fits/*/history.csv")
    ]
    [row] = rows_of(run.parent / "results.csv")
    assert float(row["val/loss"]) == pytest.approx(sum(kept) / len(kept))


def test_a_grid_is_wandbs_and_a_sweep_that_tried_more_still_completes_it(tmp_path):
    parameters = {
        "model.levels": {"min": 3, "max": 4},
        "model.width": {"distribution": "q_uniform", "min": 16, "max": 48, "q": 16},
    }
    search = Search(Sweep.read(write_sweep(tmp_path / "s.yaml", parameters)), None, 0)
    assert search.count == 4
    trials = [Trial(tmp_path, {"model.levels": 3, "model.width": width}) for width in (16, 32, 48)]
    while len(trials) < search.count_with(trials):
        trials.append(search.propose(tmp_path, trials))
    assert [tuple(trial.values.values()) for trial in trials[3:]] == [(4, 16), (4, 32)]


@pytest.mark.parametrize("form", ["${args_no_boolean_flags}", "${args_no_hyphens}"])
def test_every_form_of_args_hands_on_the_values(tmp_path, caplog, form):
    file = write_sweep(
        tmp_path / "s.yaml", {"model.refine": {"value": False}}, ["train-tal", "--data.crop", form]
    )
    sweep = Sweep.read(file)
    assert sweep.arguments(*sweep.grid())[1:] == [
        '--config={"data.crop": "true"}',
        '--config={"model.refine": false}',
    ]
    assert "Under `wandb agent`" in caplog.text
