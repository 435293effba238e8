"""A wide matrix that is never copied whole: it is read in chunks of columns, as it is stored."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from .checks import check_size
from .linalg import blocks
from .threads import in_threads
from .typing import Array

CHUNK, BLOCK = 2**21, 2**17  # cells: of one piece of work in memory, and of what stays in cache
LARGEST_CHUNK = 2**25  # bytes, so that a small worker can hold several

# The columns that a function is to be given, and its further arguments.
Job = tuple[Array, tuple[Any, ...]]


class Statistics(NamedTuple):
    """Of each column. `mark` is a weighted sum that changes if any of its values does."""

    low: Array
    high: Array
    mean: Array
    scale: Array
    mark: Array


@dataclass(frozen=True)
class Chunked:
    """Some `rows` and `columns` of the `chunks`, which lie side by side from their `starts`.

    A chunk is an array of any numeric type, or Dask's promise of one. Indexing reads nothing.
    """

    chunks: list[Any]
    starts: Array
    rows: Array
    columns: Array
    _known: list[Statistics] = field(default_factory=list, repr=False)

    @classmethod
    def of(cls, array: Any) -> Chunked:
        """Wrap a NumPy or Dask array."""
        n, p = array.shape
        if isinstance(array, np.ndarray):
            chunks = [np.asarray(array)[:, part] for part in blocks(p, n, max(CHUNK, 256 * n))]
            widths = [chunk.shape[1] for chunk in chunks]
        else:
            most = max(LARGEST_CHUNK // (n * array.dtype.itemsize), 1)
            array = array.rechunk(
                {0: -1, 1: most if array.chunksize[1] > most else array.chunks[1]}
            )
            chunks, widths = list(array.to_delayed().ravel()), array.chunks[1]
        return cls(chunks, np.cumsum([0, *widths]), np.arange(n), np.arange(p))

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return len(self.rows), len(self.columns)

    @property
    def is_remote(self) -> bool:
        """Whether Dask holds it."""
        return not isinstance(self.chunks[-1], np.ndarray)

    def __getitem__(self, key: Any) -> Chunked:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        same = isinstance(rows, slice) and rows == slice(None)
        known = [
            Statistics(*(values[columns] for values in known)) for known in self._known if same
        ]
        return replace(self, rows=self.rows[rows], columns=self.columns[columns], _known=known)

    def __matmul__(self, weights: Array) -> Array:
        return self.total(np.matmul, weights) if self.shape[1] else np.zeros(self.shape[0])

    def after(self, leading: Array) -> Chunked:
        """Return the matrix with some columns in memory before it."""
        count, whole = leading.shape[1], np.zeros((self.rows.max() + 1, leading.shape[1]))
        whole[self.rows] = leading
        columns = np.append(np.arange(count), count + self.columns)
        return Chunked([whole, *self.chunks], np.append(0, count + self.starts), self.rows, columns)

    def toarray(self) -> Array:
        """Read the whole of it."""
        check_size("Reading these data into memory", *self.shape, "Use fewer columns.")
        jobs = self._jobs(())
        whole = np.empty(self.shape, order="F")
        for (index, _), part in zip(jobs, self.map(np.asarray, jobs, "reading chunk")):
            whole[:, index] = part
        return whole

    @property
    def statistics(self) -> Statistics:
        """The columns' ranges and moments, found once."""
        if not self._known:
            self._known.append(Statistics(*self.each(_statistics).T))
        return self._known[0]

    def check_unchanged(self) -> None:
        """Refuse an array in memory that was edited after its `statistics` were taken."""
        if self._known and not self.is_remote:
            known = self.statistics
            if np.any(
                np.abs(self.each(_mark) - known.mark) > 1e-9 * (np.abs(known.mean) + known.scale)
            ):
                raise ValueError(
                    "The data were changed after the model was built. An array this large is read "
                    "where it lies, and not copied. Build the model again."
                )

    def each(self, function: Callable[..., Array], *per_column: Array) -> Array:
        """Join ``function(block, *values)`` over n x b blocks and their `per_column` values."""
        work, jobs = partial(_in_blocks, function, _joined), self._jobs(per_column)
        joined = _joined(self.map(work, jobs, "chunk"))
        order = np.concatenate([index for index, _ in jobs])
        return joined[np.argsort(order)] if np.any(np.diff(order) < 0) else joined

    def total(
        self, function: Callable[..., Array], *per_column: Array, cells: int = BLOCK
    ) -> Array:
        """Add up what `each` would join, over blocks of so many `cells`."""
        work, jobs = partial(_in_blocks, function, _added, cells=cells), self._jobs(per_column)
        return _added(self.map(work, jobs, "chunk", add=True))

    def map(
        self, function: Callable[..., Any], jobs: Sequence[Job], label: str, add: bool = False
    ) -> Iterable[Any]:
        """Call ``function(columns, *arguments)`` for each job, where its chunks are.

        A job's columns must be in the order of the chunks. If the results are only to be added,
        some may be so already.
        """
        rows = _as_slice(self.rows)
        if not self.is_remote:
            return in_threads(
                lambda job: _call(
                    job[1], function, *(_cut(rows, at, c) for c, at in self._pieces(job[0]))
                ),
                jobs,
                label,
            )
        import dask

        shared, tasks = dask.delayed(partial(function), traverse=False), []
        for index, arguments in jobs:
            pieces = [dask.delayed(partial(_cut_off, rows, at))(c) for c, at in self._pieces(index)]
            tasks.append(dask.delayed(partial(_call, arguments))(shared, *pieces))
        while add and len(tasks) > 1:
            tasks = [dask.delayed(_added)(tasks[at : at + 4]) for at in range(0, len(tasks), 4)]
        # A few numbers for each column travel with the tasks, which is meant.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return dask.compute(*tasks)

    def _owners(self, columns: Array) -> Array:
        return self.starts.searchsorted(columns, "right") - 1

    def _jobs(self, per_column: Sequence[Array]) -> list[Job]:
        """Return a job for each chunk that holds some of the columns."""
        order = np.argsort(self.columns, kind="stable")
        parts = np.split(order, 1 + np.flatnonzero(np.diff(self._owners(self.columns[order]))))
        return [(at, tuple(values[at] for values in per_column)) for at in parts if len(at)]

    def _pieces(self, index: Array) -> list[tuple[Any, Array | slice]]:
        columns = self.columns[index]
        owners = self._owners(columns)
        return [
            (self.chunks[owner], _as_slice(columns[owners == owner] - self.starts[owner]))
            for owner in np.unique(owners).tolist()
        ]


def _as_slice(index: Array) -> Array | slice:
    return slice(index[0], index[-1] + 1) if np.all(np.diff(index) == 1) else index


def _cut(rows: Array | slice, columns: Array | slice, chunk: Array) -> Array:
    return chunk[:, columns][rows]


def _cut_off(rows: Array | slice, columns: Array | slice, chunk: Array) -> Array:
    """Copy a part of a chunk, since a view would keep all of it in a worker's memory."""
    part = _cut(rows, columns, chunk)
    return part.copy() if part.size < chunk.size else part


def _call(arguments: tuple[Any, ...], function: Callable[..., Any], *pieces: Array) -> Any:
    return function(pieces[0] if len(pieces) == 1 else np.hstack(pieces), *arguments)


def _joined(parts: Iterable[Array]) -> Array:
    return np.concatenate(list(parts))


def _added(parts: Iterable[Array]) -> Array:
    return reduce(np.add, parts)


def _in_blocks(
    function: Callable[..., Array],
    join: Callable[..., Array],
    chunk: Array,
    *per_column: Array,
    cells: int = BLOCK,
) -> Array:
    parts = blocks(chunk.shape[1], len(chunk), max(cells, 128 * len(chunk)))
    return join(function(chunk[:, part], *(v[part] for v in per_column)) for part in parts)


def _mark(block: Array) -> Array:
    return np.cos(np.arange(len(block))) @ block.astype(float) / len(block)


def _statistics(block: Array) -> Array:
    with np.errstate(invalid="ignore", over="ignore"):  # such values are refused by name later
        values = block.astype(float)
        mean, mark = np.ones(len(block)) @ values / len(block), _mark(block)
        values -= mean
        scale = np.sqrt(np.einsum("nb,nb->b", values, values) / len(block))
    return np.column_stack([block.min(axis=0), block.max(axis=0), mean, scale, mark])
