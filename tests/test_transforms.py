"""Transforms of the dot against their definitions, and the report's advice."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import spikedmix
from spikedmix import SpikedGaussianMixture
from spikedmix._core.normal_scores import NormalScores

DEFINITIONS = {
    "log_cpm(.)": lambda x: np.log2((x + 0.5) / (x.sum(axis=1, keepdims=True) + 1) * 1e6),
    "clr(.)": lambda x: np.log(
        np.maximum(x, 0.5) / stats.gmean(np.maximum(x, 0.5), axis=1)[:, None]
    ),
    "rank(.)": lambda x: stats.norm.ppf(stats.rankdata(x, axis=0) / (len(x) + 1)),
    "np.log1p(.)": np.log1p,
    "np.log2(. + 1.)": lambda x: np.log2(x + 1),
    "rank(log_cpm(., prior_count=0.5))": lambda x: DEFINITIONS["rank(.)"](
        DEFINITIONS["log_cpm(.)"](x)
    ),
}


@pytest.fixture
def counts():
    rng, endog = np.random.default_rng(0), np.arange(60) % 2
    means = np.exp(rng.uniform(-1, 7, 40) + rng.standard_normal((60, 1)) / 3)
    means[:, 0] = 200 * (1 + 3 * endog)
    frame = pd.DataFrame(rng.negative_binomial(3, 3 / (3 + means))).add_prefix("HLA-")
    return frame.assign(y=endog, age=rng.uniform(20, 70, 60), sex=list("fmm") * 20)


@pytest.mark.parametrize("term", DEFINITIONS)
def test_transform(Model, counts, term, tmp_path):
    model = Model.from_formula(f"y ~ {term} + age", counts)
    matrix, genes = pd.DataFrame(model.exog, columns=model.exog_names), counts.columns[:40]
    np.testing.assert_allclose(
        matrix[genes], DEFINITIONS[term](counts[genes].to_numpy(float)), atol=1e-12
    )
    np.testing.assert_array_equal(matrix["age"], counts["age"])
    results = model.fit()
    results.save(tmp_path / "fit")
    loaded = spikedmix.load(tmp_path / "fit")
    np.testing.assert_allclose(loaded.predict(counts.iloc[:, ::-1]), results.predict())
    np.testing.assert_allclose(results.predict(model.exog), results.predict())
    new = counts.assign(**{gene: 2 * counts[gene] + 1 for gene in genes[:9]})
    assert loaded.predict(new[7:8]).iloc[0] == pytest.approx(results.predict(new)[7])
    assert loaded.markers().index[0] == "HLA-0" and "Try the formula" not in str(loaded.summary())


def test_what_stays_out(counts):
    model = SpikedGaussianMixture.from_formula('y ~ clr(.) + center(age) - Q("HLA-3")', counts)
    assert model.exog_names[:2] == ["sex[T.m]", "center(age)"] and len(model.exog_names) == 41
    np.testing.assert_allclose(model.exog[:, 2:].sum(axis=1), 0, atol=1e-9)
    with pytest.raises(ValueError, match="no column 'HLA-9'"):
        model.fit().predict(counts.drop(columns="HLA-9"))


@pytest.mark.parametrize("term", ["log_cpm(.)", "clr(.)", "rank(.)"])
def test_a_gap_hardly_moves_the_rest_of_its_row(counts, term):
    counts = counts.drop(columns=["age", "sex"])
    largest = counts.mean().idxmax()
    holed = counts.assign(**{largest: counts[largest].mask(counts.index % 3 == 0)})
    whole, filled = (SpikedGaussianMixture.from_formula(f"y ~ {term}", t) for t in (counts, holed))
    shift = np.delete(filled.exog - whole.exog, counts.columns.get_loc(largest), axis=1)[::3]
    assert abs(shift.mean()) < 0.04
    assert filled.fit().predict(holed).notna().all()


def test_own_function_of_the_dot(counts, tmp_path):
    def snv(x):
        return (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)

    results = SpikedGaussianMixture.from_formula("y ~ snv(.) - age", counts).fit()
    results.save(tmp_path / "fit")
    loaded = spikedmix.load(tmp_path / "fit", {"snv": snv})
    np.testing.assert_allclose(loaded.predict(counts), results.predict())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ np.log(.)", r"np.log\(.\) is infinite or undefined in 'HLA-.*log1p"),
        ("y ~ log_cpm(. - 1)", "not negative"),
        ("y ~ . + rank(.)", "one form of the dot"),
        ("y ~ rank(.):sex", "interaction"),
        ("y ~ I(. - np.mean(., axis=0))", "depends on other rows"),
        ("y ~ I(. / age)", "no single column"),
        ("y ~ np.sum(.)", "one value for each"),
    ],
)
def test_errors_name_the_cause(counts, formula, message):
    with pytest.raises(ValueError, match=message):
        SpikedGaussianMixture.from_formula(formula, counts)


def test_advice(Model, counts, data):
    def notes(formula, table):
        return Model.from_formula(formula, table).fit().summary().extra_txt

    assert "raw counts" in (text := notes("y ~ . - age", counts)) and "y ~ log_cpm(.) - age" in text
    assert "y ~ rank(.)" in notes("y ~ .", np.exp(data.iloc[:, 1:]).assign(y=data["y"]))
    for table in (data, (data.iloc[:, 1:] > 1.5).astype(int).assign(y=data["y"])):
        assert "Try the formula" not in notes("y ~ .", table)


@pytest.mark.parametrize("seed", range(10))
def test_normal_scores_interpolate_and_keep_order(seed):
    rng = np.random.default_rng(seed)
    rows = rng.lognormal(size=(5, rng.integers(2, 90))).round(rng.integers(3))
    learnt, new = (
        NormalScores.learn(rows, rng.integers(2, 40)),
        np.sort(rng.lognormal(size=(5, 50))),
    )
    expected = [np.interp(x, *own) for x, *own in zip(new, learnt.knots, learnt.scores)]
    np.testing.assert_allclose(learnt.apply(new), expected, atol=1e-12)
    assert np.all(np.diff(learnt.apply(new)) >= -1e-12)


@pytest.mark.parametrize("kind", ["few", "skewed"])
def test_the_mixture_learns_that_few_columns_matter_or_all_are_skewed(kind):
    rng, endog = np.random.default_rng(0), np.arange(1080) % 2
    exog = rng.standard_normal((1080, 2000 if kind == "few" else 100))
    exog += np.outer(endog, 2.0 * (np.arange(2000) < 3) if kind == "few" else np.full(100, 0.35))
    exog = exog if kind == "few" else np.exp(3 * exog)
    model = SpikedGaussianMixture(endog[:80], exog[:80])
    default, paper = (
        np.mean(model.fit(m).predict(exog[80:], "class") == endog[80:]) for m in ("auto", "srqda")
    )
    assert default > 0.87 and default > paper + 0.15
    pd.testing.assert_frame_equal(model.fit().summary_frame(), model.fit("srqda").summary_frame())


def test_ties_do_not_leak_the_label():
    """Rounding that differed by class would split tied values, and ranks would magnify it."""
    rng = np.random.default_rng(0)
    results = SpikedGaussianMixture(np.arange(200) % 2, rng.poisson(0.7, (200, 30)) / 7).fit()
    assert results.accuracy < 0.62
