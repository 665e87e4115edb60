import json

import numpy as np
import pytest
from gaze_faces import write_openface

from dyadscope.errors import InputError
from dyadscope.gaze.preprocessing.landmarks import read_openface


@pytest.mark.parametrize(
    ("name", "fps", "last"), [("openface2.csv", None, 4.96), ("openface1_bad_clock.csv", 30, 3.3)]
)
def test_real_files_give_the_expected_answers(reference, name, fps, last):
    expected = json.loads((reference / "files/gaze/expected.json").read_text())[name]
    faces = read_openface(reference / "files/gaze" / name, fps)
    assert (len(faces.frames), faces.found.sum()) == (expected["frames"], expected["faces_found"])
    assert faces.points[0, 30] == pytest.approx(expected["first_nose_tip"])
    assert faces.times[-1] == pytest.approx(last)


def test_a_bad_clock_is_refused_with_its_cause_unless_the_frame_rate_is_known(tmp_path):
    write_openface(tmp_path / "a.csv", [(frame, 0, (frame, 0)) for frame in range(50)], stamp=0.001)
    with pytest.raises(InputError, match=r"imply 1000 frames a second.*video_fps"):
        read_openface(tmp_path / "a.csv")
    assert read_openface(tmp_path / "a.csv", 25).by_step()[:, 30, 0].tolist() == list(range(2, 50, 5))


def test_the_chosen_face_is_missing_while_only_the_other_is_seen(tmp_path):
    left = [(frame, 0, (100, 200)) for frame in range(100)]
    right = [(frame, 1, (400, 200)) for frame in range(100) if not 50 <= frame < 75]
    write_openface(tmp_path / "a.csv", sorted(left + right))
    faces = read_openface(tmp_path / "a.csv")
    with pytest.raises(InputError, match="more than one face"):
        faces.by_step()
    np.testing.assert_array_equal(faces.by_step("right")[:, 30, 0], [400] * 10 + [np.nan] * 5 + [400] * 5)


def test_a_file_with_no_face_at_all_has_none_in_any_step(tmp_path):
    write_openface(tmp_path / "a.csv", [(frame, 0, None) for frame in range(25)])
    assert np.isnan(read_openface(tmp_path / "a.csv").by_step()[:, 0, 0]).tolist() == [True] * 5
