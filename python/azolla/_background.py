"""The threads on which `InferenceSession.run_async` runs."""

import functools
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from concurrent.futures import Executor


@functools.cache
def _pool(process: int) -> "Executor":
    """A forked child has none of its parent's threads, so each process has its own."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(thread_name_prefix="azolla")


def start(work: Callable[[], object]) -> None:
    """What `work` raises is reported as an uncaught exception is."""

    def reporting() -> None:
        try:
            work()
        except Exception as error:
            sys.excepthook(type(error), error, error.__traceback__)

    _pool(os.getpid()).submit(reporting)
