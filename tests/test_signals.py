"""Signals against numerical integration and simulations with a known truth; the report."""

import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import assert_mean
from scipy import sparse
from scipy.signal import lfilter
from scipy.special import comb, expit, logsumexp
from sklearn.pipeline import make_pipeline
from statsmodels.tools.sm_exceptions import ConvergenceWarning

import spikedmix
from spikedmix import PenalizedMarginClassifier, datasets
from spikedmix._discovery import chains, posterior
from spikedmix.classifier import _signals
from spikedmix.sklearn import MarginClassifier, SpikedQDA


def fit(endog, exog, **options):
    return PenalizedMarginClassifier(endog, exog).fit(alpha=1, **options)


def planted(seed, n=250, p=300, k=3, rho=0.9, size=1.3):
    rng = np.random.default_rng(seed)
    exog = lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.standard_normal((n, p + 50)))[:, 50:]
    chosen = rng.choice(p, k, replace=False)
    endog = rng.random(n) < expit(exog[:, chosen] @ rng.choice([-size, size], k))
    return endog, pd.DataFrame(exog), set(chosen)


def test_inclusion_is_the_posterior(monkeypatch):
    """Every model's evidence is integrated over its prior, which is flat for the intercept."""
    endog, exog, _ = planted(3, n=40, p=3, k=1, rho=0.7, size=1)
    monkeypatch.setattr(posterior, "LEAST_ROUNDS", 200)
    monkeypatch.setattr(posterior, "MOST_ROUNDS", 200)
    monkeypatch.setattr(posterior, "likelihood_power", lambda *_: 1.0)
    rng, z = np.random.default_rng(0), ((exog - exog.mean()) / exog.std(ddof=0)).to_numpy()
    models, logs = np.array(list(itertools.product([0, 1], repeat=3))), []
    for model in models:
        slopes = (
            model * rng.standard_normal((100_000, 3)) * rng.choice(chains.DEVIATIONS, (100_000, 1))
        )
        margins = (2 * endog - 1) * (slopes @ z.T + rng.uniform(-2, 2, (100_000, 1)))
        prior = (model.sum() + 1) * comb(3, model.sum())
        logs.append(logsumexp(-np.logaddexp(0, -margins).sum(axis=1)) - np.log(prior))
    exact = np.exp(logs - logsumexp(logs)) @ models
    np.testing.assert_allclose(fit(endog, exog).inclusion, exact, atol=0.025)


def test_a_working_set_gives_the_same_posterior(monkeypatch):
    """Without its stand-ins the lucky columns of pure noise would lack rivals."""
    endog, exog, _ = planted(0, n=80, p=3000, k=1, rho=0, size=1.2)
    monkeypatch.setattr(posterior, "LEAST_ROUNDS", 30)
    monkeypatch.setattr(posterior, "POOL", 16)
    few = fit(endog, exog).inclusion
    monkeypatch.setattr(posterior, "POOL", 3000)
    every = fit(endog, exog).inclusion
    assert np.abs(few - every).max() < 0.08 and few.sum() == pytest.approx(every.sum(), rel=0.3)


def test_planted_signals():
    rates = []
    for seed in range(20):
        endog, exog, truth = planted(seed)
        table = fit(endog, exog).signals()
        true = [bool(truth & set(columns)) for columns in table["columns"]]
        rates.append([1 - np.mean(true or [1]), sum(true) / 3])
        assert table["columns"].explode().is_unique and table["probability"].mean() >= 0.9
        assert list(table["lead"]) == [columns[0] for columns in table["columns"]]
    false, found = np.transpose(rates)
    assert_mean(false, 0.05, 0.05)
    assert found.mean() > 0.75


@pytest.mark.parametrize("design", ["plain", "spread", "subjects"])
def test_no_signal(design):
    alarms = 0
    for seed in range(15):
        rng, groups = np.random.default_rng(seed), None
        endog, exog = np.arange(200) < 40, rng.standard_normal((200, 400))
        if design == "spread":
            exog[endog] *= 2
        if design == "subjects":
            groups = np.arange(200) // 5
            exog[:, :100] += 2 * rng.standard_normal((40, 100))[groups]
        alarms += len(fit(endog, exog, groups=groups).signals()) > 0
    assert alarms <= 3


def test_direction_covariates_and_identical_columns(data):
    data = data.assign(twin=-3 * data["x1"], proxy=data["x1"] + 0.8 * data["x9"])
    results = PenalizedMarginClassifier.from_formula("y ~ .", data).fit()
    row = results.signals().iloc[0]
    assert {"x1", "twin"} <= set(row["columns"]) and row["size"] <= 3
    assert row["direction"] == (1 if row["lead"] == "x1" else -1)
    adjusted = PenalizedMarginClassifier.from_formula("y ~ . - twin", data).fit(unpenalized="x1")
    assert adjusted.signals().empty and np.isnan(adjusted.inclusion["x1"])
    assert (
        PenalizedMarginClassifier.from_formula("y ~ x1", data).fit(unpenalized="x1").signals().empty
    )


def test_a_factor_is_one_candidate_whatever_its_coding():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.standard_normal((300, 50))).add_prefix("x")
    data["site"], data["plate"] = rng.choice(list("abcdef"), 300), rng.integers(40, size=300)
    data["y"] = rng.random(300) < expit(np.where(data["site"] < "d", -1, 1))
    for term in ("site", "C(site, Helmert)"):
        results = PenalizedMarginClassifier.from_formula(f"y ~ . + {term} + C(plate)", data).fit()
        (columns,) = results.signals()["columns"]
        assert len(columns) == 5 and all("site" in name for name in columns)
        assert results.inclusion.filter(like="plate").max() < 0.5


def test_what_changes_nothing(data):
    endog, exog = data["y"], data.iloc[:, 1:].clip(lower=0)
    expected = fit(endog, exog).inclusion
    others = [
        PenalizedMarginClassifier(endog, exog, "hinge").fit(L1_wt=0.5),
        PenalizedMarginClassifier(endog, exog, positive="normal").fit(),
        fit(endog, -5 * exog.iloc[:, ::-1]),
        fit(endog, sparse.csr_matrix(exog)),
    ]
    for results in others:
        np.testing.assert_allclose(results.inclusion[expected.index], expected, atol=1e-3)


def test_chains_that_never_agree_run_on_and_warn(data, monkeypatch):
    usual = fit(data["y"], data.iloc[:, 1:])._draws.slopes.shape[0]
    for module in (posterior, _signals):
        monkeypatch.setattr(module, "AGREED", -1)
    results = fit(data["y"], data.iloc[:, 1:])
    with pytest.warns(ConvergenceWarning, match="did not agree"):
        results.signals()
    assert results._draws.slopes.shape[0] > 5 * usual


def test_report_names_genes_and_no_lucky_nulls(tmp_path):
    results = PenalizedMarginClassifier.from_formula(
        "label ~ .", datasets.load_khan(), positive="RMS"
    ).fit()
    report = results.summary()
    shown, found = [row[0] for row in report.tables[1].body[1:]], list(results.select().index)
    assert shown[: len(found)] == found and results.params_penalized[shown[len(found) :]].all()
    assert report.tables[2].body[0][0] == results.signals()["lead"][0]
    assert report.tables[3].body[0][0] == results.markers().index[0]
    for text in (report.as_text(), report.as_html(), report.as_latex(), report.as_csv()):
        assert text.count(": which") == 3
    results.save(tmp_path / "fit")
    loaded = spikedmix.load(tmp_path / "fit")
    pd.testing.assert_frame_equal(loaded.signals(0.02), results.signals(0.02))
    pd.testing.assert_frame_equal(loaded.markers(1), results.markers(1))
    for call in (lambda: loaded.signals(seed=1), lambda: loaded.markers(factors=1)):
        with pytest.raises(ValueError, match="keep_data"):
            call()


@pytest.mark.parametrize("by", ["signals", "markers"])
def test_selection_in_a_pipeline(data, by):
    pipeline = make_pipeline(
        MarginClassifier(fdr=1e-3 if by == "markers" else 0.1, select_by=by), SpikedQDA()
    )
    assert list(pipeline.fit(data.iloc[:, 1:], data["y"])[0].get_feature_names_out()) == ["x1"]
