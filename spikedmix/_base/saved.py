"""The saved keys of the data's layout. A change here needs a new format version."""

from .._data.coding import Product, Variable
from .._data.design import Design
from .._data.expressions import Expression
from .._data.prepare import Layout
from .._data.response import Response
from .._discovery.markers import Markers
from .._storage.schema import Schema
from .._validation.folds import Assessment

ASSESSMENT = Schema(Assessment, "prob codes table folds weighted")
MARKERS = Schema(Markers, "means statistic error dof pvalue free")
LAYOUT = Schema(
    Layout,
    "formula intercept dropped",
    response=Schema(Response, "name classes counts"),
    design=Schema(
        Design,
        "coded_names coded_terms plain width booleans ones varying constants",
        variables=Schema(
            Variable,
            "name levels rowwise",
            expression=Schema(Expression, "code columns constants numpy functions learnt integers"),
        ),
        products=Schema(Product, "variables contrasts width"),
    ),
)
