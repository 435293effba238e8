"""The saved keys of the data's layout. A change here needs a new format version."""

from .._data.coding import Product, Variable
from .._data.design import Design
from .._data.dot import Dot, DotExpression
from .._data.expressions import Expression
from .._data.prepare import Layout
from .._data.response import Response
from .._discovery.markers import Markers
from .._spectral.imputation import Imputer
from .._storage.schema import Schema
from .._validation.folds import Assessment

EXPRESSION = "code columns constants numpy functions learnt integers"
ASSESSMENT = Schema(Assessment, "prob codes table folds weighted")
MARKERS = Schema(Markers, "means statistic error dof pvalue free")
LAYOUT = Schema(
    Layout,
    "formula intercept dropped filled scale",
    response=Schema(Response, "name classes counts"),
    design=Schema(
        Design,
        "coded_names coded_terms plain width booleans ones varying constants asked",
        dot=Schema(Dot, "inside", expression=Schema(DotExpression, EXPRESSION)),
        imputer=Schema(Imputer, "mean scale low high loadings noise"),
        variables=Schema(
            Variable,
            "name levels rowwise",
            expression=Schema(Expression, EXPRESSION),
        ),
        products=Schema(Product, "variables contrasts width"),
    ),
)
