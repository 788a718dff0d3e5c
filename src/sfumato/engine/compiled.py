"""How kernels are compiled, cached and spread over threads.

Kernels are serial and release the GIL; `in_threads` gives each thread a range of the work. That
compiles several times faster than Numba's own parallel loops, and is safe to call from several
threads and after a fork.
"""

import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numba
import numpy as np

_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)
_IN_ORDER, _REGROUPED = {"contract"}, {"contract", "reassoc", "nsz"}
_CACHE_LINE = 64


def _compile(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    jit = partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    try:
        return jit(cache=True)(function)
    except RuntimeError:  # Numba found no folder that it can write its cache to.
        return jit(cache=False)(function)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first call, keeping the order of arithmetic and the meaning of NaN."""
    return _compile(function, fastmath=_IN_ORDER, _nrt=True)


def summing_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `kernel`, but sums may be regrouped, which lets reductions vectorise."""
    return _compile(function, fastmath=_REGROUPED, _nrt=True)


def lean_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `kernel` that allocates nothing, and so need not count references to each slice."""
    return _compile(function, fastmath=_IN_ORDER, _nrt=False)


def _helper(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    bare: Any = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(error_model="numpy", **bare, **options)(function)


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Part of a kernel: it allocates nothing and must never be called from Python."""
    return _helper(function, fastmath=_IN_ORDER)


def summing_helper(function: Callable[..., Any]) -> Callable[..., Any]:
    return _helper(function, fastmath=_REGROUPED)


def aligned_empty(*shape: int) -> np.ndarray:
    """float64 that starts on a cache line; vector loads that straddle two cost twice as much."""
    size = math.prod(shape)
    raw = np.empty(size + _CACHE_LINE // 8)
    first = -raw.__array_interface__["data"][0] % _CACHE_LINE // 8
    return raw[first : first + size].reshape(shape)


def thread_count() -> int:
    """The innermost `thread_limit`, else NUMBA_NUM_THREADS, else the cores we may use."""
    return _thread_limit.get() or vars(numba.config)["NUMBA_NUM_THREADS"]


@contextmanager
def thread_limit(count: int) -> Iterator[None]:
    """Run kernels on `count` threads inside the block. Results do not depend on it."""
    token = _thread_limit.set(count)
    try:
        yield
    finally:
        _thread_limit.reset(token)


@cache
def _pool(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, "sfumato", initializer=_thread_limit.set, initargs=(1,))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def in_threads(work: Callable[..., Any], count: int, *args: Any, grain: int = 1) -> None:
    """Call ``work(start, stop, *args)`` on ranges that together cover ``range(count)``.

    Each item must write only its own output, sums included, so that results do not depend on
    how the range was cut. A thread is given at least `grain` items.
    """
    threads = min(thread_count(), count // grain)
    if threads <= 1:
        work(0, count, *args)
        return
    first, *others = pairwise(count * part // threads for part in range(threads + 1))
    futures = [_pool(thread_count() - 1).submit(work, *span, *args) for span in others]
    try:
        work(*first, *args)
    finally:
        wait(futures)
    for future in futures:
        future.result()


def together(*tasks: Callable[[], Any]) -> list[Any]:
    """Run independent tasks on the threads there are, and return their results in order."""
    results: list[Any] = [None] * len(tasks)

    def run(start: int, stop: int) -> None:
        with thread_limit(1):  # the other threads are taken
            results[start:stop] = [task() for task in tasks[start:stop]]

    in_threads(run, len(tasks))
    return results
