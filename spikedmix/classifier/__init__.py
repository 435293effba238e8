"""Penalised margin classifiers with de-biased inference."""

from .model import PenalizedMarginClassifier
from .multiclass import MulticlassMarginResults
from .results import PenalizedMarginResults

__all__ = ["MulticlassMarginResults", "PenalizedMarginClassifier", "PenalizedMarginResults"]
