"""Signals beside susieR on the same draws; their error rate elsewhere; and real labels."""

from functools import partial

import designs
import numpy as np
from common import (
    TWO_CLASSES,
    parser,
    print_row,
    real_data,
    run_r,
    timed,
    wanted,
    with_error,
    workers,
)

from spikedmix import PenalizedMarginClassifier

CELLS = [
    (0.8, 10),
    (0.8, 30),
    (0.95, 5),
    ("khan_srbct", 2),
    ("singh", 2),
    ("strawberry_ftir", 3),
    ("usps_4v9", 10),
    ("lsvt_voice", 3),
    ("mice_snp_albino", 5),
    ("phoneme_aa_ao", 20),
]
OTHERS = {
    "no signal": partial(designs.crossed, n=200, p=500, k=0),
    "no signal, log-normal": partial(designs.crossed, n=100, p=500, kind="lognormal", k=0),
    "no signal, unequal spread": partial(designs.crossed, n=200, p=500, spread=2, share=0.2, k=0),
    "unequal spread": partial(designs.crossed, n=200, p=500, spread=2, share=0.2, k=2, size=1.3),
    "no signal, repeated subjects": partial(designs.repeated, subjects=40, visits=5, p=500),
    "repeated subjects": partial(designs.repeated, subjects=60, visits=3, p=500, k=2),
    "strong factors": partial(designs.strong_factors, n=200, p=500, k=3),
    "the paper's mixture, AR(0.8)": partial(designs.paper, structure="ar1", distance=2.8),
}


def find(endog, exog, groups=None, seed=0):
    """Return the sets as positions, their probabilities, and the seconds that they took."""
    results = PenalizedMarginClassifier(endog, exog).fit(groups=groups)
    table, seconds = timed(lambda: results.signals(seed=seed))
    sets = [results.inclusion.index.get_indexer(list(columns)) for columns in table["columns"]]
    return sets, table["probability"].to_numpy(), seconds


def grade(sets, slopes):
    """Return the share of false sets, and the true ones over k, plain and weighted by 1 / size."""
    sizes = np.array([len(columns) for columns in sets if np.abs(slopes[columns]).max() > 1e-9])
    k = max(np.sum(np.abs(slopes) > 1e-9), 1)
    return (len(sets) - len(sizes)) / max(len(sets), 1), len(sizes) / k, np.sum(1 / sizes) / k


def susie_sets(line):
    return [np.flatnonzero(line[1:] == at) for at in np.unique(line[1:][line[1:] > 0])]


def cell(design, k, seeds):
    draws, ours = [design(seed) for seed in seeds], []
    for endog, exog, slopes, *groups in draws:
        sets, _, seconds = find(endog, exog, *groups)
        ours.append([*grade(sets, slopes), seconds])
    lines = k and run_r("susie", *(a for y, x, _ in draws for a in (y, x, max(k, 10))))
    theirs = [[*grade(susie_sets(line), d[2]), line[0]] for line, d in zip(lines or (), draws)]
    return np.hstack([ours, theirs or np.full((len(ours), 4), np.nan)])


def on_real_labels(folder, name):
    labels, frame = real_data(folder, name)
    frame, endog = frame.select_dtypes("number"), labels == np.unique(labels)[-1]
    (sets, chances, seconds), again = find(endog, frame), find(endog, frame, seed=1)[0]
    sure = [any(np.isin(s, t).any() for t in again) for s, p in zip(sets, chances) if p > 0.97]
    lines = run_r("susie", endog, frame.to_numpy(dtype=float), 10)
    theirs = [len(susie_sets(lines[0])), lines[0][0]] if lines else ["", ""]
    first = ", ".join(frame.columns[sets[0][:3]]) if sets else ""
    return name, len(sets), first, f"{sum(sure)} of {len(sure)}", seconds, *theirs


def main():
    options = parser(__doc__)
    options.add_argument("--reps", type=int, default=60)
    args = options.parse_args()
    seeds = np.array_split(1000 + np.arange(2 if args.quick else args.reps), 2)
    cells = [c for c in CELLS if args.data or isinstance(c[0], float)][: 1 if args.quick else None]
    with workers() as pool:

        def run(design, k):
            return np.vstack(list(pool.map(partial(cell, design, k), seeds)))

        if wanted("planted", args):
            measures, means = ["FDR", "found", "weighted", "seconds"], []
            print_row("columns", "k", *measures, "susieR: FDR", *measures[1:], heading=True)
            for columns, k in cells:
                found = run(partial(designs.planted, columns=columns, k=k, folder=args.data), k)
                means.append(found.mean(axis=0))
                row = [with_error(v) if at % 4 < 2 else v.mean() for at, v in enumerate(found.T)]
                print_row(
                    f"AR({columns})" if isinstance(columns, float) else columns, k, *row, digits=2
                )
            geometric = np.exp(np.log(np.maximum(means, 1e-9)).mean(axis=0))
            print_row(
                "mean", "", *np.where(np.arange(8) % 4 == 3, geometric, np.mean(means, axis=0))
            )
        if wanted("others", args) and not args.quick:
            print_row("design", "FDR", "found", heading=True)
            for name, design in OTHERS.items():
                print_row(name, *map(with_error, run(design, 0).T[:2]))
        if wanted("real", args) and args.data:
            headings = ["signals", "the first", "sure sets that recur", "seconds"]
            print_row("set", *headings, "susieR: sets", "seconds", heading=True)
            for row in pool.map(partial(on_real_labels, args.data), ["khan_srbct", *TWO_CLASSES]):
                print_row(*row, digits=2)
    if wanted("linear", args) and not args.quick:
        print_row("columns, at 200 rows", "seconds", heading=True)
        for p in (5000, 50_000, 500_000):
            print_row(f"{p:,}", find(*designs.logistic(0, 200, p, 3, 1.5, 0.8)[:2])[2], digits=2)


if __name__ == "__main__":
    main()
