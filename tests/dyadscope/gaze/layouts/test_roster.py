import numpy as np
import pytest

from dyadscope.errors import InputError, Problems
from dyadscope.gaze.layouts.roster import read_roster


@pytest.fixture
def read(tmp_path):
    def entries(header, *rows):
        (tmp_path / "participants.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
        found = read_roster(tmp_path / "participants.csv", problems := Problems())
        problems.raise_errors()
        return found

    return entries


@pytest.mark.parametrize(
    ("header", "offset"),
    [
        ("participant,group,family,split,offset", "100.5"),
        ("Participant ID,GROUP,Family ID,Subset,Offset (s)", "0:01:40.5"),
        ("participant_name,group,family_no,split,video offset [ms]", "100500"),
    ],
)
def test_columns_as_labs_name_them_keep_their_meaning(read, header, offset):
    first, second = read(header, f"007,TD,Ré A,Valid,{offset}", "NA,td,re\u0301  a,validation,")
    assert (first.name, first.group, first.subset, first.offset) == ("007", "TD", "val", 100.5)
    assert (second.name, second.group, second.subset, second.offset) == ("NA", "TD", "val", None)
    assert first.family == second.family == "ré a" and not first.covariates


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [(['"1,050"', '"1,125.5"', "9"], [1050, 1125.5, 9]), (["NA", "NA", "9"], [np.nan, np.nan, 9])],
)
def test_a_covariates_numbers_are_read_as_a_column(read, cells, numbers):
    entries = read("participant,group,age", *(f"p{row},TD,{cell}" for row, cell in enumerate(cells)))
    np.testing.assert_array_equal([entry.measures["age"] for entry in entries], numbers)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["participant,grp", "a,TD"], "no column 'group'"),
        (["participant,group,famly", "a,TD,1"], "did you mean 'family'"),
        (["participant,group,family", "a,TD,NA", "b,TD,NA"], "may stand for none"),
        (["participant,group", "a,low risk", "b,Low_Risk"], "nearly alike"),
        (["participant,group,iq", 'a,TD,"1,250"', "b,TD,950"], "decimals or thousands"),
        (["participant,group", *(f"p{row},g{row}" for row in range(51))], "limit is 50"),
        (["participant,group", "x" * 201 + ",TD"], "row 2: participant .* Shorten"),
    ],
)
def test_what_is_ambiguous_or_absurd_is_refused(read, rows, message):
    with pytest.raises(InputError, match=message):
        read(*rows)
