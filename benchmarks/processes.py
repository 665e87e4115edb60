"""What a command costs, with every process that it starts."""

import contextlib
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

DYADSCOPE = Path(sys.executable).with_name("dyadscope")
_SAMPLE_S = 0.5


class Failed(SystemExit):
    """Holds the last of the command's messages."""


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.wall_s:.1f} / {self.cpu_s:.1f} / {self.peak_mb:,.0f}"


def measure(command: Sequence[object], out: Path | None = None) -> Usage:
    """Run a command, which must succeed. What it prints goes to `out`, or nowhere.

    The kernel counts the caller's own peak memory as the least of a child's, so keep the caller small.
    """
    with Path(out or os.devnull).open("wb") as printed, tempfile.TemporaryFile() as messages:
        started = time.perf_counter()
        process = psutil.Popen(
            list(map(str, command)), stdin=subprocess.DEVNULL, stdout=printed, stderr=messages
        )
        tree = _Tree(process)
        tree.start()
        _, status, own = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        tree.ended.set()
        tree.join()
        if status:
            messages.seek(0)
            raise Failed(f"{messages.read().decode()[-3000:]}\nFailed: {' '.join(map(str, command))}")
    largest = own.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Usage(
        wall, max(own.ru_utime + own.ru_stime, sum(tree.cpu.values())), max(largest, tree.peak) / 1e6
    )


class _Tree(threading.Thread):
    """Samples what `wait4` misses: processes' memory together, and the time of those never waited for."""

    def __init__(self, root: psutil.Process) -> None:
        super().__init__(daemon=True)
        self.root, self.ended = root, threading.Event()
        self.cpu: dict[int, float] = {}
        self.peak = 0

    def run(self) -> None:
        while not self.ended.wait(_SAMPLE_S):
            with contextlib.suppress(psutil.Error):  # a process may end at any moment
                if children := self.root.children(recursive=True):
                    self.peak = max(self.peak, sum(map(self._sample, [self.root, *children])))

    def _sample(self, process: psutil.Process) -> int:
        """Its memory, with a page that processes share counted once among them where the system tells."""
        with contextlib.suppress(psutil.Error):
            self.cpu[process.pid] = sum(process.cpu_times()[:2])
            memory = process.memory_full_info()
            return getattr(memory, "pss", memory.rss)
        return 0
