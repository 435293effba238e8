"""Classification with p-values when columns are about as many as rows, or far more."""

from . import datasets, losses, simulate, theory
from ._core.checks import ConvergenceError, MissingRowsWarning
from ._load import load
from .classifier import PenalizedMarginClassifier, PenalizedMarginResults
from .mixture import SpikedGaussianMixture, SpikedMixtureResults

__version__ = "0.2.0"

__all__ = [
    "ConvergenceError",
    "MissingRowsWarning",
    "PenalizedMarginClassifier",
    "PenalizedMarginResults",
    "SpikedGaussianMixture",
    "SpikedMixtureResults",
    "datasets",
    "load",
    "losses",
    "simulate",
    "theory",
]
