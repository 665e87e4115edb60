from dataclasses import dataclass

import pytest
from pydantic import BaseModel

from dyadscope.errors import InputError
from dyadscope.io.records import parse_record


@dataclass(frozen=True)
class Fold:
    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012
    people: tuple[str, ...]
    seed: int = 0


class Run(BaseModel, extra="forbid"):
    folds: list[Fold]


def test_data_become_the_type():
    assert parse_record(Run, {"folds": [{"people": ["a"]}]}, "run.json").folds == [Fold(("a",))]
    assert parse_record(dict[str, float], {"a": 1}, "run.json") == {"a": 1.0}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "the content is [], but should hold keys and values."),
        ({"fold": []}, "folds is missing. fold is an unknown key. Did you mean 'folds'?"),
        (
            {"folds": [{"people": [], "sead": 1}]},
            "folds, item 1, sead is an unknown key. Did you mean 'seed'?",
        ),
        (
            {"folds": [{"people": [], "seed": "x"}]},
            "folds, item 1, seed is 'x', but should be a whole number.",
        ),
    ],
)
def test_a_mistake_names_the_file_the_place_and_the_remedy(data, message):
    with pytest.raises(InputError) as raised:
        parse_record(Run, data, "run.json")
    assert str(raised.value) == f"run.json: {message} Copy it again."


def test_a_long_list_of_mistakes_is_cut():
    with pytest.raises(InputError, match=r"item 5 is 'x', [^.]*\. There are 95 more mistakes\. Fix it\.$"):
        parse_record(list[int], ["x"] * 100, "a.json", "Fix it.")
