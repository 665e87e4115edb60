"""Recordings of unlike length do not make coders agree."""

import json

import numpy as np
import pytest


def score(cli, folder, durations, bouts_of, people=None):
    """`bouts_of(coder, seconds)` gives the spans that a coder found. `people` has more of each entry."""
    for coder in (0, 1):
        database = {
            f"r{number}": {
                "duration": seconds,
                "annotations": [{"label": "look", "segment": span} for span in bouts_of(coder, seconds)],
                **(people[number] if people else {}),
            }
            for number, seconds in enumerate(durations)
        }
        (folder / f"{coder}.json").write_text(json.dumps({"database": database}))
    printed = cli("score", folder / "0.json", folder / "1.json", "--json").out
    return json.loads(printed)["agreement"]["behaviours"]["look"]


def test_unrelated_coders_have_no_icc(cli, tmp_path):
    rng = np.random.default_rng(0)

    def at_random(coder, seconds):
        return [[start, start + 2] for start in range(0, seconds - 2, 3) if rng.random() < 0.3]

    figures = score(cli, tmp_path, list(range(60, 601, 9)), at_random)
    assert np.corrcoef(np.transpose(figures["count"]["pairs"]))[0, 1] > 0.85
    for measure in ("rate", "proportion", "count", "duration"):
        icc = figures[measure]["icc"]
        assert abs(icc["value"]) < 0.25 and icc["low"] < 0 < icc["high"]


def test_a_steady_excess_is_one_bias_whatever_the_length(cli, tmp_path):
    def steady(coder, seconds):
        return [[start, start + 3] for start in range(0, seconds, (20, 15)[coder])]

    figures = score(cli, tmp_path, [60, 120, 540], steady)
    for key in ("bias", "lower_limit", "upper_limit"):
        assert figures["rate"][key]["value"] == pytest.approx(1)
        assert figures["proportion"][key]["value"] == pytest.approx(0.05)
    assert (figures["count"]["bias"]["value"], figures["duration"]["bias"]["value"]) == (4, 12)


def test_visits_and_siblings_are_counted_as_children_and_resampled_as_families(cli, tmp_path):
    def varied(coder, seconds):
        return [[start, start + 1] for start in range(0, 30 + 5 * coder, 3)]

    people = [{"subject": f"child{n // 2}", "family": f"home{n // 4}"} for n in range(16)]
    figures = score(cli, tmp_path, list(range(60, 220, 10)), varied, people)
    assert (figures["recordings"], figures["people"]) == (16, 8)
    assert figures["rate"]["icc"]["value"] > 0.5 and figures["rate"]["icc"]["low"] is None
