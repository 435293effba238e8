"""Filling gaps, and tests that are not fooled by what was filled."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_rate
from scipy import sparse, stats
from scipy.signal import lfilter

import spikedmix
from spikedmix import MissingRowsWarning, PenalizedMarginClassifier, SpikedGaussianMixture
from spikedmix._spectral.imputation import Imputer
from spikedmix.sklearn import MarginClassifier, SpikedQDA


@pytest.fixture
def holed(data):
    gaps = np.random.default_rng(1).random((100, 60)) < 0.05
    return data.iloc[:, 1:].mask(gaps).assign(y=data["y"])


def test_filled_values_are_the_conditional_expectation():
    rng = np.random.default_rng(0)
    loadings, noise = rng.standard_normal((2, 30)), rng.uniform(0.3, 1, 30)
    whole = rng.standard_normal((3000, 2)) @ loadings + np.sqrt(noise) * rng.standard_normal(
        (3000, 30)
    )
    gaps, cov = rng.random(whole.shape) < 0.15, loadings.T @ loadings + np.diag(noise)
    holed = np.where(gaps, np.nan, whole)
    imputer = Imputer.learn(holed)
    filled = imputer.fill(holed)
    exact = [cov[g][:, ~g] @ np.linalg.solve(cov[~g][:, ~g], x[~g]) for x, g in zip(whole, gaps)]
    assert np.std(filled[gaps] - whole[gaps]) < 1.02 * np.std(np.concatenate(exact) - whole[gaps])
    np.testing.assert_array_equal(filled[~gaps], whole[~gaps])
    np.testing.assert_allclose(imputer.fill(holed[:1]), filled[:1])


def test_auto_drops_a_tenth_and_fills_more(build, data):
    data.loc[:9, "x5"] = np.nan
    with pytest.warns(MissingRowsWarning):
        assert build(data).fit().nobs == 90
    assert build(data, missing="impute").fit().nobs == 100
    data.loc[10, "x6"] = np.nan
    results = build(data).fit()
    assert results.nobs == 100 and "11 missing cells" in str(results.summary())
    assert results.predict(data).notna().all() and data["x5"].isna().sum() == 10
    np.testing.assert_allclose(results.predict(data), results.predict())


def test_rows_that_are_never_filled(Model, holed):
    holed.loc[0, "y"], holed.loc[1, "x2"], holed.iloc[2, :40] = np.nan, np.nan, np.nan
    with pytest.warns(MissingRowsWarning):
        model = Model.from_formula("y ~ . + x2", holed)
    lost = holed["x2"].isna() | holed.index.isin([0, 2])
    results = model.fit(**{"unpenalized": "x2"} if Model is PenalizedMarginClassifier else {})
    assert list(results.predict().index) == list(holed.index[~lost])
    assert list(results.predict(holed).isna()[1:]) == list(lost[1:])
    with pytest.raises(ValueError, match="only missing values in 'x9'"):
        Model.from_formula("y ~ .", holed.assign(x9=np.nan))


def test_filling_ignores_the_labels_and_is_saved(Model, holed, tmp_path):
    exog = holed.drop(columns="y")
    model = Model(holed["y"], exog)
    np.testing.assert_array_equal(model.exog, Model(holed["y"][::-1].to_numpy(), exog).exog)
    np.testing.assert_allclose(model.exog, Model(holed["y"], sparse.csr_matrix(exog)).exog)
    results = model.fit()
    for keep_data in (False, True):
        results.save(tmp_path / "fit", keep_data=keep_data)
        loaded = spikedmix.load(tmp_path / "fit")
        assert str(loaded.summary()) == str(results.summary())
        for new in (exog, exog.to_numpy(), exog.iloc[:, ::-1]):
            np.testing.assert_allclose(loaded.predict(new), results.predict())
    pd.testing.assert_frame_equal(loaded.markers(1, adjust=[]), results.markers(1))


def test_markers_use_only_what_was_seen(holed):
    table = SpikedGaussianMixture.from_formula("y ~ .", holed).fit("srqda").markers(1)
    np.testing.assert_allclose(table.iloc[:, :2], holed.groupby("y").mean().T.loc[table.index])
    first, second = (part["x1"].dropna() for _, part in holed.groupby("y"))
    assert table.loc["x1", "statistic"] == pytest.approx(stats.ttest_ind(second, first)[0], rel=0.2)


@pytest.mark.parametrize("gaps", ["signal by class", "signal's lowest", "neighbours by class"])
@pytest.mark.parametrize("p", [20, 300])
def test_gaps_make_no_discovery_beside_a_signal(gaps, p):
    z, false_shares, found = [], [], 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        exog = lfilter([0.6], [1, -0.8], rng.standard_normal((700, p)), axis=1)
        endog = 2 * exog[:, 10] + rng.logistic(size=700) > 0
        rows = rng.random(700) < (0.5 * endog if "class" in gaps else 0.35)
        rows = exog[:, 10] < -0.4 if "lowest" in gaps else rows
        exog[np.ix_(rows, [9, 11] if "neighbours" in gaps else [10])] = np.nan
        results = PenalizedMarginClassifier(endog, exog).fit()
        z += list(results.tvalues[["x10", "x12"]])
        true = ["x11" in columns for columns in results.signals()["columns"]]
        false_shares.append(1 - np.mean(true))
        found += any(true)
    assert_rate(np.abs(z) > 1.96, 0.05)
    assert np.abs(z).max() < 3.5 and found == 8  # sixteen null z exceed that once in 130 runs
    assert np.mean(false_shares) < 0.1 + 2 * 0.2 / np.sqrt(8)


def test_the_far_tail_holds_with_slightly_more_rows_than_columns():
    pvalues = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        exog = np.where(rng.random((60, 40)) < 0.05, np.nan, rng.standard_normal((60, 40)))
        pvalues.append(PenalizedMarginClassifier(np.arange(60) % 2, exog).fit().pvalues[1:])
    assert_rate(np.array(pvalues) < 0.002, 0.002)


def test_order_changes_no_test():
    rng = np.random.default_rng(0)
    exog = pd.DataFrame(lfilter([0.6], [1, -0.8], rng.standard_normal((120, 150)), axis=1))
    data = exog.mask(rng.random(exog.shape) < 0.04).add_prefix("x").assign(y=exog[9] > exog[99])
    shuffled = data.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=0)
    first, second = (
        PenalizedMarginClassifier.from_formula("y ~ .", table).fit().pvalues
        for table in (data, shuffled)
    )
    np.testing.assert_allclose(first, second[first.index], 1e-4)


def test_a_column_seen_in_one_class_is_no_discovery(data):
    data.loc[data["y"] == "tumor", "x2"] = np.nan
    results = PenalizedMarginClassifier.from_formula("y ~ .", data).fit()
    assert results.pvalues["x2"] > 0.99 and np.isnan(results.markers(1).loc["x2", "pvalue"])


@pytest.mark.parametrize("Estimator", [MarginClassifier, SpikedQDA])
def test_estimators_fill_gaps(Estimator, data, holed):
    exog = holed.drop(columns="y")
    fitted = Estimator().fit(exog, holed["y"])
    assert fitted.score(exog, holed["y"]) > 0.7
    assert np.isfinite(fitted.predict_proba(exog[:2] * np.nan)).all()
    with pytest.raises(ValueError, match='missing="impute"'):
        Estimator().fit(data.iloc[:, 1:], data["y"]).predict(exog * np.nan)
