"""The slopes' tests with a window and without, on the same draws."""

from functools import partial

import designs
import numpy as np
from common import false_share, parser, print_row, with_error, workers

from spikedmix import PenalizedMarginClassifier


def replicate(design, window, seed):
    endog, exog, slopes = design(seed)
    table = PenalizedMarginClassifier(endog, exog).fit(window=window).summary_frame().iloc[1:]
    tested, true = table["pvalue"].notna().to_numpy(), np.abs(slopes) > 1e-9
    pvalues, found = table["pvalue"].to_numpy(), table["pvalue_adj"].to_numpy() <= 0.1
    nulls = pvalues[tested & ~true]
    return np.mean(nulls < 0.05), np.mean(nulls < 0.001), *false_share(found[tested], true[tested])


def main():
    args = parser(__doc__).parse_args()
    chain = partial(designs.logistic, n=300, p=4000, k=4, size=1.5)
    cells = {f"AR({rho}), 300 x 4,000": partial(chain, rho=rho) for rho in (0.5, 0.8)}
    if args.data:
        cells["600 mice, three planted SNPs"] = partial(
            designs.planted, columns="mice_snp_albino", k=3, folder=args.data
        )
    print_row("columns", "window", "size 5%", "size 0.1%", "FDR", "found", heading=True)
    with workers() as pool:
        for name, design in list(cells.items())[: 1 if args.quick else None]:
            for window in (None, 500, 50)[2 * args.quick :]:
                found = np.array(
                    list(
                        pool.map(partial(replicate, design, window), range(2 if args.quick else 60))
                    )
                ).T
                print_row(
                    name,
                    window or "none",
                    found[0].mean(),
                    f"{found[1].mean():.4f}",
                    *map(with_error, found[2:]),
                )


if __name__ == "__main__":
    main()
