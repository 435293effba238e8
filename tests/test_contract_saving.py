"""Saving, loading, pickling and removing the data, for both models."""

import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import spikedmix

FIXTURES = Path(__file__).parent / "fixtures"
FORMULA = "y ~ x1 + center(x2) + np.log(x3 + 9) + C(site, Sum) * x4 + bs(x5, df=4) + x6"


@pytest.fixture
def data(data):
    return data.assign(site=list("abcd") * 25)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.spikedmix"


def assert_alike(first, second, new):
    assert str(first.summary()) == str(second.summary())
    pd.testing.assert_frame_equal(first.summary_frame(0.1), second.summary_frame(0.1))
    for which in ("mean", "linear", "class"):
        pd.testing.assert_series_equal(first.predict(new, which), second.predict(new, which))


def edit_manifest(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    change(manifest)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {**members, "manifest.json": json.dumps(manifest)}.items():
            archive.writestr(name, content)


@pytest.mark.parametrize("keep_data", [False, True])
def test_round_trip(Model, data, path, keep_data):
    results = Model.from_formula(FORMULA, data).fit()
    results.save(path, keep_data=keep_data)
    loaded = spikedmix.load(path)
    loaded.save(path, keep_data=keep_data)
    for other in (loaded, spikedmix.load(path), pickle.loads(pickle.dumps(results))):
        assert_alike(results, other, data)
    if keep_data:
        pd.testing.assert_series_equal(loaded.predict(), results.predict(), check_index_type=False)
    else:
        with pytest.raises(ValueError, match="training rows"):
            loaded.predict()


@pytest.mark.parametrize("method", ["srqda", "imqda", "rqda"])
def test_every_mixture_method(data, path, method):
    results = spikedmix.SpikedGaussianMixture.from_formula("y ~ .", data).fit(method)
    results.save(path)
    assert_alike(results, spikedmix.load(path), data)


def test_joint_tests_need_the_rows(data, path):
    results = spikedmix.PenalizedMarginClassifier.from_formula("y ~ .", data, loss="dwd").fit()
    results.save(path, keep_data=True)
    assert (
        spikedmix.load(path).wald_test(["x1", "x2"]).pvalue
        == results.wald_test(["x1", "x2"]).pvalue
    )
    results.save(path)
    loaded = spikedmix.load(path)
    pd.testing.assert_frame_equal(loaded.wald_test_terms().table, results.wald_test_terms().table)
    assert loaded.model.loss == results.model.loss
    assert loaded.t_test("x1").pvalue == pytest.approx(results.pvalues["x1"])
    with pytest.raises(ValueError, match="keep_data"):
        loaded.wald_test(["x1", "x2"])


def test_sparse_rows_and_interval_labels(Model, data, path):
    exog = sparse.csr_matrix(data.iloc[:, 1:20].clip(lower=0))
    results = Model(pd.qcut(data["x1"], 2), exog).fit()
    results.save(path, keep_data=True)
    assert_alike(results, spikedmix.load(path), None)


def test_new_process(Model, data, path):
    results = Model.from_formula(FORMULA, data).fit()
    results.save(path)
    code = "import sys, spikedmix; print(spikedmix.load(sys.argv[1]).summary())"
    printed = subprocess.check_output([sys.executable, "-c", code, path], text=True)
    assert printed.rstrip() == str(results.summary())


def test_own_functions_are_passed_back(Model, data, path):
    def squash(x, by):
        return np.tanh(x / by)

    width = 2.0  # noqa: F841
    results = Model.from_formula("y ~ squash(x1, width) + x2", data).fit()
    results.save(path)
    with pytest.raises(ValueError, match="functions=.*squash"):
        spikedmix.load(path)
    assert_alike(results, spikedmix.load(path, {"squash": squash}), data)


def test_unsafe_formula_is_not_saved(Model, data, path):
    results = Model.from_formula("y ~ x1.apply(lambda v: v * v) + x2", data).fit()
    with pytest.raises(ValueError, match="function of your own"):
        results.save(path)
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize(
    "fields",
    [
        {"code": "open(MARK, 'w')"},
        {"code": "x2.to_csv(MARK)"},
        {"code": "np.savetxt(MARK, x2)", "numpy": {"np": ""}},
        {"code": "f(MARK, x2)", "numpy": {"f": "savetxt"}},
        {"code": "x2.__class__"},
        {"code": "(lambda: x2)()"},
        {"code": "I(x2 + 9 ** 9 ** 9)"},
    ],
)
def test_a_file_cannot_run_code(Model, data, path, fields):
    Model.from_formula("y ~ x1 + center(x2)", data).fit().save(path)
    mark = path.with_name("mark")
    fields = {**fields, "code": fields["code"].replace("MARK", repr(str(mark)))}
    edit_manifest(path, lambda m: m["data"]["design"]["variables"][0]["expression"].update(fields))
    with pytest.raises(ValueError, match="not allowed"):
        spikedmix.load(path).predict(data)
    assert not mark.exists()


def test_bad_files(Model, data, path):
    Model.from_formula("y ~ .", data).fit().save(path)
    whole = path.read_bytes()
    edit_manifest(path, lambda manifest: manifest.update(version=99))
    with pytest.raises(ValueError, match="newer"):
        spikedmix.load(path)
    edit_manifest(path, lambda manifest: manifest.update(version=2, results={}))
    for content in (path.read_bytes(), whole[: len(whole) // 2], b"", pickle.dumps({})):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a spikedmix results file"):
            spikedmix.load(path)


def test_failed_save_keeps_the_old_file(Model, data, path, monkeypatch):
    results = Model.from_formula("y ~ .", data).fit()
    path.write_text("old")

    def full_disk(*args, **kwargs):
        raise OSError("disk full")

    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(OSError, match="disk full"):
        results.save(path)
    assert list(path.parent.iterdir()) == [path] and path.read_text() == "old"


def test_remove_data(Model, data):
    model = Model.from_formula(FORMULA, data)
    results = model.fit()
    whole = pickle.loads(pickle.dumps(results))
    results.remove_data()
    assert_alike(whole, results, data)
    remains = pickle.dumps(results)
    assert not any(value.tobytes() in remains for value in data["x1"].to_numpy())
    assert model.fit().nobs == 100


@pytest.mark.parametrize("file", sorted(FIXTURES.glob("*.spikedmix")), ids=lambda file: file.stem)
def test_released_files_keep_their_numbers(file, path):
    opened = spikedmix.load(file)
    opened.save(path)
    expected = json.loads(file.with_suffix(".json").read_text())
    new = expected.pop("new")
    for results in (opened, spikedmix.load(path)):
        found = {
            "predict": results.predict(new),
            "conf_int": results.conf_int(),
            "conf_int_80": results.conf_int(0.2),
        }
        if "markers" in expected:
            found["markers"] = results.markers(1)["pvalue"]
        if "signals" in expected:
            found["signals"] = results.signals()[["size", "probability"]].to_numpy().tolist()
        for name, values in expected.items():
            value = found[name] if name in found else getattr(results, name)
            np.testing.assert_allclose(
                value, values, 1e-6 if "conf" in name else 1e-9, err_msg=name
            )
        assert "Results" in str(results.summary())
