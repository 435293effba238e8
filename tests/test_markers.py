"""Markers against limma, scipy, statsmodels and simulations with a known truth."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import assert_mean, assert_rate
from scipy import sparse, stats

from spikedmix import PenalizedMarginClassifier, SpikedGaussianMixture, datasets

FIXTURES = Path(__file__).parent / "fixtures"


def markers(endog, exog, groups=None, **options):
    results = SpikedGaussianMixture(endog, exog).fit("srqda", n_spikes=0, groups=groups)
    return results.markers(1, **options).loc[results.means.columns]


def false_share(table, effects):
    found = table["pvalue_adj"].to_numpy() <= 0.1
    return np.sum(found & (effects == 0)) / max(found.sum(), 1)


def test_equal_variances_give_limma():
    """The reference is limma 3.54.1: topTable(eBayes(lmFit(x, ~ age + two))), and ~ three."""
    data = pd.read_csv(FIXTURES / "limma_data.csv")
    limma = pd.read_csv(FIXTURES / "limma_results.csv", index_col=0)
    results = PenalizedMarginClassifier.from_formula("two ~ . - three", data).fit(unpenalized="age")
    table = results.markers(1, equal_var=True).loc[limma.index]
    names = ["difference", "ci_lower", "statistic", "pvalue", "pvalue_adj"]
    np.testing.assert_allclose(table[names], limma.iloc[:, :5], rtol=1e-6)
    results = SpikedGaussianMixture.from_formula("three ~ . - two - age", data).fit()
    table = results.markers(1, equal_var=True).loc[limma.index]
    np.testing.assert_allclose(table[["statistic", "pvalue"]], limma[["F", "p_F"]], rtol=1e-6)


def test_one_symmetric_column_gives_welch_and_the_paired_test():
    half = np.random.default_rng(0).standard_normal(20)
    first, second = np.r_[half[:6], -half[:6]] * 3 + 1, np.r_[half[6:], -half[6:]]
    row = markers([1] * 12 + [0] * 28, np.r_[first, second]).iloc[0]
    welch = stats.ttest_ind(first, second, equal_var=False)
    np.testing.assert_allclose(row[["statistic", "pvalue"]], welch[:2])
    before, change = np.r_[half[6:12], half[14:]] * 5, np.r_[half[:6], -half[:6]] + 0.6
    row = markers([0] * 12 + [1] * 12, np.r_[before, before + change], list(range(12)) * 2).iloc[0]
    np.testing.assert_allclose(row[["statistic", "pvalue"]], stats.ttest_1samp(change, 0)[:2])


def test_covariates_of_the_model_and_of_the_table(Model, data):
    data = data.assign(site=list("abcd") * 25)
    inside = Model.from_formula("y ~ .", data).fit().markers(1, adjust=["site", "x2"])
    outside = Model.from_formula("y ~ . - site - x2", data).fit().markers(1, ["site", "x2"])
    pd.testing.assert_frame_equal(inside, outside)
    ols = sm.OLS.from_formula("x1 ~ y + site + x2", data).fit()
    assert inside.loc["x1", "difference"] == pytest.approx(ols.params["y[T.tumor]"])
    results = Model.from_formula("y ~ . - copy", data.assign(copy=data["y"])).fit()
    for adjust, message in (("copy", "determine the class"), ("sight", "Did you mean 'site'")):
        with pytest.raises(ValueError, match=message):
            results.markers(adjust=adjust)


NOISES = {
    "normal": lambda rng, shape: rng.standard_normal(shape),
    "exponential": lambda rng, shape: rng.exponential(size=shape) - 1,
    "lognormal": lambda rng, shape: rng.lognormal(size=shape) - np.exp(0.5),
}


@pytest.mark.parametrize(
    ("sizes", "spread", "share", "noise"),
    [
        ((3, 3), 1, 1, "normal"),
        ((10, 60), 3, 1, "normal"),
        ((10, 60), 3, 0.02, "normal"),
        ((20, 80), 2, 1, "exponential"),
        ((20, 80), 2, 1, "lognormal"),
        ((8, 12, 20, 50), 3, 0.5, "normal"),
    ],
)
def test_far_tail_holds(sizes, spread, share, noise):
    rng, endog = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    exog = NOISES[noise](rng, (len(endog), 40_000)) * np.sqrt(4 / rng.chisquare(4, 40_000))
    exog[endog == 0, : int(share * 40_000)] *= spread
    pvalues = markers(endog, exog)["pvalue"]
    assert np.mean(pvalues < 0.05) < 0.055 and np.sum(pvalues < 2e-4) < 8 + 3 * 8**0.5


def test_moderation_gives_power_and_intervals_cover():
    rng, endog = np.random.default_rng(1), np.arange(6) % 2
    effects, scale = 4.0 * (np.arange(4000) < 200), np.sqrt(4 / rng.chisquare(4, 4000))
    table = markers(endog, (rng.standard_normal((6, 4000)) + np.outer(endog, effects)) * scale)
    assert np.mean(table["pvalue_adj"][:200] <= 0.1) > 0.65  # plain t-tests find a tenth
    assert_rate((table["ci_lower"] < effects * scale) & (effects * scale < table["ci_upper"]), 0.95)


def test_a_column_in_other_units_is_still_found(data):
    table = markers(data["y"], data.iloc[:, 1:].assign(x1=data["x1"] * 1e-6))
    assert table.loc["x1", "pvalue_adj"] < 1e-6


@pytest.mark.parametrize("design", ["subjects", "pairs", "replicated pairs", "some pairs"])
def test_related_rows(design):
    rng = np.random.default_rng(2)
    cells = np.repeat(np.arange(40), 1 if design in ("pairs", "some pairs") else 3)
    cells = cells[(cells % 4 != 0) & (cells % 10 != 3)] if design == "some pairs" else cells
    groups, endog = cells // 2, (cells // 2 if design == "subjects" else cells) % 2
    exog = rng.uniform(0, 3, 10_000) * rng.standard_normal((20, 10_000))[groups]
    exog += rng.standard_normal((40, 10_000))[cells] + rng.standard_normal(exog.shape) / 2
    exog[:, :500] += 1.2 * endog[:, None]
    pvalues = markers(endog, exog, groups)["pvalue"]
    assert_rate(pvalues[500:] < 0.05, 0.045, 0.005)
    assert design == "subjects" or np.mean(pvalues[:500] < 0.05) > 0.55


@pytest.mark.parametrize("strength", [0.6, 2])
def test_hidden_batch(strength):
    shares = []
    for seed in range(25):
        rng, endog = np.random.default_rng(seed), np.arange(60) % 2
        batch, effects = rng.random(60) < 0.15 + 0.7 * endog, 1.5 * (np.arange(1000) < 60)
        exog = np.outer(batch, strength * rng.standard_normal(1000)) + np.outer(endog, effects)
        exog += rng.standard_normal(exog.shape)
        plain, table = markers(endog, exog), markers(endog, exog, factors="auto")
        power = np.mean(table["pvalue_adj"][:60] <= 0.1)
        shares.append([false_share(table, effects), false_share(plain, effects), power])
    ours, plain, power = np.transpose(shares)
    assert_mean(ours, 0.094, 0.01)
    assert plain.mean() > 0.25 and power.mean() > 0.7


def test_table(Model, data):
    results = Model.from_formula("y ~ .", data.assign(flat=1.0)).fit()
    table = results.markers(1)
    assert table.index[0] == "x1" and table.index[-1] == "flat" and len(table) == 61
    assert table["pvalue"][:-1].is_monotonic_increasing
    np.testing.assert_allclose(table.loc["x1"].iloc[:2], data.groupby("y")["x1"].mean())
    pd.testing.assert_frame_equal(results.markers(0.2), table[table["pvalue_adj"] <= 0.2])
    with pytest.raises(ValueError, match="too many"):
        results.markers(factors=40)


def test_sparse_input_and_many_classes():
    khan = datasets.load_khan()
    exog = khan.iloc[:, 1:300].clip(lower=0).to_numpy()
    table = markers(khan["label"], exog).dropna()
    pd.testing.assert_frame_equal(markers(khan["label"], sparse.csr_matrix(exog)).dropna(), table)
    assert list(table["highest"]) == list(table.iloc[:, :4].idxmax(axis=1).str[5:])
