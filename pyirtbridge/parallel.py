"""Work in blocks, on threads or on the user's executor, with results that do not depend on either."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import nullcontext
from numbers import Real
from operator import length_hint
from secrets import randbits
from typing import TypeVar

import numpy as np

from pyirtbridge.arrays import whole
from pyirtbridge.errors import InputError

Given = TypeVar("Given")
Task = TypeVar("Task")
Outcome = TypeVar("Outcome")
Seed = int | np.random.Generator | np.random.SeedSequence | None

_AHEAD_ON_EXECUTOR = 256


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def blocks(total: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `total` rows."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def generator(rng: Seed) -> np.random.Generator:
    return np.random.default_rng(whole("rng", rng, least=0) if isinstance(rng, Real) else rng)


def seeded(rng: Given | None) -> Given | int:
    """The seed or, if there is none, a new one with which the run can be repeated."""
    return randbits(32) if rng is None else rng


def recorded(rng: Seed) -> tuple[Seed, dict[str, int | str]]:
    """`seeded`, with its entry for a result's settings."""
    rng = seeded(rng)
    return rng, {"seed": int(rng) if isinstance(rng, int | np.integer) else "a generator"}


def seeds(rng: Seed, count: int) -> list[np.random.SeedSequence]:
    """An independent seed for each block, so that it does not matter who runs the block or when."""
    return np.random.SeedSequence(generator(rng).integers(2**63, size=2)).spawn(count)


def run(
    work: Callable[[Task], Outcome],
    tasks: Iterable[Task],
    *,
    workers: int | None = None,
    executor: Executor | None = None,
) -> Iterator[Outcome]:
    """Yield `work(task)` in order, with only a few results held at once.

    `executor` is anything with `submit`, such as a process pool or a Dask client; `work` must then pickle.
    """
    if workers is not None and workers < 1:
        raise InputError(f"workers is {workers}; give 1 or more, or leave it out to use every core.")
    threads = 1 if length_hint(tasks) == 1 else int(workers or cores())
    if executor is None and threads == 1:
        yield from map(work, tasks)
        return
    ahead = 4 * threads if executor is None else _AHEAD_ON_EXECUTOR
    pending: deque[Future[Outcome]] = deque()
    with ThreadPoolExecutor(threads) if executor is None else nullcontext(executor) as pool:
        try:
            for task in tasks:
                pending.append(pool.submit(work, task))
                if len(pending) >= ahead:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


def joined(
    work: Callable[[slice], Sequence[np.ndarray]], parts: Sequence[slice], workers: int | None = None
) -> Sequence[np.ndarray]:
    """The arrays that `work` returns for each of some consecutive `blocks`, end to end."""
    outcomes = run(work, parts or [slice(0, 0)], workers=workers)
    if len(parts) <= 1:
        return next(outcomes)
    columns: list[np.ndarray] = []
    for rows, arrays in zip(parts, outcomes, strict=True):
        columns = columns or [np.empty((parts[-1].stop, *array.shape[1:]), array.dtype) for array in arrays]
        for column, array in zip(columns, arrays, strict=True):
            column[rows] = array
    return columns
