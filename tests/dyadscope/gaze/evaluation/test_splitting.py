import numpy as np
import pytest

from dyadscope.errors import InputError
from dyadscope.gaze.evaluation.splitting import balanced_split, given_split, permuted

LABELS = {f"p{number:02d}": number >= 19 for number in range(19 + 32)}
ALONE = {name: name for name in LABELS}


def splits(families):
    return [balanced_split(LABELS, families, 0.2, 0.15, np.random.default_rng(seed)) for seed in range(30)]


def sizes(side):
    return sum(LABELS[name] for name in side), sum(not LABELS[name] for name in side)


def test_groups_are_balanced_afresh_in_each_split():
    for split in splits(ALONE):
        assert [sizes(split.train), sizes(split.val), sizes(split.test)] == [(13, 13), (2, 2), (4, 4)]
    assert {name for split in splits(ALONE) for name in split.train} == set(LABELS)


def test_a_family_stays_on_one_side():
    families = {name: str(int(name[1:]) % 20) for name in LABELS}  # siblings in both groups
    for split in splits(families):
        assert len({(families[name], role) for name, role in split.roles().items()}) == len(
            {families[name] for name in split.roles()}
        )
        assert all(len(set(sizes(side))) == 1 and side for side in (split.train, split.val, split.test))


def test_too_few_people_are_refused():
    with pytest.raises(InputError, match="too few"):
        balanced_split(dict(list(LABELS.items())[17:]), ALONE, 0.2, 0.15, np.random.default_rng(0))


def test_a_studys_own_split_stands_and_validation_comes_from_its_training_side():
    roles = {name: "test" if index % 5 == 0 else "train" for index, name in enumerate(LABELS)}
    split = given_split(LABELS, ALONE, roles, 0.2, np.random.default_rng(0))
    assert {name: role.replace("val", "train") for name, role in split.roles().items()} == roles
    assert sizes(split.val) == (5, 3)
    roles["p01"] = "val"
    assert given_split(LABELS, ALONE, roles, 0.2, np.random.default_rng(0)).val == ("p01",)


def test_labels_are_shuffled_within_strata():
    strata = {name: name < "p25" for name in LABELS}
    shuffled = permuted(LABELS, strata, ALONE, np.random.default_rng(0))
    assert shuffled != LABELS
    assert [sum(shuffled[name] for name in LABELS if strata[name] == one) for one in (True, False)] == [6, 26]


def test_siblings_who_share_a_group_still_share_one_after_a_shuffle():
    families = {f"p{number:02d}": f"f{number // 2}" for number in range(20)}
    labels = {name: name >= "p10" for name in families}
    shuffled = permuted(labels, dict.fromkeys(labels), families, np.random.default_rng(0))
    assert shuffled != labels and sum(shuffled.values()) == 10
    assert len({(families[name], label) for name, label in shuffled.items()}) == 10
