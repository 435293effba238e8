"""Reproduce Figures 1 to 4 of the de-biasing paper: the replica theory beside our own fits."""

from functools import cache, partial

import numpy as np
import pandas as pd
from benchmarks.common import paper_arguments, print_row, wanted, workers
from matplotlib import pyplot
from scipy.special import ndtr
from scipy.stats import norm

from spikedmix import PenalizedMarginClassifier, simulate, theory

STRUCTURES = ("iid", "block", "ar1", "banded")
SPARSITIES = (0.01, 0.05, 0.1)
ORDER = ["zeta0", "zeta", "R0", "q0", "q", "R", "tau"]
population = cache(simulate.sparse_design)


def fit(loss, truth, lam, seed):
    p = len(truth.mu)
    sample = truth.sample(p // 2, seed)
    model = PenalizedMarginClassifier(sample.endog, sample.exog, loss)
    return model.fit(lam * np.sqrt(p) / (p // 2), cov=truth.cov, standardize=False)


def predicted(loss, design, log_lams):
    truth = population(*design)
    curve = theory.curve(truth.mu, truth.cov, design[1] // 2, np.exp(log_lams), loss)
    return curve.summary_frame().set_axis(log_lams)


def observed(loss, design, log_lams, seed):
    truth, rows = population(*design), []
    for log_lam in log_lams:
        results = fit(loss, truth, np.exp(log_lam), seed)
        b0, *b = results.params_penalized
        spread, ends = np.sqrt(b @ truth.cov @ b), results.conf_int()[1:]
        rows.append(
            {
                "accuracy": ndtr((truth.mu @ b + np.array([b0, -b0])) / spread).mean(),
                "power": np.mean(results.pvalues[1:][truth.slopes != 0] < 0.05),
                "coverage": np.mean((ends[0] < truth.slopes) & (truth.slopes < ends[1])),
                **results.order_params,
            }
        )
    return pd.DataFrame(rows, log_lams)


def panels(cells, measure, path):
    figure, axes = pyplot.subplots(2, 2, figsize=(9, 6), layout="constrained")
    for ax, structure in zip(axes.flat, STRUCTURES):
        for at, sparsity in enumerate(SPARSITIES):
            if (structure, sparsity) not in cells:
                continue
            expected, runs = cells[structure, sparsity]
            style = {
                "color": f"C{at}",
                "marker": "os^"[at],
                "ls": "",
                "label": f"sparsity {sparsity}",
            }
            if measure == "coverage":
                place, values = zip(*((x + 0.12 * (at - 1), run[measure]) for x, run in runs))
                box = {
                    "patch_artist": True,
                    "boxprops": {"facecolor": f"C{at}"},
                    "showfliers": False,
                }
                ax.boxplot(values, positions=place, widths=0.1, manage_ticks=False, **box)
                ax.plot([], [], **style)
                ax.axhline(0.95, color="black", lw=0.6)
            else:
                ax.plot(expected.index, expected[measure], color=f"C{at}")
                means = runs[measure].mean()
                ax.errorbar(means.index, means, 1.96 * runs[measure].sem(), ms=4, **style)
        ax.set(title=structure, xlabel="log lambda", ylabel=measure.capitalize())
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.savefig(path, dpi=90)


def histograms(p, path):
    truth, lam = population("ar1", p, 0.1), np.exp(-2)
    results, expected = (
        fit("logistic", truth, lam, 0),
        theory.replica(truth.mu, truth.cov, p // 2, lam),
    )
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
    left.hist(np.sqrt(p) * results.params_penalized[1:], 50, density=True)
    right.hist(results.w_bar, 40, density=True, alpha=0.5)
    sd = expected.tau * np.sqrt(np.diag(np.linalg.inv(truth.cov)).mean())
    grid = np.linspace(-4 * sd, 4 * sd, 200)
    for label, share, centre in (("zero", 0.9, 0), ("non-zero", 0.1, expected.w_bar.max())):
        right.plot(grid, share * norm.pdf(grid, centre, sd), label=f"theory, {label} slopes")
    left.set(xlabel="Penalised coefficient", ylabel="Density")
    right.set(xlabel="De-biased coefficient")
    right.legend(fontsize="small")
    figure.savefig(path, dpi=90)


def main():
    args = paper_arguments(__doc__, reps=30)
    pyplot.style.use("tableau-colorblind10")
    p, reps = (200, 2) if args.quick else (1000, args.reps)
    studies = [("logistic", name, np.arange(-1, -4.1, -0.5)) for name in STRUCTURES]
    studies += [
        (loss, name, np.arange(-1, -4.1, -1))
        for loss in ("hinge", "dwd")
        for name in ("iid", "ar1")
    ]
    # Each entry is the worst over the penalties; order parameters are averaged over them first.
    gaps = [
        f"{measure} {what}"
        for measure in ("accuracy", "power")
        for what in ("gap", "beyond 2 errors")
    ]
    print_row(
        "loss", "design", "sparsity", *gaps, *(f"{name} ratio" for name in ORDER), heading=True
    )
    cells = {}
    with workers() as pool:
        for loss, structure, log_lams in studies[:1] if args.quick else studies:
            for sparsity in SPARSITIES if wanted(f"{loss} {structure}", args) else ():
                settings = (loss, (structure, p, sparsity), log_lams)
                expected = pool.submit(predicted, *settings)
                runs = pd.concat(pool.map(partial(observed, *settings), range(reps))).groupby(
                    level=0
                )
                expected = expected.result()
                if loss == "logistic":
                    cells[structure, sparsity] = expected, runs
                row = []
                for measure in ("accuracy", "power"):
                    gap = (runs[measure].mean() - expected[measure]).abs()
                    row += [gap.max(), max((gap - 2 * runs[measure].sem()).max(), 0.0)]
                ratios = (runs[ORDER].mean() / expected[ORDER]).mean()
                print_row(loss, structure, f"{sparsity}", *row, *ratios)
    for number, measure in ((1, "accuracy"), (3, "coverage"), (4, "power")):
        panels(cells, measure, args.output / f"debiasing_figure{number}.png")
    histograms(p, args.output / "debiasing_figure2.png")


if __name__ == "__main__":
    main()
