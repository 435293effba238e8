"""The shortcuts that large data take, against plain computations."""

import io

import numpy as np
import pandas as pd
import pytest
from helpers import assert_rate, assert_same_fit
from scipy import sparse
from scipy.signal import lfilter
from scipy.stats import multivariate_normal

from spikedmix import PenalizedMarginClassifier, load, losses
from spikedmix._adjustment import factors, neighbours
from spikedmix._adjustment.aliases import find_twins
from spikedmix._adjustment.candidates import PairSearch, largest
from spikedmix._core import columns as columns_module
from spikedmix._core import linalg
from spikedmix._core.columns import standardized
from spikedmix._discriminant.classes import ClassData
from spikedmix._discriminant.families import Ridge
from spikedmix._discriminant.rules import class_scores
from spikedmix._spectral import eigen
from spikedmix._spectral.decomposition import Decomposition


def chain(n, p, rho=0.5, strength=0, seed=0):
    """AR(1) columns under three factors, and labels that depend on columns 10, 30 and 50."""
    rng = np.random.default_rng(seed)
    exog = lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.standard_normal((n, p)), axis=1)
    exog += strength * rng.standard_normal((n, 3)) @ rng.standard_normal((3, p))
    return exog[:, [10, 30, 50]] @ [2, -2, 2] + rng.logistic(size=n) > 0, exog


@pytest.mark.parametrize("size", [1, 61, 97, 330, 1100])
def test_inverse_by_halves(size):
    rows = np.random.default_rng(size).standard_normal((size, 2 * size))
    matrix = rows @ rows.T
    np.testing.assert_allclose(linalg.invert(matrix) @ matrix, np.eye(size), atol=1e-10)


@pytest.mark.parametrize(
    ("n", "p", "rank", "unit"), [(520, 700, 700, 1e-40), (700, 520, 600, 1e50), (600, 600, 9, 1)]
)
def test_vectors_on_demand_are_the_singular_vectors(n, p, rank, unit, monkeypatch):
    monkeypatch.setattr(eigen, "blas_threads", lambda: 1)
    rng = np.random.default_rng(0)
    rows = unit * rng.standard_normal((n, rank)) @ rng.standard_normal((rank, p))
    rows -= rows.mean(axis=0)
    part, (left, values, right) = Decomposition(rows, n - 1), np.linalg.svd(rows, False)
    for count in (0, 5, part.spectrum.rank):
        basis, index = part.basis(np.arange(count)), np.arange(count)
        np.testing.assert_allclose(part.spectrum.values[index] * (n - 1), values[index] ** 2, 1e-3)
        np.testing.assert_allclose(np.abs(basis.take()[:9]), np.abs(right[index][:9]), atol=1e-9)
        scores = np.abs(left * values)[:, index] / unit
        for found in (part.scores(index), basis.project(rows).T):
            np.testing.assert_allclose(np.abs(found) / unit, scores, atol=1e-5)
        vector = right[index].sum(axis=0)
        np.testing.assert_allclose(basis.combine(basis.project(vector)), vector, atol=1e-3)
    weights = rng.uniform(1, 2, n)
    weighted = (rows - np.average(rows, axis=0, weights=weights**2)) * weights[:, None]
    np.testing.assert_allclose(
        part.reweighted(weights).values[:9] * (n - 1), np.linalg.svd(weighted)[1][:9] ** 2
    )


@pytest.mark.parametrize(("p", "tied"), [(4096, False), (4097, True), (9001, False)])
@pytest.mark.parametrize("least", [0, 0.8, 2])
def test_searches_find_the_largest_products(p, tied, least):
    rows = np.random.default_rng(p).standard_normal((p, 20)).astype(np.float32)
    rows = np.sign(rows) if tied else rows
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    search, least = (
        PairSearch(rows, np.zeros((p, 0)), np.zeros((0, 20))),
        np.full(300, least + 0.001),
    )
    for block in (slice(0, 300), slice(p - 300, p)):
        products = np.abs(rows[block] @ rows.T)
        np.fill_diagonal(products[:, block], -1)
        wanted = np.flatnonzero(products.max(axis=1) > least)
        for linked, places in (search.largest(block, 16, least), largest(products, 16, least)):
            np.testing.assert_array_equal(linked, wanted)
            assert np.all(np.diff(np.sort(places), axis=1) > 0)
            found = np.take_along_axis(products[linked], places, axis=1)
            np.testing.assert_allclose(
                np.sort(found), np.sort(products[linked])[:, -16:], atol=1e-6
            )


def test_very_wide_data_are_calibrated_in_any_order():
    endog, exog = chain(150, 5000, strength=0.5)
    rng = np.random.default_rng(1)
    rows, columns = rng.permutation(150), rng.permutation(5000)
    pvalues = PenalizedMarginClassifier(endog, exog).fit().pvalues.to_numpy()[1:]
    shuffled = PenalizedMarginClassifier(endog[rows], exog[rows][:, columns]).fit()
    np.testing.assert_allclose(shuffled.pvalues.to_numpy()[1:], pvalues[columns], 1e-5)
    assert_rate(np.delete(pvalues, [10, 30, 50]) < 0.05, 0.05)


def test_very_wide_sparse_equals_dense():
    endog, exog = chain(60, 4200, 0.8, strength=0.3)
    exog = np.maximum(exog, 0)
    dense, stored = (PenalizedMarginClassifier(endog, x) for x in (exog, sparse.csr_matrix(exog)))
    assert_same_fit(dense.fit(), stored.fit(), 1e-5)


def test_loaded_results_keep_their_errors_if_screening_differs(tmp_path, monkeypatch):
    results = PenalizedMarginClassifier(*chain(100, 200, 0.9)).fit()
    results.save(tmp_path / "file", keep_data=True)
    monkeypatch.setattr(neighbours, "CANDIDATES", 1)
    nearly_one = np.eye(201)[11] + 1e-9 * np.eye(201)[40]
    found = load(tmp_path / "file").t_test(nearly_one)
    assert found.pvalue == pytest.approx(results.pvalues["x11"], rel=0.05)
    assert np.ravel(found.sd) == pytest.approx(results.bse["x11"])


@pytest.mark.parametrize("name", ["logistic", "dwd", "squared_hinge"])
@pytest.mark.parametrize(
    ("rho", "alpha", "L1_wt"),
    [(0.5, 0.02, 1), (0.5, 0.1, 0), (1 - 1e-7, 1e-7, 1), (0.99, 0.01, 0.5)],
)
def test_single_precision_leaves_the_solution_exact(name, rho, alpha, L1_wt):
    endog, exog = chain(3000, 90, rho)
    assert standardized(exog).is_large
    results = PenalizedMarginClassifier(endog, exog, name).fit(alpha, L1_wt)
    y, (b0, *b), scale = 2.0 * endog - 1, results.params_penalized, exog.std(axis=0)
    psi = -y * losses.NAMED_LOSSES[name].derivative(y * (b0 + exog @ b))
    b = b * scale
    pull = psi @ exog / len(y) / scale / alpha - (1 - L1_wt) * b
    assert results.converged
    np.testing.assert_allclose(pull[b != 0], L1_wt * np.sign(b[b != 0]), atol=1e-4)
    assert np.all(np.abs(pull[b == 0]) <= L1_wt + 1e-4)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("shape", [(300, 900), (5000, 60)])
def test_single_precision_tunes_as_double_does(shape, convert, monkeypatch):
    endog, exog = chain(*shape)
    model = PenalizedMarginClassifier(endog, convert(np.maximum(exog, 0)))
    single = model.fit()
    single.summary()
    monkeypatch.setattr(columns_module, "LARGE", np.inf)
    double = model.fit()
    np.testing.assert_allclose(single.path, double.path, 1e-3)
    assert_same_fit(single, double)


@pytest.mark.parametrize(("strength", "count"), [(0, 0), (0.08, 3), (1, 3), (1e9, 3)])
def test_lanczos_finds_the_exact_factors(strength, count, monkeypatch):
    _, exog = chain(820, 1000, 0, strength)
    arguments = (
        standardized(exog),
        np.arange(820) % 2,
        (standardized(exog).rows ** 2).sum(axis=0),
        np.full(1000, 3) + 1e-9 * exog[0],
        820,
        False,
    )
    partial = factors.find_factors(*arguments).scores
    monkeypatch.setattr(factors, "EXACT_SIZE", 1000)
    exact = factors.find_factors(*arguments).scores
    assert len(partial) == len(exact) and abs(len(exact) - count) <= (strength > 1)
    assert np.all(np.linalg.norm(partial @ exact.T, axis=1) > 0.99)


def test_twins_among_very_many_columns():
    exog = np.random.default_rng(0).standard_normal((10, 60_000))  # some tie on one probe
    exog[:, [7, 59_000]] = exog[:, [3]] * [-2, 5] + 1
    first, sign = find_twins(standardized(exog))
    np.testing.assert_array_equal(np.flatnonzero(first != np.arange(60_000)), [7, 59_000])
    assert (*first[[7, 59_000]], *sign[[7, 59_000]]) == (3, 3, -1, 1)


@pytest.mark.parametrize("p", [5, 30, 70, 150])
@pytest.mark.parametrize("order", "CF")
def test_held_out_scores_are_normal_densities(p, order):
    rng = np.random.default_rng(p)
    codes, held = rng.permutation(60) % 3, rng.random(60) < 0.2
    exog = np.array(rng.standard_normal((60, p)) + 2 * codes[:, None] + 50, order=order)
    rest, rows = ClassData.from_rows(exog, codes).split(held)
    found = class_scores(Ridge((0.7,), np.ones(3)).build(rest), rows, rest.means)[0]
    for code in range(3):
        own = exog[~held & (codes == code)]
        cov = rest.mean_variance * np.eye(p) + 0.7 * np.cov(own.T)
        expected = multivariate_normal(own.mean(axis=0), cov).logpdf(exog[held])
        np.testing.assert_allclose(found[code] - p / 2 * np.log(2 * np.pi), expected)


@pytest.mark.parametrize("formula", ["y ~ .", "y ~ . - x77", "y ~ x500 + ."])
def test_wide_frame_from_read_csv(Model, formula):
    endog, exog = chain(20, 600)
    frame = pd.DataFrame(exog).add_prefix("x")
    frame = frame.assign(x3=frame["x3"].round().astype(int), y=np.where(endog, "a", "b"))
    frame = pd.read_csv(io.StringIO(frame.to_csv(index=False)))
    before = frame.copy()
    model = Model.from_formula(formula, frame)
    names = [name for name in model.exog_names if name != "Intercept"]
    np.testing.assert_array_equal(model.exog[:, -len(names) :], before[names].to_numpy(float))
    pd.testing.assert_frame_equal(frame, before)
