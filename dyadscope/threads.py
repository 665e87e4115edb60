"""Working on several videos at once, in threads that stop promptly on Ctrl-C or an error."""

from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, as_completed, wait
from contextlib import AbstractContextManager
from functools import cache
from threading import Event
from typing import Any, TypeVar

from dyadscope.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

StopCheck = Callable[[], None]  # slow work calls it often, and it raises if the work is to stop


def map_in_threads(
    work: Callable[[Item, StopCheck], Result], items: Iterable[Item], workers: int
) -> list[Result | InputError]:
    """Each item's result, or its InputError, in order. Any other error stops all the work.

    Items are taken only as workers come free, so a generator of large ones needs little memory.
    """
    stop = Event()
    futures: list[Future[Result | InputError]] = []
    running: set[Future[Result | InputError]] = set()

    def check_stop() -> None:
        if stop.is_set():
            raise CancelledError

    def run(item: Item) -> Result | InputError:
        try:
            return work(item, check_stop)
        except InputError as error:
            return InputError(str(error))  # without the traceback, which would keep the item in memory

    with ThreadPoolExecutor(workers) as pool:
        try:
            for item in items:
                if len(running) == workers:
                    done, running = wait(running, return_when=FIRST_COMPLETED)
                    for future in done:
                        future.result()
                futures.append(pool.submit(run, item))
                running.add(futures[-1])
            for future in as_completed(running):
                future.result()
        finally:
            stop.set()
    return [future.result() for future in futures]


def one_blas_thread() -> AbstractContextManager[object]:
    """For small products between a network's calls. NumPy's idle threads would spin, and stall torch's."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
