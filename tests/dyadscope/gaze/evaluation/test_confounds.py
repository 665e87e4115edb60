import pytest
from gaze_studies import looks, write_rows

from dyadscope.errors import Problems
from dyadscope.gaze.evaluation.confounds import comes_near, confounds_of, predict_alone
from dyadscope.gaze.layouts.roster import read_roster
from dyadscope.gaze.study import Participant
from dyadscope.splits import Split


@pytest.mark.parametrize(
    "values",
    [["9", "10,5", "", "30", "31", "#DIV/0!", "12", "28"], ["a", "A", "b", "c", "c", "d", "a", "C"]],
)
def test_a_number_or_a_category_predicts_people_it_has_not_seen(tmp_path, values):
    rows = [(f"{index};g;{value}",) for index, value in enumerate(values)]
    write_rows(tmp_path / "participants.csv", "participant;group;x", rows)
    entries = read_roster(tmp_path / "participants.csv", Problems())
    people = [Participant(one.name, "", looks([0]), one.covariates, one.measures) for one in entries]
    labels = dict(zip("01234567", [False] * 3 + [True] * 3 + [False, True], strict=True))
    said = predict_alone(confounds_of(people)["x"], labels, Split(tuple("012345"), (), ("6", "7")))
    assert said["6"] < 0.3 and said["7"] > 0.7


def test_near_means_most_of_the_models_lead_over_chance():
    assert comes_near(0.92, 0.99) and comes_near(0.9, 0.7)
    assert not comes_near(0.7, 0.9) and not comes_near(0.55, 0.5) and not comes_near(float("nan"), 0.9)
