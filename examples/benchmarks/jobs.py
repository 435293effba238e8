"""The timed jobs of speed.py. Each runs in its own process, and imports only its own library.

A job takes the training labels and columns and returns the function to time. That function returns
a predictor, the coefficients (intercept first) or nothing, from which the quality is measured.
"""

import io
import json
import re
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np

ALPHA = 0.02  # for the jobs that solve at one penalty


def fitter(name, y, x, frame=None, fit_options=(), **options):
    """Our models, from arrays or from `frame` by formula. The classifier's p-values are read."""
    import spikedmix

    Model = getattr(spikedmix, name)

    def run():
        model = Model(y, x, **options) if frame is None else Model.from_formula("y ~ .", frame)
        results = model.fit(*fit_options)
        if Model is spikedmix.PenalizedMarginClassifier:
            assert len(results.pvalues) == x.shape[1] + 1
        return lambda new: results.predict(new, which="class")

    return run


classifier = partial(fitter, "PenalizedMarginClassifier")
classifier_hinge, classifier_dwd = (partial(classifier, loss=loss) for loss in ("hinge", "dwd"))
mixture = partial(fitter, "SpikedGaussianMixture")
mixture_srqda = partial(mixture, fit_options=["srqda"])


def as_frame(y, x):
    import pandas as pd

    return pd.concat([pd.Series(y, name="y"), pd.DataFrame(x).add_prefix("x")], axis=1)


def as_read(y, x):
    """A frame as read_csv leaves it, which in pandas 3 is with each column stored apart."""
    import pandas as pd

    return pd.read_csv(io.StringIO(as_frame(y, x).to_csv(index=False)))


def classifier_formula(y, x):
    return classifier(y, x, as_frame(y, x))


def classifier_read_csv(y, x):
    return classifier(y, x, as_read(y, x))


def mixture_formula(y, x):
    return mixture(y, x, as_frame(y, x))


def mixture_read_csv(y, x):
    return mixture(y, x, as_read(y, x))


def classifier_one_penalty(y, x):
    from spikedmix import PenalizedMarginClassifier

    model = PenalizedMarginClassifier(y, x)
    return lambda: model.fit(ALPHA, standardize=False).params_penalized.to_numpy()


def design(y, x):
    from spikedmix import SpikedGaussianMixture

    frame = as_frame(y, x)
    return lambda: SpikedGaussianMixture.from_formula("y ~ .", frame) is None


def formulaic(y, x):
    from formulaic import model_matrix

    frame = as_frame(y, x)
    return lambda: model_matrix("y ~ .", frame) is None


def adelie(y, x):
    import os

    import adelie

    threads = int(os.environ["OMP_NUM_THREADS"])

    def run():
        mean, scale = x.mean(axis=0), x.std(axis=0)
        z, glm = np.asfortranarray((x - mean) / scale), adelie.glm.binomial(y.astype(float))
        options = {"n_threads": threads, "progress_bar": False}
        tuned = adelie.cv.cv_grpnet(z, glm, seed=0, **options)
        state = tuned.fit(z, glm, **options)
        coef = state.betas[-1].toarray().ravel()
        return lambda new: (new - mean) / scale @ coef + state.intercepts[-1] > 0

    return run


def desparsified_lasso(y, x):
    from hidimstat import DesparsifiedLasso

    return lambda: DesparsifiedLasso().fit_importance(x, y.astype(float)) is None


def skglm(y, x):
    from skglm import SparseLogisticRegression

    def run():
        model = SparseLogisticRegression(alpha=ALPHA, tol=1e-8).fit(x, y)
        return np.append(model.intercept_, model.coef_)

    run()  # compiles
    return run


def scikit_learn(y, x):
    from sklearn.linear_model import LogisticRegression

    def run():
        options = {"solver": "liblinear", "tol": 1e-6, "intercept_scaling": 100}
        model = LogisticRegression(C=1 / (len(y) * ALPHA), l1_ratio=1, **options).fit(x, y)
        return np.append(model.intercept_, model.coef_)

    return run


def statsmodels(y, x):
    import statsmodels.api as sm

    model = sm.GLM(y, sm.add_constant(x), sm.families.Binomial())
    return lambda: model.fit_regularized(alpha=np.append(0, np.full(x.shape[1], ALPHA))).params


def shrinkage_qda(y, x):
    from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

    return lambda: QuadraticDiscriminantAnalysis(solver="eigen", shrinkage="auto").fit(x, y).predict


def linprog(y, x):
    from scipy import optimize, sparse

    (n, p), sign = x.shape, 2.0 * y - 1
    signed = sign[:, None] * (x - x.mean(axis=0)) / x.std(axis=0)
    matrix = -sparse.hstack([sign[:, None], signed, -signed, sparse.identity(n)], "csc")
    cost = np.concatenate([[0], np.full(2 * p, 2 * ALPHA * n), np.ones(n)])
    bounds = [(None, None)] + [(0, None)] * (2 * p + n)
    return lambda: optimize.linprog(cost, matrix, -np.ones(n), bounds=bounds) is None


def screening_product(y, x):
    single = np.ascontiguousarray(x.T, dtype=np.float32)

    def run():
        for start in range(0, len(single), 512):
            single[start : start + 512] @ single.T

    return run


def class_grams(y, x):
    blocks = [x[y == label] for label in (0, 1)]

    def run():
        for block in blocks:
            np.linalg.eigh(block @ block.T if len(block) < x.shape[1] else block.T @ block)

    return run


def main(name, folder):
    warnings.simplefilter("ignore")
    y, x = np.load(f"{folder}/y.npy"), np.load(f"{folder}/x.npy")
    try:
        run = globals()[name](y, x)
    except ImportError as error:
        return {"skipped": f"{error.name} is not installed"}
    times = []
    while len(times) < 9 and sum(times) < 10:
        outcome = None  # so that the peak memory is one run's
        start = time.perf_counter()
        outcome = run()
        times.append(time.perf_counter() - start)
    status = Path("/proc/self/status")  # peak memory is measured on Linux only
    megabytes = (
        int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) / 1024 if status.exists() else 0
    )
    quality = ""
    if callable(outcome):
        right = outcome(np.load(f"{folder}/x_test.npy")) == np.load(f"{folder}/y_test.npy")
        quality = f"accuracy {np.mean(right):.3f}"
    elif isinstance(outcome, np.ndarray):
        loss = np.logaddexp(0, (1 - 2 * y) * (outcome[0] + x @ outcome[1:])).mean()
        quality = f"objective {loss + ALPHA * np.abs(outcome[1:]).sum():.7f}"
    return {"seconds": min(times), "megabytes": megabytes, "quality": quality}


if __name__ == "__main__":
    print("\n" + json.dumps(main(*sys.argv[1:])))
