"""The saved keys of the mixture's results. A change here needs a new format version."""

from .._core.normal_scores import NormalScores
from .._discriminant.blend import Blend
from .._discriminant.moments import ClassFit
from .._discriminant.rules import Rule
from .._spectral.decomposition import Spectrum
from .._spectral.spikes import Spikes
from .._storage.schema import Schema
from ._describe import ClassSummary, Description
from ._predict import RuleSet

DESCRIPTION = Schema(
    Description,
    "gamma optimised fisher_ratio priors equal_noise",
    classes=Schema(
        ClassSummary,
        "noise_error spike_errors pvalues dof",
        fit=Schema(
            ClassFit,
            "count mean directions",
            spikes=Schema(Spikes, "sizes upper sigma2 sigma2_mle ratio"),
        ),
        spectrum=Schema(Spectrum, "values dof dim"),
    ),
)
PREDICTOR = Schema(
    RuleSet,
    "method names accuracy_srqda groups duplicates on_scores ranked",
    normal=Schema(NormalScores, "knots scores"),
    rules=Schema(Rule, "center inverse_scale constant linear basis weights isotropic"),
    blend=Schema(Blend, "centre width slopes intercepts bonus"),
)
