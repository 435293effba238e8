"""The base of both models: data in, checked once."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from functools import cached_property, wraps
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
import pandas as pd
import patsy
from statsmodels.base.model import Model

from .._core.checks import check_choice, check_number, suggestion
from .._core.chunked import Chunked
from .._core.typing import Array, Matrix
from .._data import prepare
from .._data.prepare import Prepared, Rows

M = TypeVar("M", bound="ClassModel")
F = TypeVar("F", bound=Callable[..., Any])


def lists_keywords(function: F) -> F:
    """Make a misspelt keyword raise an error that lists the right ones."""
    known = [name for name in inspect.signature(function).parameters if name != "self"]

    @wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        for name in kwargs:
            if name not in known:
                raise TypeError(
                    f"{function.__qualname__}() has no keyword {name!r}.{suggestion(name, known)} "
                    f"The choices are {', '.join(known)}."
                )
        return function(*args, **kwargs)

    return cast(F, checked)


class ClassModel(Model):
    """A model of class labels, built from arrays, frames or a formula."""

    _kinds: ClassVar[tuple[str, ...]]  # of the results that it gives

    def __init__(self, endog: Any, exog: Any, missing: str) -> None:
        prepared = (
            endog if isinstance(endog, Prepared) else prepare.from_arrays(endog, exog, missing)
        )
        self._layout, self._rows = prepared.layout, prepared.rows
        super().__init__(prepared.rows.codes if prepared.rows else [0], hasconst=False)
        del self.exog  # built on demand
        self.endog = prepared.rows.codes if prepared.rows else None
        self.formula = prepared.layout.formula

    @classmethod
    def from_formula(
        cls: type[M],
        formula: str,
        data: Any,
        subset: Any = None,
        missing: str = "auto",
        eval_env: Any = 0,
        drop_cols: Any = None,
        **kwargs: Any,
    ) -> M:
        """Create a model from a formula and a frame.

        Parameters
        ----------
        formula : str
            A patsy formula, in which ``.`` stands for all other columns and ``- name`` leaves one
            out. A column wrapped in ``C()`` leaves ``.``. ``log_cpm(.)``, ``clr(.)``, ``rank(.)``
            and NumPy's functions of ``.`` transform all its numeric columns.
        data : DataFrame
            One row an observation. Arrow, polars and xarray tables serve too, as does AnnData,
            whose ``obs`` columns can be named but are no part of ``.``.
        subset : array_like, optional
            A boolean mask or index labels of the rows to use, or a function that gives them.
        missing : {"auto", "impute", "drop", "raise", "none"}
            What to do with gaps in the dot's numeric columns. ``"auto"`` drops their rows if that
            loses at most a tenth, and otherwise fills them. With the last two they are an error.
        eval_env : int or dict
            How many frames above the caller to look for the formula's own functions, or a mapping
            that holds them.
        drop_cols : list of str, optional
            Columns to leave out.
        **kwargs
            Passed to the model.

        Returns
        -------
        Model
        """
        scope = eval_env
        if not isinstance(scope, Mapping):
            scope = patsy.EvalEnvironment.capture(eval_env, reference=1).namespace
        drop = (
            [drop_cols]
            if isinstance(drop_cols, str)
            else list(() if drop_cols is None else drop_cols)
        )
        return cls(
            prepare.from_formula(formula, data, subset, drop, missing, scope),
            None,
            missing=missing,
            **kwargs,
        )

    @property
    def endog_names(self) -> str:
        """The name of the response."""
        return self._layout.response.name

    @property
    def exog_names(self) -> list[Any]:
        """The names of the columns of `exog`."""
        return self._layout.design.names

    @cached_property
    def exog(self) -> Matrix:
        """The design matrix of the rows that are used."""
        return self._rows.matrix if self._rows else None

    def predict(self, *args: Any, **kwargs: Any) -> Any:
        """Refuse: a prediction needs more than `params`."""
        raise NotImplementedError("A prediction needs more than params. Call fit().predict(exog).")

    def _need_rows(self, what: str) -> Rows:
        if self._rows is None:
            raise ValueError(
                f"{what} needs the training rows, which were removed. Fit again, or save with "
                "keep_data=True."
            )
        if isinstance(self._rows.matrix, Chunked):
            self._rows.matrix.check_unchanged()
        return self._rows

    def _by_class(self, name: str, value: Any, default: Any) -> list[Any]:
        """Return an option's value for each class."""
        response = self._layout.response
        if isinstance(value, pd.DataFrame):
            value = dict(zip(value.index, value.itertuples(index=False, name=None)))
        if not isinstance(value, Mapping | pd.Series):
            return [value] * len(response.classes)
        value = dict(value)
        for key in value:
            if key not in response.classes:
                raise ValueError(
                    f"{name} names {key!r}, which is not a class ({response.describe()})."
                )
        return [value.get(label, default) for label in response.classes]

    def _priors(self, priors: Any) -> Array:
        """Return the classes' shares among the rows to be predicted."""
        response = self._layout.response
        if priors is None:
            return response.counts / response.counts.sum()
        if isinstance(priors, str):
            check_choice("priors", priors, ("balanced",), "one share for each class")
            return np.full(len(response.classes), 1 / len(response.classes))
        if isinstance(priors, Mapping | pd.Series):
            priors = self._by_class("priors", priors, None)
        if np.shape(priors) != (len(response.classes),):
            raise ValueError(f"priors needs one number for each class ({response.describe()}).")
        shares = np.array(
            [check_number("Each class's prior", p, 0, 1, strict=True) for p in priors]
        )
        if abs(shares.sum() - 1) > 0.011:  # thirds may be typed as 0.33
            raise ValueError(f"priors must sum to 1, not {shares.sum():g}.")
        return shares / shares.sum()

    def _options(self) -> dict[str, Any]:
        """Return the keywords that rebuild this model around its data."""
        return {}
