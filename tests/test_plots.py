import io

import numpy as np
import pytest
from matplotlib import pyplot

from spikedmix import PenalizedMarginClassifier, SpikedGaussianMixture, simulate, theory


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_every_plot_draws_on_the_given_axes(Model, data):
    data = data.rename(columns={"x1": r"$\bad{$"}).replace({"y": {"tumor": "_$a^$"}})
    results = Model.from_formula("y ~ .", data).fit()
    names = [name for name in dir(results) if name.startswith("plot_")]
    assert len(names) == 7
    for name in names:
        figure, ax = pyplot.subplots()
        assert getattr(results, name)(ax=ax) is figure and ax.has_data() and ax.get_xlabel()
        figure.savefig(io.BytesIO())


def test_classifier_plots_show_the_results(data):
    results = PenalizedMarginClassifier.from_formula("y ~ .", data).fit()
    forest = results.plot_forest(3).axes[0]
    assert [label.get_text() for label in forest.get_yticklabels()] == list(
        results.pvalues.nsmallest(3).index
    )
    manhattan = results.plot_manhattan(0.2).axes[0]
    above = -np.log10(results.pvalues) >= manhattan.lines[0].get_ydata()[0]
    assert set(results.params.index[above]) == set(results.select(0.2).index)


def test_numbers_as_names_are_the_axis(data):
    spectra = data.iloc[:, 1:].set_axis([f"{1800 - 4.5 * at}" for at in range(60)], axis=1)
    results = PenalizedMarginClassifier(data["y"], spectra).fit()
    for plot in (results.plot_signals, results.plot_manhattan):
        assert 1500 < plot().axes[0].get_xlim()[0] < 1540


def test_white_noise_follows_the_drawn_law():
    sample = simulate.spiked_design().sample(600)
    results = SpikedGaussianMixture(sample.endog, sample.exog).fit("srqda")
    law, values = results.plot_spectrum().axes[0].lines[:2]
    np.testing.assert_allclose(law.get_ydata(), values.get_ydata()[3:-1], rtol=0.12)


def test_theory_plots():
    mu = simulate.sparse_design("iid", 200, 0.05).mu
    by_lam, by_nobs = theory.curve(mu, 2, 100, [0.1, 0.3]), theory.curve(mu, 2, [100, 200])
    assert list(by_lam.plot_accuracy().axes[0].lines[0].get_xdata()) == [0.1, 0.3]
    assert list(by_nobs.plot_power().axes[0].lines[0].get_ydata()) == [
        r.mean_power() for r in by_nobs
    ]
