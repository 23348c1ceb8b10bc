"""One table, written for a terminal, Markdown, LaTeX or HTML. Users' text stays text in each."""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass, field

import click
from rich.cells import cell_len

from cclm.support.terminal import printable

_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: "{" + character + "}" for character in "[]*"},  # a line break would take them as options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def percent(share: float) -> str:
    return f"{100 * share:.2f}"


def one_line(text: str) -> str:
    return printable(re.sub(r"[\r\n\t]", " ", text))


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", one_line(text))


def latex_text(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in one_line(text))


@dataclass(frozen=True)
class Table:
    title: str
    groups: list[tuple[str, list[str]]]  # a heading, and the columns under it
    rows: list[list[str]]
    bold: set[tuple[int, int]] = field(default_factory=set)  # row, column

    @property
    def columns(self) -> list[str]:
        return [column for _, columns in self.groups for column in columns]

    @property
    def grouped(self) -> bool:
        return any(heading for heading, _ in self.groups)

    def _cells(self, escape: Callable[[str], str], embolden: str) -> list[list[str]]:
        return [
            [embolden % escape(cell) if (r, c) in self.bold else escape(cell) for c, cell in enumerate(row)]
            for r, row in enumerate(self.rows)
        ]

    def text(self) -> str:
        """Aligned columns that are never cut or wrapped. `click.echo` drops the styles off a terminal."""
        grid = [[one_line(cell) for cell in row] for row in (self.columns, *self.rows)]
        widths = [max(map(cell_len, column)) for column in zip(*grid)]
        headings, first = [], 0
        for heading, columns in self.groups:
            room = sum(widths[first : first + len(columns)]) + 2 * (len(columns) - 1)
            widths[first] += max(len(one_line(heading)) - room, 0)
            headings.append(one_line(heading).center(room))
            first += len(columns)
        lines = [click.style(one_line(self.title), bold=True)] * bool(self.title)
        lines += ["  ".join(headings).rstrip()] * self.grouped
        for r, row in enumerate(grid, -1):
            cells = []
            for c, (cell, width) in enumerate(zip(row, widths)):
                padding = " " * (width - cell_len(cell))
                styled = click.style(cell, bold=True) if (r, c) in self.bold else cell
                cells.append(padding + styled if c and not cell.startswith("*") else styled + padding)
            lines.append("  ".join(cells).rstrip())
        return "\n".join(lines)

    def markdown(self) -> str:
        header = [
            markdown_text(f"{heading} {column}".strip())
            for heading, columns in self.groups
            for column in columns
        ]
        rule = ["---", *["--:"] * (len(header) - 1)]
        lines = [
            "| " + " | ".join(row) + " |" for row in (header, rule, *self._cells(markdown_text, "**%s**"))
        ]
        return "\n".join([f"### {markdown_text(self.title)}", "", *lines])

    def latex(self) -> str:
        headings = [
            rf"\multicolumn{{{len(under)}}}{{c}}{{{latex_text(name)}}}" for name, under in self.groups
        ]
        header = [headings] * self.grouped + [[latex_text(column) for column in self.columns]]
        return "\n".join(
            [
                r"\begin{table*}",
                r"\centering\small",
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                rf"\begin{{tabular}}{{l{'r' * (len(self.columns) - 1)}}}",
                r"\toprule",
                *(" & ".join(row) + r" \\" for row in header),
                r"\midrule",
                *(" & ".join(row) + r" \\" for row in self._cells(latex_text, r"\textbf{%s}")),
                r"\bottomrule",
                r"\end{tabular}}",
                rf"\caption{{{latex_text(self.title)}}}",
                r"\end{table*}",
            ]
        )

    def html(self) -> str:
        headings = "".join(
            f'<th colspan="{len(under)}">{html.escape(name)}</th>' for name, under in self.groups
        )
        columns = "".join(f"<th>{html.escape(column)}</th>" for column in self.columns)
        header = f'<tr class="groups">{headings}</tr>' * self.grouped + f"<tr>{columns}</tr>"
        rows = self._cells(html.escape, "<b>%s</b>")
        opening = {"*": '<td class="stars">', "**": '<td class="stars">'}
        cells = ("".join(f"{opening.get(cell, '<td>')}{cell}</td>" for cell in row) for row in rows)
        body = "".join(f"<tr>{row}</tr>" for row in cells)
        return (
            f"<table><caption>{html.escape(self.title)}</caption>"
            f"<thead>{header}</thead><tbody>{body}</tbody></table>"
        )
