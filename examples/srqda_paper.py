"""Reproduce Tables I to III and Figures 1 and 2 of the SR-QDA paper, beside its own figures.

Table III and Figure 2 use a folder of real data sets; without one, only Ionosphere is run.
"""

from functools import partial

import numpy as np
from benchmarks.common import paper_arguments, print_row, real_data, training_rows, wanted, workers
from matplotlib import pyplot
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from spikedmix import SpikedGaussianMixture, simulate

SIZES = (100, 200, 300, 400, 500, 600)
METHODS = ("qda", "rqda", "imqda", "srqda", "auto")
# The paper's SR-QDA accuracies, by (a, the second class's noise variance) and size.
PAPER = {
    (0.5, 1.5): (0.7428, 0.7539, 0.7491, 0.7554, 0.7381, 0.7551),
    (0.8, 1.5): (0.7306, 0.7343, 0.7468, 0.7492, 0.7396, 0.7449),
    (2.0, 1.5): (0.7781, 0.7711, 0.7960, 0.7872, 0.7690, 0.7739),
    (2.5, 1.5): (0.8016, 0.7792, 0.7847, 0.7990, 0.7855, 0.7745),
    (0.5, 1.2): (0.5732, 0.6101, 0.5956, 0.6159, 0.6220, 0.6219),
    (0.5, 2.0): (0.8585, 0.8555, 0.8521, 0.8628, 0.8750, 0.8814),
    (0.5, 4.0): (0.9518, 0.9636, 0.9634, 0.9640, 0.9613, 0.9619),
}
PAPER_REAL = {
    "flowmeter_a": 0.7529,
    "ionosphere": 0.9283,
    "breast_cancer_wisconsin": 0.9666,
    "usps_4v9": 0.9782,
}


def accuracies(endog, exog, new_endog, new_exog, methods=METHODS):
    model, found = SpikedGaussianMixture(endog, exog), []
    for method in methods:
        try:
            found.append(np.mean(model.fit(method).predict(new_exog, "class") == new_endog))
        except ValueError:
            if method != "qda":
                raise
            found.append(np.nan)  # a singular covariance
    return found


def simulated(directions, a, noise, n, seed):
    truth = simulate.spiked_design(a, (1, noise), directions=directions, seed=seed)
    train, test = truth.sample(n, [seed, 1]), truth.sample(2000, [seed, 2])
    bayes = np.mean(truth.bayes_predict(test.exog) == test.endog)
    return [*accuracies(train.endog, train.exog, test.endog, test.exog), bayes]


def estimates(seed):
    """Return whether the counts are right and the intervals cover, and the error of sigma2."""
    truth, unit = simulate.spiked_design(seed=seed), 10.0 ** (seed % 13 - 6)
    sample = truth.sample(600, [seed, 1])
    results = SpikedGaussianMixture(sample.endog, unit * sample.exog).fit("srqda")
    table = results.summary_frame()
    true = {
        "sigma2[0]": unit**2,
        "sigma2[1]": 1.5 * unit**2,
        "spike-1[0]": -0.95,
        "spike-1[1]": -0.99,
    }
    true |= {"spike1[1]": 15, "spike2[1]": 10, "spike3[1]": 5}
    table = table.reindex(list(true))
    values = np.array(list(true.values()))
    covered = (table["ci_lower"] < values) & (values < table["ci_upper"])
    return [
        (results.n_spikes == [3, 1]).all(axis=1).mean(),
        *(part.mean() for part in np.split(covered.to_numpy(), [2, 4])),
        np.mean(table["estimate"][:2] / values[:2]),
    ]


def real(folder, name, seed):
    labels, frame = real_data(folder, name)
    train = training_rows(labels, seed)
    return accuracies(labels[train], frame[train], labels[~train], frame[~train])


def epilepsy(folder, n, seed):
    labels, frame = real_data(folder, "epileptic_seizure_4v5")
    order, exog = (
        np.random.default_rng(seed).permutation(len(labels)),
        frame.to_numpy(float)[:, :40],
    )
    train, test = order[:n], order[-2000:]
    peers = [SVC(), KNeighborsClassifier(1), KNeighborsClassifier(3)]
    scores = [
        peer.fit(exog[train], labels[train]).score(exog[test], labels[test]) for peer in peers
    ]
    return accuracies(labels[train], exog[train], labels[test], exog[test], METHODS[3:]) + scores


def draw(ax, sizes, lines, title):
    for (label, values), marker in zip(lines.items(), "osD^v<>"):
        ax.plot(sizes, values, marker=marker, ms=4, label=label)
    ax.set(title=title, xlabel="Training rows", ylabel="Accuracy")


def main():
    args = paper_arguments(__doc__, reps=20)
    reps, sizes = (1, SIZES[:1]) if args.quick else (args.reps, SIZES)
    pyplot.style.use("tableau-colorblind10")
    with workers() as pool:

        def mean(job, *settings, count=reps):
            return np.mean(list(pool.map(partial(job, *settings), range(count))), axis=0)

        if wanted("tables", args):
            print_row(
                "a",
                "sigma2",
                "n",
                *METHODS,
                "Bayes",
                "paper",
                "error / paper's: srqda",
                "auto",
                heading=True,
            )
            figure, axes = pyplot.subplots(2, 2, figsize=(9, 6), layout="constrained")
            panels = dict(zip((1.2, 1.5, 2.0, 4.0), axes.flat))
            for (a, noise), paper in PAPER.items():
                table = np.array([mean(simulated, "orthogonal", a, noise, n) for n in sizes])
                for n, row, theirs in zip(sizes, table, paper):
                    print_row(f"{a}", f"{noise}", n, *row, theirs, *(1 - row[3:5]) / (1 - theirs))
                lines = dict(
                    zip(
                        [*METHODS, "Bayes limit", "paper's SR-QDA"], [*table.T, paper[: len(sizes)]]
                    )
                )
                if a == 0.5:
                    draw(panels[noise], sizes, lines, f"Second noise variance {noise:g}")
            figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside right")
            figure.savefig(args.output / "srqda_figure1.png", dpi=90)
        if wanted("shared", args):
            print_row("shared directions: n", *METHODS, "Bayes", heading=True)
            for n in sizes[:1] if args.quick else (100, 300, 600):
                print_row(n, *mean(simulated, "shared", 0.5, 1.5, n, count=3 * reps))
        if wanted("estimates", args):
            covers = [
                f"coverage: {what}" for what in ("sigma2", "lower spikes", "spikes 15, 10, 5")
            ]
            print_row("right counts", *covers, "sigma2 / truth", heading=True)
            print_row(*mean(estimates, count=2 if args.quick else 50 * reps), digits=4)
        if wanted("real", args):
            print_row("set", *METHODS, "paper", heading=True)
            for name in PAPER_REAL if args.data else ["ionosphere"]:
                print_row(
                    name,
                    *mean(real, args.data, name, count=min(reps, 10)),
                    PAPER_REAL[name],
                    digits=4,
                )
        if args.data and wanted("real", args):
            sizes = (100, 200, 500, 1000, 2000)
            table = np.transpose([mean(epilepsy, args.data, n, count=min(reps, 10)) for n in sizes])
            figure, ax = pyplot.subplots(figsize=(6, 4), layout="constrained")
            draw(
                ax,
                sizes,
                dict(zip(("srqda", "auto", "RBF SVM", "1-NN", "3-NN"), table)),
                "EEG, first 40 columns",
            )
            ax.legend()
            figure.savefig(args.output / "srqda_figure2.png", dpi=90)


if __name__ == "__main__":
    main()
