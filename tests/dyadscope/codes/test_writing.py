import json
import re
import zipfile

import numpy as np
import pympi
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from dyadscope.codes.precodes import CodingScheme, PreCodes
from dyadscope.codes.reading import read_codes
from dyadscope.codes.writing import RENDERERS, render_precodes
from dyadscope.errors import InputError
from dyadscope.events import Events
from dyadscope.io.spelling import tidy

ODD = "=look <é>, (a|b)\\"
SCHEME = CodingScheme([ODD, "babble", "smile"], frozenset(["babble"]), {ODD: ["smile"], "smile": [ODD]})
BOUTS = Events.of(
    [ODD, "babble", "smile", ODD], [[0, 1.2344], [0.5, 0.5], [2, 3], [3700.0006, 3701]], [0.9, 0.8, 0.7, 0.6]
)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    videos = pytest.importorskip("videos")
    return videos.write_video(tmp_path_factory.mktemp("videos") / "é 1.mp4", [videos.numbered(0)] * 5)


def write(path, *recordings):
    files = render_precodes(path, recordings, SCHEME)
    for name, content in files.items():
        name.write_bytes(content)
    return list(files)


@pytest.mark.parametrize("suffix", RENDERERS)
def test_pre_codes_read_back_on_the_coders_clock(tmp_path, video, suffix):
    (path,) = write(tmp_path / f"pre{suffix}", PreCodes("007", BOUTS, video, offset=10.25))
    (observation,) = read_codes(path)
    assert observation.by_model and not observation.faults
    assert [(code.label, code.score) for code in observation.codes] == list(
        zip(BOUTS.labels, BOUTS.scores, strict=True)
    )
    np.testing.assert_allclose(
        [code[2:4] for code in observation.codes], BOUTS.spans + 10.25, rtol=0, atol=0.0005
    )
    if suffix != ".csv":
        assert [(media.path, media.offset) for media in observation.media] == [(str(video), 10.25)]


@settings(max_examples=25)
@given(st.lists(st.integers(0, 10**6), unique=True, max_size=8), st.sampled_from(sorted(RENDERERS)))
def test_bouts_that_touch_stay_apart_within_a_millisecond(tmp_path_factory, ticks, suffix):
    edges = np.sort(ticks) / 300
    bouts = Events.of("smile", np.column_stack([edges[:-1], edges[1:]]))
    (path,) = write(tmp_path_factory.getbasetemp() / f"touching{suffix}", PreCodes("r", bouts))
    spans = np.reshape([code[2:4] for one in read_codes(path) for code in one.codes], (-1, 2))
    np.testing.assert_allclose(spans, bouts.spans, rtol=0, atol=0.001 + 1e-9)


SCRAPS = [*"=+-@'\"\\,;|()<>&#*:.{}$ _é\u200c😀", "]]>", "007", "NA", "null", "no", "1e3", "None", "a", "A"]
NAMES = (
    st.lists(st.sampled_from(SCRAPS), min_size=1, max_size=3)
    .map(lambda parts: tidy("".join(parts)))
    .filter(bool)
)


@settings(max_examples=200)
@given(st.lists(NAMES, min_size=1, max_size=3, unique=True), NAMES, st.sampled_from(sorted(RENDERERS)))
def test_any_label_and_name_come_back_unchanged(tmp_path_factory, labels, name, suffix):
    path = tmp_path_factory.getbasetemp() / f"names{suffix}"
    bouts = Events.of(labels, [[start, start + 0.5] for start in range(len(labels))], 0.5)
    path.write_bytes(render_precodes(path, [PreCodes(name, bouts)], CodingScheme(labels))[path])
    (observation,) = read_codes(path)
    assert (observation.name or observation.title) == name and not observation.faults
    assert [(code.label, *code[2:4], code.score) for code in observation.codes] == list(bouts.rows())
    if suffix in (".eaf", ".opf"):
        assert len({code.track for code in observation.codes}) == len(labels)


@pytest.mark.parametrize("name", ["a\x1b[2J", "a\udce9", "n" * 300], ids=["escape", "stray byte", "long"])
def test_a_name_that_a_file_cannot_hold_is_refused(tmp_path, name):
    with pytest.raises(InputError, match=r"Rename it|Shorten it"):
        write(tmp_path / "pre.eaf", PreCodes(name, BOUTS), PreCodes("other", BOUTS))


def test_a_second_reader_agrees_on_the_eaf(tmp_path, video):
    (path,) = write(tmp_path / "pre.eaf", PreCodes("r", BOUTS, video, offset=-0.5))
    document = pympi.Elan.Eaf(str(path), suppress_version_warning=True)
    assert document.get_annotation_data_for_tier(ODD) == [(0, 734, ODD), (3699501, 3700500, ODD)]
    assert document.get_annotation_data_for_tier("babble") == [(0, 1, "babble")]
    assert document.get_annotation_data_for_tier("confidence@smile") == [(1500, 2500, "0.700", "smile")]
    (link,) = document.get_linked_files()
    assert link["TIME_ORIGIN"] == "500" and (tmp_path / link["RELATIVE_MEDIA_URL"]).samefile(video)
    assert int(dict(document.properties)["lastUsedAnnotationId"]) == len(document.annotations)


def test_formats_of_one_video_get_a_file_for_each_recording(tmp_path):
    recordings = [PreCodes("a", BOUTS), PreCodes("../b", Events.of())]
    assert write(tmp_path / "pre.opf", *recordings) == [tmp_path / "pre-a.opf", tmp_path / "pre-.._b.opf"]
    assert [one.name for one in read_codes(*write(tmp_path / "pre.boris", *recordings))] == ["a", "../b"]


def test_the_boris_project_has_the_structure_of_a_real_one(tmp_path, video, reference):
    def shape(mapping):
        return {(key, type(value)) for key, value in mapping.items()}

    real = json.loads((reference / "files/codes/boris/project_v7.boris").read_text())
    ours = json.loads(write(tmp_path / "pre.boris", PreCodes("r", BOUTS, video))[0].read_text())
    assert shape(ours) == shape(real)
    for part in ("behaviors_conf", "independent_variables"):
        assert shape(ours[part]["0"]) == shape(real[part]["0"])
    one, other = ours["observations"]["r"], real["observations"]["observation #1"]
    assert shape(other) <= shape(one) <= set().union(*map(shape, real["observations"].values()))
    assert shape(one["media_info"]) == shape(other["media_info"])
    assert {tuple(map(type, event)) for event in one["events"]} == {tuple(map(type, other["events"][0]))}


def test_the_datavyu_file_has_the_structure_of_a_real_one(tmp_path, video, reference):
    def structure(path):
        with zipfile.ZipFile(path) as archive:
            project, lines = archive.read("project").decode(), archive.read("db").decode().splitlines()
            names = archive.namelist()
        values = yaml.load(project, yaml.BaseLoader)
        (viewer,) = values["viewerSettings"]
        cell, column = (
            r"(\d\d:\d\d:\d\d:\d{3},){2}\(.*\)",
            r"\w+ \(MATRIX,(true|false),[\w ]*\)-(\w+\|NOMINAL,?)+",
        )
        assert all(re.fullmatch(f"{cell}|{column}", line) for line in lines[1:])
        return (
            names,
            lines[0],
            re.findall(r"!\w+", project),
            values.keys(),
            values["version"],
            viewer | {"feed": "", "plugin": ""},
        )

    (path,) = write(tmp_path / "pre.opf", PreCodes("r", BOUTS, video))
    assert structure(path) == structure(reference / "files/codes/datavyu/sample_spreadsheet.opf")
