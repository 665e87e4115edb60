"""Ctrl-C at awkward moments, and processes whose launcher has gone."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")

PRESS = "signal.raise_signal(signal.SIGINT)"


def python(code, folder):
    start = "import os, signal, subprocess, sys, time\nfrom experiments.stopping import *\n"
    start += "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    command = [sys.executable, "-c", start + code]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize(
    "body",
    [
        PRESS,
        "import pressing",
        f"try: {PRESS}\n except KeyboardInterrupt: sys.exit(1)",  # as Lightning does
        f"try: {PRESS}\n except KeyboardInterrupt: raise ImportError",
        f"try: {PRESS}\n except KeyboardInterrupt: pass",
        f"try: {PRESS}\n except KeyboardInterrupt: time.sleep(999)",
    ],
)
def test_ctrl_c_gives_one_line_and_status_130(tmp_path, body):
    (tmp_path / "pressing.py").write_text(f"import signal\n{PRESS}")
    done = python(f"with ended_by_ctrl_c():\n {body}", tmp_path)
    assert (done.returncode, done.stderr.split()[:2]) == (130, ["dyadscope:", "interrupted."])
    assert done.stderr.strip().count("\n") == 0


def test_the_command_hears_ctrl_c_while_it_imports_torch(tmp_path):
    code = (
        f"sys.addaudithook(lambda event, args: event == 'import' and args[0] == 'torch' and {PRESS})\n"
        "from experiments.cli import main\nsys.argv = ['dyadscope', 'train-tal']\nsys.exit(main())"
    )
    done = python(code, tmp_path)
    assert done.returncode == 130 and "Traceback" not in done.stderr


def test_a_launched_process_ends_with_its_launcher(tmp_path):
    """The child holds the pipes open, so the call returns only once it has ended."""
    child = "from experiments.stopping import *; end_with_launcher(); time.sleep(280); print('alive')"
    done = python(f"with launching(): subprocess.Popen([sys.executable, '-c', {child!r}])", tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
