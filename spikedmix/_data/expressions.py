"""Python expressions in formulas: what they refer to, and their value on a table."""

from __future__ import annotations

import ast
import builtins
import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from types import ModuleType
from typing import Any, ClassVar

import numpy as np
import patsy.builtins

from .._core.typing import Array
from .safety import GAP_NAMES, SAFE_NUMPY, TYPES, unsafe_part
from .table import Table
from .transforms import STATEFUL, Categories, State, around_gaps

CONTRASTS = ("ContrastMatrix", "Diff", "Helmert", "Poly", "Sum", "Treatment")
BUILT_IN: dict[str, Any] = {
    **{name: getattr(patsy.builtins, name) for name in ("I", *CONTRASTS)},
    **{name: getattr(builtins, name) for name in ("abs", "round", *TYPES)},
    "C": Categories,
}


@dataclass
class Expression:
    """An expression with everything it refers to.

    `numpy` maps a name to the NumPy function that it stands for, or to "" for NumPy itself.
    `learnt` holds the state of each stateful transform, and `integers` whether each numeric column
    had an integer dtype, if that is known. `callables` and `modules` are the user's
    own, and are never saved: `functions` names those that must be passed back in.
    """

    stateful: ClassVar[Mapping[str, Callable[..., Array]]] = {
        name: partial(around_gaps, function) for name, function in STATEFUL.items()
    }

    code: str
    columns: list[str] = field(default_factory=list)
    constants: dict[str, Any] = field(default_factory=dict)
    numpy: dict[str, str] = field(default_factory=dict)
    functions: list[str] = field(default_factory=list)
    learnt: list[State] = field(default_factory=list)
    callables: dict[str, Any] = field(default_factory=dict)
    modules: dict[str, str] = field(default_factory=dict)
    integers: dict[str, bool] | None = field(default_factory=dict)

    @classmethod
    def bind(cls, code: str, table: Table, scope: Mapping[str, Any]) -> Expression:
        """Resolve each name as a column, then in the caller's `scope`, then as a built-in."""
        expression = cls(code)
        rewriter = _Rewriter(table.position, ())
        tree = rewriter.visit(_parse(code))
        expression.columns = list(rewriter.columns)
        table.locate(expression.columns)
        called = {ast.unparse(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
        names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
        local = {node.id for node in names if isinstance(node.ctx, ast.Store)}
        local |= {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
        for name in sorted({node.id for node in names} - local - set(rewriter.columns.values())):
            value = scope.get(name, np if name in ("np", "numpy") else None)
            if name in BUILT_IN or name in cls.stateful:
                own = callable(value) and not getattr(value, "__module__", "").startswith("patsy")
                if name == "C" or not own:
                    continue
            if value is None and name not in scope:
                if name not in called or not hasattr(builtins, name):
                    raise table.lacks([name]) if name not in called else _unknown_function(name)
                value = getattr(builtins, name)
            expression._remember(name, value)
        if not expression.columns:
            raise ValueError(f"The term {code} uses no column of the data.")
        return expression

    def _remember(self, name: str, value: Any) -> None:
        known = [key for key, item in vars(SAFE_NUMPY).items() if item is value and callable(item)]
        if value is np or known:
            self.numpy[name] = known[0] if known else ""
        elif isinstance(value, ModuleType):
            self.modules[name] = value.__name__
        elif isinstance(value, str | int | float | np.number | np.ndarray | list | tuple | None):
            self.constants[name] = np.array(value, dtype=object).tolist()
        else:
            self.callables[name] = value
            self.functions.append(name)

    def _rewritten(self) -> tuple[ast.Expression, _Rewriter]:
        rewriter = _Rewriter(self.columns, set(self.stateful) - set(self.functions))
        return ast.fix_missing_locations(rewriter.visit(_parse(self.code))), rewriter

    @property
    def words(self) -> set[str]:
        """The functions, methods and attributes that it names."""
        nodes = list(ast.walk(self._rewritten()[0]))
        return {node.attr for node in nodes if isinstance(node, ast.Attribute)} | {
            *self.numpy.values()
        }

    @property
    def is_elementary(self) -> bool:
        """Whether it is plain mathematics on each row, which has no value where a cell is empty."""
        return not (self.functions or self.words & GAP_NAMES or self._unsafe_part())

    def _unsafe_part(self) -> str | None:
        tree, rewriter = self._rewritten()
        names = {*BUILT_IN, *self.constants, *self.numpy, *self.functions, *rewriter.calls}
        modules = [name for name, target in self.numpy.items() if not target]
        part = unsafe_part(tree, names | set(rewriter.columns.values()), modules)
        part = part or next(
            (t for t in self.numpy.values() if t and t not in vars(SAFE_NUMPY)), None
        )
        for key, alias in rewriter.columns.items():
            part = part and part.replace(alias, key)
        return part

    def check_safe(self) -> None:
        """Refuse, on saving and on loading, anything that a saved formula may not hold."""
        if part := self._unsafe_part():
            raise ValueError(
                f"The term {self.code} uses `{part}`, which is not allowed in a saved formula: "
                "a file must not run code. Move it into a function of your own, and pass that to "
                "load(path, functions=...)."
            )

    def evaluate(self, column: Callable[[str], Any]) -> Any:
        """Compute the expression; the first call teaches its stateful transforms."""
        tree, rewriter = self._rewritten()
        self.learnt += [{} for _ in range(len(rewriter.calls) - len(self.learnt))]
        scope = {**BUILT_IN, **self.constants, **self.callables}
        scope |= {
            name: getattr(np, target) if target else np for name, target in self.numpy.items()
        }
        scope |= {name: importlib.import_module(module) for name, module in self.modules.items()}
        scope |= {
            alias: self._as_learnt(key, column(key)) for key, alias in rewriter.columns.items()
        }
        for (alias, name), state in zip(rewriter.calls.items(), self.learnt):
            scope[alias] = partial(self.stateful[name], state)
        try:
            with np.errstate(all="ignore"):  # values that are not finite are reported by name
                return eval(compile(tree, "<formula>", "eval"), {**scope, "__builtins__": {}})
        except Exception as error:
            raise ValueError(f"The term {self.code} could not be computed: {error}") from error

    def _as_learnt(self, key: str, column: Any) -> Any:
        """Copy a column in the dtype that it first had, which a gap elsewhere may have changed."""
        if column.dtype.kind not in "iuf" or self.integers is None:
            return column.copy()
        whole = self.integers.setdefault(key, column.dtype.kind != "f")
        return column.astype(int if whole and np.all(column % 1 == 0) else float)


def wrapped_in_c(code: str) -> set[str]:
    """Return the columns that stand directly inside C() in an expression."""
    try:
        tree = _parse(code)
    except ValueError:
        return set()  # a column's own odd name
    inner = [node.args[0] for node in ast.walk(tree) if _calls(node, "C")]  # type: ignore[attr-defined]
    return {node.id if isinstance(node, ast.Name) else _quoted(node) or "" for node in inner}


def _parse(code: str) -> ast.Expression:
    try:
        return ast.parse(code.strip(), mode="eval")
    except SyntaxError:
        raise ValueError(
            f'The term {code} is not valid Python. Quote an unusual column name: Q("a b").'
        ) from None


def _calls(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Call) and ast.unparse(node.func) == name and bool(node.args)


def _quoted(node: Any) -> str | None:
    is_quote = _calls(node, "Q") and isinstance(node.args[0], ast.Constant)
    return str(node.args[0].value) if is_quote else None


def _unknown_function(name: str) -> ValueError:
    hint = f" Did you mean np.{name}?" if hasattr(np, name) else ""
    return ValueError(f"The formula calls {name}(), which is not defined.{hint}")


class _Rewriter(ast.NodeTransformer):
    """Gives each column and each stateful call a name of its own, so none shadows a function."""

    def __init__(self, known: Any, stateful: Any) -> None:
        self.known, self.stateful = known, stateful
        self.columns: dict[str, str] = {}
        self.calls: dict[str, str] = {}

    def _column(self, key: str) -> ast.Name:
        return ast.Name(self.columns.setdefault(key, f"_column{len(self.columns)}_"), ast.Load())

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return self._column(node.id) if node.id in self.known else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if (key := _quoted(node)) is not None:
            return self._column(key)
        function = node.func
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        if not isinstance(function, ast.Name):
            on_numpy = ast.unparse(function).startswith("np.")
            node.func = function if on_numpy else self.visit(function)
        elif function.id in self.stateful:
            node.func = ast.Name(f"_transform{len(self.calls)}_", ast.Load())
            self.calls[node.func.id] = function.id
        return node
