"""Whose events a lab's study takes, from which files, and in what time."""

import json
from functools import partial

import numpy as np
import pytest
from coding_files import boris_marks, printed_rows, write_boris, write_workbook

from dyadscope.behaviour.loading import load_study

HEADER = "actor,label,start_s,end_s"
DYAD = [HEADER, "child,Smile,10,12", "mother,Smile,20,40", "mother,OffCamera,45,60"]


def write(root, files):
    for name, lines in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(lines if isinstance(lines, str) else "\n".join(lines))
    return root


def table(label, spans):
    return ["label,start_s,end_s", *(f"{label},{start},{end}" for start, end in spans)]


def study(root, lines, code_map="", duration=60, **cells):
    row = {"recording": "p01", "subject": "p01", "codes": "codes.csv", "duration": duration} | cells
    sheet = [",".join(row), ",".join(map(str, row.values()))]
    return write(root, {"recordings.csv": sheet, "codes.csv": lines, "study.yaml": code_map})


def totals(cli, root):
    """(codable_s, total_s) by recording and behaviour."""
    return {
        (row["recording"], row["behaviour"]): (
            float(row["codable_s"]),
            row["total_s"] and float(row["total_s"]),
        )
        for row in printed_rows(cli("summary", root).out)
    }


@pytest.fixture
def draft(cli, tmp_path):
    videos = pytest.importorskip("videos")

    def run(names, files, seconds=60):
        film = videos.write_video(tmp_path / ".film.mp4", [videos.numbered(0)] * (seconds // 10), fps="1/10")
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / f"{name}.mp4").write_bytes(film.read_bytes())
        cli("draft", write(tmp_path, files))
        return printed_rows((tmp_path / "recordings.csv").read_text())

    return run


@pytest.mark.parametrize(
    ("code_map", "expected"),
    [
        ("behaviours: {smile: Smile}\ncant_tell: OffCamera\nunused: {actor: mother, codes: '*'}", (60, 2)),
        ("behaviours: {smile: {actor: '*', codes: Smile}}\nunused: '*'", (60, 22)),
        ("behaviours: {smile: {actor: [child, mother], codes: Smile}}\nunused: '*'", (60, 22)),
        ("behaviours: {smile: {actor: child, codes: Smile}}\nunused: [Smile, OffCamera]", (60, 2)),
        (
            "behaviours: {smile: {actor: mother, codes: '*'}}\nunused: [{actor: mother, codes: 'Off*'}, '*']",
            (60, 20),
        ),
        (
            "behaviours: {smile: Smile}\nwindow: OffCamera\nunused: {actor: mother, codes: '*'}",
            "no state marks",
        ),
        ("behaviours: {smile: Smile}\nunused: '*'", "events of 'child' and 'mother'"),
        ("behaviours: {smile: {actor: mother, codes: '*'}}\nunused: [OffCamera, '*']", "neither is the more"),
        (
            "behaviours: {smile: {actor: mother, codes: Smile}}\ncant_tell: OffCamera\n"
            "unused: [{actor: mother, codes: '*'}, '*']",
            "`unused` takes 'OffCamera' of 'mother'",
        ),
    ],
)
def test_the_more_specific_rule_says_whose_event_it_is(cli, tmp_path, code_map, expected):
    study(tmp_path, DYAD, code_map)
    if isinstance(expected, str):
        assert expected in cli("summary", tmp_path, status=2).err
    else:
        assert totals(cli, tmp_path) == {("p01", "smile"): expected}


@pytest.mark.parametrize(
    ("first", "second", "is_pooled"),
    [
        ("face,Smile", "voice,Laugh", True),
        ("child_face,Smile", "child_voice,Laugh", True),
        ("p01,Smile", "p02,Smile", True),
        ("child,Smile", "mother,Laugh", False),
        ("Ada,Smile", "Eve,Smile", False),
        (",Smile", "mother,Smile", False),
        ("C_face,Smile", "C_voice,Laugh", True),
        ("C_face,Smile", "M_face,Laugh", False),
        ("bébé,Smile", "maman,Laugh", False),
        ("Ada,Smile", "Eve,Laugh", False),
    ],
)
def test_actors_are_not_pooled_across_recordings_but_tiers_are(cli, tmp_path, first, second, is_pooled):
    files = {
        "recordings.csv": ["recording,subject,codes,duration", "a,p01,a.csv,60", "b,p02,b.csv,60"],
        "a.csv": [HEADER, f"{first},1,3"],
        "b.csv": [HEADER, f"{second},1,4"],
        "study.yaml": "behaviours: {joy: [Smile, Laugh]}",
    }
    if is_pooled:
        assert totals(cli, write(tmp_path, files)) == {("a", "joy"): (60, 2), ("b", "joy"): (60, 3)}
    else:
        assert "'joy' matches the events of" in cli("summary", write(tmp_path, files), status=2).err


def test_with_no_map_a_mother_off_camera_hides_only_her_own_behaviours(cli, tmp_path):
    assert totals(cli, study(tmp_path, DYAD)) == {
        ("p01", "child Smile"): (60, 2),
        ("p01", "mother Smile"): (45, 20),
    }


def test_people_are_found_under_their_usual_headings(tmp_path):
    sheet = ["recording,Child ID,codes,Family no,household,pass", "a,7,,F1,single,yes", "b,8,,F1,couple,no"]
    write(tmp_path, {"recordings.csv": sheet, "study.yaml": "fps: 1\nfeat_stride: 1\nnum_frames: 1"})
    (tmp_path / "features").mkdir()
    for number, name in enumerate("ab"):
        np.save(tmp_path / f"features/{name}.npy", np.full((60, 2), number, np.float32))
    first, _ = load_study(tmp_path).recordings
    assert (first.subject, first.family, first.covariates) == (
        "7",
        "F1",
        {"household": "single", "pass": "yes"},
    )
    write(tmp_path, {"recordings.csv": [line.replace("Family no", "site") for line in sheet]})
    assert [item.family for item in load_study(tmp_path).recordings] == [None, None]


def test_a_row_takes_its_own_child_and_coder_from_a_shared_table(cli, tmp_path):
    codes = ["participant,coder,label,start_s,end_s", "p01,A,look,0,10", "p01,B,look,0,8", "p02,A,look,5,20"]
    shared = partial(study, tmp_path, codes, recording="visit")
    assert totals(cli, shared(coder="B")) == {("visit", "look"): (60, 8)}
    assert totals(cli, shared(subject="p02")) == {("visit", "look"): (60, 15)}
    told = cli("summary", shared(), status=2).err
    assert "coder 'A'" in told and "coder 'B'" in told
    assert "no observations" in cli("summary", shared(subject="p03"), status=2).err
    assert "no observations" in cli("summary", shared(subject="p02", coder="B"), status=2).err
    write(
        tmp_path,
        {"recordings.csv": ["recording,subject,codes,duration", "a,p02,codes.csv,60", "b,p02,codes.csv,60"]},
    )
    assert "also codes a" in cli("summary", tmp_path, status=2).err


@pytest.mark.parametrize(
    ("column", "name"), [("participant", "Ada"), ("recording", "p02"), ("video", "p112")]
)
def test_a_files_only_observation_is_not_taken_if_it_is_anothers(cli, tmp_path, column, name):
    codes = [f"{column},label,start_s,end_s", f"{name},look,0,10"]
    assert repr(name) in cli("summary", study(tmp_path, codes), status=2).err
    assert totals(cli, study(tmp_path, codes, observation=name)) == {("p01", "look"): (60, 10)}


def test_a_workbooks_sheets_are_chosen_by_name_or_refused(cli, tmp_path):
    sheets = {
        name: [["label", "start_s", "end_s"], ["look", 0, end]] for name, end in (("p01", 3), ("p02", 5))
    }
    write_workbook(tmp_path / "codes.xlsx", **sheets)
    shared = partial(study, tmp_path, "", codes="codes.xlsx", subject="Ada")
    assert totals(cli, shared(recording="p02")) == {("p02", "look"): (60, 5)}
    assert "'p01'; 'p02'" in cli("summary", shared(recording="visit"), status=2).err


@pytest.mark.parametrize(
    ("names", "subjects"),
    [
        ("p01 p02", "p01 p02"),
        ("p07_visit1 p07_visit2 p08_visit1", "p07 p07 p08"),
        ("T1_p01 T1_p02 T2_p01", "p01 p02 p01"),
        ("2024-01-05_p01 2024-03-09_p01 20240309_p02", "p01 p01 p02"),
        ("AB_12mo AB_6mo GH_12mo GH_6mo", "AB AB GH GH"),
        ("child1/00000 child1/00001 child2/00000", "child1 child1 child2"),
        ("wave1/p01 wave1/p02 wave2/p01", "p01 p02 p01"),
        ("NYU_p01 UCL_p02", "p01 p02"),
        ("S1_Fall_01 S1_Fall_02 S2_Walk_03", "S1 S1 S2"),
        ("NYU_p01 UCL_p01", ""),
        ("p01_london p01_oslo", ""),
        ("p01_ASD_6mo p01_TD_6mo", ""),
        ("p01_twin1 p01_twin2", ""),
        ("p01a p01b", ""),
        ("p01_ASD_6mo p01_ASD_9mo p02_TD_6mo", "p01 p01 p02"),
        ("p01_bath_01 p01_meal_02", "p01 p01"),
        ("S1_AB S1_CD S2_AB", ""),
        ("AB_p1 AB_p2", ""),
        ("p01 p1", ""),
        ("GOPR0012 GOPR0013", ""),
        ("IMG_1234 IMG_1235", ""),
        ("00000 00001", ""),
        ("P1010001 P1010002", ""),
        ("AB1 AB2 CD1", ""),
        ("101_6mo 102_9mo", ""),
        ("bath_6mo bath_9mo meal_6mo meal_9mo", ""),
    ],
)
def test_a_draft_names_a_child_only_beyond_doubt(cli, tmp_path, draft, names, subjects):
    rows = draft(names.split(), {})
    assert [row["subject"] for row in rows] == (subjects.split() or [""] * len(rows))
    if not subjects:
        assert "it has no subject" in cli("check", tmp_path, status=2).err


def test_a_draft_pairs_videos_of_one_name_by_their_folders(draft):
    files = {f"wave{wave}/p01.csv": table("look", [(wave, 9)]) for wave in (1, 2)}
    rows = draft(["wave1/p01", "wave2/p01"], files)
    assert [(row["video"], row["codes"]) for row in rows] == [
        (name.replace("csv", "mp4"), name) for name in files
    ]


def test_a_draft_parts_a_table_by_child_and_coder(cli, tmp_path, draft):
    codes = ["participant,coder,label,start_s,end_s", "Ada,A,look,0,10", "Ada,B,look,0,8", "Eve,A,look,5,20"]
    rows = draft(["Ada", "Eve"], {"all.csv": codes})
    assert [(row["subject"], row["coder"]) for row in rows] == [("Ada", "A"), ("Ada", "B"), ("Eve", "A")]
    assert totals(cli, tmp_path) == {("Ada", "look"): (60, 10), ("Eve", "look"): (60, 15)}


def test_passes_make_one_coding_and_a_missing_pass_is_no_zero(cli, tmp_path, draft):
    files = {
        "p01_gaze.csv": [*table("look", [(5, 10)]), "OffCamera,40,50"],
        "p01_gaze_rel.csv": table("look", [(5, 11)]),
        "p01_smile.csv": table("smile", [(6, 9), (42, 44), (50, 55)]),
        "p02_gaze.csv": table("look", [(5, 7)]),
    }
    draft(["p01", "p02"], files)
    assert totals(cli, tmp_path) == {
        ("p01", "look"): (50, 5),
        ("p01", "smile"): (50, 8),
        ("p02", "look"): (60, 2),
        ("p02", "smile"): (0, ""),
    }
    second = load_study(tmp_path).recordings[0].second_coding
    assert (second.ignored("look").tolist(), second.ignored("smile").tolist()) == ([], [[0, 60]])
    write(tmp_path, {"p02_gaze.csv": table("smile", [(1, 2)])})
    assert "'smile' is coded in the passes" in cli("check", tmp_path, status=2).err


@pytest.mark.parametrize(("main", "part"), [("p01.csv", "p01-rel.csv"), ("p01_main.csv", "p01_AA.csv")])
def test_a_reliability_coding_of_a_part_is_second_and_needs_its_window(cli, tmp_path, draft, main, part):
    looks = [(5, 10), (20, 25), (30, 40), (50, 58)]
    rows = draft(["p01"], {main: table("look", looks), part: table("look", [(5.1, 10.1)])})
    assert [row["codes"] for row in rows] == [main, part]
    assert totals(cli, tmp_path) == {("p01", "look"): (60, 28)}
    assert "where the other coder has several" in cli("check", tmp_path, status=2).err
    cli("score", tmp_path, status=2)
    sheet = tmp_path / "recordings.csv"
    sheet.write_text(sheet.read_text().replace("coder2,,,", "coder2,,0,15"))
    assert load_study(tmp_path).recordings[0].second_coding.ignore.tolist() == [[15, 60]]


@pytest.mark.parametrize("has_coders", [False, True])
@pytest.mark.parametrize(
    "names", ["p01_infant p01_mother", "child/p01 parent/p01", "p01_final p01_old", "p01_part2 p01_part1"]
)
def test_a_draft_does_not_take_the_fuller_file_as_the_main_coding(cli, tmp_path, draft, names, has_coders):
    sparse, full = (f"{name}.csv" for name in names.split())
    files = {sparse: table("smile", [(10, 12)]), full: table("smile", [(at, at + 6) for at in (2, 20, 50)])}
    for (name, (header, *lines)), coder in zip(files.items(), ["AB", "CD"] * has_coders, strict=False):
        files[name] = [f"{header},coder", *(f"{line},{coder}" for line in lines)]
    assert [row["coder"] for row in draft(["p01"], files)] == ["", ""]
    for command in ("check", "summary"):
        assert "give each row its coder" in cli(command, tmp_path, status=2).err
    sheet = tmp_path / "recordings.csv"
    sheet.write_text("\n".join(line for line in sheet.read_text().splitlines() if full not in line))
    assert totals(cli, tmp_path) == {("p01", "smile"): (60, 2)}


def test_a_draft_names_a_file_with_only_a_header(cli, tmp_path):
    write(tmp_path, {"p01_gaze.csv": table("look", [(1, 2)]), "p01_smile.csv": table("smile", [])})
    assert f"not yet coded: {tmp_path / 'p01_smile.csv'}" in cli("draft", tmp_path).err


def test_a_draft_passes_over_dyadscopes_own_tables(cli, tmp_path, draft):
    files = {
        "p01.csv": table("look", [(1, 2)]),
        "out/looks.csv": table("eyes", [(1, 2)]),
        "out/report.html": "",
    }
    assert [row["codes"] for row in draft(["p01"], files)] == ["p01.csv"]
    (tmp_path / "p01_summary.csv").write_text(cli("summary", tmp_path).out, "utf-16")
    (tmp_path / "recordings.csv").unlink()
    assert "Left out" not in cli("draft", tmp_path).err


@pytest.mark.parametrize(
    ("starts", "silence"),
    [
        (range(0, 120, 4), "from 118 to 600 s"),
        (range(400, 600, 4), "from 0 to 400 s"),
        (
            [*range(0, 60, 4), *range(270, 330, 4), *range(540, 600, 4)],
            "from 58 to 270 s or from 328 to 540 s",
        ),
    ],
)
def test_a_silence_too_long_for_chance_asks_for_the_window(cli, tmp_path, draft, starts, silence):
    (row,) = draft(["p01"], {"p01.csv": table("smile", [(start, start + 2) for start in starts])}, 600)
    assert row["coded_start"] == row["coded_end"] == ""
    assert f"no code {silence}" in cli("summary", tmp_path, status=2).err
    sheet = tmp_path / "recordings.csv"
    sheet.write_text(sheet.read_text().rstrip().removesuffix(",") + "0,600")
    assert totals(cli, tmp_path) == {("p01", "smile"): (600, 2 * len(starts))}


def test_an_unused_cell_over_the_whole_video_does_not_hide_a_silence(cli, tmp_path):
    codes = [*table("smile", [(start, start + 2) for start in range(0, 120, 4)]), "id,0,600"]
    study(tmp_path, codes, "behaviours: [smile]\nunused: id", 600)
    assert "no code from 118 to 600 s" in cli("summary", tmp_path, status=2).err


def test_sparse_and_uneven_codes_are_taken_as_watched_but_an_empty_file_among_them_is_not(cli, tmp_path):
    rng, files = np.random.default_rng(0), {}
    for number, count in enumerate([1, 3, 6, *[10, 30, 100] * 10]):
        times = np.cumsum(rng.lognormal(0, 0.8, count + 1))
        starts = (590 * times[:-1] / times[-1]).round(2) if count > 6 else range(count)
        files[f"{number}.csv"] = table("smile", [(start, start + 0.1) for start in starts])
    files["recordings.csv"] = ["recording,subject,codes,duration", *(f"r{n},c{n},{n},600" for n in files)]
    assert {codable for codable, _ in totals(cli, write(tmp_path, files)).values()} == {600}
    write(tmp_path, {"0.csv": table("smile", [])})
    assert "it has no code, unlike most" in cli("summary", tmp_path, status=2).err


def test_a_video_of_another_length_than_was_coded_needs_its_offset(cli, tmp_path):
    entry = {
        "events": boris_marks([("", "smile", 8, 10)]),
        "file": {"1": ["p01.mp4"]},
        "media_info": {"length": {"p01.mp4": 25}},
    }
    write_boris(tmp_path / "p.boris", {"p01": entry}, ["smile"])

    def summary(duration, offset, status=0):
        sheet = ["recording,subject,codes,duration,offset", f"p01,p01,p.boris,{duration},{offset}"]
        return cli("summary", write(tmp_path, {"recordings.csv": sheet}), status=status)

    assert "p01.mp4 lasts 25 s, and the video lasts 20 s" in summary(20, "", status=2).err
    assert printed_rows(summary(20, 5).out)[0]["latency_s"] == "3.0"
    assert printed_rows(summary(24.9, "").out)[0]["latency_s"] == "8.0"
    assert printed_rows(summary(40, 0).out)[0]["codable_s"] == "25.0"


def test_a_file_given_alone_is_asked_for_its_window_too(cli, tmp_path):
    entry = {
        "events": boris_marks([("", "smile", start, start + 2) for start in range(0, 120, 4)]),
        "file": {"1": ["p01.mp4"]},
        "media_info": {"length": {"p01.mp4": 600}},
    }
    path = write_boris(tmp_path / "p.boris", {"p01": entry}, ["smile"])
    assert "Give --window" in cli("summary", path, status=2).err
    assert printed_rows(cli("summary", path, "--window", 0, 120).out)[0]["proportion"] == "0.5"


def test_a_second_players_video_needs_its_offset(cli, tmp_path):
    lines = [
        "Observation id,Source,Time offset (s),Media duration (s),Subject,Behavior,Behavior type,Time",
        *(f"p01,player #1:a.mp4|player #2:b.mp4,0,60|60,,look,{mark}" for mark in ("START,6", "STOP,8")),
    ]
    assert "Give the row an offset" in cli("summary", study(tmp_path, lines, video="b.mp4"), status=2).err
    (row,) = printed_rows(cli("summary", study(tmp_path, lines, video="b.mp4", offset=3)).out)
    assert row["latency_s"] == "3.0"


@pytest.mark.parametrize(
    ("heading", "first", "second", "start"),
    [
        ("Individual", "infant", "mother", 2),
        ("Member", "infant", "mother", 12),
        ("Twin", "A", "B", 2),
        ("record_id", "101", "102", 2),
        ("Wer", "", "Mutter", 2),
    ],
)
def test_people_under_any_heading_are_not_pooled(cli, tmp_path, heading, first, second, start):
    rows = [f"{first},smile,1,3", f"{second},smile,{start},22"]
    told = cli("summary", study(tmp_path, [f"{heading},label,start_s,end_s", *rows]), status=2).err
    assert f"the column {heading!r} holds {first!r}, {second!r}" in told
    study(tmp_path, [HEADER, *rows], f"behaviours: {{smile: {{actor: '{second}'}}}}\nunused: '*'")
    assert totals(cli, tmp_path) == {("p01", "smile"): (60, 22 - start)}


@pytest.mark.parametrize(
    ("heading", "first", "second", "start"),
    [
        ("id", "a1", "a2", 30),
        ("ID", "17", "18", 30),
        ("child", "Emma", "Emma", 30),
        ("participant", "4012", "4012", 30),
        ("coder", "AB", "", 30),
        ("coder", "AB", "ab", 30),
        ("partner", "mother", "father", 30),
        ("target", "mother", "father", 30),
        ("modifier", "cup", "toy", 3),
        ("notes", "", "unsure", 3),
    ],
)
def test_a_column_that_parts_no_people_changes_nothing(cli, tmp_path, heading, first, second, start):
    codes = [f"{heading},label,start_s,end_s", f"{first},look,1,5", f"{second},look,{start},40"]
    write(study(tmp_path, "", codes="p01.csv"), {"p01.csv": codes})
    assert totals(cli, tmp_path) == {("p01", "look"): (60, 14 if start == 30 else 39)}


@pytest.mark.parametrize(
    ("heading", "first", "second"),
    [("child", "p03", "p03"), ("child", "Eve", "Eve"), ("child", "2", "2"), ("coder", "AB", "")],
)
def test_a_file_named_after_its_recording_may_still_hold_anothers_rows(cli, tmp_path, heading, first, second):
    files = {
        "recordings.csv": ["recording,subject,codes,duration", "p01,p01,p01.csv,60", "p02,Eve,,60"],
        "p01.csv": [f"{heading},label,start_s,end_s", f"{first},look,1,5", f"{second},look,2,6"],
    }
    assert repr(first) in cli("summary", write(tmp_path, files), status=2).err


def test_two_children_may_share_a_dyad(cli, tmp_path):
    files = {
        "recordings.csv": [
            "recording,subject,codes,duration,dyad_id",
            "a,c1,a.csv,60,d1",
            "b,c2,b.csv,60,d1",
        ],
        "a.csv": table("look", [(1, 5)]),
        "b.csv": table("look", [(2, 8)]),
    }
    rows = printed_rows(cli("summary", write(tmp_path, files)).out)
    assert [(row["dyad_id"], row["total_s"]) for row in rows] == [("d1", "4.0"), ("d1", "6.0")]


def test_a_sheet_with_no_subject_says_so_in_words(cli, tmp_path):
    write(tmp_path, {"recordings.csv": ["recording,codes,duration", "a,a.csv,60"]})
    assert "has no column 'subject'." in cli("summary", tmp_path, status=2).err


def test_score_does_not_leave_out_a_recording_on_which_coders_disagree(cli, tmp_path):
    looks = [(start, start + 5) for start in range(5, 300, 15)]
    files = {f"{name}.csv": table("look", looks) for name in ("aA", "aB", "bA")}
    files["bB.csv"] = table("look", looks[:8] + looks[12:])

    def with_window(window):
        rows = [f"{name},{name},{name}{coder}.csv,{coder},300,{window}" for name in "ab" for coder in "AB"]
        header = "recording,subject,codes,coder,duration,coded_start,coded_end"
        return write(tmp_path, files | {"recordings.csv": [header, *rows]})

    told = cli("score", with_window(","), status=2).err
    assert "recording b," in told and "0 and 300 if all of it was" in told
    result = json.loads(cli("score", with_window("0,300"), "--json").out)
    assert (result["recordings"], result["kappa"]["look"]) == (2, pytest.approx(12 / 13))


@pytest.mark.parametrize(("watched", "cycle", "duration"), [(60, 300, 3600), (20, 60, 1200), (20, 40, 600)])
def test_time_sampled_coding_asks_for_its_windows(cli, tmp_path, watched, cycle, duration):
    starts = np.cumsum(np.random.default_rng(0).uniform(1.5, 8, duration)).round(2)
    starts = starts[(starts < duration) & (starts % cycle < watched - 1)]
    codes = table("look", [(start, start + 1) for start in starts])
    assert "`window` code" in cli("summary", study(tmp_path, codes, duration=duration), status=2).err
    codes += [f"watched,{start},{start + watched}" for start in range(0, duration, cycle)]
    study(tmp_path, codes, "window: watched", duration)
    assert totals(cli, tmp_path) == {
        ("p01", "look"): pytest.approx((duration * watched / cycle, len(starts)))
    }
