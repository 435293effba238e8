"""The classifier's inference and options, against closed forms and statsmodels."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse
from scipy.special import expit
from statsmodels.stats.multitest import multipletests
from statsmodels.tools.sm_exceptions import ConvergenceWarning

from spikedmix import PenalizedMarginClassifier, losses, simulate
from spikedmix._solvers import path
from spikedmix.classifier import results as results_module


@pytest.fixture(scope="module")
def sample():
    return simulate.sparse_design("ar1", 150, 0.02, distance=2.5).sample(200)


@pytest.fixture(scope="module")
def results(sample):
    return PenalizedMarginClassifier(sample.endog, sample.exog).fit()


@pytest.mark.parametrize("clustered", [False, True])
def test_plentiful_data_give_the_ordinary_fit(clustered):
    rng = np.random.default_rng(0)
    exog = rng.exponential(size=(900, 4))
    endog = rng.random(900) < expit(exog @ [0.8, -0.5, 0, 0] - 0.3)
    groups = np.arange(900) // 3 if clustered else None
    options = {"cov_type": "cluster", "cov_kwds": {"groups": groups}} if clustered else {}
    peer = sm.Logit(endog, sm.add_constant(exog)).fit(disp=0, **options)
    results = PenalizedMarginClassifier(endog, exog).fit(groups=groups)
    # The correction of the bias is a small shrinkage.
    assert np.all(np.abs(results.params - peer.params.reshape(-1)) < 0.15 * peer.bse)
    assert np.linalg.norm(results.params) < np.linalg.norm(peer.params)
    np.testing.assert_allclose(results.bse, peer.bse, 0.05)
    restriction = np.array([[1, 1, 0, 0, 0], [0, 0, 1, -1, 0]])
    expected = peer.wald_test(restriction, scalar=True, use_f=False).statistic
    assert results.wald_test(restriction, use_f=False).statistic == pytest.approx(expected, 0.1)
    assert "Rows are plentiful" in str(results.summary())
    unpenalised = PenalizedMarginClassifier(endog, exog).fit(alpha=0)
    np.testing.assert_allclose(unpenalised.params_penalized, peer.params, 1e-6)


def test_known_covariance_gives_the_papers_statistic(sample):
    p, y, cov = sample.exog.shape[1], 2 * sample.endog - 1, sample.truth.cov
    model = PenalizedMarginClassifier(y, sample.exog)
    results = model.fit(0.02, cov=cov, standardize=False)
    assert results.alpha_inference == 0.02
    b0, *b = results.params_penalized
    dual = expit(-y * (b0 + sample.exog @ b))
    zeta, tau = results.order_params[["zeta", "tau"]]
    w_bar = np.sqrt(p) * np.array(b) + np.linalg.solve(cov, sample.exog.T @ (y * dual)) / (
        np.sqrt(p) * zeta
    )
    np.testing.assert_allclose(results.w_bar, w_bar, 1e-6, 1e-7)
    np.testing.assert_allclose(
        results.tvalues[1:], w_bar / tau / np.sqrt(np.diag(np.linalg.inv(cov))), 1e-6, 1e-7
    )


def test_restrictions(results):
    single = results.t_test("x3")
    assert single.pvalue == pytest.approx(results.pvalues["x3"])
    np.testing.assert_allclose(single.conf_int()[0], results.conf_int().loc["x3"])
    assert results.wald_test("x3").pvalue == pytest.approx(results.pvalues["x3"])
    row = 1.0 * (results.params.index == "x1") - (results.params.index == "x12")
    assert results.t_test("x1 = x12 + 0.5").tvalue == pytest.approx(
        results.t_test((row, 0.5)).tvalue
    )
    by_name, by_array = results.wald_test(["x1", "x2"]), results.wald_test(np.eye(151)[1:3])
    assert by_name.pvalue == pytest.approx(by_array.pvalue) == results.wald_test("x1, x2").pvalue
    # Neighbours correlated 0.8 have estimates correlated -0.8 / 1.64.
    sums = results.t_test((np.eye(151) + np.eye(151, k=1))[1:-1]).sd
    left, right = results.bse.to_numpy()[1:-1], results.bse.to_numpy()[2:]
    assert np.mean((sums**2 - left**2 - right**2) / (2 * left * right)) == pytest.approx(
        -0.49, abs=0.05
    )
    for bad, message in (("x1000", "no column"), ("Intercept", "no standard error")):
        with pytest.raises(ValueError, match=message):
            results.t_test(bad)


def test_select_and_odds_ratios(results):
    reject, adjusted, *_ = multipletests(results.pvalues[1:], 0.3, "fdr_bh")
    selected = results.select(0.3)
    assert set(selected.index) == set(results.params.index[1:][reject]) != set()
    np.testing.assert_allclose(selected["pvalue_adj"], np.sort(adjusted[reject]))
    np.testing.assert_allclose(np.log(results.odds_ratios().iloc[:, 1:3]), results.conf_int()[1:])


def test_wide_report(results):
    text = str(results.summary())
    assert "Of 150 columns" in text and results.pvalues.idxmin() + " " in text
    assert len(results.summary(max_rows=None).tables[1]) == 152
    assert results.alpha in results.path["alpha"].to_numpy()


def test_factor_gets_one_test_and_stays_in(data):
    data["site"] = list("abcd") * 25
    results = PenalizedMarginClassifier.from_formula("y ~ . + C(site)", data).fit(
        10, unpenalized="site"
    )
    assert results.params_penalized.filter(like="site").ne(0).all()
    assert results.params_penalized.filter(regex="^x").eq(0).all()
    terms = results.wald_test_terms().table
    assert terms.loc["C(site)", "df_constraint"] == 3 and len(terms) == 61
    assert terms.loc["C(site)", "pvalue"] == pytest.approx(results.wald_test("C(site)").pvalue)


@pytest.mark.parametrize("loss", losses.NAMED_LOSSES)
def test_huge_penalty(data, loss):
    results = PenalizedMarginClassifier([0] * 10 + [1] * 90, data.iloc[:, 1:], loss).fit(1e3)
    assert not results.params_penalized[1:].any() and np.isfinite(results.pvalues[1:]).all()
    np.testing.assert_allclose(results.predict(), 0.9)
    if loss == "logistic":
        assert results.params_penalized["Intercept"] == pytest.approx(np.log(9))


@pytest.mark.parametrize("loss", losses.NAMED_LOSSES)
def test_separation(data, loss):
    with pytest.raises(ValueError, match="separation"):
        PenalizedMarginClassifier(data["x1"] > 0, data[["x1", "x2"]], loss).fit(alpha=0)


def test_partial_separation(data):
    data["rare"] = 1.0 * ((data["y"] == "tumor") & (data.index < 10))
    model = PenalizedMarginClassifier.from_formula("y ~ x1 + rare", data)
    with pytest.raises(ValueError, match="separation"):
        model.fit(alpha=0)
    with pytest.raises(ValueError, match="unpenalized columns separate"):
        model.fit(unpenalized="rare")
    results = model.fit()
    low, high = results.conf_int().loc["rare"]
    assert np.isfinite(low) and high == np.inf == results.t_test("rare").conf_int()[0, 1]
    assert results.t_test("rare = 50").pvalue == 1
    assert list(results.open_ended) == ["rare"] and "open-ended" in str(results.summary())


def test_identical_columns_are_found_together(data):
    clean = PenalizedMarginClassifier.from_formula("y ~ .", data).fit()
    results = PenalizedMarginClassifier.from_formula("y ~ .", data.assign(copy=data["x1"])).fit()
    assert results.pvalues[["x1", "copy"]].isna().all()
    assert {"x1", "copy"} <= set(results.select().index)
    np.testing.assert_allclose(results.untested["pvalue"], clean.pvalues["x1"], 1e-3)
    np.testing.assert_allclose(
        results.params_penalized[["x1", "copy"]], clean.params_penalized["x1"] / 2, 1e-5
    )


@pytest.mark.parametrize(("n", "p", "tied"), [(300, 200, False), (300, 200, True), (900, 10, True)])
def test_near_copy_does_not_hide_a_signal(n, p, tied):
    rng = np.random.default_rng(0)
    exog = rng.integers(3, size=(n, p)).astype(float)
    endog = rng.random(n) < expit(2 * (exog[:, 0] - 1))
    exog[:, 1] = exog[:, 0]
    rows = [np.flatnonzero(endog & (exog[:, 0] == value))[0] for value in (1, 2)]
    exog[rows, 1] = (2, 1) if tied else (0, 2)
    results = PenalizedMarginClassifier(endog, exog).fit()
    (lead, copy), *_ = results.near_copies.to_numpy()
    assert {lead, copy} == {"x1", "x2"} and results.select(1e-6).index.tolist() == [lead, copy]
    assert results.untested.loc[copy, "pvalue"] == results.pvalues[lead]
    assert f"{lead} and {copy}" in " ".join(str(results.summary()).split())


class Softplus(losses.Loss):
    def value(self, margin):
        return np.logaddexp(0, -margin)

    def derivative(self, margin):
        return -expit(-margin)

    def curvature(self, margin):
        return expit(margin) * expit(-margin)


class Wrong(Softplus):
    def curvature(self, margin):
        return expit(margin)


def test_own_loss(sample, results):
    own = PenalizedMarginClassifier(sample.endog, sample.exog, Softplus()).fit()
    np.testing.assert_allclose(own.pvalues, results.pvalues, 1e-6)
    with pytest.raises(ValueError, match="curvature"):
        PenalizedMarginClassifier(sample.endog, sample.exog, Wrong())


@pytest.mark.parametrize("loss", losses.NAMED_LOSSES)
def test_probabilities_and_accuracy(loss):
    truth = simulate.sparse_design("iid", 100, 0.05, distance=2, prevalence=0.3)
    train, test = truth.sample(1000, 1), truth.sample(20_000, 2)
    results = PenalizedMarginClassifier(train.endog, train.exog, loss).fit()
    prob = results.predict(test.exog).to_numpy()
    check = sm.Logit(test.endog, sm.add_constant(np.log(prob / (1 - prob)))).fit(disp=0)
    np.testing.assert_allclose(check.params, [0, 1], atol=0.3)  # about three errors at 1000 rows
    assert results.accuracy == pytest.approx(np.mean((prob > 0.5) == test.endog), abs=0.04)


def test_predicting_skips_the_inference(sample, monkeypatch):
    monkeypatch.setattr(results_module, "Inference", None)
    assert len(PenalizedMarginClassifier(sample.endog, sample.exog).fit().predict()) == 200


def test_report_admits_failure_to_converge(sample, monkeypatch):
    solver, sound = path.solve_smooth, PenalizedMarginClassifier(sample.endog, sample.exog).fit()
    monkeypatch.setattr(path, "solve_smooth", lambda *args, **_: solver(*args[:3], 0, max_steps=0))
    with pytest.warns(ConvergenceWarning, match="penalised fit"):
        results = PenalizedMarginClassifier(sample.endog, sample.exog).fit(alpha=0.05)
    assert not results.converged and "did not converge" in str(results.summary())
    with pytest.warns(ConvergenceWarning, match="behind the tests"):
        assert "did not converge" in str(sound.summary())


def test_bad_covariances(sample):
    model = PenalizedMarginClassifier(sample.endog[:100], sample.exog[:100])
    for cov, message in [
        ("sample", "more rows"),
        (np.eye(3), "150 x 150"),
        (np.ones((150, 150)), "definite"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(cov=cov)
    wide = PenalizedMarginClassifier([0, 1] * 3, np.random.default_rng(0).random((6, 100_000)))
    with pytest.raises(ValueError, match="80.0 GB"):
        wide.fit(cov="sample")


def peak_bytes(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_no_p_by_p_matrix(Model):
    exog = np.random.default_rng(0).standard_normal((40, 15_000))
    assert peak_bytes(lambda: Model([0, 1] * 20, exog).fit().summary()) < 15_000**2


def test_sparse_stays_sparse():
    rng = np.random.default_rng(0)
    places = rng.integers(20_000, size=(2, 200_000)) // np.array([[1], [4]])
    exog = sparse.csr_matrix((np.ones(200_000), tuple(places)), shape=(20_000, 5000))
    endog = pd.Series(exog[:, :40].sum(axis=1).A1 > 0)
    assert (
        peak_bytes(lambda: PenalizedMarginClassifier(endog, exog).fit(0.01).predict())
        < 20_000 * 5000
    )
