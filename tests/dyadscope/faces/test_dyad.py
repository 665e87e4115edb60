"""Telling the child from the adult, on made-up sightings and on real people side by side."""

import numpy as np
import pytest
from videos import write_video

from dyadscope.errors import InputError
from dyadscope.faces.dyad import child_and_adult
from dyadscope.faces.sightings import COLUMNS, FRAMES_PER_EMBEDDING, Sightings
from dyadscope.features.extraction import extract
from dyadscope.features.settings import ExtractSettings
from dyadscope.media.probe import probe
from dyadscope.media.reader import read_frames
from dyadscope.media.source import Source

LEFT, MIDDLE, RIGHT, CORNER = (150, 200, 100), (320, 200, 100), (500, 150, 150), (600, 30, 40)
NAMES = ("child", "adult", "stranger", "poster", "false")
RULES = ["1", "left", "Bottom", "smallest", "0, 100, 300, 200"]


def who_is_who(face, *tracks):
    """Each track is a list of (name, place, frames). `taken` counts the names in each role."""
    random = np.random.default_rng(0)
    rows = sorted(
        (frame, track, NAMES.index(name), place)
        for track, parts in enumerate(tracks)
        for name, place, frames in parts
        for frame in frames
    )
    frames, ids, who, places = map(np.array, zip(*rows, strict=True))
    alive = (who != NAMES.index("poster"))[:, None]
    places = places + random.normal(size=places.shape) * (2 * alive + 0.05)
    measures = random.normal(size=(len(who), len(COLUMNS))) * (0.05 * alive + 0.005)
    measures[:, 3:5] = places[:, :2] / (640, 360)
    looks = np.eye(5, 64) * 0.35 + np.eye(64)[-1] * (np.arange(5) < 4)[:, None]
    embedded = np.flatnonzero(frames % FRAMES_PER_EMBEDDING == 2)
    embeddings = looks[who[embedded]] + 0.01 * random.normal(size=(len(embedded), 64))
    seen = Sightings(
        np.array([frames.max() + 1, 640, 360]), frames, ids, places, measures, embedded, embeddings
    )
    dyad = child_and_adult(seen, face)
    dyad.taken = [
        {NAMES[one]: int((who[own] == one).sum()) for one in set(who[own])}
        for own in (dyad.child, dyad.adult)
    ]
    return dyad


def track(name, place, *frames):
    return [(name, place, range(*frames))]


@pytest.mark.parametrize("rule", RULES)
def test_both_are_followed_through_lost_tracks(rule):
    child = track("child", LEFT, 50), track("child", LEFT, 160, 200)
    adult = track("adult", RIGHT, 20, 100), track("adult", RIGHT, 110, 150)
    assert who_is_who(rule, *child, *adult).taken == [{"child": 90}, {"adult": 120}]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("other", ["adult", "stranger"])
def test_nobody_stands_in_while_the_child_is_hidden(rule, other):
    tracks = track("child", LEFT, 300), track("adult", RIGHT, 320), track("child", LEFT, 400, 500)
    visit = track(other, LEFT if other == "adult" else (330, 60, 100), 340, 380)
    assert who_is_who(rule, *tracks, visit).taken[0] == {"child": 400}


@pytest.mark.parametrize("rule", ["1", "left", "smallest", "0, 100, 300, 200", "none"])
def test_a_lone_face_on_the_adults_side_is_the_adults(rule):
    assert who_is_who(rule, track("adult", RIGHT, 100)).taken == [{}, {"adult": 100}]


@pytest.mark.parametrize(("rule", "doubted"), [("only", 0), ("largest", 0), ("left", 1), ("2", 1)])
def test_a_lone_face_in_the_middle_is_the_childs(rule, doubted):
    dyad = who_is_who(rule, track("child", MIDDLE, 100))
    assert dyad.taken == [{"child": 100}, {}] and len(dyad.notices) == doubted


def test_two_who_are_never_seen_together_are_still_two():
    tracks = track("child", LEFT, 100), track("adult", RIGHT, 110, 300)
    assert who_is_who("1", *tracks).taken == [{"child": 100}, {"adult": 190}]
    assert len(who_is_who("only", *tracks).undecided) == 2


def test_a_child_who_turns_up_in_other_places_is_one_person():
    tracks = [track("child", place, 60 * at, 60 * at + 50) for at, place in enumerate([LEFT, RIGHT, MIDDLE])]
    assert who_is_who("only", *tracks).taken == [{"child": 150}, {}]


@pytest.mark.parametrize("tracks_pass", [False, True])
def test_people_who_change_places_are_known_by_their_looks(tracks_pass):
    parts = [track("child", LEFT, 100), track("adult", LEFT, 100, 210)]
    parts += [track("adult", RIGHT, 100), track("child", RIGHT, 100, 210)]
    dyad = who_is_who("1", *([parts[0] + parts[1], parts[2] + parts[3]] if tracks_pass else parts))
    assert list(map(list, dyad.taken)) == [["child"], ["adult"]] and len(dyad.child) >= 207
    assert "change places" in dyad.notices[0]


@pytest.mark.parametrize("rule", ["only", "largest", "right", "top"])
@pytest.mark.parametrize(
    "other",
    [
        track("poster", RIGHT, 1000),
        track("false", CORNER, 900),
        [("stranger", (400 + 5 * step, 100, 130), [300 + step]) for step in range(40)],
    ],
    ids=["poster", "false detection", "passer-by"],
)
def test_what_is_not_the_adult(rule, other):
    dyad = who_is_who(rule, track("child", (320, 180, 100), 800), other)
    assert dyad.taken == [{"child": 800}, {}] and not dyad.undecided


def test_a_number_counts_from_the_left():
    tracks = track("stranger", LEFT, 50), track("child", MIDDLE, 60), track("adult", RIGHT, 100)
    dyad = who_is_who("2", *tracks)
    assert dyad.taken == [{"child": 60}, {"adult": 100}] and "More than two" in dyad.notices[0]
    assert who_is_who("4", *tracks).taken[0] == {}
    assert list(map(len, who_is_who("only", *tracks).undecided)) == [50, 60, 100]


def test_a_box_around_both_is_refused():
    with pytest.raises(InputError, match="more than one face is in the box"):
        who_is_who("0,0,640,360", track("child", LEFT, 50), track("adult", RIGHT, 50))


def test_real_people_side_by_side(reference, models, tmp_path):
    """The left one is hidden from 1 s to 2 s, and they change places at 3.2 s."""
    videos = [probe(reference / f"data/zju-blinks/videos/{name}_FNN.mp4") for name in ("p01", "p04")]
    times = (np.arange(56) + 0.5) / 12.5
    frames = [
        np.hstack([one * (not 1 < time < 2), other][:: -1 if time > 3.2 else 1])
        for time, one, other in zip(times, *(read_frames(video, times) for video in videos), strict=True)
    ]
    source = Source(write_video(tmp_path / "v.mp4", frames, fps="25/2"), face="1")
    (features,) = extract([source], ExtractSettings(streams="face_shape,adult_shape", step=2), tmp_path)
    child, adult = (block.stored.read()[:, [0, 1 + COLUMNS.index("x")]] for block in features.blocks)
    assert not child[(times > 1) & (times < 2)].any() and child[:, 0].sum() >= 34 and adult[:, 0].sum() >= 52
    assert ((child[:, 1] > 0.5) == (times > 3.2))[child[:, 0] > 0].all()
    assert ((adult[:, 1] < 0.5) == (times > 3.2))[adult[:, 0] > 0].all()
