"""Sweep files, their distributions and the search over them."""

import json
import math
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from scipy import stats

from dyadscope.errors import InputError
from experiments.sweeps.definition import Sweep, setting_value
from experiments.sweeps.parameters import parse_parameter
from experiments.sweeps.search import RANDOM_START, Search
from experiments.sweeps.trials import digest

GOOD = {
    "method": "grid",
    "command": ["${env}", "dyadscope", "train-tal", "${args}"],
    "parameters": {"model.lr": {"values": [0.1, 0.2]}},
}


def sweep_of(tmp_path, **changes):
    (tmp_path / "sweep.yaml").write_text(yaml.safe_dump(GOOD | changes, sort_keys=False))
    return Sweep.read(tmp_path / "sweep.yaml")


@pytest.mark.parametrize(
    ("spec", "reference"),
    [
        ({"min": 1.0, "max": 3.0}, stats.uniform(1, 2)),
        ({"min": 1, "max": 3}, stats.randint(1, 4)),
        ({"distribution": "log_uniform_values", "min": "1e-4", "max": 1}, stats.loguniform(1e-4, 1)),
        ({"distribution": "log_uniform", "min": -2, "max": 0}, stats.loguniform(math.exp(-2), 1)),
        ({"distribution": "inv_log_uniform", "min": 0, "max": 2}, stats.loguniform(math.exp(-2), 1)),
        ({"distribution": "normal", "mu": 2, "sigma": 3}, stats.norm(2, 3)),
        ({"distribution": "log_normal", "sigma": 0.5}, stats.lognorm(0.5)),
        ({"distribution": "beta", "a": 2, "b": 5}, stats.beta(2, 5)),
        ({"values": [0, 1], "probabilities": [0.8, 0.2]}, stats.bernoulli(0.2)),
    ],
)
def test_distributions_match_scipys(spec, reference):
    quantiles = np.linspace(0.025, 0.975, 20)
    assert sorted(map(parse_parameter(spec).at, quantiles)) == pytest.approx(reference.ppf(quantiles))


def test_rounded_values_suit_an_integer_option():
    width = parse_parameter({"distribution": "q_log_uniform_values", "min": 16, "max": 128, "q": 16})
    assert {json.dumps(width.at(u)) for u in np.linspace(0, 1, 200)} == {str(n) for n in range(16, 129, 16)}


def test_a_grid_has_every_point_and_nulls_reach_the_command(tmp_path):
    parameters = {
        "model": {"parameters": {"levels": {"values": [None, 4]}}},
        "decode.vote": {"distribution": "q_uniform", "min": 0.1, "max": 0.4, "q": 0.1},
    }
    sweep = sweep_of(tmp_path, parameters=parameters)
    assert [sweep.arguments(point) for point in sweep.grid()] == [
        ["train-tal", f'--config={{"model.levels": {levels}, "decode.vote": {vote}}}']
        for levels in ("null", 4)
        for vote in (0.1, 0.2, 0.3)
    ]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"metric": {"name": "test/mAP"}}, "test people choose nothing"),
        ({"metric": {"name": "val/mAP", "goal": "minimize"}}, "goal: maximize"),
        ({"method": "bays"}, "Did you mean 'bayes'"),
        ({"paramters": {}}, "Did you mean 'parameters'"),
        ({"command": ["rm", "${args}"]}, "must call train-tal or train-fxs"),
        ({"command": ["dyadscope", "train-tal"]}, "hand the parameters on"),
        ({"command": ["train-tal", "${envvar:DYADSCOPE_UNSET}", "${args}"]}, "DYADSCOPE_UNSET. Set it"),
        ({"command": ["train-tal", "--data.study=${envvar:PATH}", "${args}"]}, "only DYADSCOPE_ variables"),
        ({"run_cap": 10**9}, "from 1 to 100,000"),
        ({"parameters": {"model.lr": 0.1}}, "parameter model.lr: give it `value`"),
        ({"parameters": {"model.lr": {"min": 0.1, "max": 0.2}}}, "a grid cannot list"),
        ({"parameters": {"model.lr": {"min": 2, "max": 1}}}, "no lower"),
        ({"parameters": {"model.lr": {"min": 1, "max": 10**9}}}, "more than 100,000"),
    ],
)
def test_a_faulty_file_is_refused_by_name(cli, tmp_path, changes, message):
    path = tmp_path / "faulty.yaml"
    path.write_text(yaml.safe_dump(GOOD | changes))
    told = cli("sweep", path, "--out", tmp_path / "out", status=2).err
    assert message in told and str(path) in told
    assert not (tmp_path / "out").exists()


def test_a_bayesian_search_nears_the_optimum_and_says_which_trials_it_steered(tmp_path):
    parameters = {"x": {"min": 0.0, "max": 1.0}, "kind": {"values": ["a", "b", "c"]}}

    def search(method):
        proposer, trials = Search(sweep_of(tmp_path, method=method, parameters=parameters), 40, 0), []
        for _ in range(40):
            trial = proposer.propose(Path(), trials)
            score = -abs(trial.values["x"] - 0.8) - 0.3 * (trial.values["kind"] != "b")
            trials.append(SimpleNamespace(**vars(trial), finished=True, scores={"val/mAP": score}))
        return [one.steered for one in trials], np.mean([one.scores["val/mAP"] for one in trials[20:]])

    (steered, bayes), (never, random) = search("bayes"), search("random")
    assert steered == [False] * RANDOM_START + [True] * (40 - RANDOM_START) and not any(never)
    assert bayes > random / 2


def test_a_sweep_keeps_the_identity_by_which_its_folder_resumes(tmp_path):
    parameters = {"model.lr": {"min": 0.1, "max": 0.2}, "model.width": {"values": [8, 16]}}
    assert digest(sweep_of(tmp_path, method="random", parameters=parameters), ["", "0"]) == "1297e331"


def test_the_arguments_of_a_class_can_be_varied(tmp_path):
    sweep = sweep_of(tmp_path, parameters={"model.backbone.width": {"values": [4, 8]}})
    sweep.refuse_overrides(["--model.backbone=lab.Net", "--model.backbone.depth=2"])
    with pytest.raises(InputError, match="varies"):
        sweep.refuse_overrides(["--model.backbone.init_args.width=2"])
    settings = {"model.backbone": {"class_path": "lab.Net", "init_args": {"width": 8}}}
    assert setting_value(settings, "model.backbone.width") == 8
