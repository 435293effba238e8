"""Patsy's formula algebra, with `.` and in time proportional to the number of terms.

Patsy's own parser has no `.` and recurses once for each term. Coding the terms is left to patsy.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import patsy

from .._core.typing import Array
from .dot import with_alias
from .expressions import wrapped_in_c
from .table import Table

MAX_TERMS = 1_000_000
TOKEN = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\*\*|[-+*/:~()\[\]{}])""")
OPERATORS = {"**", "-", "+", "*", "/", ":", "~"}
QUOTED = re.compile(r"""Q\(\s*("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[\d.]+)\s*\)""")


@dataclass(frozen=True)
class Code:
    """A factor that is a Python expression. Any other factor is a column's name."""

    text: str

    def __str__(self) -> str:
        return self.text


Factor = str | Code
Term = tuple[Factor, ...]
# A main effect is keyed by its factor and an interaction by the set of its factors. The main
# effects that `.` brings in have no value, since there may be a great many.
Terms = dict[Any, Any]


@dataclass
class Formula:
    """A parsed formula; `named` holds the columns that it asks for by name.

    `dot` is the term that transforms the dot, if there is one.
    """

    response: Factor
    terms: Terms = field(default_factory=dict)
    intercept: bool = True
    named: set[str] = field(default_factory=set)
    dot: str | None = None

    @property
    def asked(self) -> set[str]:
        """The named columns that are main effects, and not merely subtracted."""
        return {key for key in self.named if key in self.terms}

    def separate(self, table: Table, numeric: Array) -> tuple[Array, list[Term]]:
        """Return the positions of the `numeric` columns that stand alone, and the other terms."""
        keys = list(self.terms)
        places = table.find(keys)
        alone = np.append(numeric, False)  # what is not a column takes the last place
        for at in np.flatnonzero(places < 0):
            alone[table.find(self.terms[keys[at]])] = False
        others = (keys[at] for at in np.flatnonzero(~alone[places]))
        return places[alone[places]], [self.terms[key] or (key,) for key in others]


def split_formula(formula: str, table: Table) -> tuple[Factor, list[Any]]:
    """Return the response and the tokens of the right side."""
    if not isinstance(formula, str):
        raise TypeError('The formula must be text, such as "label ~ .", and comes before the data.')
    tokens = _tokenize(formula)
    if tokens.count("~") != 1 or tokens[0] == "~":
        raise ValueError('The formula needs a response and one ~, as in "label ~ .".')
    left = formula[: next(m.start() for m in TOKEN.finditer(formula) if m.group() == "~")]
    return _factor(left.strip(), table), tokens[tokens.index("~") + 1 :]


def parse_terms(response: Factor, tokens: list[Any], table: Table, used: Iterable[str]) -> Formula:
    """Expand the right side; `.` is every column but the `used` ones and those inside C()."""
    formula = Formula(response)
    left_out = {*used, *table.aside}.union(
        *(wrapped_in_c(atom) for atom in _atoms(tokens) if "C(" in atom)
    )
    formula.terms = _Parser(table, formula, left_out).sum(tokens)
    return formula


def _tokenize(formula: str) -> list[Any]:
    """Split into operators, factors and nested lists for the brackets that group terms."""
    stack: list[list[Any]] = [[]]
    atom, depth = "", 0
    for piece in [*TOKEN.split(formula), "+"]:
        if depth or (piece in ("(", "[", "{") and (atom.strip() or piece != "(")):
            depth += (piece in ("(", "[", "{")) - (piece in (")", "]", "}"))
            atom += piece
        elif piece in OPERATORS or piece in ("(", ")"):
            stack[-1] += [atom.strip()] if atom.strip() else []
            atom = ""
            if piece == "(":
                stack.append([])
            elif piece == ")" and len(stack) > 1:
                group = stack.pop()
                stack[-1].append(group)
            else:
                stack[-1].append(piece)
        else:
            atom += piece
    if depth or len(stack) > 1 or ")" in stack[0]:
        raise ValueError("The formula's brackets do not match.")
    return stack[0][:-1]


def _atoms(tokens: list[Any]) -> Iterable[str]:
    for token in tokens:
        yield from _atoms(token) if isinstance(token, list) else [token]


def _factor(text: str, table: Table) -> Factor:
    if match := QUOTED.fullmatch(text):
        text = str(ast.literal_eval(match.group(1)))
    elif text not in table.position and re.search(r"""[(\[<>=&|%"']""", text):
        return Code(patsy.EvalFactor(text).name())
    if text not in table.position:
        error = table.lacks([text])
        if any(text in re.split(r"[-+*/:]", key) for key in table.keys):
            error = ValueError(f'{error} Quote a name that contains an operator: Q("a-b").')
        raise error
    return text


def _split(tokens: list[Any], operators: tuple[str, ...]) -> list[tuple[str, list[Any]]]:
    parts: list[tuple[str, list[Any]]] = [(operators[0], [])]
    for token in tokens:
        if token in operators:
            parts.append((token, []))
        else:
            parts[-1][1].append(token)
    return parts


def _interact(left: Terms, right: Terms) -> Terms:
    if len(left) * len(right) > MAX_TERMS:
        raise ValueError(
            f"The formula expands to about {len(left) * len(right):,} interactions; the limit is "
            f"{MAX_TERMS:,}. Name the interactions that you need."
        )
    terms: Terms = {}
    for a in left.values():
        for b in right.values():
            term = tuple(dict.fromkeys(a + b))
            terms.setdefault(term[0] if len(term) == 1 else frozenset(term), term)
    return terms


def _union(left: Terms, right: Terms) -> Terms:
    """Add terms in place, keeping the spelling and position of those already there."""
    kept = {key: left[key] for key in left.keys() & right.keys()}
    left.update(right)
    left.update(kept)
    return left


class _Parser:
    """Evaluates tokens by precedence: + and - bind least, then * and /, then :, then **."""

    def __init__(self, table: Table, formula: Formula, left_out: set[str]) -> None:
        self.table, self.formula, self.left_out = table, formula, left_out
        self.seen: str | None = None

    def _is_dot(self, atom: str) -> bool:
        return atom == "." or (
            "(" in atom and atom not in self.table.position and with_alias(atom) != atom
        )

    def sum(self, tokens: list[Any], sign: int = 1) -> Terms:
        terms: Terms = {}
        parts = _split(tokens, ("+", "-"))
        for at, (operator, part) in enumerate(parts):
            direction = sign if operator == "+" else -sign
            if not part and at + 1 < len(parts) and parts[at + 1][1] in (["0"], ["1"]):
                continue
            if part in (["0"], ["1"]):
                self.formula.intercept = (part == ["1"]) == (direction > 0)
                continue
            grouped = len(part) == 1 and isinstance(part[0], list)
            found = self.sum(part[0], direction) if grouped else self.product(part)
            if operator == "+":
                terms = _union(terms, found) if terms else found
            else:
                for key in found:
                    terms.pop(key, None)
        return terms

    def product(self, tokens: list[Any]) -> Terms:
        dots = [atom for atom in _atoms(tokens) if self._is_dot(atom)]
        if dots and tokens == dots[:1]:
            if self.seen not in (None, dots[0]):
                raise ValueError(
                    f"A formula has one form of the dot, not both {self.seen} and {dots[0]}."
                )
            self.seen, self.formula.dot = dots[0], None if dots[0] == "." else dots[0]
            dot = dict.fromkeys(self.table.position)
            for key in self.left_out:
                dot.pop(key, None)
            return dot
        if dots:
            raise ValueError(
                "`.` cannot be part of an interaction. Name the columns that interact."
            )
        first, *rest = _split(tokens, ("*", "/"))
        terms = self.interaction(first[1])
        for operator, part in rest:
            right = self.interaction(part)
            if operator == "*":
                crossed = _interact(terms, right)
                _union(_union(terms, right), crossed)
            else:
                every = tuple(dict.fromkeys(f for term in terms.values() for f in term))
                _union(terms, _interact({None: every}, right))
        return terms

    def interaction(self, tokens: list[Any]) -> Terms:
        first, *rest = (self.power(part) for _, part in _split(tokens, (":",)))
        for right in rest:
            first = _interact(first, right)
        return first

    def power(self, tokens: list[Any]) -> Terms:
        base, *exponents = (part for _, part in _split(tokens, ("**",)))
        if len(base) != 1:
            raise ValueError("The formula lacks a term or an operator between two others.")
        if isinstance(base[0], list):
            terms = self.sum(base[0])
        else:
            factor = _factor(base[0], self.table)
            self.formula.named.add(str(factor))
            terms = {factor: (factor,)}
        for exponent in exponents:
            if len(exponent) != 1 or not str(exponent[0]).isdigit() or int(exponent[0]) < 1:
                raise ValueError(
                    "** in a formula needs a positive integer. For a power, use I(x**2)."
                )
            single, crossed = dict(terms), dict(terms)
            for _ in range(min(int(exponent[0]), len(single)) - 1):
                crossed = _interact(single, crossed)
                _union(terms, crossed)
        return terms
