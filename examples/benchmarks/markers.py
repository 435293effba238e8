"""Markers beside limma and sva: error rates, discoveries on real data, and time."""

from functools import partial

import designs
import numpy as np
import pandas as pd
from common import false_share, parser, print_row, run_r, timed, wanted, with_error, workers
from statsmodels.stats.multitest import fdrcorrection

from spikedmix import SpikedGaussianMixture

crossed = partial(designs.crossed, n=100, p=2000, share=0.2)
DESIGNS = {
    "20 and 80 rows": partial(crossed, k=50, size=1),
    "the same, the 20 with twice the spread": partial(crossed, k=50, size=1.5, spread=2),
    "the same, with no marker": partial(crossed, k=0, spread=2),
    "gamma columns, unequal spread": partial(crossed, kind="skewed", k=50, spread=2),
    "log-normal columns, no marker": partial(crossed, kind="lognormal", k=0),
    "counts of unequal dispersion, no marker": designs.dispersed_counts,
    "30 subjects with 4 rows each": partial(designs.repeated, subjects=30, visits=4, p=2000, k=50),
    "8 subjects with 10 rows each, no marker": partial(
        designs.repeated, subjects=8, visits=10, p=2000
    ),
    "hidden batch": partial(designs.hidden_batch, n=60, p=2000, k=100),
    "weak hidden batch": partial(designs.hidden_batch, n=60, p=2000, k=100, strength=0.4),
}


def grade(pvalues, effects):
    return false_share(fdrcorrection(pvalues, 0.1)[0], effects != 0)


def simulated(name, seeds):
    draws, hidden, rows = [DESIGNS[name](seed) for seed in seeds], "batch" in name, []
    for endog, exog, effects, *groups in draws:
        results = SpikedGaussianMixture(endog, exog).fit("srqda", groups=(*groups, None)[0])
        table = results.markers(1, factors="auto" if hidden else 0)
        plain = results.markers(1, equal_var=True)
        rows.append(
            [x for t in (table, plain) for x in grade(t["pvalue"][results.means.columns], effects)]
        )
    lines = hidden and run_r("sva", *(array for draw in draws for array in draw[:2]))
    with_sva = [grade(line, draw[2]) for line, draw in zip((lines or ())[1::2], draws)]
    return np.hstack([rows, with_sva or np.full((len(rows), 2), np.nan)])


def real_cases(folder):
    """Yield a name, labels, columns, our formula and options, and limma's covariates."""

    def read(name):
        return pd.read_csv(folder / f"{name}.csv.gz").copy()

    singh = read("singh")
    yield (
        "singh",
        np.log2(singh.iloc[:, 1:].clip(20, 16000)).assign(label=singh["label"]),
        ".",
        None,
    )
    extra = pd.read_csv(folder / "all_bcrabl.covariates.csv")
    yield "all_bcrabl", read("all_bcrabl").join(extra).dropna(), ".", list(extra)
    yield "pickrell_sex_counts", read("pickrell_sex_counts"), "log_cpm(.)", None
    pairs = pd.read_csv(folder / "cervical_mirna_counts.groups.csv").astype(str)
    yield (
        "cervical_mirna_counts",
        read("cervical_mirna_counts").join(pairs),
        "log_cpm(.)",
        ["group"],
    )
    sorlie = read("sorlie")
    for label in np.unique(sorlie["label"]):
        yield f"sorlie, {label}", sorlie.assign(label=sorlie["label"] == label), ".", None


def on_real_data(folder):
    for name, frame, dot, extra in real_cases(folder):
        formula = " - ".join([f"label ~ {dot}", *(extra or ())])
        paired, model = extra == ["group"], SpikedGaussianMixture.from_formula(formula, frame)
        fits = [model.fit("srqda", groups="group" if paired else None) for _ in range(5)]
        run = lambda: fits.pop().markers(adjust=None if paired else extra)  # noqa: B023, E731
        table, seconds = timed(run, 5)
        coded = pd.get_dummies(frame[[*(extra or ()), "label"]], drop_first=True)
        design = np.column_stack([np.ones(len(frame)), coded]).astype(float)
        values = frame.drop(columns=["label", *(extra or ())]).to_numpy(dtype=float)
        lines = run_r("limma", design, values, dot != ".")
        theirs = (
            [fdrcorrection(np.nan_to_num(lines[0][1:], nan=1), 0.1)[0].sum(), lines[0][0]]
            if lines
            else []
        )
        print_row(name, len(table), table.index[0], seconds, *theirs, digits=4)


def main():
    args = parser(__doc__).parse_args()
    seeds = np.array_split(np.arange(2 if args.quick else 100), 2)
    headings = ["FDR", "found", "limma: FDR", "found", "with sva: FDR", "found"]
    print_row("design", *headings, heading=True)
    with workers() as pool:
        for name in [name for name in DESIGNS if wanted(name, args)][: 1 if args.quick else None]:
            found = np.vstack(list(pool.map(partial(simulated, name), seeds)))
            print_row(name, *("" if np.isnan(v[0]) else with_error(v) for v in found.T))
    if args.data:
        print_row(
            "set", "markers", "the first", "seconds", "limma or voom", "seconds", heading=True
        )
        on_real_data(args.data)


if __name__ == "__main__":
    main()
