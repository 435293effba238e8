"""Seconds for each call at a usual size, and with ten times the rows or the columns."""

import io
import time

import matplotlib
import numpy as np
import pandas as pd
from common import parser, print_row, wanted
from speed import draw

from spikedmix import PenalizedMarginClassifier, SpikedGaussianMixture, losses, theory
from spikedmix.sklearn import MarginClassifier, SpikedQDA

matplotlib.use("Agg")


def seconds(call):
    times = []
    while len(times) < 5 and sum(times) < 0.5:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def calls(n, p):
    """Return what to time, by name."""
    (y, x), spiked, new = (
        draw("sparse", n, p, 1),
        draw("spiked", n, p, 1),
        draw("sparse", 10 * n, p, 2)[1],
    )
    margin, mixture = PenalizedMarginClassifier(y, x).fit(), SpikedGaussianMixture(*spiked).fit()
    margin.summary(), mixture.summary()

    def classifier(loss="logistic", columns=p, **options):
        return lambda: PenalizedMarginClassifier(y, x[:, :columns], loss).fit(**options).pvalues

    def picture(method):
        def call():
            figure = method()
            figure.savefig(io.BytesIO())
            matplotlib.pyplot.close(figure)

        return call

    def fresh(call, labels=y, values=x, formula=None):
        """Time a call with the fit that it needs, since results remember their answers."""
        if formula is None:
            return lambda: call(PenalizedMarginClassifier(labels, values).fit())
        frame = pd.DataFrame(values).add_prefix("x").assign(y=labels)
        return lambda: call(PenalizedMarginClassifier.from_formula(formula, frame).fit())

    holed = np.where(np.random.default_rng(0).random(x.shape) < 0.1, np.nan, x)
    counts, four = np.exp(x + 3).round(), 2 * y + (x[:, 0] > 0)
    jobs = {
        "fit alone": (lambda r: r, y, x),
        "performance": (lambda r: r.performance(), y, x),
        "signals": (lambda r: r.signals(), y, x),
        "markers": (lambda r: r.markers(), y, x),
        "markers, hidden factors": (lambda r: r.markers(factors="auto"), y, x),
        "10% gaps, fit": (lambda r: r, y, holed),
        "10% gaps, p-values": (lambda r: r.pvalues, y, holed),
        "10% gaps, signals": (lambda r: r.signals(), y, holed),
        "10% gaps, markers": (lambda r: r.markers(), y, holed),
        "four classes, p-values": (lambda r: r.pvalues, four, x),
    }
    estimators = {
        "signals": ({"select_by": "signals"}, y, x),
        "markers": ({"select_by": "markers"}, y, x),
        "10% gaps, p-values": ({}, y, holed),
        "four classes, p-values": ({}, four, x),
    }
    lag = np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
    cov, mu = np.where(lag < 50, 0.5**lag, 0), 0.35 * (np.arange(p) % (p // 10) == 0)
    lam = 0.3 * np.sqrt(n / p)
    return {
        **{
            name + ", by formula" * bool(formula): fresh(
                call, labels=labels, values=values, formula=formula
            )
            for name, (call, labels, values) in jobs.items()
            for formula in (None, "y ~ .")
        },
        **{
            f"{name}, by scikit-learn": lambda job=job: (
                MarginClassifier(**job[0]).fit(job[2], job[1]).get_support()
            )
            for name, job in estimators.items()
        },
        **{
            f"{term}, fit": fresh(lambda r: r, values=counts, formula=f"y ~ {term}")
            for term in ("log_cpm(.)", "clr(.)", "rank(.)", "np.log1p(.)")
        },
        **{f"loss {name}": classifier(name) for name in losses.NAMED_LOSSES},
        "elastic net": classifier(L1_wt=0.5),
        "ridge": classifier(L1_wt=0),
        "groups": classifier(groups=np.arange(n) // 2),
        "cov spiked": classifier(cov="spiked"),
        "cov sample, n / 2 columns": classifier(columns=n // 2, cov="sample"),
        "cov known": classifier(cov=cov),
        **{
            f"method {name}": lambda name=name: SpikedGaussianMixture(*spiked).fit(name).rule
            for name in ("auto", "srqda", "imqda", "rqda")
        },
        "n_spikes bema": lambda: SpikedGaussianMixture(*spiked).fit("srqda", "bema"),
        "scikit-learn MarginClassifier": lambda: MarginClassifier().fit(x, y).predict(x),
        "scikit-learn SpikedQDA": lambda: SpikedQDA().fit(*spiked[::-1]).predict(x),
        "summary, classifier": lambda: str(margin.summary()),
        "summary, mixture": lambda: str(mixture.summary()),
        "summary_frame, classifier": margin.summary_frame,
        "predict 10 n rows, classifier": lambda: margin.predict(new),
        "predict: its bare product": lambda: new @ x[0],
        "predict 10 n rows, mixture": lambda: mixture.predict(new),
        **{
            name: picture(getattr(results, name))
            for results in (margin, mixture)
            for name in dir(results)
            if name.startswith("plot_")
        },
        "theory.replica, diagonal": lambda: theory.replica(mu, 1, n, lam),
        "theory.replica, AR(1)": lambda: theory.replica(mu, cov, n, lam),
        "theory.best_lam, diagonal": lambda: theory.best_lam(mu, 1, n),
        "theory.solve_nobs, diagonal": lambda: theory.solve_nobs(mu, 1, power=0.8),
    }


def main():
    args = parser(__doc__).parse_args()
    sizes = [(40, 30)] if args.quick else [(200, 500), (2000, 500), (200, 5000)]
    columns = [calls(n, p) for n, p in sizes]
    print_row("call", *(f"{n:,} x {p:,}" for n, p in sizes), heading=True)
    for name in list(columns[0])[:: 16 if args.quick else 1]:
        if wanted(name, args):
            print_row(name, *(seconds(column[name]) for column in columns), digits=4)


if __name__ == "__main__":
    main()
