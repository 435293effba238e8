"""Independent pieces of work on every core."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from .progress import progress

T = TypeVar("T")

FEW = 8  # pieces, below which threads gain less than they cost


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def blas_threads() -> int:
    """Return how many threads BLAS would use."""
    return min((library["num_threads"] for library in _blas().info()), default=1)


def in_threads(function: Callable[[Any], T], items: Sequence[Any], label: str) -> Iterator[T]:
    """Yield the results in order, from as many threads as BLAS would have used itself."""
    count = blas_threads() if len(items) >= FEW else 1
    if count == 1:
        yield from progress(map(function, items), label, len(items))
        return
    with _blas().limit(limits=1), ThreadPoolExecutor(count) as pool:
        yield from progress(pool.map(function, items), label, len(items))
