import logging
import os
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from experiments.cli import main

os.environ.setdefault("OMP_NUM_THREADS", "1")  # tests run side by side
# So that nothing is downloaded.
os.environ.setdefault("DYADSCOPE_MODELS", str(Path(__file__).parents[1] / ".models"))
os.environ["WANDB_ERROR_REPORTING"] = "false"
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job's children would ignore Ctrl-C
logging.raiseExceptions = False  # Lightning's handler keeps the closed stderr of the test that imported it
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The folder of real data and real files."""
    if not os.environ.get("DYADSCOPE_REFERENCE"):
        pytest.skip("DYADSCOPE_REFERENCE does not name the folder of real data")
    return Path(os.environ["DYADSCOPE_REFERENCE"]).resolve()


@pytest.fixture(scope="session")
def models():
    """The folder of pretrained weights."""
    folder = Path(os.environ["DYADSCOPE_MODELS"])
    if not (folder / "rgb_imagenet.pt").exists():
        pytest.skip("run `make test-models` for the pretrained weights")
    return folder


@pytest.fixture
def cli(capsys):
    """Run a dyadscope command in this process, check its exit status, and return what it printed."""

    def run(*args, status=0):
        capsys.readouterr()
        try:
            code = main([str(arg) for arg in args])
        except SystemExit as stop:
            code = stop.code or 0
        out, err = capsys.readouterr()
        assert code == status, err
        return SimpleNamespace(out=out, err=err)

    return run
