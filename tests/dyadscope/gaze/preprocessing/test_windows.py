import numpy as np
from gaze_studies import looks, noise

from dyadscope.gaze.preprocessing.encoding import Encoding
from dyadscope.gaze.preprocessing.windows import Windows


def test_windows_slide_within_each_person_over_one_copy():
    people = {"a": noise(20), "short": noise(3, seed=1), "b": noise(9, seed=2)}
    windows = Windows(people, 5)
    values, lengths = windows.take(np.arange(len(windows)))
    assert windows.values.shape == (20 + 5 + 9, 3)
    assert lengths.tolist() == [5] * 16 + [3] + [5] * 5
    np.testing.assert_array_equal(values[15], people["a"].values[15:])
    np.testing.assert_array_equal(values[16, :3], people["short"].values)
    np.testing.assert_array_equal(values[17], people["b"].values[:5])


def test_lost_gaze_is_kept_apart_and_does_not_vote_unless_it_is_folded_in():
    sequence = looks([0, 1, -1, -1, -2, -1, 1], ("face", "outside"))
    apart, folded = (
        Encoding.fit([sequence], ["regions"], name).apply(sequence) for name in (None, "outside")
    )
    assert apart.values.argmax(1).tolist() == [0, 1, 2, 2, 3, 2, 1]
    assert folded.values.argmax(1).tolist() == [0, 1, 1, 1, 1, 1, 1]
    assert Windows({"a": apart}, 3).starts.tolist() == [0, 1, 4]
    assert len(Windows({"a": folded}, 3)) == 5
