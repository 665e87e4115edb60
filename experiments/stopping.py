"""Ctrl-C, and the end of child processes. Every file is written atomically, so any moment is safe."""

import os
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

INTERRUPTED = 130
_GRACE_S = 3  # to tidy up after Ctrl-C
_LAUNCHER = "DYADSCOPE_LAUNCHER"


@contextmanager
def ended_by_ctrl_c() -> Iterator[None]:
    """Make Ctrl-C end the whole process with one line and status 130, even if a library catches it."""
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:  # as under nohup
        yield
        return
    ours, pressed = os.getpid(), threading.Event()

    def announce() -> None:
        pressed.set()
        with suppress(OSError):
            os.write(2, b"\ndyadscope: interrupted. Repeat the command to go on.\n")
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)

    def interrupt(number: int, frame: FrameType | None) -> None:
        if os.getpid() != ours:  # a forked worker, which its parent ends
            return
        again = pressed.is_set()
        announce()
        # An exception in the middle of an import can abort the process.
        if again or any(
            "importlib._bootstrap" in one.f_code.co_filename for one, _ in traceback.walk_stack(frame)
        ):
            os._exit(INTERRUPTED)
        raise KeyboardInterrupt

    def watch() -> None:
        """The main thread may be held in C code, or a library may swallow the exception."""
        with reader, writer:
            while signal.SIGINT not in reader.recv(64):
                pass
            time.sleep(_GRACE_S)
            announce()
            os._exit(INTERRUPTED)

    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
    threading.Thread(target=watch, daemon=True).start()
    try:
        signal.signal(signal.SIGINT, interrupt)
        yield
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        if pressed.is_set():
            raise SystemExit(INTERRUPTED)


@contextmanager
def callers_signals() -> Iterator[None]:
    """Restore the caller's signal handlers. Lightning turns Ctrl-C into an exit, and then ignores it."""
    numbers = [one for one in signal.Signals if one.name in ("SIGINT", "SIGTERM", "SIGUSR1")]
    handlers = {number: signal.getsignal(number) for number in numbers}
    try:
        yield
    except SystemExit as stop:
        if isinstance(stop.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise
    finally:
        for number, handler in handlers.items():
            if handler is not None and signal.getsignal(number) != handler:
                signal.signal(number, handler)


@contextmanager
def sigint_blocked() -> Iterator[None]:
    """Block Ctrl-C for the processes started in the block, even while they import. End them yourself."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def launching() -> Iterator[None]:
    """Mark the commands started in the block, so that `end_with_launcher` ties them to this process."""
    os.environ[_LAUNCHER] = str(os.getpid())
    try:
        yield
    finally:
        del os.environ[_LAUNCHER]


def end_with_launcher() -> None:
    """Exit when the launching process does. Otherwise this one would wait half an hour for it."""

    def watch(launcher: str) -> None:
        while str(os.getppid()) == launcher:
            time.sleep(0.1)
        os._exit(1)

    def report_late(*error: Any) -> None:
        """An error that only follows from the launcher's own end is not worth reporting."""
        time.sleep(_GRACE_S + 1)
        sys.__excepthook__(*error)

    if (launcher := os.environ.pop(_LAUNCHER, None)) and sys.platform != "win32":
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        sys.excepthook = report_late
        threading.Thread(target=watch, args=[launcher], daemon=True).start()
