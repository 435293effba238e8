"""Test accuracy of both models on real data, over stratified 60/40 splits."""

from functools import partial

import numpy as np
from common import parser, print_row, real_data, training_rows, wanted, whole_table, workers

from spikedmix import PenalizedMarginClassifier, SpikedGaussianMixture

# Measured on the same splits: the best of shrinkage LDA, shrinkage QDA and HDDA; an RBF support
# vector machine tuned by cross-validation; and cv.glmnet.
PEERS = {
    "flowmeter_a": (0.840, 0.840, 0.797),
    "ionosphere": (0.929, 0.944, 0.876),
    "breast_cancer_wisconsin": (0.960, 0.966, 0.967),
    "usps_4v9": (0.980, 0.985, 0.977),
    "epileptic_seizure_4v5": (0.758, 0.816, 0.537),
    "golub_leukemia": (0.928, 0.941, 0.924),
    "alon_colon": (0.788, 0.784, 0.808),
    "khan_srbct": (0.927, 0.976, 0.991),
    "sonar": (0.807, 0.772, 0.752),
    "phoneme_aa_ao": (0.795, 0.816, 0.818),
    "lsvt_voice": (0.853, 0.802, 0.867),
}
# The best, in hindsight, of that machine, a random forest and shrinkage LDA on the 50 best columns.
OMICS = {
    "singh": (0.912,),
    "all_bcrabl": (0.819,),
    "pickrell_sex_counts": (1.0,),
    "cervical_mirna_counts": (0.867,),
    "sorlie": (0.853,),
    "su": (0.970,),
    "gravier": (0.740,),
    "gastric_nmr_missing": (0.571,),
    "urine_lcms_sex": (0.830,),
    "twins_microbiome_counts": (0.715,),
    "strawberry_ftir": (0.974,),
}


def one_split(folder, name, seed):
    labels, frame = (whole_table if name in OMICS else real_data)(folder, name)
    train = training_rows(labels, seed)
    codes = np.unique(labels, return_inverse=True)[1]
    row = []
    for model in (SpikedGaussianMixture, PenalizedMarginClassifier):
        results = model(labels[train], frame[train]).fit()
        prob = results.predict(frame[~train], which="prob").to_numpy()
        right = prob[np.arange(len(prob)), codes[~train]]
        accuracy = np.mean(prob.argmax(axis=1) == codes[~train])
        row += [accuracy, -np.log(np.maximum(right, 1e-15)).mean()]
    return [*row, -np.log(np.bincount(codes[train])[codes[~train]] / train.sum()).mean()]


def main():
    args = parser(__doc__).parse_args()
    headings = ["mixture", "log-loss", "classifier", "log-loss", "log-loss of frequencies"]
    groups = [(PEERS, 10, ["best Gaussian peer", "SVM", "cv.glmnet"]), (OMICS, 5, ["best peer"])]
    with workers() as pool:
        for peers, count, others in groups[: 2 if args.data else 1]:
            names = [name for name in peers if wanted(name, args)] if args.data else ["ionosphere"]
            print_row("set", *headings, *others, heading=True)
            table = []
            for name in names:
                splits = pool.map(
                    partial(one_split, args.data, name), range(2 if args.quick else count)
                )
                table.append([*np.mean(list(splits), axis=0), *peers[name]])
                print_row(name, *table[-1])
            if table:
                print_row("mean", *np.mean(table, axis=0), digits=4)


if __name__ == "__main__":
    main()
