"""A statsmodels summary that escapes names and fits a terminal."""

from __future__ import annotations

import csv
import html
import io
import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from statsmodels.iolib.summary import Summary
from statsmodels.iolib.table import SimpleTable

from .escaping import latex, spreadsheet

NARROWEST, WIDEST = 80, 100


def number(value: float) -> str:
    """Format an estimate with about four significant digits; a missing one is blank."""
    if math.isnan(value):
        return ""
    if value == 0:
        return "0"
    if not 1e-3 <= abs(value) < 1e5:
        return f"{value:.2e}"
    return f"{value:.{min(4, max(0, 4 - math.floor(math.log10(abs(value)))))}f}"


def p_value(value: float) -> str:
    """Format a p-value so that a small one is never printed as zero."""
    if math.isnan(value):
        return ""
    return "<1e-300" if value < 1e-300 else f"{value:.1e}" if value < 1e-3 else f"{value:.3f}"


def count_of(count: int, noun: str) -> str:
    """Return "no rows", "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'s' * (count > 1)}" if count else f"no {noun}s"


def interval_names(alpha: float) -> list[str]:
    """Return the headings of an interval's two ends."""
    return [f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]


class Block(SimpleTable):
    """A table of text. Its `labels` columns are aligned left, and the others right.

    A `caption` stands above it. Without rows, that is all there is.
    """

    def __init__(
        self,
        rows: Iterable[Sequence[Any]],
        headings: Sequence[str] = (),
        labels: Sequence[int] = (0,),
        caption: str = "",
    ) -> None:
        self.body = [[str(cell) for cell in row] for row in rows]
        self.headings, self.labels, self.caption = list(headings), labels, caption
        if not self.body:
            self.body, self.headings, self.labels, self.caption = [[caption]], [], (0,), ""
        super().__init__(self.body, headers=self.headings or None)

    @property
    def _lines(self) -> list[list[str]]:
        return [self.headings] * bool(self.headings) + self.body

    def _widths(self) -> list[int]:
        """Return column widths, narrowing the widest until the table fits."""
        widths = [max(map(len, column)) for column in zip(*self._lines)]
        while sum(widths) + 2 * (len(widths) - 1) > WIDEST:
            widths[widths.index(max(widths))] -= 1
        return widths

    @property
    def width(self) -> int:
        """The least width of the table as text."""
        return max(NARROWEST, sum(self._widths()) + 2 * (len(self.body[0]) - 1))

    def as_text(self, width: int = 0, **options: Any) -> str:
        """Return aligned text. A cell too long for its column pushes the rest to a new line."""
        widths, width = self._widths(), max(width, self.width)
        spare = width - sum(widths) - 2 * (len(widths) - 1)
        right = [at for at in range(len(widths)) if at not in self.labels]
        for place, at in enumerate(right):
            widths[at] += (spare + place) // len(right)
        lines: list[str] = []
        for row in self._lines:
            line, end = "", -2
            for at, (cell, size) in enumerate(zip(row, widths)):
                if len(line) > max(end, 0):
                    lines, line = [*lines, line], ""
                start, end = end + 2, end + 2 + size
                line = line.ljust(start) + (
                    cell.ljust(size) if at in self.labels else cell.rjust(size)
                )
            lines.append(line.rstrip())
        if self.headings:
            lines.insert(len(lines) - len(self.body), "-" * width)
        return "\n".join(textwrap.wrap(self.caption, width) + lines)

    def as_html(self, **options: Any) -> str:
        """Return an HTML table."""

        def cell(row: int, at: int, text: str) -> str:
            tag = "th" if at in self.labels or (row == 0 and self.headings) else "td"
            side = "left" if at in self.labels else "right"
            style = f"text-align:{side};padding:0 .6em;white-space:nowrap"
            return f'<{tag} style="{style}">{html.escape(text)}</{tag}>'

        rows = (
            "<tr>" + "".join(cell(row, at, text) for at, text in enumerate(line)) + "</tr>\n"
            for row, line in enumerate(self._lines)
        )
        return (
            '<table class="simpletable tex2jax_ignore mathjax_ignore">\n'
            + f'<caption style="text-align:left">{html.escape(self.caption)}</caption>\n'
            * bool(self.caption)
            + "".join(rows)
            + "</table>"
        )

    def as_latex_tabular(self, center: bool = True, **options: Any) -> str:
        """Return a LaTeX tabular that needs no package."""
        sides = "".join("l" if at in self.labels else "r" for at in range(len(self.body[0])))
        lines = [" & ".join(map(latex, line)) + r" \\" for line in self._lines]
        if self.headings:
            lines.insert(1, r"\hline")
        table = "\n".join(
            [rf"\begin{{tabular}}{{{sides}}}", r"\hline", *lines, r"\hline\end{tabular}"]
        )
        table = f"{latex(self.caption)}\\par\\smallskip\n" * bool(self.caption) + table
        return f"\\begin{{center}}\\footnotesize\n{table}\n\\end{{center}}" if center else table

    def as_csv(self, **options: Any) -> str:
        """Return comma-separated values."""
        return _csv([[self.caption]] * bool(self.caption) + self._lines)


def header(left: Sequence[tuple[str, Any]], right: Sequence[tuple[str, Any]]) -> Block:
    """Lay out two lists of facts side by side."""
    rows = [(f"{a}:", b, f"{c}:", d) for (a, b), (c, d) in zip(left, right)]
    return Block(rows, labels=(0, 2))


class Report(Summary):
    """A title, tables and numbered notes, as text, HTML, LaTeX or CSV."""

    def __init__(self, title: str, tables: list[Block], notes: list[str]) -> None:
        super().__init__()
        self.title, self.tables = title, tables
        self.extra_txt = "\n".join(f"[{at}] {note}" for at, note in enumerate(notes, 1))

    @property
    def _notes(self) -> list[str]:
        return self.extra_txt.splitlines()

    def as_text(self) -> str:
        """Return the report as plain text."""
        width = max(table.width for table in self.tables)
        lines = [self.title.center(width).rstrip(), "=" * width]
        for table in self.tables:
            lines += [table.as_text(width), "=" * width]
        lines += ["", "Notes:"] * bool(self._notes)
        for note in self._notes:
            lines.append(
                textwrap.fill(note, width, subsequent_indent="    ", break_on_hyphens=False)
            )
        return "\n".join(lines)

    def as_html(self) -> str:
        """Return the report as HTML."""
        notes = "<br>\n".join(map(html.escape, self._notes))
        tables = "<br>\n".join(table.as_html() for table in self.tables)
        return (
            f'<p><strong>{self.title}</strong></p>\n{tables}\n<p class="tex2jax_ignore">{notes}</p>'
        )

    def as_latex(self) -> str:
        """Return the report as LaTeX."""
        title = f"\\begin{{center}}\\textbf{{{latex(self.title)}}}\\end{{center}}"
        notes = [f"{{\\footnotesize\\noindent {latex(note)}\\par}}" for note in self._notes]
        return "\n".join([title, *(table.as_latex_tabular() for table in self.tables), *notes])

    def as_csv(self) -> str:
        """Return the report as comma-separated values."""
        tables = [table.as_csv() for table in self.tables]
        return "\n".join([_csv([[self.title]]), *tables, _csv([note] for note in self._notes)])


def _csv(rows: Iterable[Sequence[str]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(spreadsheet, row) for row in rows)
    return buffer.getvalue()
