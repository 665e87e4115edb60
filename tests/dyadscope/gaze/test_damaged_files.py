"""Whatever a study's files hold, it loads with finite inputs or gets a message."""

import random
import re
from collections import Counter

import numpy as np
import pytest
from gaze_faces import write_interview
from gaze_studies import write_rows

from dyadscope.errors import InputError
from dyadscope.gaze.loading import load_study
from dyadscope.gaze.preprocessing.encoding import Encoding

TOKENS = [
    *b'0 -1 1e308 1e-320 -1e9 86000 nan inf NA " \0 \xff ../x 1:00:00 [ {a:} [[1]] 1,5'.split(),
    b"",
    b"\n",
]


def damaged(content, rng):
    if rng.random() < 0.15:
        return content[: rng.randrange(len(content))]
    start, end = rng.choice([cell.span() for cell in re.finditer(rb"[^,\t\n:\[\] ]+", content)])
    if rng.random() < 0.3:
        return content.replace(content[start:end], rng.choice(TOKENS))
    return content[:start] + rng.choice(TOKENS) + content[end:]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "name",
    ["gaze/a.tsv", "gaze/b.csv", "landmarks/a.csv", "calibration/b.csv", "participants.csv", "study.yaml"],
)
def test_only_an_input_error_comes_out(tmp_path, name):
    for person in "ab":
        write_interview(tmp_path, person, ["nose", "jaw"])
    (tmp_path / "gaze" / "b.tsv").unlink()
    write_rows(tmp_path / "gaze" / "b.csv", "time_s,x,y", [(7 + n / 50, 200 + n, 220) for n in range(20)])
    corners = [(x, y, x, y) for x in (0, 640) for y in (0, 480)]
    write_rows(tmp_path / "calibration" / "b.csv", "screen_x,screen_y,video_x,video_y", corners)
    people = [("a", "TD", 7.35, 9), ("b", "ASD", 7, 8)]
    write_rows(tmp_path / "participants.csv", "participant,group,offset,age", people)
    (tmp_path / "study.yaml").write_text("control: TD\nvideo_size: [640, 480]\nradius: 0.3\nvideo_fps: 25\n")

    clean, rng, ends = (tmp_path / name).read_bytes(), random.Random(0), Counter()
    for _ in range(60):
        (tmp_path / name).write_bytes(damaged(clean, rng))
        try:
            sequences = list(load_study(tmp_path).sequences.values())
        except InputError:
            ends["refused"] += 1
            continue
        encoding = Encoding.fit(sequences, ["regions", "face", "movement"])
        assert all(np.isfinite(encoding.apply(sequence).values).all() for sequence in sequences)
        ends["read"] += 1
    assert ends["read"] and ends["refused"]
