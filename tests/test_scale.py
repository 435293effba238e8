"""Windows, arrays that are read where they lie, and Dask, against plain fits in memory."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from helpers import assert_rate
from scipy.signal import lfilter

import spikedmix
from spikedmix import PenalizedMarginClassifier, SpikedGaussianMixture
from spikedmix._adjustment import choose, residuals
from spikedmix._core import chunked, threads
from spikedmix._data import matrices
from spikedmix._discriminant import plan
from spikedmix._solvers import spaces


def genotypes(n=120, p=3000, seed=0, classes=2):
    """Linked counts of 0 to 2, with constant and identical columns. Columns 10 and 700 matter."""
    rng = np.random.default_rng(seed)
    noise = lfilter([0.6], [1, -0.8], rng.standard_normal((n, p)), axis=1)
    exog = np.digitize(noise + 0.3 * rng.standard_normal((n, 1)), [0, 1]).astype(np.int8)
    exog[:, 5], exog[:, 41] = 2, exog[:, 40]
    score = 3.0 * exog[:, 10] - 3.0 * exog[:, 700] + rng.logistic(size=n)
    return np.argsort(np.argsort(score)) * classes // n, exog


def assert_same_results(first, second, new, other):
    np.testing.assert_allclose(first.params, second.params, 1e-5, 1e-7)
    np.testing.assert_allclose(first.pvalues, second.pvalues, 1e-4, 1e-9)
    np.testing.assert_allclose(first.predict(new), second.predict(other), 1e-5, 1e-8)
    pd.testing.assert_frame_equal(first.markers(), second.markers())
    assert first.accuracy == pytest.approx(second.accuracy)
    if hasattr(first, "signals"):
        # Rounding may send the chains another way, so only the sure sets must recur.
        for one, two in [(first.signals(), second.signals()), (second.signals(), first.signals())]:
            sure = one["columns"][one["probability"] > 0.97]
            assert len(sure) and all(set(own) & set(two["columns"].explode()) for own in sure)
    else:
        np.testing.assert_allclose(first.loadings, second.loadings, atol=1e-7)
        np.testing.assert_allclose(first.means, second.means, atol=1e-7)


@pytest.fixture
def small_chunks(monkeypatch):
    for module, name in (
        (matrices, "HELD"),
        (chunked, "CHUNK"),
        (choose, "TILE"),
        (residuals, "TILE"),
    ):
        monkeypatch.setattr(module, name, 1000)
    monkeypatch.setattr(spaces, "BATCH", 400)


@pytest.mark.parametrize("window", [1, 7, 300])
def test_a_window_holds_its_level_and_its_neighbours_stay_inside(window, small_chunks):
    rng = np.random.default_rng(0)
    exog = lfilter([0.6], [1, -0.8], rng.standard_normal((200, 3000)), axis=1)
    endog = exog[:, [10, 1500]] @ [2, -2] + rng.logistic(size=200) > 0
    results = PenalizedMarginClassifier(endog, exog).fit(window=window)
    assert_rate(np.delete(results.pvalues.to_numpy()[1:], [10, 1500]) < 0.05, 0.05)
    assert results.pvalues[["x11", "x1501"]].max() < 0.01
    found = results._inference._analysis.starts[0].adjustment.neighbours
    steps = (found - np.arange(3000)[:, None])[found >= 0]
    assert np.abs(steps).max() <= window and np.sum(np.abs(steps) == 1) > 0.9 * 2 * 3000


def test_tiles_and_threads_change_nothing(monkeypatch, request):
    model = PenalizedMarginClassifier(*genotypes())
    whole = model.fit(window=20).pvalues
    request.getfixturevalue("small_chunks")
    monkeypatch.setattr(threads, "FEW", 1)
    with threads._blas().limit(limits=2):
        np.testing.assert_allclose(model.fit(window=20).pvalues, whole, 1e-6)


def test_a_search_of_hours_is_refused(monkeypatch, data):
    monkeypatch.setattr(choose, "SECONDS_PER_PRODUCT", 0.1)
    model = PenalizedMarginClassifier.from_formula("y ~ .", data)
    results = model.fit()
    with pytest.raises(ValueError, match="10.0 hours.*window=500"):
        results.summary()
    assert len(results.markers()) and len(results.signals()) and len(model.fit(window=5).select())


@pytest.mark.parametrize("options", [{}, {"L1_wt": 0.5, "unpenalized": "x3"}, {"alpha": 0.01}])
def test_a_working_set_gives_the_whole_path(monkeypatch, options):
    model = PenalizedMarginClassifier(*genotypes())
    whole = model.fit(**options)
    monkeypatch.setattr(spaces, "VAST", 1)
    monkeypatch.setattr(spaces, "BATCH", 300)
    screened = model.fit(**options)
    assert screened._training.path.problem.columns.p < 2000
    np.testing.assert_allclose(screened.params_penalized, whole.params_penalized, atol=1e-5)
    np.testing.assert_allclose(screened.pvalues, whole.pvalues, 1e-4)


@pytest.mark.parametrize("kind", ["int8", "float32", "memmap", "formula"])
def test_arrays_are_read_where_they_lie(Model, kind, small_chunks, tmp_path):
    endog, exog = genotypes(p=1000)
    stored, plain = exog.astype(kind if kind == "float32" else "int8"), exog.astype(float)
    if kind == "memmap":
        np.save(tmp_path / "x.npy", plain)
        stored = np.load(tmp_path / "x.npy", mmap_mode="r")
    if kind == "formula":
        stored, plain = (
            pd.DataFrame(x).assign(y=endog, site=list("abc") * 40) for x in (stored, plain)
        )
        lazy, eager = (Model.from_formula("y ~ .", table) for table in (stored, plain))
    else:
        lazy, eager = Model(endog, stored), Model(endog, plain)
    assert isinstance(lazy._rows.matrix, chunked.Chunked)
    results = lazy.fit()
    assert_same_results(results, eager.fit(), stored, plain)
    results.save(tmp_path / "fit", keep_data=True)
    np.testing.assert_allclose(spikedmix.load(tmp_path / "fit").predict(), results.predict())


def test_no_copy_is_made(Model):
    endog, exog = genotypes(600, 40_000)
    tracemalloc.start()
    Model(endog, exog).fit().markers()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.75 * 8 * exog.size


def test_edited_data_are_refused(Model, small_chunks):
    endog, exog = genotypes(p=1000)
    results = Model(endog, exog).fit()
    exog[:] = exog[::-1]
    for call in (results.markers, results.performance, results.predict):
        with pytest.raises(ValueError, match="changed after"):
            call()


@pytest.mark.parametrize(("classes", "groups"), [(2, None), (3, np.arange(120) // 2)])
def test_dask_gives_the_same_results(Model, classes, groups, small_chunks, monkeypatch):
    array = pytest.importorskip("dask.array")
    endog, exog = genotypes(classes=classes)
    options = {"window": 30} if Model is PenalizedMarginClassifier else {}
    remote, widths = array.from_array(exog, (50, 1100)), []
    eager = Model(endog, exog.astype(float)).fit(groups=groups, **options)
    read = chunked.Chunked.toarray
    monkeypatch.setattr(
        chunked.Chunked,
        "toarray",
        lambda m: widths.append(m.shape[1] * (m.shape[0] > 1)) or read(m),
    )
    results = Model(endog, remote).fit(groups=groups, **options)
    assert_same_results(results, eager, remote, exog)
    assert max(widths) <= 2000


def test_dask_inside_other_containers(Model):
    array, xarray = pytest.importorskip("dask.array"), pytest.importorskip("xarray")
    endog, exog = genotypes(60, 800)
    frame = pd.DataFrame(exog, 100 + np.arange(60)).add_prefix("snp")
    labelled = xarray.DataArray(frame).chunk({"dim_1": 300})
    results, expected = Model(endog, labelled).fit(), Model(endog, frame.astype(float)).fit()
    pd.testing.assert_series_equal(
        results.predict(labelled[:, ::-1]), expected.predict(frame), check_names=False
    )
    assert list(results.markers().index) == list(expected.markers().index)
    with pytest.raises(ValueError, match="indexes"):
        Model(pd.Series(endog), labelled)
    with pytest.raises(ValueError, match="cannot be filled"):
        Model(endog, array.where(labelled.data[:, :200] == 2, np.nan, 1.0)[:, 6:] * exog[:, 6:200])


def test_a_lost_worker_changes_nothing():
    distributed, array = pytest.importorskip("distributed"), pytest.importorskip("dask.array")
    endog, exog = genotypes(60, 2400)
    expected = PenalizedMarginClassifier(endog, exog).fit(window=20).pvalues
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(processes=False, **options) as client:
        results = PenalizedMarginClassifier(endog, array.from_array(exog, (60, 600))).fit(window=20)
        client.cluster.scale(1)
        np.testing.assert_allclose(results.pvalues, expected, 1e-5)


def test_one_fold_serves_large_data(monkeypatch):
    sample = spikedmix.simulate.spiked_design().sample(4000)
    model, new = SpikedGaussianMixture(sample.endog[::2], sample.exog[::2]), sample.exog[1::2]
    five = np.mean(model.fit().predict(new, "class") == sample.endog[1::2])
    monkeypatch.setattr(plan, "LARGE", 10)
    results = model.fit()
    assert len(results._training._plan.splits) == 1
    assert np.mean(results.predict(new, "class") == sample.endog[1::2]) > five - 0.01


@pytest.mark.parametrize("method", ["auto", "srqda"])
def test_forty_classes(method):
    rng, endog = np.random.default_rng(0), np.arange(1600) % 40
    means = 0.7 * rng.standard_normal((40, 30))
    exog = means[endog] + rng.standard_normal((1600, 30))
    results = SpikedGaussianMixture(endog[:800], exog[:800]).fit(method)
    best = np.argmin(((exog[800:, None] - means) ** 2).sum(axis=2), axis=1)
    assert (
        np.mean(results.predict(exog[800:], "class") == endog[800:])
        > np.mean(best == endog[800:]) - 0.12
    )
