from dataclasses import replace
from pathlib import Path

from behaviour_studies import edit, write_study

from dyadscope.behaviour.checking import check
from dyadscope.behaviour.splitting import cross_validation, recordings_of, split_people
from dyadscope.behaviour.study import BehaviourStudy, Recording
from dyadscope.errors import Problems
from dyadscope.events import CodedBy, Coding, Events

PLAIN = [Recording(name, name, 9, Coding(Events.of())) for name in "abcdefgh"]


def ever_tested(recordings):
    """Over many seeds, and then over folds."""
    study = BehaviourStudy(Path(), tuple(recordings))
    drawn = [split_people(study, 0.2, 0.25, seed) for seed in range(60)]
    return [
        "".join(sorted({item.name for one in splits for item in recordings_of(study, one.test, "test")}))
        for splits in (drawn, cross_validation(study, 3, 0.2, 0))
    ]


def test_someone_who_is_put_in_train_is_not_drawn_for_the_test():
    assert ever_tested([replace(PLAIN[0], subset="train"), *PLAIN[1:]]) == ["bcdefgh", "abcdefgh"]
    assert ever_tested([replace(item, subset="train") for item in PLAIN]) == ["abcdefgh"] * 2


def test_corrected_pre_codes_are_tested_only_by_request_or_for_want_of_others():
    corrected = [replace(item, coding=replace(item.coding, coded_by=CodedBy.CORRECTED)) for item in PLAIN]
    assert ever_tested([corrected[0], replace(corrected[1], subject="c"), *PLAIN[2:]]) == ["cdefgh"] * 2
    assert ever_tested([replace(corrected[0], subset="test"), *PLAIN[1:]]) == ["a", "abcdefgh"]
    assert ever_tested(corrected) == ["abcdefgh"] * 2


def test_check_counts_recordings_without_a_subset_as_training(tmp_path):
    study, problems = write_study(tmp_path, [("train", 1), (None, 2), ("test", 1)]), Problems()
    edit(study, lambda database: [database[name].update(annotations=[]) for name in ("r0", "r3")])
    check(study, problems)
    assert [notice.partition(" of:")[0] for notice in problems.notices] == ["No event in test"]
