"""Classification with p-values when columns are about as many as rows, or far more."""

from . import datasets, losses, simulate, theory
from ._base.results import load
from ._core.checks import ConvergenceError, MissingRowsWarning
from .classifier import MulticlassMarginResults, PenalizedMarginClassifier, PenalizedMarginResults
from .mixture import SpikedGaussianMixture, SpikedMixtureResults
from .performance import Performance

__version__ = "0.4.0"

__all__ = [
    "ConvergenceError",
    "MissingRowsWarning",
    "MulticlassMarginResults",
    "PenalizedMarginClassifier",
    "PenalizedMarginResults",
    "Performance",
    "SpikedGaussianMixture",
    "SpikedMixtureResults",
    "datasets",
    "load",
    "losses",
    "simulate",
    "theory",
]
