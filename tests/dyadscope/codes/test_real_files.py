"""Real exports, against answers that other parsers computed."""

import json
from collections import defaultdict

import pytest
from coding_files import printed_rows

OPTIONS = {
    "observer/ccber_99999LE.xlsx": [],
    "observer/ecber_converted_from_boris.xlsx": [],
    "boris/project_v7.boris": [],
    "boris/tabular_v7.csv": [],
    "boris/ecber_aggregated_v7.csv": [],
    "boris/generated_tabular_v10.tsv": [],
    "elan/chattr_interaction.eaf": [],
    "elan/chattr_CT_sample1.txt": ["--columns", "track=1,start=3,end=4,label=6", "--unit", "ms"],
    "datavyu/sample_spreadsheet.opf": [],
    "datavyu/legacy_v2.opf": [],
    "datavyu/export_script_long.csv": [],
    "csv/infant_affect_3367.csv": ["--columns", "start=1,end=2,label=3", "--unit", "s"],
    "csv/childproject_segments.csv": [
        "--columns=start=segment_onset,end=segment_offset,label=speaker_type",
        "--unit=ms",
    ],
}


@pytest.mark.parametrize("name", OPTIONS)
def test_each_file_gives_its_expected_answer(cli, reference, name):
    folder = reference / "files/codes"
    expected = json.loads((folder / "expected.json").read_text())[name]
    printed = cli("events", folder / name, *OPTIONS[name])

    found = defaultdict(list)
    for row in printed_rows(printed.out):
        found[row["observation"], row["track"], row["label"]].append(
            (float(row["start_s"]), float(row["end_s"]))
        )
    answers = {
        (observation, track, label): figures
        for observation, tracks in expected["observations"].items()
        for track, entry in tracks.items()
        for label, figures in entry["labels"].items()
    }
    assert found.keys() == answers.keys()
    for key, spans in found.items():
        figures = {
            "intervals": sum(end > start for start, end in spans),
            "points": sum(end == start for start, end in spans),
            "total_s": sum(end - start for start, end in spans),
            "first_s": min(start for start, _ in spans),
            "last_s": max(end for _, end in spans),
        }
        assert figures == pytest.approx({figure: answers[key][figure] for figure in figures}, abs=0.001), key
    assert len(printed.err.splitlines()) == len(expected["problems"])


@pytest.mark.parametrize("name", [name for name, options in OPTIONS.items() if options])
def test_a_file_with_no_header_or_unit_is_not_guessed(cli, reference, name):
    assert "unit" in cli("events", reference / "files/codes" / name, status=2).err
