"""The recipe that turns a user's table into the model's columns, at fitting and at prediction."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from .._core.checks import listing, suggestion
from .._core.columns import dense
from .._core.typing import Array, Matrix
from .._spectral.imputation import Imputer
from .coding import Product, Variable, restrict
from .containers import Named, around_dask, array_names, as_table, labelled_vector
from .dot import Dot
from .expressions import Expression
from .gaps import mostly_empty
from .matrices import as_matrix, held, incomplete_rows, side_by_side
from .table import Table


@dataclass
class Design:
    """The coded columns come first, then the `plain` numeric ones, which are taken as they are.

    `plain` is None for an array, whose `width` columns have no names. `booleans` are plain columns
    that a formula names as patsy would. `ones` is the position of the plain column that was the
    intercept, or -1. `varying` marks the columns that are not constant, and `constants` holds the
    values of the rest. The `dot` and the `imputer` act on the plain columns, with that of ones.
    Those at the places `asked` were named in the formula, and are never filled.
    """

    variables: list[Variable]
    products: list[Product]
    coded_names: list[str]
    coded_terms: list[str]
    plain: list[Any] | None
    width: int
    booleans: list[str] = field(default_factory=list)
    ones: int = -1
    varying: Array = field(default_factory=lambda: np.empty(0, dtype=bool))
    constants: Array = field(default_factory=lambda: np.empty(0))
    asked: Array = field(default_factory=lambda: np.empty(0, dtype=int))
    dot: Dot | None = None
    imputer: Imputer | None = None

    @property
    def is_coded(self) -> bool:
        """Whether the model's columns differ from those of the user's table."""
        return bool(self.variables or self.dot)

    @property
    def _expressions(self) -> list[Expression]:
        owners = [*self.variables, *[self.dot] * bool(self.dot)]
        return [owner.expression for owner in owners if owner and owner.expression]

    @cached_property
    def names(self) -> list[Any]:
        """The name of each column."""
        plain, booleans = self._plain_names, set(self.booleans)
        if booleans:
            plain = [f"{name}[T.True]" if str(name) in booleans else name for name in plain]
        return self.coded_names + plain

    @cached_property
    def _plain_names(self) -> list[Any]:
        return array_names(len(self.varying)) if self.plain is None else self.plain

    @property
    def terms(self) -> list[Any]:
        """The name of each column's term."""
        return self.coded_terms + self._plain_names

    @property
    def term_codes(self) -> Array:
        """A number for each column, shared within a term."""
        codes = np.arange(len(self.varying))
        codes[: len(self.coded_terms)] = pd.factorize(np.array(self.coded_terms, dtype=object))[0]
        return codes

    def find(self, wanted: Iterable[Any], option: str) -> Array:
        """Mark the columns that are `called` by any of the names."""
        marked = np.zeros(len(self.varying), dtype=bool)
        for name in wanted:
            if not (found := self.called(name)):
                hint = suggestion(name, self.terms)
                raise ValueError(f"{option} names {name!r}, which is no column or term.{hint}")
            marked[found] = True
        return marked

    def called(self, name: Any) -> list[int]:
        """Locate the columns that are named directly, by their term or by the factor inside C()."""
        inside = {v.name: v.columns[0] for v in self.variables if v.levels and len(v.columns) == 1}
        text, lists = str(name), (self.names, self.terms, map(inside.get, self.coded_terms))
        matches = ([at for at, item in enumerate(items) if str(item) == text] for items in lists)
        return next(filter(None, matches), [])

    def check_safe(self) -> None:
        """Refuse expressions that a saved formula may not hold."""
        for expression in self._expressions:
            expression.check_safe()

    def attach(self, functions: Mapping[str, Any]) -> None:
        """Give a loaded design the user's own functions back."""
        for expression in self._expressions:
            for name in expression.functions:
                if name not in functions:
                    raise ValueError(
                        f"The term {expression.code} needs your own {name!r}, which a file cannot "
                        f"hold. Pass it back in: load(path, functions={{{name!r}: {name}}})."
                    )
                expression.callables[name] = functions[name]

    def apply(self, exog: Any, used: Array) -> tuple[Matrix, Array, pd.Index]:
        """Return the `used` columns of new data, which rows lack one, and the rows' index."""
        exog = labelled_vector(around_dask(exog))
        if isinstance(exog, Named):
            return self._from_named(exog, used)
        if isinstance(exog, pd.Series):  # one row, unless the model has one column
            one_column = self.width == 1 and not self.variables and len(exog) > 1
            named = str(exog.name) in map(str, self._plain_names) or self.plain is None
            exog = exog.to_frame() if one_column and named else exog.to_frame().T
        table, coded = as_table(exog), len(self.coded_names)
        if table is not None and not self._lacks_names(table):
            matrix, missing = self._from_table(table, used[coded:])
            if used[:coded].any():
                matrix = side_by_side(self._coded(table, used[:coded], missing), matrix)
            return matrix, missing, table.frame.index
        matrix = held(table.numbers(table.keys)) if table else as_matrix(exog, self.width > 1)
        index = table.frame.index if table else pd.RangeIndex(matrix.shape[0])
        return *self._from_matrix(self._by_position(matrix), used), index

    def _from_named(self, exog: Named, used: Array) -> tuple[Matrix, Array, pd.Index]:
        matrix = as_matrix(exog.matrix)
        if exog.names is None or self.plain is None or self.is_coded:
            matrix = self._by_position(matrix)
        else:
            places = pd.Index(exog.names).get_indexer(self.plain)
            if absent := list(compress(self.plain, (used | bool(self.imputer)) & (places < 0))):
                raise ValueError(f"The data have no column {listing(map(repr, absent))}.")
            matrix = matrix[:, places]
        index = pd.RangeIndex(matrix.shape[0]) if exog.index is None else exog.index
        return *self._from_matrix(matrix, used), index

    def _from_matrix(self, matrix: Matrix, used: Array) -> tuple[Matrix, Array]:
        """Return the `used` ones of all the model's columns, and the rows that lack one."""
        chosen = matrix if used.all() else matrix[:, used]
        missing = incomplete_rows(chosen, lambda: list(compress(self.names, used)))
        if missing.any() and self.imputer and not self.is_coded:
            return self._completed(dense(matrix), used, matrix.shape[1])
        return chosen, missing

    def _from_table(self, table: Table, used: Array) -> tuple[Matrix, Array]:
        """Return the `used` plain columns, and the rows that lack one."""

        def read(marked: Array) -> tuple[Matrix, Array]:
            names = list(compress(self._plain_names, marked))
            matrix = held(table.numbers(list(map(str, names))))
            return matrix, incomplete_rows(matrix, lambda: names)

        if not self.dot:
            matrix, missing = read(used)
            if not (missing.any() and self.imputer):
                return matrix, missing
        places = table.find(list(map(str, self._plain_names)))
        wanted = used | np.append(table.kinds != "O", False)[places]
        if self.dot and self.dot.mixes_columns:
            wanted |= np.delete(self.dot.inside, [self.ones] * (self.ones >= 0))
        whole = np.full((len(table.frame), len(used)), np.nan, order="F")
        whole[:, wanted] = dense(read(wanted)[0])
        return self._completed(whole, used, wanted.sum())

    def _completed(self, plain: Array, used: Array, given: int) -> tuple[Array, Array]:
        """Transform and fill the plain columns, of which all but so many `given` are NaN."""
        lacking, ones = (
            np.isnan(plain).sum(axis=1) - (len(used) - given),
            [self.ones] * (self.ones >= 0),
        )
        if ones:
            plain, used = np.insert(plain, self.ones, 1, axis=1), np.insert(used, self.ones, False)
        if self.dot:
            plain = self.dot.apply(
                plain, np.insert(np.array(self._plain_names, object), ones, "").tolist()
            )
        rows = np.isnan(plain[:, used]).any(axis=1)
        if self.imputer and rows.any():
            named = np.isnan(plain[:, self.asked[used[self.asked]]]).any(axis=1)
            rows &= ~named & ~mostly_empty(lacking, given)
            plain = plain.copy()
            plain[rows] = self.imputer.fill(plain[rows])
        return plain[:, used], np.isnan(plain[:, used]).sum(axis=1) > 0

    def _lacks_names(self, table: Table) -> bool:
        """Tell whether a frame stands for the array that the model was fitted on."""
        if self.plain is not None or all(name in table.position for name in self.names):
            return False
        return len(table.keys) >= len(self.names) or not set(table.keys) <= set(self.names)

    def _by_position(self, matrix: Matrix) -> Matrix:
        places, width = np.arange(matrix.shape[1]), len(self.varying)
        if self.ones >= 0 and len(places) == self.width and not self.is_coded:
            places = np.delete(places, self.ones)
        elif len(places) == width + 1 and np.all(dense(matrix[:, :1]) == 1):
            places = places[1:]  # the model's own exog, with its intercept
        elif self.is_coded:
            raise ValueError("This model codes factors or transforms, so it predicts from a frame.")
        elif len(places) != width:
            flipped = " Is it transposed?" if matrix.shape[0] == self.width else ""
            raise ValueError(
                f"exog has {matrix.shape[1]:,} columns, but the model has {self.width:,}.{flipped}"
            )
        return matrix if len(places) == matrix.shape[1] else matrix[:, places]

    def _coded(self, table: Table, used: Array, missing: Array) -> Array:
        """Build the `used` coded columns, and add their incomplete rows to `missing`."""
        ends = np.cumsum([product.width for product in self.products])
        chosen = [part.any() for part in np.split(used, ends[:-1])]
        products = list(compress(self.products, chosen))
        variables = {at: self.variables[at] for product in products for at in product.variables}
        keys = list(
            dict.fromkeys(key for variable in variables.values() for key in variable.columns)
        )
        table.locate(keys)
        columns, values = {key: table.column(key) for key in keys}, {}
        for at, variable in variables.items():
            if not variable.rowwise:
                raise ValueError(
                    f"The term {variable.name} depends on other rows, so it would mean something "
                    "else on new data. Use center() or standardize(), or add it as a column."
                )
            values[at] = variable.evaluate(columns)
            missing |= ~values[at][1]
        coded = np.zeros((len(missing), used.sum()))
        if not missing.all():
            encoded = {
                at: variables[at].encode(restrict(value, ~missing[known]))
                for at, (value, known) in values.items()
            }
            built = np.hstack([product.build(encoded) for product in products])
            coded[~missing] = built[:, used[np.repeat(chosen, np.diff(ends, prepend=0))]]
        return coded

    def without_constants(self, matrix: Matrix) -> Matrix:
        """Return the columns that vary."""
        return matrix if self.varying.all() else matrix[:, self.varying]

    def spread(self, values: Array, fill: Any) -> Array:
        """Widen the last axis from the varying columns to all."""
        wide = np.empty((*values.shape[:-1], len(self.varying)), dtype=values.dtype)
        wide[..., self.varying], wide[..., ~self.varying] = values, fill
        return wide
