"""From an export and a face to regions."""

import shutil

import numpy as np
import pytest
from gaze_faces import TARGETS, write_interview, write_openface, write_studio3
from gaze_studies import write_rows

from dyadscope.errors import InputError
from dyadscope.faces import following
from dyadscope.gaze.layouts import raw_recording as recording
from dyadscope.gaze.prediction_inputs import load_prediction_inputs
from dyadscope.gaze.preprocessing.sequence import GazeSequence
from dyadscope.io.study_settings import Settings

SCRIPT = [*TARGETS, None, *reversed(TARGETS)] * 2

# Model-labelled on the enlarged first frame, with no face tracker.
ASL_BOOK = {
    "outside": (420, 130),
    "nose": (295, 131),
    "left eye": (311, 120),
    "right eye": (281, 123),
    "mouth": (298, 149),
    "jaw": (299, 172),
}


def sequence_of(root, **settings):
    (person,) = load_prediction_inputs([root], Settings("study.yaml", settings))
    return person.sequence


def named(sequence: GazeSequence):
    return [[*sequence.region_names, "no face", None][region] for region in sequence.regions]


def head_shifts(clip):
    """How far the head has moved in the middle of each step, by plain template matching."""
    av, cv2 = pytest.importorskip("av"), pytest.importorskip("cv2")
    with av.open(clip) as container:
        frames = [frame.to_ndarray(format="gray") for frame in container.decode(video=0)]
    face = frames[0][112:157, 277:319]
    matches = (cv2.matchTemplate(frame, face, cv2.TM_CCOEFF_NORMED) for frame in frames[2::6])
    return [np.subtract(cv2.minMaxLoc(match)[3], (277, 112)) for match in matches]


def test_a_scripted_path_over_a_real_clip_is_recovered(reference, models, tmp_path, monkeypatch):
    (tmp_path / "videos").mkdir()
    clip = shutil.copy(reference / "data/face-clips/asl_book.mkv", tmp_path / "videos" / "p1.mkv")
    shifts, right = head_shifts(clip), []
    for turn in range(6):  # every region at every step
        script = [None if step == turn else [*ASL_BOOK][(step + turn) % 6] for step in range(18)]
        points = [look and (ASL_BOOK[look] + shifts[step]) / (640, 480) for step, look in enumerate(script)]
        write_studio3(tmp_path / "gaze" / "p1.tsv", "p1", points, (310, 45, 1280, 960), 7350 + 977 * turn)
        right += [found == look for found, look in zip(named(sequence_of(tmp_path)), script, strict=True)]
        monkeypatch.setattr(following, "follow_face", None)  # from now on the face must come from the cache
    assert np.mean(right) >= 0.95


def test_the_chosen_one_of_two_real_faces_is_followed(reference, models, tmp_path):
    (tmp_path / "videos").mkdir()
    shutil.copy(reference / "data/face-clips/head-pose-two.gif", tmp_path / "videos" / "p1.gif")
    write_rows(
        tmp_path / "gaze" / "p1.csv", "time_s,x,y", [(n / 50, 372, 100) for n in range(233)]
    )  # the man
    with pytest.raises(InputError, match="more than one face"):
        sequence_of(tmp_path, video_on_screen="same")
    assert named(sequence_of(tmp_path, video_on_screen="same", face="right"))[0] != "outside"
    assert set(named(sequence_of(tmp_path, video_on_screen="same", face="left"))) <= {"outside", "no face"}


def test_the_exports_own_geometry_and_clock_place_the_gaze(tmp_path):
    write_interview(tmp_path, "p1", SCRIPT)
    sequence = sequence_of(tmp_path, video_size=["640", "480"])
    assert named(sequence) == SCRIPT
    assert sequence.face[SCRIPT.index("mouth"), :2] == pytest.approx([0, 0.27], abs=0.01)
    with pytest.raises(InputError, match="video's size"):
        sequence_of(tmp_path)


def test_regions_are_cached_until_something_that_they_depend_on_changes(tmp_path, monkeypatch):
    write_interview(tmp_path, "p1", SCRIPT)
    sequence_of(tmp_path, video_size=["640", "480"])
    assert "outside" not in named(sequence_of(tmp_path, video_size=["640", "480"], radius="1"))
    next(tmp_path.glob("cache/landmarks-*/*.npz")).write_bytes(b"PK cut short")
    monkeypatch.setattr(recording, "locate", None)
    assert named(sequence_of(tmp_path, video_size=["640", "480"])) == SCRIPT


@pytest.fixture
def plain(tmp_path):
    """A skewed screen, a tracker that starts 3 s before the video, and a face that is hidden in step 1."""
    skew, shift = np.array([[2.0, 0.2], [-0.3, 1.8]]), np.array([100, 50])
    seen = [np.add(TARGETS[look or "nose"], (300, 200)) @ skew + shift for look in SCRIPT]
    rows = [
        (100 + n / 50, *(seen[n // 10] if n >= 0 and SCRIPT[n // 10] else ("", "")))
        for n in range(-150, 10 * len(SCRIPT))
    ]
    write_rows(tmp_path / "gaze" / "p1.csv", "time_s,x,y", rows)
    frames = [(frame, 0, None if frame // 5 == 1 else (300, 200)) for frame in range(5 * len(SCRIPT))]
    write_openface(tmp_path / "landmarks" / "p1.csv", frames)
    corners = np.array([(0, 0), (640, 0), (0, 480), (640, 480), (320, 240)])
    write_rows(
        tmp_path / "calibration.csv",
        "screen_x,screen_y,video_x,video_y",
        np.c_[corners @ skew + shift, corners],
    )
    write_rows(tmp_path / "participants.csv", "participant,offset", [("p1", 100)])
    return tmp_path


def test_calibration_points_and_an_offset_place_the_gaze_and_no_face_is_no_look_away(plain):
    assert named(sequence_of(plain)) == [SCRIPT[0], "no face", *SCRIPT[2:]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("participants.csv", "participant\np1", "nothing says how they line up"),
        ("participants.csv", "participant,offset\np1,3", "most of it has no picture"),
        (
            "calibration.csv",
            "screen_x,screen_y,video_x,video_y\n0,0,0,0\n1,1,1,1\n2,2,2,2",
            "not in one line",
        ),
        (
            "calibration.csv",
            "screen_x,screen_y,video_x,video_y\n0,0,0,0\n9,0,9,0\n0,9,0,9\n9,9,9,9\n5,5,9,0",
            "row 6: this point lies",
        ),
        ("calibration.csv", None, "nothing says where the video stood"),
    ],
)
def test_an_alignment_that_cannot_be_right_is_refused(plain, name, text, message):
    (plain / name).write_text(text) if text else (plain / name).unlink()
    with pytest.raises(InputError, match=message):
        sequence_of(plain)


def test_calibration_points_that_name_someone_else_are_not_used(plain):
    header, *rows = (plain / "calibration.csv").read_text().splitlines()
    others = [f"p2,{x},{y},{x},{y}" for x in (0, 900) for y in (0, 900)]
    lines = [f"participant,{header}", *(f"P1,{row}" for row in rows), *others]
    (plain / "calibration.csv").write_text("\n".join(lines))
    assert named(sequence_of(plain))[2:] == SCRIPT[2:]
