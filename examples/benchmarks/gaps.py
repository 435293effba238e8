"""With cells removed: accuracy on real data, and the error rates of the three searches."""

import warnings
from functools import partial

import designs
import numpy as np
from accuracy import OMICS, PEERS
from common import (
    false_share,
    parser,
    print_row,
    real_data,
    training_rows,
    wanted,
    with_error,
    workers,
)
from signals import grade

from spikedmix import MissingRowsWarning, PenalizedMarginClassifier, SpikedGaussianMixture

DESIGNS = {
    "the label causes AR(0.8) columns": partial(
        designs.paper, structure="ar1", n=400, p=500, distance=2.8
    ),
    "AR(0.8) columns cause the label": partial(
        designs.logistic, n=400, p=500, k=4, size=1.5, rho=0.8
    ),
    "the same, 1,500 x 30": partial(designs.logistic, n=1500, p=30, k=3, size=1.2, rho=0.8),
    "strong factors": partial(designs.strong_factors, n=300, p=400, k=3),
}
MECHANISMS = ("none", "random", "by class", "lowest", "signals only")


def remove(mechanism, endog, exog, slopes, rng):
    """Remove 10% of cells; 25% in one class; each column's lowest 15%; or 30% of each signal."""
    if mechanism == "lowest":
        return np.where(exog < np.quantile(exog, 0.15, axis=0), np.nan, exog)
    rate = {
        "none": 0,
        "random": 0.1,
        "by class": 0.25 * (endog == 1)[:, None],
        "signals only": 0.3 * (np.abs(slopes) > 1e-9),
    }[mechanism]
    return np.where(rng.random(exog.shape) < rate, np.nan, exog)


def searches(design, mechanism, seed):
    warnings.simplefilter("ignore", MissingRowsWarning)
    endog, exog, slopes = design(seed)
    rng, true = np.random.default_rng([seed, 1]), np.abs(slopes) > 1e-9
    results = PenalizedMarginClassifier(endog, remove(mechanism, endog, exog, slopes, rng)).fit()
    names, rejected = results.inclusion.index, results.pvalues.to_numpy()[1:] < 0.05
    ends = results.conf_int().to_numpy()[1:][true]
    beside = ~true & (np.convolve(true, [1, 0, 1], "same") > 0)
    sets = [names.get_indexer(list(columns)) for columns in results.signals()["columns"]]
    # For markers the labels are shuffled, and a twentieth of the columns are then shifted.
    labels, moved = rng.permutation(endog), np.arange(len(true)) % 20 == 0
    shifted = remove(mechanism, labels, exog + 0.5 * np.outer(labels, moved), moved, rng)
    markers = SpikedGaussianMixture(labels, shifted).fit("srqda").markers(1).loc[names]
    return (
        rejected[~true].mean(),
        rejected[beside].mean(),
        np.mean((ends[:, 0] < slopes[true]) & (slopes[true] < ends[:, 1])),
        *false_share(names.isin(results.select().index), true),
        *grade(sets, slopes)[:2],
        np.mean(markers["pvalue"][~moved] < 0.05),
        false_share(markers["pvalue_adj"].to_numpy() <= 0.1, moved)[0],
    )


def accuracies(folder, name, seed):
    warnings.simplefilter("ignore", MissingRowsWarning)
    labels, frame = real_data(folder, name)
    train, whole = training_rows(labels, seed), frame.to_numpy(dtype=float)
    holed = np.where(np.random.default_rng(seed).random(whole.shape) < 0.1, np.nan, whole)
    medians = np.where(np.isnan(holed), np.nanmedian(holed[train], axis=0), holed)
    return [
        np.mean(model(labels[train], x[train]).fit().predict(x[~train], "class") == labels[~train])
        for model in (SpikedGaussianMixture, PenalizedMarginClassifier)
        for x in (whole, holed, medians)
    ]


def main():
    args = parser(__doc__).parse_args()
    with workers() as pool:
        if wanted("searches", args):
            headings = [
                "select: size",
                "beside a signal",
                "coverage",
                "FDR",
                "found",
                "signals: FDR",
            ]
            print_row("design", "gaps", *headings, "found", "markers: size", "FDR", heading=True)
            for name, design in list(DESIGNS.items())[: 1 if args.quick else None]:
                for mechanism in MECHANISMS[1:2] if args.quick else MECHANISMS:
                    run = partial(searches, design, mechanism)
                    found = np.array(list(pool.map(run, range(2 if args.quick else 50)))).T
                    row = [
                        with_error(v) if at in (1, 3, 5, 8) else v.mean()
                        for at, v in enumerate(found)
                    ]
                    print_row(name, mechanism, *row)
        if wanted("accuracy", args) and args.data:
            names, table = [name for name in (*PEERS, *OMICS) if "missing" not in name], []
            headings = ["filled", "medians"]
            print_row("set", "mixture", *headings, "classifier", *headings, heading=True)
            for name in names:
                table.append(
                    np.mean(list(pool.map(partial(accuracies, args.data, name), range(6))), axis=0)
                )
                print_row(name, *table[-1])
            print_row("mean", *np.mean(table, axis=0), digits=4)


if __name__ == "__main__":
    main()
