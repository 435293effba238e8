"""The base of both results: prediction, saving and removing the data."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import softmax
from statsmodels.base.model import Results

from .._core.checks import check_choice, check_number
from .._core.chunked import Chunked
from .._core.columns import Columns, dense, standardized
from .._core.linalg import with_first_class
from .._core.typing import Array, Matrix
from .._data.labels import new_labels
from .._data.prepare import Prepared, Rows
from .._discovery.study import Study
from .._storage import archive
from .._storage.index import dump_index, load_index
from .._summary.report import Block
from .._validation.folds import Assessment
from .._validation.metrics import measure
from ..performance import Performance
from .absent import Absent
from .markers import MarkerMethods
from .model import ClassModel, lists_keywords
from .notes import data_notes
from .saved import ASSESSMENT, LAYOUT, MARKERS

Path = str | os.PathLike[str]


class ClassResults(MarkerMethods, Results):
    """What the results of both models share."""

    _kind: ClassVar[str]

    aic = bic = llf = llnull = llr = llr_pvalue = prsquared = Absent(
        "a tuned fit has no fixed number of parameters. Compare the log_loss of performance()."
    )
    df_model = df_resid = Absent(
        "each test has its own degrees of freedom: see t_test or summary()."
    )
    get_prediction = Absent("single predictions have no interval. Use predict() and performance().")
    get_margeff = Absent("use the classifier's odds_ratios(), or compare two calls of predict().")
    summary2 = Absent("use summary() or summary_frame().")

    def __init__(self, model: ClassModel) -> None:
        super().__init__(model, None)

    def initialize(self, model: ClassModel, params: Any, **kwargs: Any) -> None:
        """Attach the model. The parameters are computed when first asked for."""
        self.model = model
        self._layout = model._layout
        self._design = model._layout.design

    @property
    def classes(self) -> pd.Index:
        """The class labels, in order."""
        return pd.Index(self._layout.response.classes, tupleize_cols=False)

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return int(self._layout.response.counts.sum())

    @cached_property
    def accuracy(self) -> float:
        """The accuracy on new rows, cross-validated. `performance` has its interval."""
        return float(self._need_assessment().table[0, 0])

    @property
    def fittedvalues(self) -> pd.Series | pd.DataFrame:
        """The scores of the training rows, as from ``predict(which="linear")``."""
        return self.predict(which="linear")

    def pred_table(self, threshold: float | None = None) -> Array:
        """Count the training rows by true class (down) and predicted class (across).

        These rows were fitted, so the table flatters. `performance` has an honest one.

        Parameters
        ----------
        threshold : float, optional
            Of two classes, the probability above which the positive one is predicted. By default
            the likeliest class is.

        Returns
        -------
        ndarray
        """
        prob, codes = self.predict(which="prob").to_numpy(), self.model._need_rows("This").codes
        predicted, table = prob.argmax(axis=1), np.zeros((prob.shape[1],) * 2)
        if threshold is not None:
            if len(table) > 2:
                raise ValueError("A threshold needs two classes.")
            predicted = 1 * (prob[:, 1] > check_number("threshold", threshold, 0, 1))
        np.add.at(table, (codes, predicted), 1)
        return table

    @staticmethod
    def load(path: Path, functions: Mapping[str, Any] | None = None) -> Any:
        """Open saved results, as `spikedmix.load` does."""
        return load(path, functions)

    @lists_keywords
    def performance(self, data: Any = None, endog: Any = None) -> Performance:
        """Measure how well the classes are told apart.

        Without arguments, the whole fit is repeated without each fold of the training rows, and
        judged on that fold. This is done once, when it is first needed.

        Parameters
        ----------
        data : DataFrame or array_like, optional
            New rows on which to judge the fitted model, as in `predict`. Rows without a label or
            a prediction are left out.
        endog : array_like, optional
            Their labels, if `data` does not hold the response.

        Returns
        -------
        Performance
        """
        if data is None:
            if endog is not None:
                raise ValueError(
                    "endog labels new rows, so pass those as well: performance(exog, endog)."
                )
            rows = self.model._rows
            return Performance(self._need_assessment(), self.classes, rows and rows.index)
        prob = self.predict(data, "prob")
        codes = new_labels(self._layout.response, self._layout.formula, data, endog, prob.index)
        known = (codes >= 0) & prob.notna().all(axis=1).to_numpy()
        if not known.any():
            raise ValueError("No row of the new data has both a label and a prediction.")
        values, codes = prob.to_numpy()[known], codes[known]
        assessment = Assessment(values, codes, measure(values, codes, None, None, 1), 0, False)
        return Performance(assessment, self.classes, prob.index[known])

    @cached_property
    def _assessment(self) -> Assessment | None:
        self.model._need_rows("Cross-validation")
        return self._assess()

    def _assess(self) -> Assessment:
        """Cross-validate the whole fit."""
        raise NotImplementedError

    def _need_assessment(self) -> Assessment:
        if self._assessment is None:
            raise ValueError(
                "These results were saved without out-of-fold predictions. Fit the model again, or "
                "pass new labelled rows to performance()."
            )
        return self._assessment

    def _shared_parts(self, duplicates: int) -> tuple[list[Block], list[str], list[str]]:
        """Return a report's table of performance, the notes on it, and the notes on the data."""
        on_data = data_notes(self._layout, duplicates)
        if self._markers is None and self.model._rows is None:
            on_data.append(
                "These results were saved without markers or signals. Fit again for them."
            )
        if self._assessment is None:
            note = (
                "The accuracy is as it was saved, and may be too high. Fit again for an interval."
            )
            return [], [note], on_data
        block, notes = self.performance()._digest()
        return [block], notes, on_data

    @lists_keywords
    def predict(self, exog: Any = None, which: str = "mean") -> pd.Series | pd.DataFrame:
        """Predict for new rows.

        Parameters
        ----------
        exog : DataFrame, array_like or sparse matrix, optional
            A frame is aligned by column name, and an array by position. By default, the training
            rows.
        which : {"mean", "prob", "linear", "class"}
            ``"mean"`` is the probability of the positive class, or of each class if there are more
            than two; ``"prob"`` always has a column for each class; ``"linear"`` is the score;
            ``"class"`` gives labels.

        Returns
        -------
        Series or DataFrame
            With the index of `exog`. An incomplete row's prediction is missing.
        """
        check_choice("which", which, ("mean", "prob", "linear", "class"))
        matrix, missing, index = self._new_rows(exog)
        scores = self._scores(matrix, which)
        scores[:, missing] = 0 if which == "class" else np.nan
        if which == "class":
            best = (
                (scores[0] > 0) * 1 if len(scores) == 1 else with_first_class(scores).argmax(axis=0)
            )
            labels = pd.Series(self.classes.take(best), index, name=self._layout.response.name)
            return labels.astype(object).mask(missing) if missing.any() else labels
        if which == "linear" and len(scores) == 1:
            return pd.Series(scores[0], index)
        scores = with_first_class(scores)
        values = scores - scores.mean(axis=0) if which == "linear" else softmax(scores, axis=0)
        if which == "mean" and len(values) == 2:
            return pd.Series(values[1], index)
        return pd.DataFrame(values.T, index, self.classes)

    def _new_rows(self, exog: Any) -> tuple[Matrix, Array, pd.Index]:
        """Return the columns that predictions use, which rows lack one, and the index."""
        if exog is not None and not (
            self.model._rows and self._design.is_coded and exog is self.model._rows.matrix
        ):
            return self._design.apply(exog, self._used)
        index = self.model._need_rows("Predicting without exog").index
        return self._training_matrix()[:, self._used], np.zeros(len(index), dtype=bool), index

    @property
    def _used(self) -> Array:
        """Marks the columns that predictions need."""
        return self._design.varying

    def _training_matrix(self) -> Matrix:
        """Return the rows as they were fitted, though the user may since have edited their own."""
        given = self.model._need_rows("This").matrix
        if (own := self._kept_rows(given)) is None:
            return given
        own = self._design.spread(own, self._design.constants)
        return given if np.all(np.abs(own - given) <= 1e-12 * np.abs(own).max(axis=0)) else own

    def _kept_rows(self, given: Matrix) -> Matrix | None:
        """Return the fit's copy if `given` is an array. A sparse matrix is copied on the way in."""
        return self._private_rows() if isinstance(given, np.ndarray) else None

    def _private_rows(self) -> Matrix | None:
        """Return the fit's own copy of the varying columns, if it has one."""
        raise NotImplementedError

    @cached_property
    def _study(self) -> Study:
        return self._make_study()

    def _make_study(self) -> Study:
        rows, design = self.model._need_rows("This"), self._design
        columns, groups, free = self._fitted_rows()
        if columns is None:
            own = self._kept_rows(rows.matrix)
            columns = standardized(design.without_constants(rows.matrix) if own is None else own)
        gaps = None if rows.gaps is None else np.ascontiguousarray(rows.gaps[:, design.varying].T)
        return Study(columns, rows.codes, groups, design.term_codes[design.varying], free, gaps)

    def _fitted_rows(self) -> tuple[Columns | None, Array | None, Array]:
        """Return the fit's standardised columns if it has them, its groups and its covariates."""
        raise NotImplementedError

    def _scores(self, matrix: Matrix, which: str) -> Array:
        """Return the scores against the first class that the prediction `which` is made from."""
        raise NotImplementedError

    def _record(self, keep_data: bool) -> dict[str, Any]:
        """Finish every lazy computation, and return this model's part of a saved file."""
        raise NotImplementedError

    def _forget(self) -> None:
        """Drop everything that has an entry for each training row."""
        raise NotImplementedError

    def remove_data(self) -> None:
        """Drop the training rows. Reports and predictions for new data still work."""
        self._record(keep_data=False)
        self._markers = self._markers
        self._assessment = self._assessment and self._assessment.anonymous()
        self._forget()
        self._drop_rows()

    def _drop_rows(self) -> None:
        self.__dict__.pop("_study", None)
        names = getattr(self.model.data, "param_names", None)
        self.model = type(self.model)(Prepared(self._layout, None), None, **self.model._options())
        self.model.data.param_names = names

    @lists_keywords
    def save(self, path: Path, *, keep_data: bool = False) -> None:
        """Save to a versioned file of arrays and JSON, which `spikedmix.load` opens.

        Parameters
        ----------
        path : str or os.PathLike
            Replaced in one step, so a failed save leaves an older file whole.
        keep_data : bool
            Keep the training rows, which new joint tests and some plots need.
        """
        self._design.check_safe()
        rows = self.model._need_rows("keep_data=True") if keep_data else None
        assessment = (
            self._assessment if keep_data else self._assessment and self._assessment.anonymous()
        )
        content = {
            "model": self._kind,
            "options": self.model._options(),
            "data": LAYOUT.dump(self._layout),
            "rows": rows
            and {
                "codes": rows.codes,
                "matrix": dense(matrix)
                if isinstance(matrix := self._training_matrix(), Chunked)
                else matrix,
                "gaps": rows.gaps,
                "index": dump_index(rows.index),
            },
            "results": self._record(keep_data),
            "markers": MARKERS.dump(self._markers),
            "accuracy": self.accuracy,
            "assessment": ASSESSMENT.dump(assessment),
        }
        archive.write(path, content)


def load(path: Path, functions: Mapping[str, Any] | None = None) -> Any:
    """Open results that were written by their `save` method.

    Parameters
    ----------
    path : str or os.PathLike
        The file. It holds no pickle, and its formula may use only known-safe transforms.
    functions : dict, optional
        Your own functions that the formula calls, by the names it uses.

    Returns
    -------
    PenalizedMarginResults, MulticlassMarginResults or SpikedMixtureResults

    Raises
    ------
    ValueError
        If the file is foreign, damaged or from a newer release, or a function is not supplied.
    """
    content = archive.read(path)
    try:
        results_class: Any = {kind._kind: kind for kind in ClassResults.__subclasses__()}[
            content["model"]
        ]
        model_class: Any = next(
            kind for kind in ClassModel.__subclasses__() if content["model"] in kind._kinds
        )
        model = model_class(_restore_data(content, functions or {}), None, **content["options"])
        results = results_class._restore(model, content["results"])
        if content["markers"]:
            results._markers = MARKERS.load(content["markers"])
        results.accuracy = content["accuracy"]
        results._assessment = ASSESSMENT.load(content["assessment"])
    except (AttributeError, IndexError, KeyError, TypeError) as error:
        raise archive.damaged(path, error) from error
    return results


def _restore_data(content: dict[str, Any], functions: Mapping[str, Any]) -> Prepared:
    """Rebuild the data part of a saved file, after checking that its formula is harmless."""
    layout = LAYOUT.load(content["data"])
    layout.design.check_safe()
    layout.design.attach(functions)
    saved = content["rows"]
    if saved is None:
        return Prepared(layout, None)
    index = load_index(saved["index"])
    return Prepared(
        layout,
        Rows(
            saved["codes"], saved["matrix"], index, np.arange(len(index)), index, gaps=saved["gaps"]
        ),
    )
