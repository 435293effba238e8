"""The classifier on three to five classes: its tests, and accuracy and time beside cv.glmnet."""

from functools import cache, partial

import numpy as np
from common import (
    false_share,
    parser,
    print_row,
    real_data,
    run_r,
    timed,
    training_rows,
    with_error,
    workers,
)
from scipy.signal import lfilter
from scipy.special import softmax
from statsmodels.api import Logit, add_constant

from spikedmix import PenalizedMarginClassifier

RHO, SPACING = 0.5, 10  # two signals for each class, this many columns apart


def draw(seed, cause, classes, n, p):
    """AR(1) columns under a multinomial logistic model, with classes of unequal size."""
    rng, signals = np.random.default_rng(seed), SPACING * np.arange(2 * classes)
    exog = lfilter([np.sqrt(1 - RHO**2)], [1, -RHO], rng.standard_normal((n, p + 20)))[:, 20:]
    slopes, sizes = np.zeros((classes, p)), np.linspace(1, 2, classes)
    slopes[np.arange(2 * classes) // 2, signals] = np.tile([0.9, -0.9], classes)
    if cause == "label":
        endog = rng.choice(classes, n, p=sizes / sizes.sum())
        exog += (slopes @ RHO ** np.abs(np.subtract.outer(np.arange(p), np.arange(p))))[endog]
    else:
        chances = softmax(exog @ slopes.T + np.log(sizes), axis=1)
        endog = (chances.cumsum(axis=1) < rng.random((n, 1))).sum(axis=1)
    return endog, exog, signals


@cache
def truth(cause, classes):
    """Return the slopes of each class against the rest, from a very large sample."""
    endog, exog, signals = draw(0, cause, classes, 100_000, 2 * classes * SPACING)
    fits = [Logit(endog == k, add_constant(exog[:, signals])).fit(disp=0) for k in range(classes)]
    return np.array([fit.params[1:] for fit in fits])


def replicate(cause, classes, n, p, seed):
    endog, exog, signals = draw(seed + 1, cause, classes, n, p)
    results, true = PenalizedMarginClassifier(endog, exog).fit(), np.isin(np.arange(p), signals)
    ends = results.conf_int().to_numpy().reshape(classes, p + 1, 2)[:, 1 + signals]
    covered = (ends[..., 0] < truth(cause, classes)) & (truth(cause, classes) < ends[..., 1])
    joint = results.pvalues_joint
    return (
        np.mean(results.pvalues.to_numpy()[1:][~true] < 0.05),
        np.mean(joint[~true] < 0.05),
        np.mean(joint[true] < 0.05),
        covered.mean(),
        covered[np.arange(2 * classes) // 2, np.arange(2 * classes)].mean(),
        false_share(
            np.ones(len(found := results.select()), bool), found.index.isin(joint.index[true])
        )[0],
    )


def one_split(folder, name, seed):
    labels, frame = real_data(folder, name)
    codes, exog = np.unique(labels, return_inverse=True)[1], frame.to_numpy(dtype=float)
    train = training_rows(labels, seed)
    ours = PenalizedMarginClassifier(codes[train], exog[train]).fit().predict(exog[~train], "class")
    lines = run_r("glmnet", codes[train], exog[train], exog[~train])
    return np.mean(ours == codes[~train]), np.mean(
        lines[0][1:] == codes[~train]
    ) if lines else np.nan


def seconds(folder, name):
    labels, frame = real_data(folder, name)
    codes, exog = np.unique(labels, return_inverse=True)[1], frame.to_numpy(dtype=float)
    lines = run_r("glmnet", codes, exog, exog[:2])
    return timed(lambda: PenalizedMarginClassifier(codes, exog).fit().pvalues, 3)[1], lines[0][
        0
    ] if lines else np.nan


def main():
    args = parser(__doc__).parse_args()
    cells = [(k, *shape) for k in (3, 5) for shape in ((400, 800), (150, 500), (1500, 100))]
    headings = ["size", "joint size", "joint power", "coverage", "of a class's own", "FDR"]
    print_row("cause", "classes", "rows", "columns", *headings, heading=True)
    with workers() as pool:
        for cause in ("label", "columns")[: 1 if args.quick else None]:
            for cell in cells[1:2] if args.quick else cells:
                found = np.array(
                    list(pool.map(partial(replicate, cause, *cell), range(2 if args.quick else 60)))
                )
                print_row(cause, *cell, *found.mean(axis=0)[:-1], with_error(found[:, -1]))
        if args.data:
            print_row("set", "accuracy", "cv.glmnet", "seconds", "cv.glmnet", heading=True)
            for name in ("khan_srbct", "sorlie", "su"):
                found = np.mean(
                    list(pool.map(partial(one_split, args.data, name), range(10))), axis=0
                )
                print_row(name, *found, *pool.submit(seconds, args.data, name).result())


if __name__ == "__main__":
    main()
