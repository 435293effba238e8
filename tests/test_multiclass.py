"""The classifier on three or more classes."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_rate
from matplotlib import pyplot
from scipy.special import softmax

import spikedmix
from spikedmix import PenalizedMarginClassifier, losses
from spikedmix.sklearn import MarginClassifier


def draw(seed, n=240, p=40, size=1.5):
    """Column k is raised in class k alone, of three unequal classes."""
    rng = np.random.default_rng(seed)
    codes = rng.choice(3, n, p=[0.2, 0.3, 0.5])
    frame = pd.DataFrame(rng.standard_normal((n, p)) + size * np.eye(p)[codes]).add_prefix("x")
    return frame.assign(y=np.array(list("abc"))[codes])


@pytest.fixture(scope="module")
def table():
    return draw(0).assign(site=list("uvw") * 80)


@pytest.fixture(scope="module")
def results(table):
    return PenalizedMarginClassifier.from_formula("y ~ .", table).fit()


@pytest.mark.parametrize("loss", losses.NAMED_LOSSES)
def test_probabilities_are_close_to_the_truth(loss):
    fit, new = (
        PenalizedMarginClassifier.from_formula("y ~ .", draw(1, 400), loss=loss).fit(),
        draw(2, 2000),
    )
    prob, truth = fit.predict(new), softmax(1.5 * new.iloc[:, :3] + np.log([0.2, 0.3, 0.5]), axis=1)
    np.testing.assert_allclose(prob.sum(axis=1), 1)
    assert np.abs(prob - np.asarray(truth)).to_numpy().mean() < 0.07
    assert list(fit.predict(new, "class")) == list(prob.idxmax(axis=1))


def test_each_class_is_set_against_the_rest(results, table):
    alone = PenalizedMarginClassifier.from_formula("y ~ .", table, positive="b").fit()
    np.testing.assert_allclose(results.params_penalized["b"], alone.params_penalized)
    np.testing.assert_allclose(results.pvalues["b"], alone.pvalues, atol=1e-6)
    np.testing.assert_allclose(results.conf_int().loc["b"], alone.conf_int(), atol=1e-6)
    np.testing.assert_allclose(results.inclusion["b"], alone.inclusion)
    assert results.t_test("x1 = x2", "b").pvalue == pytest.approx(alone.t_test("x1 = x2").pvalue)
    with pytest.raises(ValueError, match="positive="):
        results.wald_test(["x1", "x2"])


def test_discoveries_name_their_class(results):
    own = {("x0", "a"), ("x1", "b"), ("x2", "c")}
    selected, signals = results.select(), results.signals()
    assert own <= set(selected["class"].items()) and own <= set(
        zip(signals["lead"], signals["class"])
    )
    assert len(selected) == (results.summary_frame()["pvalue_adj"] <= 0.1).sum()
    assert own <= set(results.markers()["highest"].items())
    terms = results.wald_test_terms().table
    assert terms.loc["site", "df_constraint"] == 2
    assert terms.loc["x5", "pvalue"] == pytest.approx(results.pvalues_joint["x5"])


def test_size_of_the_joint_test():
    fits = [
        PenalizedMarginClassifier.from_formula("y ~ .", draw(s, 150, 500)).fit() for s in range(12)
    ]
    assert_rate([fit.pvalues_joint[3:] < 0.05 for fit in fits], 0.048)
    assert_rate([fit.pvalues[4:] < 0.05 for fit in fits], 0.05)


def test_priors_move_only_the_probabilities(results, table):
    even = results.model.fit(priors="balanced")
    pd.testing.assert_frame_equal(even.params, results.params)
    expected = results.predict() / results.priors
    np.testing.assert_allclose(even.predict(), expected.div(expected.sum(axis=1), axis=0))


@pytest.mark.parametrize("keep_data", [False, True])
def test_saving(results, table, tmp_path, keep_data):
    results.save(tmp_path / "fit", keep_data=keep_data)
    loaded, copy = spikedmix.load(tmp_path / "fit"), pickle.loads(pickle.dumps(results))
    copy.remove_data()
    assert table["x7"][3].tobytes() not in pickle.dumps(copy)
    for other in (loaded, copy):
        assert str(other.summary()) == str(results.summary())
        pd.testing.assert_frame_equal(other.predict(table), results.predict(table))
        pd.testing.assert_frame_equal(other.odds_ratios(), results.odds_ratios())
    if keep_data:
        assert loaded.f_test("site", "a").pvalue == results.f_test("site", "a").pvalue


def test_plots(results):
    names = [name for name in dir(results) if name.startswith("plot_")]
    assert len(names) == 7
    for name in names:
        figure, ax = pyplot.subplots()
        assert getattr(results, name)(ax=ax) is figure and ax.has_data()
        figure.savefig(io.BytesIO())
    pyplot.close("all")


def test_a_column_that_is_one_class(table):
    results = PenalizedMarginClassifier.from_formula(
        "y ~ .", table.assign(mark=1 * (table["y"] == "a"))
    ).fit()
    assert results.untested.loc["mark", "reason"] == "separates the classes"
    assert "mark" in str(results.summary())


def test_estimator(table):
    exog = table.iloc[:, :40]
    estimator = MarginClassifier(fdr=0.001).fit(exog, table["y"])
    np.testing.assert_allclose(
        estimator.decision_function(exog),
        exog @ estimator.coef_.T + estimator.intercept_,
        atol=1e-9,
    )
    assert list(estimator.get_feature_names_out()) == ["x0", "x1", "x2"]
