import cv2
import numpy as np
import pytest
from portraits import PICTURE, placing, scene
from videos import write_video

from dyadscope.errors import InputError
from dyadscope.faces.following import follow_face
from dyadscope.faces.measures import MEASURES, measure
from dyadscope.features.extraction import extract
from dyadscope.features.settings import ExtractSettings
from dyadscope.io.weights import FACE_MODELS
from dyadscope.media.source import Source

pytestmark = pytest.mark.usefixtures("models")

NOSE = 1


def follow(path, fps=5, face=None, crop=None):
    return follow_face(Source(path, crop, face), [model.path() for model in FACE_MODELS], fps)


def found(track):
    return ~np.isnan(track[:, 0, 0])


def test_the_mesh_moves_and_turns_with_the_face(tmp_path):
    poses = [(200 + 8 * i, 180 + i, 0.5 + i / 200, 1.5 * i) for i in range(25)]
    track = follow(write_video(tmp_path / "v.mp4", [scene(pose) for pose in poses]), 25)
    on_portrait = [
        cv2.transform(points[None, :, :2], cv2.invertAffineTransform(placing(*pose)))[0]
        for points, pose in zip(track, poses, strict=True)
    ]
    assert (
        np.linalg.norm(on_portrait - np.median(on_portrait, axis=0), axis=-1).mean() < 3
    )  # of a 170 px face
    rolls = np.degrees([measure(points, PICTURE)[MEASURES.index("roll")] for points in track])
    np.testing.assert_allclose(rolls - rolls[0], 1.5 * np.arange(25), atol=3)


def test_turning_the_head_changes_its_pose_and_not_its_shape(tmp_path):
    (points,) = follow(write_video(tmp_path / "v.mp4", [scene((320, 180, 0.7, 0))]))
    before = measure(points, PICTURE)
    # The nose points at the camera, to negative depth. These turns take it to the right, and upwards.
    for name, axis in (("yaw", (0, -0.3, 0)), ("pitch", (-0.3, 0, 0))):
        after = measure(points @ cv2.Rodrigues(np.array(axis, float))[0].T, PICTURE)
        assert (after - before)[MEASURES.index(name)] == pytest.approx(0.3, abs=0.02)
        np.testing.assert_allclose(after[5:], before[5:], atol=1e-4)


@pytest.fixture
def dyad(tmp_path):
    """A small face on the left, which is hidden from 1.6 s to 2.4 s, and a large one on the right."""
    child, adult = (150, 200, 0.45, 0), (470, 180, 0.7, 0)
    return write_video(
        tmp_path / "dyad.mp4", [scene(child, adult)] * 40 + [scene(adult)] * 20 + [scene(child)] * 20
    )


def test_the_chosen_face_is_followed_and_missed(dyad):
    track = follow(dyad, 5, "smallest")
    assert found(track).tolist() == [True] * 8 + [False] * 4 + [True] * 4
    assert np.abs(track[found(track), NOSE, 0] - 150).max() < 15
    with pytest.raises(InputError, match=r"dyad\.mp4: more than one face"):
        follow(dyad)


def test_points_within_a_crop_are_in_the_whole_picture(dyad):
    cropped, whole = follow(dyad, 5, crop=(320, 20, 320, 340)), follow(dyad, 5, "right")
    np.testing.assert_allclose(cropped[:, NOSE], whole[:, NOSE], atol=3)


def test_the_face_stream_flags_presence(dyad, tmp_path):
    values = extract([Source(dyad, face="left")], ExtractSettings(streams=("face",)), tmp_path)[0].read()
    assert values[:, 0].tolist() == [1, 1, 1, 1, 1, 0, 0, 0.5, 1, 1]
    assert not values[5:7].any()
    np.testing.assert_allclose(values[values[:, 0] > 0, 1 + MEASURES.index("x")], 150 / 640, atol=0.02)


def test_real_clips(reference):
    clips = reference / "data/face-clips"
    assert all(found(follow(path, 25)).all() for path in clips.glob("*.mkv"))
    left, right = (follow(clips / "head-pose-two.gif", 5, side) for side in ("left", "right"))
    assert left[:, NOSE, 0].max() < 240 < right[:, NOSE, 0].min()
