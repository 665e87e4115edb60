"""Recordings with several cameras and recorders, and recordings of sound alone."""

import json
import shutil
from types import SimpleNamespace

import pytest

from dyadscope.behaviour import offsets
from dyadscope.behaviour.loading import load_inputs, load_study
from dyadscope.codes.precodes import CodingScheme, PreCodes
from dyadscope.codes.reading import read_codes
from dyadscope.codes.writing import render_precodes
from dyadscope.errors import InputError
from dyadscope.events import Events
from experiments.tal import inputs
from tests.support.coding_files import boris_marks, printed_rows, write_boris
from tests.support.videos import SOUND_RATE, babble, numbered, write_sound, write_video

CODES = "label,start_s,end_s\nsmile,3,4\n"


@pytest.fixture(scope="module")
def media(tmp_path_factory):
    """The side camera starts 1.5 s after the main one, and the recorder 2 s before it."""
    folder, scene = tmp_path_factory.mktemp("media"), babble(12)
    for name, start, seconds in (("main", 2, 8), ("side", 3.5, 7), ("mute", None, 8), ("short", None, 5)):
        sound = None if start is None else scene[round(start * SOUND_RATE) :][: seconds * SOUND_RATE]
        write_video(folder / f"{name}.mp4", [numbered(0)] * 5 * seconds, fps=5, sound=sound)
    write_sound(folder / "recorder.wav", scene, rate=16000)
    write_sound(folder / "other.wav", babble(12, seed=1), rate=16000)
    return folder


@pytest.fixture
def study(tmp_path, media):
    """Fill a folder: each path gets the media file of that name, or else that text."""

    def make(files):
        for name, content in files.items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if path.suffix in (".mp4", ".wav"):
                shutil.copy(media / f"{content}{path.suffix}", path)
            else:
                path.write_text(content)
        return tmp_path

    return make


def lab(study, columns, cells, **files):
    sheet = f"recording,subject,codes,{columns}\np01,p01,p01.csv,{cells}\n"
    own = {"a.mp4": "main", "b.mp4": "side", "c.wav": "recorder"}
    return study(
        {"recordings.csv": sheet, "p01.csv": CODES} | {name: files.get(name[0], own[name]) for name in own}
    )


def annotations(**entry):
    events = [{"label": "smile", "segment": [3, 4]}]
    return json.dumps({"database": {"p01": {"duration": 8, "annotations": events, **entry}}})


def listed_offsets(printed):
    rows = [line.split() for line in printed.out.partition("Sources")[2].splitlines()]
    return {row[1]: (pytest.approx(float(row[3]), abs=0.02), row[4]) for row in rows if row[:1] == ["p01"]}


def test_folders_give_sources_and_their_offsets_are_found_once(cli, study, monkeypatch):
    files = {"videos/p01.mp4": "main", "videos_side/p01.mp4": "side", "audio/p01.wav": "recorder"}
    root = study(files | {"annotations.json": annotations(video_side_crop=[0, 0, 80, 96], face="left")})
    expected = {"video": (0, "main"), "audio": (-2, "found"), "video_side": (1.5, "found")}
    assert listed_offsets(cli("check", root)) == expected
    monkeypatch.setattr(offsets, "find_offset", None)
    assert listed_offsets(cli("check", root)) == expected
    sources = load_inputs(root).recordings[0].sources
    assert [(one.crop, one.face) for one in sources.values()] == [
        (None, "left"),
        (None, None),
        ((0, 0, 80, 96), None),
    ]


def test_keys_name_files_and_offsets(cli, study):
    entry = annotations(video="a.mp4", video_side="b.mp4", video_side_offset=1.4, video_url="http://x/a.mp4")
    root = study({"a.mp4": "main", "b.mp4": "side", "annotations.json": entry})
    assert listed_offsets(cli("check", root)) == {"video": (0, "main"), "video_side": (1.4, "stated")}


@pytest.mark.parametrize(
    ("columns", "camera", "offset"),
    [
        ("video,video_side,audio,video_side_offset", "video_side", "1.5"),
        ("Video,Side camera,Sound file,Offset side (ms)", "video_side", "1500"),
        ("video,video2,Audio,video2_offset", "video_2", "0:00:01.5"),
        ("Camera 1,Camera 2,audio_file,Camera 2 offset (s)", "video_2", "1.5"),
    ],
)
def test_columns_as_people_type_them(study, columns, camera, offset):
    (item,) = load_study(lab(study, columns, f"a.mp4,b.mp4,c.wav,{offset}")).recordings
    found = {name: (one.path.name, one.offset) for name, one in item.sources.items()}
    assert found == {"video": ("a.mp4", None), camera: ("b.mp4", 1.5), "audio": ("c.wav", None)}
    assert (item.offset, item.duration, item.covariates) == (0, 8, {})


def test_covariates_that_look_like_sources_stay_covariates(study):
    covariates = {"video_quality": "good", "audio": "yes", "audio_offset": "2", "video_original": "GOPR1.MP4"}
    root = lab(
        study, f"video,video_offset,{','.join(covariates)}", f"a.mp4,1,{','.join(covariates.values())}"
    )
    study({"videos_old/p01.mp4": "side"})
    (item,) = load_study(root).recordings
    assert (list(item.sources), item.offset, item.covariates) == (["video"], 1, covariates)


@pytest.mark.parametrize("column", ["audio", "video", "mic child"])
def test_a_lab_study_of_sound_alone(study, column):
    (item,) = load_study(lab(study, column, "c.wav")).recordings
    assert (list(item.sources), item.duration, item.main.path.name) == (["audio"], 12, "c.wav")


@pytest.mark.parametrize(
    ("columns", "cells", "files", "message"),
    [
        ("video,audio", "a.mp4,c.wav", {"c": "other"}, "State audio_offset"),
        ("video,video_2", "a.mp4,b.mp4", {"b": "short"}, "has no sound, and they differ in length"),
        ("video,audio,audio_offset", "a.mp4,c.wav,-2000", {}, "Give the offset in seconds"),
        ("audio,audio_offset", "c.wav,2", {}, "is its main file"),
        ("video,video_2", "a.mp4,c.wav", {}, "has no picture"),
        ("video,video 2,camera 2", "a.mp4,b.mp4,b.mp4", {}, "are both video_2"),
    ],
)
def test_what_cannot_be_placed_is_refused(cli, study, columns, cells, files, message):
    assert message in cli("check", lab(study, columns, cells, **files), status=2).err


def test_a_mute_camera_of_the_same_length_and_a_split_screen_start_together(cli, study):
    printed = cli(
        "check", lab(study, "video,video_2,video_3,video_3_crop", "a.mp4,b.mp4,a.mp4,0 0 80 96", b="mute")
    )
    assert [offset for offset, _ in listed_offsets(printed).values()] == [0, 0, 0]
    assert "no sound to match: video_2 of p01." in printed.err


def test_codes_that_were_made_on_the_recorder_are_moved_to_the_videos_clock(study):
    root = lab(study, "video,audio", "a.mp4,c.wav")
    events = boris_marks([("", "smile", 0.5, 1), ("", "smile", 5, 6)])
    write_boris(root / "p01.boris", {"p01": {"events": events, "file": {"1": ["D:/lab/c.wav"]}}}, ["smile"])
    (sheet := root / "recordings.csv").write_text(sheet.read_text().replace("p01.csv", "p01.boris"))
    assert load_study(root).recordings[0].coding.events.spans.tolist() == [pytest.approx([3, 4], abs=0.02)]


def test_people_who_share_any_file_cannot_be_on_both_sides(study):
    rows = "p1,p1,c.csv,train,a.mp4,c.wav\np2,p2,d.csv,test,b.mp4,d.wav\n"
    files = {"a.mp4": "main", "b.mp4": "side", "c.wav": "recorder", "d.wav": "recorder"}
    sheet = f"recording,subject,codes,split,video,audio\n{rows}"
    root = study(files | {"c.csv": CODES, "d.csv": CODES, "recordings.csv": sheet})
    with pytest.raises(InputError, match="p1, p2 are of different people"):
        load_study(root)


def test_predict_takes_a_recording_once_from_any_of_its_files(study, media, monkeypatch):
    monkeypatch.setattr(inputs, "require_own_studies", lambda *_: None)
    predictor = SimpleNamespace(run=SimpleNamespace(study=None), record=SimpleNamespace(features={"a": 1}))
    root = lab(study, "video,video_2,audio", "a.mp4,b.mp4,c.wav")
    found = inputs.find_inputs(predictor, [root / "c.wav", root / "b.mp4", media / "other.wav"])
    assert [(item.name, list(item.sources)) for own in found.values() for item in own] == [
        ("p01", ["video", "audio", "video_2"]),
        ("other", ["audio"]),
    ]


def test_extract_writes_a_whole_recording_from_any_of_its_files(cli, study, models):
    root = lab(study, "video,video_2,audio,video_2_offset,audio_offset", "a.mp4,b.mp4,c.wav,1.5,-2")
    printed = cli(
        "extract",
        root / "b.mp4",
        root / "c.wav",
        "--streams",
        "scene_motion",
        "sound_spectrum",
        "--out",
        root / "features",
    )
    assert printed.out.split() == [str(root / "features/p01.npy")]
    blocks = load_study(root).recordings[0].stored.blocks
    assert [block.name for block in blocks] == ["scene_motion", "sound_spectrum", "scene_motion of video_2"]


@pytest.mark.parametrize("suffix", [".boris", ".eaf", ".opf"])
@pytest.mark.parametrize(
    "starts", [{"main.mp4": 0, "side.mp4": 1.5, "recorder.wav": -2}, {"recorder.wav": 0}]
)
def test_precodes_link_every_file(tmp_path, media, suffix, starts):
    (main, _), *further = ((media / name, start) for name, start in starts.items())
    item, path = (
        PreCodes("p01", Events.of("smile", [[1, 2]]), main, 10, further=further),
        tmp_path / f"p{suffix}",
    )
    path.write_bytes(render_precodes(path, [item], CodingScheme(["smile"]))[path])
    assert [(one.name, one.offset - 10) for one in read_codes(path)[0].media] == list(starts.items())


def drafted(cli, study, names):
    root = study(
        {
            name: CODES if name.endswith(".csv") else "recorder" if name.endswith(".wav") else "main"
            for name in names.split()
        }
    )
    notices = cli("draft", root).err
    rows = printed_rows((root / "recordings.csv").read_text("utf-8-sig"))
    kept = ("video", "audio", "codes")
    return {
        row["recording"]: {key: cell for key, cell in row.items() if cell and key.startswith(kept)}
        for row in rows
    }, notices


@pytest.mark.parametrize(
    "row",
    [
        {"video": "p01_cam1.mp4", "video_2": "p01_cam2.mp4", "audio": "p01.wav", "codes": "p01.csv"},
        {"video": "p01_cam2.mp4", "video_1": "p01_cam1.mp4", "codes": "p01_cam2.csv"},
        {
            "video": "front/p01.mp4",
            "video_side": "side/p01.mp4",
            "audio": "audio/p01.wav",
            "codes": "codes/p01.csv",
        },
        {
            "video": "p01/CameraA.mp4",
            "video_b": "p01/CameraB.mp4",
            "audio": "p01/sound.wav",
            "codes": "p01/p01.csv",
        },
        {"audio": "p01_child_mic.wav", "audio_mother": "p01_mother_mic.wav", "codes": "p01.csv"},
        {"audio": "sound/p01.wav", "codes": "p01.csv"},
    ],
)
def test_draft_pairs_a_sessions_files(cli, study, tmp_path, row):
    assert drafted(cli, study, " ".join(row.values()))[0] == {"p01": row}
    assert list(load_study(tmp_path).recordings[0].sources) == [
        key for key in sorted(row, key=lambda key: (key != "video", key)) if key != "codes"
    ]


@pytest.mark.parametrize(
    "names",
    [
        "p01_visit1.mp4 p01_visit2.mp4",
        "p01_visit1_cam1.mp4 p01_visit2_cam2.mp4",
        "p01_play.mp4 p01_snack.mp4",
        "play/front/p01.mp4 snack/side/p01.mp4",
        "p01_mother.mp4 p01_father.mp4",
        "p01_1.wav p01_2.wav",
        "cam1/GOPR0001.mp4 cam2/GOPR0001.mp4",
        "p01_cam1.mp4 p01_cam2.mp4 p01_cam1.csv p01_cam2.csv",
    ],
)
def test_draft_keeps_other_files_apart(cli, study, names):
    rows, _ = drafted(cli, study, names)
    assert [len(row.keys() - {"codes"}) for row in rows.values()] == [1, 1]


def test_draft_says_what_it_did_not_pair(cli, study):
    rows, notices = drafted(cli, study, "p01_left.mp4 p01_right.mp4 stimuli/bell.wav")
    assert list(rows) == ["p01_left", "p01_right"]
    assert "p01_left and p01_right are taken as separate" in notices and "stimuli/bell.wav" in notices


def test_draft_follows_links_and_joins_no_sessions_through_one_recorder(cli, study, tmp_path):
    def entry(files, delays):
        players = {str(number): [f"D:/{name}"] for number, name in enumerate(files, 1)}
        info = {"offset": dict(zip(players, delays, strict=True))}
        return {"events": boris_marks([("", "smile", 3, 4)]), "file": players, "media_info": info}

    observations = {
        "a": entry(["x.mp4", "w.mp4", "day.wav"], [0, 1.5, -2]),
        "b": entry(["y.mp4", "day.wav"], [0, 0]),
    }
    write_boris(tmp_path / "all.boris", observations, ["smile"])
    shared = {"audio": "day.wav", "codes": "all.boris"}
    assert drafted(cli, study, "w.mp4 x.mp4 y.mp4 day.wav")[0] == {
        "x": shared | {"video": "x.mp4", "video_2": "w.mp4", "video_2_offset": "1.5", "audio_offset": "-2.0"},
        "y": shared | {"video": "y.mp4"},
    }
