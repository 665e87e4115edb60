"""The commands of docs/tutorial.md, on four coded videos and a new one."""

import json
import re
import shlex
from pathlib import Path

import pytest
from behaviour_studies import QUICK
from coding_files import boris_marks, printed_rows, write_boris

from dyadscope.behaviour.loading import load_study

PAGE = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()
EVENTS = [
    ("child", "LookFace", 0.2, 0.5),
    ("child", "LookEyes", 0.5, 0.9),
    ("child", "Vocal", 1.0),
    ("child", "OffCamera", 1.1, 1.2),
    ("mother", "LookFace", 0.1, 1.0),
]


def test_the_tutorial_goes_from_videos_to_a_corrected_file_and_a_summary(cli, tmp_path, monkeypatch, models):
    videos = pytest.importorskip("videos")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    study = Path("my-study")
    write_boris(
        study / "lab.boris",
        {f"p0{n}": EVENTS for n in range(1, 5)},
        ["LookFace", "LookEyes", "OffCamera"],
        ["Vocal"],
    )
    (study / "videos").mkdir()
    for number in range(1, 6):
        videos.write_video(
            study / f"videos/p0{number}.mp4", [videos.numbered(number + frame) for frame in range(32)]
        )
    draft, check, describe, train, predict, summary = (
        shlex.split(line) for line in re.findall(r"(?m)^dyadscope ([^>\n]*)", PAGE)
    )

    cli(*draft)
    cli(*check)  # the draft is sound as it is
    (study / "study.yaml").write_text(re.search(r"(?s)```yaml\n(.*?)```", PAGE)[1])
    cli(*check)
    assert "p05" in cli(*describe).out
    cli(*train, *QUICK)
    assert "Verdict" in Path("first-run/report.html").read_text()
    cli(*predict)
    assert (study / "p05.review.csv").exists()

    project = json.loads((study / "p05.boris").read_text())
    assert Path(project["observations"]["p05"]["file"]["1"][0]).samefile(study / "videos/p05.mp4")
    project["observations"]["p05"]["events"] = boris_marks(
        [("", "look_face", 0.25, 0.75), ("", "cant_tell", 1, 1.28)]
    )
    (study / "p05.boris").write_text(json.dumps(project))
    assert "may hold a coder's work" in cli(*predict, status=2).err
    sheet = study / "recordings.csv"
    sheet.write_text(sheet.read_text().replace("p05.mp4,", "p05.mp4,p05.boris"))

    rows = {(row["recording"], row["behaviour"]): row for row in printed_rows(cli(*summary).out)}
    assert len(rows) == 10 and rows["p05", "vocal"]["count"] == "0"
    assert [rows["p05", "look_face"][key] for key in ("codable_s", "count", "proportion")] == [
        "1.0",
        "1",
        "0.5",
    ]
    assert [rows["p01", "look_face"][key] for key in ("codable_s", "count", "total_s")] == [
        "1.18",
        "1",
        "0.7",
    ]
    assert all(recording.is_coded for recording in load_study(study).recordings)
