import numpy as np
import pytest

from dyadscope.errors import InputError
from dyadscope.faces.choice import FaceChoice

CHILD, ADULT = (150, 300, 80), (500, 150, 120)  # x, y and size


def chosen(text, *tracks):
    """Each track is a place and its frames. Returns the track that is picked in each frame."""
    rows = [(frame, track, place) for track, (place, frames) in enumerate(tracks) for frame in frames]
    frames, ids, places = map(np.array, zip(*sorted(rows), strict=True))
    picked = FaceChoice.parse(text).pick(frames, ids, places.astype(float), 25)
    return dict(zip(frames[picked].tolist(), ids[picked].tolist(), strict=True))


@pytest.mark.parametrize("rule", ["left", "Bottom", "smallest", "0, 200, 300, 200"])
def test_the_adult_never_stands_in_for_a_hidden_child(rule):
    tracks = [(CHILD, range(50)), (ADULT, range(20, 100)), (ADULT, range(110, 150)), (CHILD, range(160, 200))]
    assert chosen(rule, *tracks) == dict.fromkeys(range(50), 0) | dict.fromkeys(range(160, 200), 3)


def test_a_moment_together_is_enough_to_tell_two_people_apart():
    tracks = [(CHILD, range(100)), (ADULT, range(97, 400))]
    assert chosen("left", *tracks) == dict.fromkeys(range(100), 0)
    with pytest.raises(InputError, match="more than one face"):
        chosen("only", *tracks)


@pytest.mark.parametrize("rule", ["left", "right", "only"])
def test_a_false_detection_does_not_win_by_the_rule(rule):
    assert chosen(rule, (CHILD, range(100)), (ADULT, range(50, 53))) == dict.fromkeys(range(100), 0)


def test_two_people_need_a_choice():
    with pytest.raises(InputError, match=r"more than one face .* 2\.0 s"):
        chosen("only", (CHILD, range(100)), (ADULT, range(50)))


def test_a_passing_face_needs_none():
    assert chosen("only", (ADULT, range(98, 103)), (CHILD, range(100))) == dict.fromkeys(range(100), 1)


def test_a_box_with_no_face_in_it_picks_nothing():
    assert chosen("0,0,50,50", (ADULT, range(10))) == {}
