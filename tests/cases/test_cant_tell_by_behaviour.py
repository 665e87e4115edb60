"""Each behaviour is learnt and judged in all of its own coded time, and in no other."""

import csv
import json

import numpy as np
import pytest
from behaviour_studies import metrics, same_weights, train

SECONDS, FPS = 60, 4
CODE_MAP = """
fps: 4
feat_stride: 1
num_frames: 1
behaviours:
  look: [look]
  vocal: {codes: [vocal], cant_tell: [NoSound]}
"""


def bouts(label, first, length=2):
    return [(label, start, start + length) for start in range(first, SECONDS - 5, 8)]


def write_study(root, codes, shown=None, splits=None):
    """`codes` has each child's rows. The features show those of `shown`, or else the same."""
    rng, splits = np.random.default_rng(0), splits or [""] * len(codes)
    (root / "features").mkdir(parents=True)
    sheet = ["recording,subject,codes,split,coded_start,coded_end"]
    for number, (rows, true, split) in enumerate(zip(codes, shown or codes, splits, strict=True)):
        features = rng.normal(0, 0.2, (SECONDS * FPS, 4)).astype(np.float32)
        for label, start, end in true:
            if label != "NoSound":
                features[start * FPS : end * FPS, ["look", "vocal"].index(label)] += 2
        np.save(root / f"features/p{number}.npy", features)
        lines = ["label,start_s,end_s", *(",".join(map(str, row)) for row in rows)]
        (root / f"p{number}.csv").write_text("\n".join(lines))
        sheet.append(f"p{number},p{number},p{number}.csv,{split},0,{SECONDS}")
    (root / "recordings.csv").write_text("\n".join(sheet))
    (root / "study.yaml").write_text(CODE_MAP)
    return root


BOTH = bouts("look", 1) + bouts("vocal", 5)
SILENT = [*bouts("look", 1), ("NoSound", 0, SECONDS)]


def test_a_recording_with_no_sound_still_serves_for_looks(cli, tmp_path):
    study = write_study(tmp_path / "study", [BOTH] * 4 + [SILENT] * 8)
    checked = cli("check", study)
    rows = {line.split()[0]: line.split()[-2:] for line in checked.out.splitlines() if line}
    assert (rows["look"], rows["vocal"]) == (["12", "12.00"], ["4", "4.00"])
    assert "no coded time" not in checked.out + checked.err

    run = train(study, tmp_path / "run", "--protocol.folds=2")
    splits = csv.DictReader((run / "splits.csv").read_text().splitlines())
    assert len({row["person"] for row in splits if row["role"] == "test"}) == 12
    test = metrics(run)["test"]
    assert {label: row["people"] for label, row in test["agreement"]["behaviours"].items()} == {
        "look": 12,
        "vocal": 4,
    }
    assert test["AP"]["look"]["mean"]["low"] is not None
    assert test["AP"]["vocal"]["mean"]["low"] is test["steps"]["vocal"]["accuracy"]["low"] is None


@pytest.mark.parametrize("options", [[], ["--protocol.per_behaviour=true"]])
def test_uncoded_time_is_not_learnt_as_no_behaviour(tmp_path, options):
    """Most children vocalize uncoded, and looks occur only where there is no sound."""
    heard = bouts("vocal", 5)
    codes = [heard, *[SILENT] * 6, SILENT, BOTH]
    splits = ["train"] * 7 + ["val", "test"]
    study = write_study(tmp_path / "study", codes, [heard, *[BOTH] * 8], splits)
    run = train(study, tmp_path / "run", "--data.epoch_batches=30", "--protocol.refit=0", *options)
    for figures in metrics(run)["test"]["steps"].values():
        assert figures["f1"]["value"] > 0.8


@pytest.mark.parametrize("options", [[], ["--model.kind=paper", "--data.crop=false"]])
def test_what_is_entered_in_uncoded_time_changes_nothing(tmp_path, options):
    half = [*bouts("look", 1), *bouts("vocal", 5)[:3], ("NoSound", 30, SECONDS)]
    runs = []
    for name, extra in (("plain", []), ("guessed", [("vocal", 33, 50)]), ("looked", [("look", 53, 55)])):
        study = write_study(tmp_path / name, [half + extra] * 4, [half] * 4)
        runs.append(train(study, tmp_path / f"{name}-run", *options))
    assert same_weights(runs[0], runs[1]) and metrics(runs[0]) == metrics(runs[1])
    assert not same_weights(runs[0], runs[2])


@pytest.mark.parametrize(("vocal_at", "heard", "exclusive_with"), [(5, 3, ["vocal"]), (2, 3, []), (5, 0, [])])
def test_behaviours_are_exclusive_only_by_the_time_in_which_both_were_coded(
    tmp_path, vocal_at, heard, exclusive_with
):
    one_each = [("look", 1, 4), ("vocal", 10, 13)]
    unheard = [*bouts("look", 1, 3), *bouts("vocal", 2), ("NoSound", 0, SECONDS)]
    codes = [bouts("look", 1, 3) + bouts("vocal", vocal_at, 3)] * heard + [
        one_each,
        *[unheard] * 4,
        BOTH,
        BOTH,
    ]
    study = write_study(tmp_path / "study", codes, splits=["train"] * (heard + 5) + ["val", "test"])
    coder = json.loads((train(study, tmp_path / "run") / "run.json").read_text())["predictor"]["coder"]
    assert coder["rivals"].get("look", []) == exclusive_with
