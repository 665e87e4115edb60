"""Predictions keep one clock, know whom the model was trained on, and replace nobody's files."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from behaviour_studies import QUICK, train
from coding_files import printed_rows, write_boris

from experiments import api

OFFSET, SECONDS = 100, 40
MAP = "fps: 4\nfeat_stride: 1\nnum_frames: 1\nbehaviours:\n  look: [look]\n"
FORMATS = [".csv", ".json", ".boris", ".eaf", ".opf"]


def rows_of(path):
    return printed_rows(Path(path).read_text())


def write_study(root):
    """Children c0 to c5 train, and c6 and c7 test. The coder's clock is OFFSET ahead."""
    (root / "features").mkdir(parents=True)
    rng, sheet = np.random.default_rng(0), ["recording,child ID,codes,split,offset"]
    for number in range(8):
        features, codes = rng.normal(0, 0.2, (4 * SECONDS, 3)), ["label,start_s,end_s"]
        for start in range(1 + number % 2, SECONDS - 2, 4):
            features[4 * start : 4 * start + 8, 0] += 3
            codes.append(f"look,{start + OFFSET},{start + 2 + OFFSET}")
        np.save(root / f"features/r{number}.npy", features.astype(np.float32))
        (root / f"r{number}.csv").write_text("\n".join(codes))
        sheet.append(f"r{number},c{number},r{number}.csv,{'train' if number < 6 else 'test'},{OFFSET}")
    (root / "recordings.csv").write_text("\n".join(sheet) + "\n")
    (root / "study.yaml").write_text(MAP)
    return root


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    train(write_study(folder / "study"), folder / "run", "--data.epoch_batches=25")
    return folder


@pytest.fixture(autouse=True)
def lab(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(trained, tmp_path / "lab"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def change(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new, 1))


def add_recording(name, subject, like="r7"):
    values = np.load(f"study/features/{like}.npy")
    np.save(f"study/features/{name}.npy", values + np.float32(0.01))
    shutil.copy(f"study/{like}.csv", f"study/{name}.csv")
    with Path("study/recordings.csv").open("a") as sheet:
        sheet.write(f"{name},{subject},{name}.csv,,{OFFSET}\n")


@pytest.mark.parametrize("suffix", [".csv", ".json", ".boris"])
def test_score_leaves_out_the_people_that_the_run_trained_on(cli, suffix):
    add_recording("second visit", "c0")
    add_recording("newcomer", "c8")
    assert "trained on the people in r0, r1" in cli("predict", "run", "study", "--out", f"x{suffix}").err
    scored = cli("score", "study", f"x{suffix}", "--json")
    assert json.loads(scored.out)["recordings"] == 3 and "r5, second visit." in scored.err
    assert api.score("study", f"x{suffix}", "--include-trained")["recordings"] == 10
    assert "no test of it" in cli("score", "study", f"x{suffix}", "--subset=train", status=2).err


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_renamed_copy_of_a_training_recording_is_known(cli, suffix):
    shutil.copy("study/features/r0.npy", "unknown.npy")
    shutil.copy("study/r0.csv", "unknown.csv")
    cli("predict", "run", "unknown.npy", "--out", f"x{suffix}")
    assert "no test of it" in cli("score", "unknown.csv", f"x{suffix}", status=2).err


def test_the_summary_marks_people_and_the_runs_own_test_is_unmarked(cli):
    cli("predict", "run", "study", "--out", "x.csv")
    marks = [(row["in_training"], row["coded_by"]) for row in rows_of("x.summary.csv")]
    assert marks == [("yes", "model")] * 6 + [("no", "model")] * 2
    for name in ("predictions.csv", "predictions.json"):
        result = api.score("study", f"run/{name}")
        assert result["recordings"] == 2 and result["mAP"]["0.5"] > 0.9
        assert result["coded_by"] == {"truth": {"person": 2}, "other": {"model": 2}}


@pytest.mark.parametrize("source", ["study", "study/features/r7.npy", "study/features"])
def test_every_way_to_ask_gives_the_coders_clock(cli, source):
    def first(rows):
        return min(float(row["start_s"]) for row in rows if "r7" in row.values())

    starts = [first(api.predict("run", source))]
    for suffix in (".csv", ".boris"):
        cli("predict", "run", source, "--out", f"x{suffix}")
        starts.append(first(printed_rows(cli("events", f"x{suffix}").out)))
    cli("predict", "run", source, "--out", "x.json")
    document = json.loads(Path("x.json").read_text())
    starts.append(min(one["segment"][0] for one in document["results"]["r7"] if one["score"] > 0.3))
    assert starts == pytest.approx([OFFSET + 2] * 4, abs=0.3) and "external_data" in document


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("truth", ["study", "study/r7.csv"])
@pytest.mark.parametrize("source", ["study/features/r7.npy", "r7.npy"])
def test_score_lines_predictions_up_with_the_coder(cli, suffix, truth, source):
    if source == "r7.npy" and truth != "study":
        rows = [f"look,{start},{start + 2}" for start in range(2, SECONDS - 2, 4)]
        Path(truth).write_text("\n".join(["label,start_s,end_s", *rows]))  # on the video's clock
    shutil.copy("study/features/r7.npy", "r7.npy")
    cli("predict", "run", source, "--out", f"x{suffix}")
    assert api.score(truth, f"x{suffix}")["mAP"]["0.5"] > 0.9


def test_a_miscased_code_does_not_lose_the_offset_in_the_coding_file(cli):
    write_boris(Path("study/p.boris"), {"r7": [("", "Look", 31, 32)]}, ["Look"])
    project = json.loads(Path("study/p.boris").read_text())
    project["observations"]["r7"] |= {"time offset": 30, "file": {"1": ["r7.mp4"]}}
    Path("study/p.boris").write_text(json.dumps(project))
    change("study/recordings.csv", f"r7.csv,test,{OFFSET}", "p.boris,test,")
    first = next(row for row in api.predict("run", "study") if row["recording"] == "r7")
    assert first["start_s"] == pytest.approx(32, abs=0.3)


def test_another_recordings_fault_does_not_stop_a_file_of_the_study(cli):
    Path("study/features/r0.npy").unlink()
    assert api.predict("run", "study/features/r7.npy")[0]["start_s"] > OFFSET


def test_the_summary_of_a_partly_coded_recording_covers_what_its_bouts_do(cli):
    change("study/recordings.csv", "offset", "offset,coded_end")
    change("study/recordings.csv", f"r7.csv,test,{OFFSET}", f"r7.csv,test,{OFFSET},{OFFSET + 10}")
    cli("predict", "run", "study", "--out", "x.csv")
    bouts = [row for row in rows_of("x.csv") if row["recording"] == "r7"]
    summary = rows_of("x.summary.csv")[-1]
    assert (float(summary["codable_s"]), int(summary["count"])) == (SECONDS, len(bouts)) and len(bouts) > 5


def with_precodes(cli, suffix):
    """r7's coding is the model's, and r6 is the only other test recording."""
    cli("predict", "run", "study/features/r7.npy", "--out", f"study/pre{suffix}")
    change("study/recordings.csv", "r7.csv", f"pre{suffix}")


def coded_by(cli):
    return {row["recording"]: row["coded_by"] for row in printed_rows(cli("summary", "study").out)}


@pytest.mark.parametrize("suffix", [".csv", ".boris", ".eaf", ".opf"])
def test_untouched_pre_codes_are_the_models_and_never_trained_or_tested_on(cli, suffix):
    with_precodes(cli, suffix)
    assert (coded_by(cli)["r6"], coded_by(cli)["r7"]) == ("person", "model")
    assert "r7 are as the model wrote them" in cli("check", "study").err
    assert api.score("study", "run/predictions.csv")["recordings"] == 1
    if suffix == ".csv":
        cli("train-tal", "--data.study=study", "--run_dir=again", *QUICK)
        assert "c7" not in Path("again/splits.csv").read_text()


def summary_of(cli, recording, behaviour):
    rows = printed_rows(cli("summary", "study").out)
    return next(row for row in rows if (row["recording"], row["behaviour"]) == (recording, behaviour))


@pytest.mark.parametrize(
    ("suffix", "seconds", "count"), [(".csv", 40, 9), (".boris", 40, 9), (".eaf", 19, 4), (".opf", 19, 4)]
)
def test_pre_codes_before_0_are_kept_or_else_uncoded(cli, suffix, seconds, count):
    change("study/recordings.csv", f"r7.csv,test,{OFFSET}", ",,-21")
    told = cli("predict", "run", "study/features/r7.npy", "--out", f"study/pre{suffix}").err
    assert ("the start of r7 is left uncoded" in told) == (seconds < SECONDS)
    change("study/recordings.csv", ",,-21", f"pre{suffix},,-21")
    row = summary_of(cli, "r7", "look")
    assert (float(row["codable_s"]), int(row["count"]), row["coded_by"]) == (seconds, count, "model")
    assert float(row["total_s"]) == pytest.approx(2 * count, rel=0.15)


@pytest.mark.parametrize("suffix", [".csv", ".boris", ".eaf", ".opf"])
def test_a_behaviour_that_the_model_lacks_is_uncoded_in_its_pre_codes(cli, suffix):
    with_precodes(cli, suffix)
    if suffix != ".csv":  # whose marks are in its summary
        Path("study/pre.summary.csv").unlink()
    change("study/study.yaml", "look: [look]", "gaze: [look]\n  smile: [smile]")
    change("study/r0.csv", "look", "smile")
    assert [summary_of(cli, "r7", "smile")[key] for key in ("codable_s", "proportion")] == ["0.0", ""]
    assert summary_of(cli, "r6", "smile")["proportion"] == "0.0"
    assert summary_of(cli, "r7", "gaze")["count"] == "9"
    assert api.score("study", "run/predictions.csv", "--include-trained")["mAP"]["0.5"] > 0.9


def test_a_coder_may_add_a_behaviour_to_pre_codes_and_delete_all_of_another(cli):
    with_precodes(cli, ".csv")
    change("study/study.yaml", "look: [look]", "look: [look]\n  smile: [smile]")
    Path("study/pre.csv").write_text("recording,label,start_s,end_s,score\nr7,smile,101,111,\n")
    assert [summary_of(cli, "r7", name)["proportion"] for name in ("look", "smile")] == ["0.0", "0.25"]


def test_corrected_pre_codes_say_so_and_do_not_flatter_a_model(cli):
    with_precodes(cli, ".csv")
    lines = Path("study/pre.csv").read_text().splitlines()
    Path("study/pre.csv").write_text("\n".join(lines[:-1]))
    assert coded_by(cli)["r7"] == "person from pre-codes"
    assert api.score("study", "run/predictions.csv")["recordings"] == 2  # its split asks for it
    Path("study/recordings.csv").write_text(Path("study/recordings.csv").read_text().replace(",test,", ",,"))
    assert api.score("study", "run/predictions.csv")["recordings"] == 1


def test_predict_replaces_only_its_own_output_for_the_same_recordings(cli):
    def predict(names, out, status=0):
        inputs = [f"study/features/{name}.npy" for name in names]
        return cli("predict", "run", *inputs, "--out", out, status=status).err

    predict(["r6"], "x.csv")
    predict(["r6"], "x.boris")  # its tables are the same
    before = {path: path.read_bytes() for path in Path().glob("x.*")}
    assert "x.csv already exists, and belongs to other inputs" in predict(["r7"], "x.csv", 2)
    assert "x.summary.csv already exists" in predict(["r7"], "x.eaf", 2)
    assert "x.summary.csv already exists" in predict(["r6", "r7"], "x.opf", 2)
    assert {path: path.read_bytes() for path in Path().glob("x.*")} == before

    predict(["r6"], "y.csv")
    predict(["r6", "r7"], "y.csv")
    assert {row["recording"] for row in rows_of("y.csv")} == {"r6", "r7"}


def test_a_report_replaces_only_an_unedited_report_of_the_same_codings(cli):
    def report(other, status=0):
        return cli("score", "study", f"run/{other}", "--report", "r.html", status=status).err

    Path("r.html").write_text("my notes")
    assert "may hold a coder's work" in report("predictions.csv", 2)
    assert Path("r.html").read_text() == "my notes"
    Path("r.html").unlink()
    report("predictions.csv")
    report("predictions.csv")
    assert "belongs to other inputs" in report("predictions.json", 2)
    change("r.html", "<body", "<body lang='en'")
    report("predictions.csv", 2)


def test_a_covariate_cannot_pass_for_a_measure(cli):
    change("study/recordings.csv", "offset", "offset,count")
    header = next(csv.reader(cli("summary", "study").out.splitlines()))
    assert len(set(header)) == len(header)
