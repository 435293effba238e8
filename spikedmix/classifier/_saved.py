"""The saved keys of the classifier's results. A change here needs a new format version."""

from .._discovery.sets import Draws
from .._inference.paper import Observed
from .._solvers.path import Trace
from .._storage.schema import Schema
from ._fit import Combination, Predictor, Settings
from ._inference import Estimates

PREDICTOR = Schema(
    Predictor,
    "intercept coef scale link alpha tuned L1_wt loss priors converged duplicates",
    path=Schema(Trace, "alpha support loss accuracy effective_size entered coef"),
)
ESTIMATES = Schema(
    Estimates,
    "estimate error dof relative_error limits status first near_copies method factors clusters "
    "alpha converged",
)
DRAWS = Schema(
    Draws, "index proposed slopes links owner shares inclusion chains disagreement companions"
)
COMBINATION = Schema(Combination, "slope intercepts priors")
OBSERVED = Schema(Observed, "order scale")
SETTINGS = Schema(Settings, "free groups cov window")
