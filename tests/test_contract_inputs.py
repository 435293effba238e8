"""Awkward input, for both models."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_fit, keeping
from scipy import sparse
from statsmodels.base import model as statsmodels
from statsmodels.iolib.summary2 import summary_col
from statsmodels.tools import add_constant

from spikedmix import MissingRowsWarning, PenalizedMarginClassifier

LABELS = {
    "0/1": lambda b: b.astype(int),
    "signs": lambda b: 2 * b - 1,
    "1/2": lambda b: b + 1.0,
    "bool": lambda b: b,
    "boolean": lambda b: b.astype("boolean"),
    "list": lambda b: b.tolist(),
    "unused levels": lambda b: pd.Categorical(np.where(b, "a", "z"), ["q", "z", "m", "a"]),
    "one-column frame": lambda b: b.to_frame(),
    "column vector": lambda b: b.to_numpy()[:, None],
}


def test_is_statsmodels(Model, data):
    model = Model.from_formula("y ~ .", data)
    before = dict(vars(model))
    results = model.fit()
    assert isinstance(model, statsmodels.Model) and isinstance(results, statsmodels.Results)
    assert model.exog.shape == (100, len(model.exog_names))
    assert all(vars(model)[key] is value for key, value in before.items())
    assert results.params.index[1] in str(summary_col([results], stars=True))


def test_interfaces_agree(Model, data):
    exog = data.drop(columns="y")
    reference = Model.from_formula("y ~ .", data).fit()
    for other in (exog, exog.to_numpy(), add_constant(exog), add_constant(exog.to_numpy())):
        results = Model(data["y"].to_numpy(), other).fit()
        assert_same_fit(reference, results)
        assert results.params.index.equals(reference.params.index)
        np.testing.assert_allclose(results.predict(other), reference.predict())


def test_sparse_equals_dense(Model, data):
    exog = data.drop(columns="y").clip(lower=0.5) - 0.5
    reference = Model(data["y"], exog).fit()
    for other in (sparse.csc_matrix(exog), exog.astype(pd.SparseDtype(float, 0))):
        model = Model(data["y"], other)
        assert sparse.issparse(model.exog)
        assert_same_fit(reference, model.fit(), 1e-5)
        np.testing.assert_allclose(model.fit().predict(other), reference.predict(), 1e-5)


@pytest.mark.parametrize("kind", LABELS)
def test_label_types(Model, data, kind):
    exog = data.drop(columns="y")
    results = Model(LABELS[kind](data["y"] == "tumor"), exog).fit()
    assert_same_fit(Model(data["y"], exog).fit(), results)
    assert str(results.classes[1]) in str(results.summary()).split("Positive class:")[1][:40]


@pytest.mark.parametrize("spelling", ["Tumor", "tumor ", "\xa0tumor"])
def test_label_spellings(build, data, spelling):
    data.loc[data.index[data["y"] == "tumor"][:5], "y"] = spelling
    with pytest.raises(ValueError, match="several ways.*'tumor'"):
        build(data)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a"] * 100, "only one class.*100"),
        (np.linspace(0, 1, 100), "continuous"),
        (["a"] * 99 + ["b"], "at least two rows"),
        (["a", "b"] * 49 + ["?"] * 2, "missing value"),
    ],
)
def test_unusable_labels(build, data, labels, message):
    with pytest.raises(ValueError, match=message):
        build(data.assign(y=labels))


def test_one_of_many_classes(data):
    data["y"] = list("abcd") * 25
    one = PenalizedMarginClassifier.from_formula("y ~ .", data, positive="b").fit()
    assert_same_fit(one, PenalizedMarginClassifier.from_formula("y == 'b' ~ .", data).fit())


def test_misplaced_arguments(Model, data):
    endog, exog = data["y"], data.drop(columns="y")
    for arguments, message in [
        ((exog, endog), "swapped"),
        ((endog, exog.T), "transposed"),
        ((endog, exog.iloc[::-1]), "indexes"),
        ((endog, data), "contains the response"),
    ]:
        with pytest.raises(ValueError, match=message):
            Model(*arguments)


def test_odd_names(build, data):
    odd = ["1007_s_at", "HLA-A", "class", "C", "Größe", "a b", 7, "Q", "x.1", "np"]
    renamed = data.iloc[:, :11].set_axis(["y", *odd], axis=1)
    results = build(renamed).fit()
    assert_same_fit(build(data.iloc[:, :11]).fit(), results)
    assert results.model.exog_names[-10:] == odd
    np.testing.assert_allclose(results.predict(renamed.iloc[:, ::-1]), results.predict())


def test_columns_named_like_functions(Model, data):
    data = data.rename(columns={"x2": "C", "x3": "I"}).assign(g=[1, 2, 3, 4] * 25)
    model = Model.from_formula("y ~ C(g) + I(C * I) + C", data)
    np.testing.assert_allclose(model.exog[:, -2], data["C"] * data["I"])


def test_text_stays_text(build, data):
    names = ["<b>x</b>", "a_b&c%", "=1+1", 'say "a,b"']
    data = data.iloc[:, :6].set_axis(["y", "x1", *names], axis=1).assign(**{"<i>": 1.0})
    data["y"] = data["y"].map({"tumor": "=<u>$", "normal": "@b_c"})
    report = build(data).fit().summary()
    for html in (report.as_html(), report.tables[0].as_html()):
        assert not any(tag in html for tag in ("<b>", "<i>", "<u>"))
    assert r"@b\_c" in report.as_latex() and "<" not in report.as_latex()
    cells = [cell for row in csv.reader(io.StringIO(report.as_csv())) for cell in row]
    assert not any(cell.startswith(("=", "@")) for cell in cells)


def test_reports_fit_a_terminal(build, data):
    data = data.rename(columns={"x1": "long_" * 12})
    lines = str(build(data).fit().summary()).splitlines()
    assert 80 <= max(map(len, lines)) <= 100


def test_repeated_names(build, data):
    with pytest.raises(ValueError, match="named 'x1'"):
        build(data.rename(columns={"x2": "x1"}))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("patient", [f"P{i}" for i in range(100)]),
        ("subject", [f"P{i // 3}" for i in range(100)]),
        ("visit", pd.date_range("2020-01-01", periods=100)),
        ("day", ["2020-01-01", "2020-01-02"] * 50),
        ("Unnamed: 0", np.arange(100)),
        ("sample_id", np.random.default_rng(0).permutation(1000)[:100]),
    ],
)
def test_identifiers(Model, data, name, values):
    clean, data = data, data.assign(**{name: values})
    with pytest.raises(ValueError, match=f"{name}.*drop it from exog"):
        Model(data["y"], data.drop(columns="y"))
    with pytest.raises(ValueError, match=name) as caught:
        Model.from_formula("y ~ .", data)
    advice = str(caught.value).split("`")[1]
    fixed = Model.from_formula(f"y ~ . {advice}", data)
    np.testing.assert_array_equal(fixed.exog, Model.from_formula("y ~ .", clean).exog)


@pytest.mark.parametrize("value", ["1,5", "?", "n/a", "<0.1"])
def test_numbers_as_text(build, Model, data, value):
    data["x7"] = data["x7"].astype(object).where(data.index != 3, value)
    with pytest.raises(ValueError, match="x7") as caught:
        build(data)
    assert repr(value) in str(caught.value)
    with pytest.raises(ValueError, match="x7"):
        Model(data["y"], data.drop(columns="y").to_numpy())


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow", "object", "category"])
def test_dtypes(Model, build, data, backend):
    options = keeping(Model, "n", "flag", "site")
    data = data.iloc[:, :8].assign(
        n=np.arange(100) % 7, flag=data["x9"] > 0, site=list("abcd") * 25
    )
    if backend == "object":
        other = data.astype(object)
    elif backend == "category":
        other = data.astype({"site": "category", "y": "category"})
    else:
        other = data.convert_dtypes(dtype_backend=backend)
    assert_same_fit(build(data).fit(), build(other).fit())
    for row, name in enumerate(["n", "flag", "site", "y", "x1"]):
        other[name] = other[name].mask(other.index == row)
    with pytest.warns(MissingRowsWarning):
        results = build(other).fit(**options)
    assert_same_fit(build(data.iloc[5:]).fit(**options), results)
    assert results.predict(other).isna().tolist()[:6] == [True, True, True, False, True, False]


def test_missing_rows(build, data):
    clean = build(data.drop(index=[3, 4])).fit()
    data.loc[3, "x5"] = data.loc[4] = np.nan
    with pytest.warns(MissingRowsWarning, match="2 of 100.*'x5'") as caught:
        results = build(data).fit()
    assert len(caught) == 1 and caught[0].filename.endswith("conftest.py")
    assert_same_fit(clean, results)
    assert results.nobs == 98 and "2 rows with missing" in str(results.summary())
    with pytest.raises(ValueError, match="x5"):
        build(data, missing="raise")
    data.loc[6:, "x9"] = np.nan
    with pytest.raises(ValueError, match="Too few.*'x9'"):
        build(data, missing="drop")


def test_infinite_values(build, Model, data):
    with pytest.raises(ValueError, match=r"np.log\(x1\)"):
        Model.from_formula("y ~ np.log(x1)", data)
    data.loc[5, "x3"] = -np.inf
    with pytest.raises(ValueError, match="'x3' has infinite"):
        build(data)


def test_constant_column_changes_nothing(build, data):
    clean, results = build(data).fit(), build(data.assign(flat=0.1)).fit()
    np.testing.assert_allclose(results.pvalues[clean.pvalues.index], clean.pvalues, 1e-6)
    np.testing.assert_allclose(results.predict(), clean.predict(), 1e-6)
    assert "left out of the fit: flat" in str(results.summary())


@pytest.mark.parametrize("width", [4, 61])
@pytest.mark.parametrize("kind", ["one class", "both classes", "twin", "dummies"])
def test_degenerate_columns_fit(build, data, kind, width):
    tumor = data["y"] == "tumor"
    extra = {
        "one class": {"odd": data["x60"] * tumor},
        "both classes": {"odd": 1.0 * tumor},
        "twin": {"odd": 1 - 2 * data["x1"]},
        "dummies": {name: 1.0 * (data.index % 3 == k) for k, name in enumerate(["odd", "b", "c"])},
    }[kind]
    results = build(data.iloc[:, :width].assign(**extra)).fit()
    assert np.isfinite(results.predict()).all()
    report = str(results.summary())
    if "odd" in results.params and kind != "one class":
        assert np.isnan(results.bse["odd"]) and "odd" in results.untested.index
        assert "odd" in report.split("Notes:")[1]


@pytest.mark.parametrize(
    ("rows", "columns"), [(6, 1), (6, 40), (10, 3), (12, 500), (40, 1), (30, 29)]
)
def test_small_shapes(Model, rows, columns):
    for seed in range(3):
        exog = np.random.default_rng(seed).standard_normal((rows, columns))
        results = Model(np.arange(rows) % 2, exog).fit()
        assert np.isfinite(results.predict()).all() and np.isfinite(results.params[1:]).all()
        assert "nan" not in str(results.summary())


def test_prediction_aligns(Model, data):
    data["site"] = list("abcd") * 25
    results = Model.from_formula("y ~ . + center(x2):site", data)
    results = results.fit(**keeping(Model, "site"))
    expected = results.predict()
    shuffled = data.iloc[::-1, ::-1].assign(extra="text")
    pd.testing.assert_series_equal(results.predict(shuffled), expected.iloc[::-1])
    for row in (data.iloc[[7]], data.iloc[7], data.iloc[7].to_dict()):
        assert results.predict(row).item() == pytest.approx(expected[7])
    assert results.predict(data.iloc[:0]).empty
    with pytest.raises(ValueError, match="no column 'x1'"):
        results.predict(data.drop(columns="x1"))
    with pytest.raises(ValueError, match="site has the level 'e'"):
        results.predict(data.assign(site="e"))


@pytest.mark.parametrize("which", ["mean", "prob", "linear", "class"])
def test_prediction_keeps_incomplete_rows(build, data, which):
    results = build(data).fit()
    new = data.iloc[:3].set_axis(["a", "a", "b"])
    new.iloc[1, 1] = np.nan
    predicted = pd.DataFrame(results.predict(new, which=which))
    assert predicted.index.tolist() == ["a", "a", "b"]
    assert predicted.isna().all(axis=1).tolist() == [False, True, False]


def test_kinds_of_prediction_agree(build, data):
    results = build(data).fit()
    prob = results.predict(which="prob")
    np.testing.assert_allclose(prob.sum(axis=1), 1)
    np.testing.assert_allclose(prob["tumor"], results.predict())
    assert (prob.idxmax(axis=1) == results.predict(which="class")).all()


def test_term_that_depends_on_other_rows(Model, data):
    results = Model.from_formula("y ~ I(x1 - x1.mean()) + x2", data).fit()
    with pytest.raises(ValueError, match="depends on other rows"):
        results.predict(data.iloc[:5])


def test_misspelt_options(Model, data):
    model = Model.from_formula("y ~ .", data)
    with pytest.raises(TypeError, match="choices are.*groups"):
        model.fit(group=1)
    with pytest.raises(TypeError, match="Did you mean 'missing'"):
        Model.from_formula("y ~ .", data, mising="drop")
    with pytest.raises(ValueError, match="'prob', 'linear'"):
        model.fit().predict(which="proba")
    with pytest.raises(ValueError, match="Did you mean 'x12'"):
        Model.from_formula("y ~ . - xx12", data)


def test_groups_follow_their_rows(Model, data):
    data["subject"] = np.arange(100) // 2
    clean = data.iloc[11:]
    expected = Model.from_formula("y ~ . - subject", clean).fit(groups=clean["subject"].to_numpy())
    data.loc[10, "x1"] = np.nan
    with pytest.warns(MissingRowsWarning):
        model = Model.from_formula("y ~ . - subject", data, subset=data.index >= 10)
    for groups in ("subject", data["subject"].iloc[::-1], data["subject"].to_numpy()):
        assert_same_fit(expected, model.fit(groups=groups))


def test_groups_column_is_not_swept_in(Model, data):
    with pytest.raises(ValueError, match="`- subject`"):
        Model.from_formula("y ~ .", data.assign(subject=data.index // 2)).fit(groups="subject")


def test_explosions_are_refused(Model):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({name: rng.integers(100, size=3000) for name in "abc"}).assign(
        y=[0, 1] * 1500
    )
    with pytest.raises(ValueError, match=r"C\(a\):C\(b\):C\(c\).*GB"):
        Model.from_formula("y ~ C(a):C(b):C(c)", data)
    tall = pd.DataFrame({"y": [0, 1] * 50_000, "a": np.arange(100_000) // 2})
    with pytest.raises(ValueError, match="50,000 levels.*GB"):
        Model.from_formula("y ~ C(a)", tall)


RESAVED = {
    "crlf and bom": (lambda text: "\ufeff" + text.replace("\n", "\r\n"), None),
    "empty rows": (lambda text: text.replace("\n", "\n,,,,,\n", 3), None),
    "padded numbers": (lambda text: text.replace(",-", ", -"), None),
    "padded labels": (lambda text: text.replace("tumor", " tumor"), None),
    "other case": (lambda text: text.replace("tumor", "Tumor", 4), "several ways"),
    "semicolons": (lambda text: text.replace(",", ";"), "sep="),
    "title row": (lambda text: "Study 4,,,,,\n" + text, "title row"),
    "bare title": (lambda text: "Study 4\n" + text, "title row"),
    "repeated header": (lambda text: text + text[: text.index("\n") + 1], "numbers as text"),
    "trailing commas": (lambda text: text.replace("\n", ",\n"), "no header"),
}


@pytest.mark.filterwarnings("ignore::spikedmix.MissingRowsWarning")
@pytest.mark.parametrize("kind", [*RESAVED, "decimal commas"])
def test_resaved_csv(Model, data, kind):
    data = data.iloc[:, :6]
    change, message = RESAVED.get(
        kind, (lambda _: data.to_csv(index=False, decimal=","), "decimal=")
    )
    frame = pd.read_csv(io.BytesIO(change(data.to_csv(index=False, lineterminator="\n")).encode()))
    if message:
        with pytest.raises(ValueError, match=message):
            Model.from_formula("y ~ .", frame)
    else:
        assert_same_fit(
            Model.from_formula("y ~ .", data).fit(), Model.from_formula("y ~ .", frame).fit()
        )
