"""Training and prediction on streams with rates of their own: sound alone, and several cameras."""

import csv
import json
import shutil

import numpy as np
import pytest
from behaviour_studies import beeps, edit, metrics, write_sound_study
from lightning import Trainer
from videos import write_sound, write_video

import dyadscope
from datamodules.behaviour import BehaviourData
from dyadscope.features.settings import ExtractSettings
from experiments.cli import main
from lightning_modules.localizer import Localizer

SMALL = {"model.width": 16, "trainer.max_epochs": 3, "trainer.enable_progress_bar": False}
SPECTRUM = {"extract.streams": "sound_spectrum"}


def train(study, run, **options):
    flags = [f"--{key}={value}" for key, value in (SMALL | options).items()]
    assert main(["train-tal", f"--data.study={study}", f"--run_dir={run}", *flags]) == 0
    return run


def spans(rows, label):
    return np.array([[row["start_s"], row["end_s"]] for row in rows if row["label"] == label]).reshape(-1, 2)


def kappa(run, label):
    return metrics(run)["test"]["agreement"]["behaviours"][label]["time_kappa"]["value"]


@pytest.fixture(scope="module")
def heard(tmp_path_factory):
    """A run on a study of sound alone, in which one more recording is not coded."""
    folder = tmp_path_factory.mktemp("heard")
    study = write_sound_study(folder / "study", [("train", 5), ("test", 3)])
    edit(study, lambda database: database["r7"].pop("annotations"))
    return train(study, folder / "run", **SPECTRUM), study


def test_sound_alone_is_learnt_at_a_step_that_suits_its_bouts(heard):
    run, _ = heard
    assert kappa(run, "beep") > 0.9 and metrics(run)["test"]["declined"]["beep"]["share"]["value"] == 0
    assert metrics(run)["streams"]["beep"]["needs_one_of"] == ["sound_spectrum"]
    report = (run / "report.html").read_text()
    assert "the streams sound_spectrum at steps of 0.080 s" in report and "What to try" not in report


def test_training_extracts_only_the_coded_recordings(heard):
    names = {json.loads(path.read_text())["name"] for path in heard[1].glob("cache/features/*/*.json")}
    assert names == {f"r{number}.flac" for number in range(7)}


def test_muted_time_is_declined_and_leaves_the_denominator(heard, cli, tmp_path):
    sound, truth = beeps(24, seed=99)
    sound[len(sound) // 2 :] = 0
    new = write_sound(tmp_path / "new.flac", sound, "flac", 8000)
    rows = dyadscope.predict(heard[0], new, cache=tmp_path / "cache")
    assert spans(rows, "cant_tell") == pytest.approx(np.array([[12, 24]]), abs=0.1)
    assert spans(rows, "beep") == pytest.approx(truth[truth[:, 1] < 12], abs=0.1)
    cli("predict", heard[0], new, "--cache", tmp_path / "cache", "--out", tmp_path / "new.csv")
    with (tmp_path / "new.summary.csv").open() as file:
        assert float(next(csv.DictReader(file))["codable_s"]) == pytest.approx(12, abs=0.1)


def test_extracted_files_give_the_bouts_of_their_recording(heard, cli, tmp_path):
    new = write_sound(tmp_path / "new.flac", beeps(12, seed=98)[0], "flac", 8000)
    direct = dyadscope.predict(heard[0], new, cache=tmp_path / "cache")
    cli("extract", new, "--streams", "sound_spectrum", "--out", tmp_path / "fine")
    through = dyadscope.predict(heard[0], tmp_path / "fine/new.npy")
    assert len(direct) > 5 and spans(through, "beep") == pytest.approx(spans(direct, "beep"), abs=0.03)

    cli("extract", new, "--streams", "sound_spectrum", "--step", 8, "--out", tmp_path / "coarse")
    refusal = cli("predict", heard[0], tmp_path / "coarse/new.npy", "--out", tmp_path / "out.csv", status=2)
    assert "steps of 0.320 s" in refusal.err and "steps of 0.080 s" in refusal.err
    (tmp_path / "fine/new.json").unlink()
    refusal = cli("predict", heard[0], tmp_path / "fine/new.npy", "--out", tmp_path / "out.csv", status=2)
    assert "does not say which streams it holds" in refusal.err


def test_a_report_is_rebuilt_and_an_export_predicts_the_same(heard, cli, tmp_path):
    run = shutil.copytree(heard[0], tmp_path / "run")
    cli("report", run, "--study", heard[1])
    assert metrics(run) == metrics(heard[0])
    cli("export", run, tmp_path / "export")
    new = write_sound(tmp_path / "new.flac", beeps(12, seed=97)[0], "flac", 8000)
    ours, theirs = (
        dyadscope.predict(one, new, cache=tmp_path / "cache") for one in (run, tmp_path / "export")
    )
    assert ours and ours == theirs


@pytest.mark.parametrize("label", ["beep", "tone"])
def test_a_run_is_fine_tuned_for_the_same_behaviour_or_another(heard, cli, tmp_path, label):
    study = write_sound_study(tmp_path / "study", [("train", 3), ("test", 1)], first_seed=50)
    (study / "annotations.json").write_text((study / "annotations.json").read_text().replace("beep", label))
    cli(
        "train-tal",
        "--data.study",
        study,
        "--run_dir",
        tmp_path / "run",
        "--from_run",
        heard[0],
        "--trainer.max_epochs=2",
    )
    assert kappa(tmp_path / "run", label) > 0.9


def test_a_stock_trainer_fits_streams_and_predicts_from_its_checkpoint(heard, tmp_path):
    study = shutil.copytree(heard[1], tmp_path / "study")
    options = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    settings = ExtractSettings(streams="sound_spectrum")
    trainer = Trainer(max_epochs=3, **options)
    trainer.fit(Localizer(width=16), BehaviourData(study, extract=settings))
    trainer.save_checkpoint(tmp_path / "model.ckpt")
    loaded = Localizer.load_from_checkpoint(tmp_path / "model.ckpt")
    batches = Trainer(**options).predict(loaded, BehaviourData(study, extract=settings))
    uncoded = [row for batch in batches for row in batch if row["recording"] == "r7"]
    assert spans(uncoded, "beep") == pytest.approx(beeps(12, seed=7)[1], abs=0.1)


def film(path, seconds, shown=(), start=0.0, seed=0):
    """A textured picture that begins at `start`, with a red square during the `shown` spans."""
    background = np.random.default_rng(seed).integers(60, 140, (6, 8, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    marked = background.copy()
    marked[8:24, 16:32] = 255, 0, 0
    times = start + (np.arange(round(25 * seconds)) + 0.5) / 25
    path.parent.mkdir(parents=True, exist_ok=True)
    write_video(path, [marked if any(a <= time < b for a, b in shown) else background for time in times])


def test_a_behaviour_that_only_a_second_camera_shows(tmp_path):
    study, database = tmp_path / "study", {}
    for number in range(9):
        truth = beeps(12, number)[1]
        film(study / f"videos/r{number}.mp4", 12, seed=number)
        film(study / f"videos_side/r{number}.mp4", 13, truth, start=-1, seed=20 + number)
        annotations = [{"label": "reach", "segment": span} for span in truth.tolist()]
        database[f"r{number}"] = {"duration": 12, "annotations": annotations, "video_side_offset": -1}
    (study / "annotations.json").write_text(json.dumps({"database": database}))
    run = train(study, tmp_path / "run", **{"extract.streams": "scene_motion"})
    assert kappa(run, "reach") > 0.8
    assert metrics(run)["streams"]["reach"]["reads"] == ["scene_motion of video_side"]

    (study / "videos_side/r0.mp4").unlink()
    edit(study, lambda database: database["r0"].pop("video_side_offset"))
    write_video(study / "videos_side/r1.mp4", [np.zeros((48, 64, 3), np.uint8)] * 325)
    rows = dyadscope.predict(run, study)
    for name in ("r0", "r1"):
        own = [(row["label"], row["start_s"], row["end_s"]) for row in rows if row["recording"] == name]
        assert own == [("cant_tell", 0, 12)]


def test_extracted_videos_and_sound_files_make_one_study(cli, tmp_path):
    study = write_sound_study(tmp_path / "study", [("train", 3), ("test", 1)], seconds=6)
    (study / "audio/r0.flac").unlink()
    picture = np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8)
    video = write_video(tmp_path / "r0.mp4", [picture] * 150, sound=beeps(6, 0)[0])
    sounds = shutil.move(study / "audio", tmp_path / "audio").iterdir()
    cli("extract", video, *sounds, "--streams", "scene_motion,sound_spectrum", "--out", study / "features")
    assert metrics(train(study, tmp_path / "run"))["streams"]["beep"]["needs_one_of"] == ["sound_spectrum"]

    renamed = shutil.copy(video, tmp_path / "renamed.mp4")
    predict = "predict", tmp_path / "run", "--cache", tmp_path / "cache"
    assert "trained on the people in renamed" in cli(*predict, renamed, "--out", tmp_path / "a.csv").err
    sounds_alone = write_sound_study(tmp_path / "sound", [("train", 2), ("test", 1)], 6, first_seed=50)
    assert kappa(train(sounds_alone, tmp_path / "tuned", from_run=tmp_path / "run"), "beep") > 0.8

    paper = ["--data.study", study, "--run_dir", tmp_path / "paper", "--model.kind=paper"]
    assert "Recording r1 has no scene_motion" in cli("train-tal", *paper, status=2).err


@pytest.mark.parametrize("garbled", [slice(1, 77), slice(0, 1)], ids=["values", "presence"])
def test_noise_in_the_spectrum_is_declined(models, cli, tmp_path, heard, garbled):
    """Noise in its values declines the embedding too, which may take noise for ordinary sound."""
    run, streams = heard[0], ["--streams", "sound_spectrum"]
    if garbled.start:
        study = write_sound_study(tmp_path / "study", [("train", 3), ("test", 1)])
        run, streams = train(study, tmp_path / "run", **{"trainer.max_epochs": 1}), []
        assert "sound_embedding" in metrics(run)["streams"]["beep"]["needs_one_of"]
    new = write_sound(tmp_path / "new.flac", beeps(6, seed=96)[0], "flac", 8000)
    cli("extract", new, *streams, "--out", tmp_path)
    path = tmp_path / "new.npy"
    assert not len(spans(dyadscope.predict(run, path), "cant_tell"))
    values = np.load(path)
    values[:, garbled] += np.random.default_rng(0).uniform(0, 20, values[:, garbled].shape)
    np.save(path, values)
    assert spans(dyadscope.predict(run, path), "cant_tell").tolist() == [[0, 6]]


def test_a_behaviour_that_no_stream_shows_gets_advice(tmp_path):
    study = write_sound_study(tmp_path / "study", seconds=20)

    def unrelated(database):
        rng = np.random.default_rng(0)
        for entry in database.values():
            starts = np.arange(0, 18, 3) + rng.uniform(0, 2, 6)
            entry["annotations"] += [{"label": "wave", "segment": [at, at + 0.8]} for at in starts.tolist()]

    edit(study, unrelated)
    advice = (
        (train(study, tmp_path / "run", **SPECTRUM) / "report.html").read_text().partition("What to try")[2]
    )
    assert "wave: Its kappa is" in advice and "No stream shows it clearly" in advice
    assert "beep: Its kappa" not in advice
