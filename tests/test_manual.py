"""The manual's examples run as they are written, on tiny files and with a few steps of training."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import behaviour_studies
import gaze_faces
import gaze_studies
import numpy as np
import pytest
from coding_files import write_boris
from matplotlib.cbook import get_sample_data
from matplotlib.image import imread

from experiments.cli import COMMANDS, main
from experiments.config import Config

PROJECT = Path(__file__).parents[1]
PAGES = {
    path.name: path.read_text(encoding="utf-8")
    for path in (PROJECT / "README.md", *PROJECT.glob("docs/*.md"))
}
ONE_PROCESS = ["--trainer.accelerator=cpu", "--trainer.devices=1", "--trainer.num_nodes=1"]
QUICK = {
    "tal": ONE_PROCESS,
    "fxs": [*gaze_studies.QUICK, *ONE_PROCESS, "--evaluation.splits=2", "--jobs=1"],
}
ONE_SHORT_TRIAL = ["--count=1", "--trainer.max_epochs=1", "--data.epoch_batches=2", *ONE_PROCESS]


def blocks(page, language):
    return re.findall(rf"(?sm)^```{language}\n(.*?)^```", PAGES[page])


def commands(page):
    """The arguments of each dyadscope command, whatever starts it. Make is asked what it would run."""
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        line = re.sub(r"\$SLURM_ARRAY_TASK_ID/\d+", "0/1", line).replace("/shared/", "")
        if re.match(r"make (train|sweep|tables)-", line) and "WANDB" not in line:
            make = ["make", "-sf", PROJECT / "Makefile", "-o", "install", "BIN=@printf '%s\\n' "]
            words = subprocess.check_output([*make, *shlex.split(line, comments=True)[1:]], text=True)
            yield from (command.splitlines() for command in words.split("/dyadscope\n")[1:])
        elif found := re.search(r"(?:^|[ /'])dyadscope ([a-z][^>']*)", line):
            yield shlex.split(found[1], comments=True)


def write_loose_files():
    events = [("child", "look", 1, 2.5), ("child", "smile", 2, 3)]
    write_boris(Path("session.boris"), {"p01": events}, ["look", "smile"])
    Path("segments.csv").write_text("segment_onset,segment_offset,speaker_type\n100,900,CHI\n")
    Path("elan-export.txt").write_text("child\t\t100\t900\t800\tlook\n")
    gaze_faces.write_studio3(Path("export.tsv"), "p01", [(0.5, 0.5)] * 5, (0, 0, 640, 480))
    header = "timestamp [ns],gaze x [px],gaze y [px],blink id"
    gaze_studies.write_rows(Path("gaze.csv"), header, [(n * 5_000_000, n, n, "") for n in range(9)])


def with_features():
    study = behaviour_studies.write_study(Path("my-study"))
    shutil.copy(study / "annotations.json", study / "annotations_coder2.json")
    shutil.copy(study / "features/r0.npy", "new.npy")
    gaze = gaze_studies.write_study(Path("gaze-study"), gaze_studies.two_groups())
    shutil.copy(gaze / "gaze/td0.csv", "p71.csv")


def with_a_run():
    with_features()
    run = behaviour_studies.train("my-study", "my-run")
    for source, out in ("my-study", "pre.boris"), ("new.npy", "anna.eaf"), ("new.npy", "ben.eaf"):
        assert main(["predict", run, source, "--out", out]) == 0
    Path("study.yaml").write_text("behaviours: {look: [look], smile: [smile]}\n")


def with_own_classes():
    with_features()
    behaviour_studies.rename_people(behaviour_studies.write_study(Path("next-study"), points=True), "n")
    Path("my_nets.py").write_text(blocks("own-models.md", "python")[0])


def with_two_studies():
    with_features()
    behaviour_studies.rename_people(behaviour_studies.write_study(Path("other-study")), "other-")


def with_uncoded_recordings():
    with_features()
    behaviour_studies.train("my-study", "my-run")
    shutil.copy("my-study/annotations.json", "second-coder.json")
    Path("my-study/annotations_coder2.json").unlink()
    behaviour_studies.edit(Path("my-study"), lambda database: database["r7"].pop("annotations"))


def with_videos():
    videos = pytest.importorskip("videos")
    study = behaviour_studies.write_study(Path("my-study"), [("train", 3), ("test", 1)])
    shutil.rmtree(study / "features")
    (study / "videos").mkdir()
    coded = {"duration": 1.28, "fps": 25, "annotations": [{"label": "look", "segment": [0.3, 0.9]}]}
    behaviour_studies.edit(study, lambda database: [entry.update(coded) for entry in database.values()])
    names = [*(study / f"videos/r{number}.mp4" for number in range(4)), "new.mp4", "a.mp4", "b.mov"]
    for number, name in enumerate(names):
        frames = [videos.numbered(number + frame) for frame in range(32)]
        videos.write_video(name, frames, sound=videos.click(0.5, 1.28))
    Path("study").symlink_to(study)


def with_interviews():
    videos, people, study = pytest.importorskip("videos"), gaze_studies.two_groups(), Path("my-study")
    gaze_studies.write_rows(study / "participants.csv", "participant,group", people)
    (study / "study.yaml").write_text("control: TD\nvideo_size: [640, 480]\nvideo_fps: 25\n")
    rng = np.random.default_rng(0)
    for name, _ in people:
        gaze_faces.write_interview(study, name, rng.choice(list(gaze_faces.TARGETS), 60).tolist())
    frame = np.zeros((480, 640, 3), np.uint8)
    frame[:, :512] = imread(get_sample_data("grace_hopper.jpg"))[:480]
    videos.write_video("p71.mp4", [frame] * 60, fps=5)
    gaze_faces.write_studio3(Path("p71.tsv"), "p71", list(rng.uniform(0.3, 0.55, (60, 2))), (0, 0, 640, 480))


def with_sweeps():
    with_features()
    Path("experiments").symlink_to(PROJECT / "experiments")
    Path("my-sweep.yaml").write_text(blocks("sweeps.md", "yaml")[0])
    assert main(["train-fxs", "--data.study=gaze-study", "--run_dir=runs/sweep-ID/trial"]) == 0


SETUPS = {"agreement.md": with_a_run, "coding-files.md": with_a_run, "gaze.md": with_interviews}
SETUPS |= dict.fromkeys(["README.md", "clusters.md", "extraction.md"], with_videos) | {
    "review.md": with_uncoded_recordings,
    "sweeps.md": with_sweeps,
    "own-models.md": with_own_classes,
    "using-runs.md": with_two_studies,
}


@pytest.fixture
def lab(page, tmp_path, monkeypatch, request):
    """A folder with the files that the page names."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.syspath_prepend(tmp_path)
    start = Config.__init__

    def quickly(self, task, args=(), values=None):
        typed = [*args, *map(str, (values or {}).items())]
        own = behaviour_studies.quick_for(typed) if task.name == "tal" else []
        start(self, task, [*args, *own, *QUICK[task.name]], values)

    monkeypatch.setattr(Config, "__init__", quickly)
    if SETUPS.get(page) in (with_videos, with_interviews):
        request.getfixturevalue("models")
    write_loose_files()
    SETUPS.get(page, with_features)()


# The tutorial has a test of its own, which also edits the files as it says.
@pytest.mark.parametrize("page", [page for page in PAGES if any(commands(page)) and page != "tutorial.md"])
def test_commands(page, lab, cli, monkeypatch):
    for name, *options in commands(page):
        if name == "tables":  # only started here: the tests of sweeps run the short tables to their end
            monkeypatch.setattr("experiments.sweeps.running.Runner.run", lambda *_: sys.exit(0))
        cli(name, *options, *(ONE_SHORT_TRIAL if name == "sweep" else []))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_python(page, lab):
    exec("\n".join(blocks(page, "python")), {})


def test_every_command_and_page_is_in_the_manual():
    shown = {name for page in PAGES for name, *_ in commands(page)}
    assert shown == set(COMMANDS)
    assert [page for page in PAGES if f"(docs/{page})" not in PAGES["README.md"]] == ["README.md"]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    folder = PROJECT if page == "README.md" else PROJECT / "docs"
    for target, section in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        assert (folder / target).exists(), target
        headings = re.findall(r"(?m)^#+ (.*)", PAGES.get(Path(target).name or page, ""))
        anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        assert not section or section in anchors, f"{target}#{section}"
