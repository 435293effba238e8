"""From a gene table to an accuracy, signals, markers and a figure. The tutorial explains each."""

from importlib.util import find_spec

from spikedmix import PenalizedMarginClassifier, SpikedGaussianMixture, datasets

# 83 tumours of four types, with 2,308 genes. What sets rhabdomyosarcoma (RMS) apart?
tumours = datasets.load_khan()
results = PenalizedMarginClassifier.from_formula("label ~ .", tumours, positive="RMS").fit()
print(results.summary(max_rows=5))
print(
    """
How to read it:
- Quote the accuracy with its interval, and beside its baseline.
- Each signal is a set of genes, of which at least one has an effect of its own.
- Markers differ between the classes, each taken alone. markers() lists them all.
- A slope holds all other genes fixed. Judge it by adj. P.
"""
)

# All four types at once, with the model that usually predicts best.
print(SpikedGaussianMixture.from_formula("label ~ .", tumours).fit().summary(max_rows=1))

if find_spec("matplotlib"):
    results.plot_volcano().savefig("volcano.png", dpi=200)
    print("\nThe markers are drawn in volcano.png.")
else:
    print('\nFor figures, install the extra: pip install ".[plot]"')
