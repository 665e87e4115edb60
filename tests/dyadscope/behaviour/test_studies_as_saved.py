"""A study or a prediction as people save it gives the clean one's result, or a message with the cause."""

import json
import os
import random
import re
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from coding_files import write_both_studies, write_workbook

from experiments.cli import main

SHEET, CODES, MAP = "lab/recordings.csv", "lab/mes codés/all.csv", "lab/study.yaml"
TRUTH, SECOND = "annotated/annotations.json", "annotated/annotations_coder2.json"
RANKED, TABLE = "found.json", "found.csv"
FEATURES = "annotated/features/NA.npy"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(write_both_studies(tmp_path))


def commands(name):
    if name.startswith("lab"):
        return [["check", "lab"], ["summary", "lab"]]
    if name.startswith("annotated"):
        return [["check", "annotated"], ["summary", "annotated"]]
    return [["score", "annotated", name]]


def edited(change, encoding="utf-8"):
    def apply(path):
        before = path.read_bytes()
        path.write_bytes(change(before.decode()).encode(encoding))
        assert path.read_bytes() != before

    return apply


def swap(old, new, count=0):
    return edited(lambda text: re.sub(old, new, text, count=count))


def renamed(name):
    return lambda path: path.rename(path.with_name(name))


def beside(*names):
    return lambda path: [path.with_name(name).write_bytes(b"\0\5\26\7") for name in names]


def resaved(change):
    return lambda path: np.save(path, change(np.load(path)))


def decomposed(text):
    return unicodedata.normalize("NFD", text)


def as_workbook(path):
    write_workbook(path, Sheet1=[line.split(",") for line in path.read_text().splitlines()])


def with_long_ascii_start(path):
    header, *rows = path.read_text().splitlines()
    notes = [f"{row},{'x' * 60_000 * (number < 4)}{'y' * 9_000}" for number, row in enumerate(rows)]
    path.write_text("\n".join([f"{header},note", *notes]), "cp1252")


TEXTS = [SHEET, CODES, MAP, TRUTH, SECOND, RANKED, TABLE]
TABLES = [SHEET, CODES, TABLE]
SAME = {
    "byte-order mark": (TEXTS, edited(str, "utf-8-sig")),
    "utf-16": (TEXTS, edited(str, "utf-16")),
    "windows": (TEXTS, edited(lambda text: text.replace("\n", "\r\n"), "cp1252")),
    "accents of a mac": (TEXTS, edited(decomposed)),
    "decimal commas": (TABLES, edited(lambda text: re.sub(r"(\d)\.", r"\1,", text.replace(",", ";")))),
    "title and empty rows": (TABLES, edited(lambda text: "sep=,\nWave 2\n" + text.replace("\n", "\n,,\n"))),
    "spaces": (TABLES, swap(",", " , ")),
    "a workbook named .csv": (TABLES, as_workbook),
    "first accent far down": ([CODES], with_long_ascii_start),
    "no-break spaces": ([CODES, MAP], swap(" (?!b)", "\xa0")),
    "no-break space in a label": ([RANKED, TABLE, SECOND], swap("é a", "é\xa0a")),
    "backslashes": ([SHEET], swap("/", r"\\")),
    "path in other case": ([SHEET], swap("mes codés/all.csv", "Mes Codés/ALL.csv")),
    "sheet in capitals": ([SHEET], renamed("Recordings.CSV")),
    "codes in capitals": ([CODES], renamed("all.CSV")),
    "yml": ([MAP], renamed("study.yml")),
    "saved by notepad": ([MAP], renamed("Study.yaml.txt")),
    "json in capitals": ([TRUTH], renamed("Annotations.JSON")),
    "second coder in capitals": ([SECOND], renamed("Annotations_Coder2.json")),
    "npy in capitals": ([FEATURES, "lab/features/NA.npy"], renamed("NA.NPY")),
    "file name of a mac": (
        ["annotated/features/Zoé b.npy", "lab/features/Zoé b.npy", "lab/mes codés"],
        lambda path: path.rename(decomposed(str(path))),
    ),
    "twins and locks": ([FEATURES, SHEET], beside("._NA.npy", "~$recordings.csv", "._study.yaml")),
    "keys in capitals": ([MAP], swap("behaviours|actor|codes|point|fps", lambda key: key[0].title())),
    "american keys": ([MAP], edited(lambda text: text.replace("viour", "vior").replace("cant_", "can't "))),
    "decimal comma in yaml": ([MAP], swap(r"4\.0", "4,0")),
    "null": ([MAP], swap("unused", "window: null\nexclusive: ~\nunused")),
    "merged keys": ([MAP], swap("{actor: child,", "{<<: {actor: child},")),
    "json keys in capitals": ([TRUTH, RANKED], swap(r'"[a-z_]{3,}":', lambda key: key[0].title())),
    "only Score in capitals": ([RANKED], swap("score", "Score")),
    "spaces around a name": ([TRUTH, SECOND, RANKED], swap('"NA":', '" NA ":')),
    "numbers in quotes": (
        [TRUTH, RANKED],
        swap(r"\[1, 4(\.5)?\]", lambda span: f'["1", "4{span[1] or ""}"]'.replace(".", ",")),
    ),
    "no duration": ([TRUTH], swap('"duration": 60, ', "")),
    "pandas' empty family": ([TRUTH], swap(r'"f\d"', "NaN")),
    "child id": ([SHEET], swap("subject", "Child ID")),
    "family name": ([SHEET], swap("family", "Family name")),
    "offset in seconds": ([SHEET], swap("offset", "Offset (seconds)")),
    "confidence": ([TABLE], swap("score", "confidence")),
    "video_id": ([TABLE, CODES], swap("recording", "video_id")),
    "fortran order": ([FEATURES], resaved(np.asfortranarray)),
    "big-endian": ([FEATURES], resaved(lambda values: values.astype(">f2"))),
}
TOLD = {
    "zeros dropped": ([RANKED, TABLE, SECOND], swap("007", "7"), "Use one spelling"),
    "zeros dropped in one row": ([CODES], swap("007(?=,child,Face)", "7"), "spelt '007' and '7'"),
    "zeros dropped in the sheet": ([SHEET], swap("007", "7"), "no observations for '7'"),
    "a name made a number": ([SHEET], swap("1e3,1e3", "1.00E+03,1e3"), "no observations for '1.00E"),
    "a subject made a number": ([SHEET], swap(",NA,", ",1.23E+11,"), "spreadsheet has rounded"),
    "a subject with a point": ([SHEET], swap(",NA,", ",7.0,"), "a subject is spelt"),
    "an invisible character": ([SHEET], swap(",NA,", ",\u200b007,"), "a subject is spelt"),
    "a time made a date": ([CODES], swap(r"1\.5", "01-May"), "start_s is '01-May'"),
    "a name on the first row only": ([CODES], swap("007(?=,child,Face)", ""), "names no observation"),
    "a code in other case": ([CODES], swap("Face", "face", 1), "Did you mean 'Face'"),
    "can't tell in other case": ([CODES], swap("OffCamera", "offcamera", 1), "Did you mean 'OffCamera'"),
    "an actor in other case": ([CODES], swap("child", "Child", 1), "another actor"),
    "a label with a period": ([RANKED, TABLE], swap("look", "look.", 1), "a label is spelt"),
    "a label with an escape": ([RANKED, TRUTH], swap("look", r"\\u001b[2J", 1), "control character"),
    "a label without end": ([RANKED, TABLE], swap("look", "x" * 1001, 1), "over the limit of 1,000"),
    "R's empty family": ([SHEET], swap(r",f[01],", ",NA,"), "may stand for none"),
    "offset in frames": ([SHEET], swap("offset", "Offset (frames)"), "did you mean 'offset'"),
    "ignored": ([TRUTH], swap("ignore", "ignored"), 'no "ignore"'),
    "events": ([TRUTH], swap("annotations", "events", 1), 'no "annotations"'),
    "confidence in json": ([RANKED], swap("score", "confidence"), 'no "score"'),
    "milliseconds": ([RANKED], swap(r"\[(\d+), ([\d.]+)\]", r"[\1e3, \2e3]"), "Give times in seconds"),
    "a key twice": ([TRUTH], swap('"NA":', '"007":'), "given twice"),
    "a key twice but for a space": ([TRUTH], swap('"NA":', '"007 ":'), "given twice"),
    "a setting twice": ([MAP], swap("unused", "fps: 5\nunused"), "given twice"),
    "two settings files": ([MAP], lambda path: shutil.copy(path, "lab/study.yml"), "Keep one"),
    "a copy across the split": (
        [FEATURES, "lab/features/NA.npy"],
        lambda path: shutil.copy(path, path.with_name("1e3.npy")),
        "have the same features, on both sides",
    ),
    "a duration without end": ([TRUTH], swap('n": 60', 'n": 1e12', 1), "over the limit"),
    "a vanishing stride": ([TRUTH], swap('stride": 1', 'stride": 1e-320'), "out of range"),
    "an offset without end": ([SHEET], swap(r"0\.5", "1e200", 1), "its offset is"),
    "a name that climbs": ([TRUTH, SHEET], swap("NA", "../NA", 1), "../NA"),
    "a name from the root": ([TRUTH], swap('"NA":', '"/tmp/NA":'), "cannot hold a path"),
    "a name too long for a file": ([TRUTH], swap('"NA":', f'"{"n" * 300}":'), "is missing"),
    "a path too long for a file": ([SHEET], swap("all", "n" * 300), "is missing"),
    "a pipe": (
        [FEATURES, MAP, SHEET, TRUTH, RANKED],
        lambda path: (path.unlink(), os.mkfifo(path)),
        "not a file",
    ),
    "a link to itself": (
        [FEATURES, MAP, CODES],
        lambda path: (path.unlink(), path.symlink_to(path.name)),
        "",
    ),
    "an archive of arrays": (
        [FEATURES],
        lambda path: (np.savez(path.with_suffix(""), a=[1]), path.with_suffix(".npz").rename(path)),
        "not a .npy array",
    ),
    "too many channels": ([FEATURES], resaved(lambda _: np.zeros((1, 70_000), np.int8)), "over the limit"),
}


def cases(table):
    return [
        pytest.param(name, *rest, id=f"{title}: {name}")
        for title, (names, *rest) in table.items()
        for name in names
    ]


@pytest.mark.parametrize(("name", "change"), cases(SAME))
def test_it_gives_the_clean_result(cli, name, change):
    clean = [cli(*command).out for command in commands(name)]
    change(Path(name))
    assert [cli(*command).out for command in commands(name)] == clean


@pytest.mark.parametrize(("name", "change", "words"), cases(TOLD))
def test_it_is_refused_with_its_cause(cli, name, change, words):
    change(Path(name))
    assert (words or Path(name).name) in cli(*commands(name)[0], status=2).err


def test_ranked_detections_score_the_same_from_a_table(cli):
    scores = [json.loads(cli("score", "annotated", name, "--json").out) for name in (RANKED, TABLE)]
    assert scores[0] == scores[1] and scores[0]["AP"]["look"]["0.5"] == pytest.approx(1 / 3)
    assert "ranked detections" in cli("summary", TABLE, "--window", 0, 60, status=2).err


def test_a_misspelt_key_in_a_loose_code_map_is_refused(cli):
    Path("map.yaml").write_text("behavours: {look: Toy}")
    assert "Did you mean 'behaviours'" in cli("score", CODES, CODES, "--map", "map.yaml", status=2).err


def test_a_pickle_in_a_feature_file_is_not_run(cli):
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("made",)

    np.save(FEATURES, np.array([[Trap()]]), allow_pickle=True)
    assert "not a .npy array" in cli("check", "annotated", status=2).err
    assert not Path("made").exists()


SCRAPS = [
    "",
    "-",
    "0",
    "1e308",
    "9" * 400,
    "[]",
    "{}",
    "null",
    "true",
    "NaN",
    '"',
    "\\",
    "*",
    "..",
    "\n",
    ": ",
    ",",
]


def scrambled(content, rng):
    """With a word or a value replaced, which gets further than a broken byte does."""
    word = rng.choice(
        list(
            re.finditer(
                rb'"[^"]*"|\[[^][]*\]|[\w.]+|.', content[:2000] if b"NUMPY" not in content else content[:70]
            )
        )
    )
    scrap = rng.choice(SCRAPS).encode()
    scrap = rng.choice([scrap, scrap, b'"%s"' % scrap, b"[%s]" % scrap, b"-" + word[0]])
    return content[: word.start()] + scrap + content[word.end() :]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", [*TEXTS, FEATURES])
def test_a_scrambled_file_gives_a_result_or_a_message(capsys, name):
    whole, rng, statuses = Path(name).read_bytes(), random.Random(0), set()
    for trial in range(40):
        Path(name).write_bytes(scrambled(whole, rng))
        statuses.add(main(commands(name)[-(trial % 2)]))
    assert 2 in statuses and statuses <= {0, 2}
