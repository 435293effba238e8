"""Ways of drawing data whose true slopes are known. Each returns labels, columns and slopes."""

from functools import cache

import numpy as np
from common import real_data
from scipy.signal import lfilter
from scipy.special import expit, logit

from spikedmix import simulate

POPULATIONS = 10  # a paper's design cycles through this many placements of the signals
KINDS = ("normal", "skewed", "count", "binary")


@cache
def population(structure, p, sparsity, distance, prevalence, seed):
    return simulate.sparse_design(
        structure, p, sparsity, distance=distance, prevalence=prevalence, seed=seed % POPULATIONS
    )


def paper(
    seed, structure="iid", n=500, p=1000, sparsity=0.01, distance=None, prevalence=0.5, df=None
):
    """The paper's mixture: the label causes normal columns with one covariance."""
    truth = population(structure, p, sparsity, distance, prevalence, seed % POPULATIONS)
    sample = truth.sample(n, seed, df)
    return sample.endog, sample.exog, truth.slopes


def columns_of(kind, rng, shape, spread=1.0, tilt=0.0):
    """Draw columns whose deviation is multiplied by `spread`, and their density by exp(tilt x)."""
    if kind == "normal":
        return tilt + spread * rng.standard_normal(shape)
    if kind == "skewed":  # gamma with mean 2 and skewness 1.4
        return rng.gamma(2 / spread**2, spread**2 / (1 - tilt), shape)
    if kind == "lognormal":
        return rng.lognormal(size=shape)
    if kind == "count":  # negative binomial with mean 10 and variance 25
        failure = (1 - 0.4 / spread**2) * np.exp(tilt)
        return rng.negative_binomial(10 / (2.5 * spread**2 - 1), 1 - failure, shape).astype(float)
    return (rng.random(shape) < expit(logit(0.1) + tilt)).astype(float)


DEVIATIONS = {"normal": 1, "skewed": 2**0.5, "count": 5, "binary": 0.3, "lognormal": 2.16}


def crossed(seed, n, p, kind="normal", cause="label", spread=1.0, share=0.3, k=3, size=0.7):
    """Draw k signals of `size` per deviation; the other columns spread more among the cases."""
    rng = np.random.default_rng(seed)
    slopes = np.zeros(p)
    slopes[:k] = size / DEVIATIONS[kind]
    if cause == "label":
        endog = rng.permutation(n) < share * n
        signals = columns_of(kind, rng, (n, k), tilt=endog[:, None] * slopes[:k])
    else:
        signals = columns_of(kind, rng, (n, k))
        endog = rng.random(n) < expit(logit(share) + (signals - signals.mean(axis=0)) @ slopes[:k])
    noise = columns_of(kind, rng, (n, p - k), np.where(endog, spread, 1.0)[:, None])
    return endog, np.hstack([signals, noise]), slopes


def logistic(seed, n, p, k, size, rho=0.0):
    """The textbook model: AR(1) normal columns cause the label through k slopes of random sign."""
    rng = np.random.default_rng(seed)
    exog = lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.standard_normal((n, p + 50)))[:, 50:]
    slopes = np.zeros(p)
    slopes[rng.choice(p, k, replace=False)] = size * rng.choice([-1, 1], k)
    return rng.random(n) < expit(exog @ slopes), exog, slopes


def exposure(seed, n, p, exposed, slope, intercept):
    """One binary column causes the label, among normal noise."""
    rng = np.random.default_rng(seed)
    exog, slopes = rng.standard_normal((n, p)), np.zeros(p)
    exog[:, 0], slopes[0] = rng.random(n) < exposed, slope
    return rng.random(n) < expit(intercept + exog @ slopes), exog, slopes


def dispersed_counts(seed, n=100, p=1000, cases=30):
    """Negative binomial noise, with dispersion 0.6 among the cases and 0.15 among the controls."""
    rng, endog = np.random.default_rng(seed), np.arange(n) < cases
    dispersion, means = np.where(endog, 0.6, 0.15)[:, None], np.exp(rng.uniform(1, 5, p))
    return endog, rng.negative_binomial(1 / dispersion, 1 / (1 + dispersion * means)), np.zeros(p)


def heavy_rows(seed, n, p, df=4):
    """Each row has its own scale, as in multivariate t."""
    endog, exog, slopes = crossed(seed, n, p, k=0)
    scales = np.sqrt(df / np.random.default_rng([seed, 1]).chisquare(df, (n, 1)))
    return endog, exog * scales, slopes


def shares(seed, n, p, unequal=0.0, digits=None):
    """Rows that sum to one, of which three shares cause the label."""
    rng = np.random.default_rng(seed)
    exog = rng.gamma(10, size=(n, p)) * np.exp(unequal * rng.standard_normal(p))
    exog /= exog.sum(axis=1, keepdims=True)
    slopes, k = np.zeros(p), min(3, p // 4)
    slopes[:k] = 0.8 / exog[:, :k].std(axis=0)
    endog = rng.random(n) < expit((exog - exog.mean(axis=0)) @ slopes)
    return endog, exog if digits is None else exog.round(digits), slopes


def duplicated(seed, n, p, copies):
    """Noise, with some rows entered twice."""
    endog, exog, slopes = crossed(seed, n - copies, p, share=0.5, k=0)
    rows = np.arange(n) % (n - copies)
    return endog[rows], exog[rows], slopes


def repeated(seed, subjects, visits, p, k=0):
    """Subjects of one class each, whose rows correlate by 0 to 0.9, by column."""
    rng, groups = np.random.default_rng(seed), np.repeat(np.arange(subjects), visits)
    rho, endog = rng.uniform(0, 0.9, p), (rng.permutation(subjects) % 2 == 1)[groups]
    exog = np.sqrt(rho) * rng.standard_normal((subjects, p))[groups]
    exog += np.sqrt(1 - rho) * rng.standard_normal(exog.shape)
    slopes = 1.5 * (np.arange(p) < k)
    return endog, exog + np.outer(endog, slopes), slopes, groups


def strong_factors(seed, n, p, k):
    """Three factors make three quarters of the variance, and k columns cause the label."""
    rng, slopes = np.random.default_rng(seed), 1.4 * (np.arange(p) < k)
    exog = rng.standard_normal((n, 3)) @ rng.standard_normal((3, p)) + rng.standard_normal((n, p))
    exog /= exog.std(axis=0)
    return rng.random(n) < expit(exog @ slopes), exog, slopes


def hidden_batch(seed, n, p, k, strength=1.0):
    """A batch holds 75% of the cases and 25% of the controls; k columns truly differ."""
    rng, endog = np.random.default_rng(seed), np.arange(n) % 2 == 1
    batch, gaps = rng.random(n) < 0.25 + 0.5 * endog, rng.choice([-1, 1], p) * (np.arange(p) < k)
    exog = strength * np.outer(batch, rng.standard_normal(p)) + np.outer(endog, gaps)
    return endog, (exog + rng.standard_normal((n, p))) * np.sqrt(4 / rng.chisquare(4, p)), gaps


def planted(seed, columns, k, folder=None):
    """Of some AR(1) or real columns, k cause the label, through a score with deviation 2.5."""
    rng = np.random.default_rng(seed)
    if isinstance(columns, float):
        noise = rng.standard_normal((500, 1100))
        exog = lfilter([np.sqrt(1 - columns**2)], [1, -columns], noise)[:, 100:]
    else:
        exog = real_data(folder, columns)[1].select_dtypes("number").to_numpy(dtype=float)
        exog = exog[rng.permutation(len(exog))[:600]]
        exog = exog[:, np.ptp(exog, axis=0) > 0]
    chosen, slopes = rng.choice(exog.shape[1], k, replace=False), np.zeros(exog.shape[1])
    slopes[chosen] = rng.choice([-1, 1], k) / exog[:, chosen].std(axis=0)
    score = (exog - exog.mean(axis=0)) @ slopes
    return rng.random(len(exog)) < expit(2.5 * score / score.std()), exog, slopes


def real(seed, folder, name, labels):
    """Real columns, with labels that are "permuted", "simulated", or kept under "random signs"."""
    endog, frame = real_data(folder, name)
    exog, rng = frame.select_dtypes("number").to_numpy(dtype=float), np.random.default_rng(seed)
    slopes = np.zeros(exog.shape[1])
    if labels == "permuted":
        return rng.permutation(endog), exog, slopes
    if labels == "random signs":  # each class keeps its own spread, and the means become equal
        cases = endog == endog[0]
        means = np.where(cases[:, None], exog[cases].mean(axis=0), exog[~cases].mean(axis=0))
        return endog, (exog - means) * rng.choice([-1, 1], (len(exog), 1)), slopes
    # Three columns of equal weight, and a score with standard deviation 2.5.
    chosen = rng.choice(np.flatnonzero(exog.std(axis=0) > 0), 3, replace=False)
    slopes[chosen] = rng.choice([-1, 1], 3) / exog[:, chosen].std(axis=0)
    slopes *= 2.5 / (exog @ slopes).std()
    return rng.random(len(exog)) < expit((exog - exog.mean(axis=0)) @ slopes), exog, slopes
