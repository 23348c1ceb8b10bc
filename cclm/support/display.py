"""Reports as text and, in a notebook, as HTML. Users' text stays text in both."""

import html
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import click

from cclm.support.text_tables import Table, one_line


class Item(NamedTuple):
    """A line of a list, and the lines under it."""

    head: str
    details: Iterable[str] = ()


Block = str | Table | list[Item]


def table(columns: list[str], rows: list[list[str]]) -> Table:
    return Table("", [("", columns)], rows)


def figure(number: float, signed: bool = False) -> str:
    """Enough digits to compare answers, and too few to show rounding errors."""
    digits = 4 + (len(f"{abs(number):.0f}") if abs(number) >= 1 else 0)  # four decimals, or four digits
    return f"{number + 0.0:{'+' if signed else ''}.{min(digits, 15)}g}"


class Report:
    """Prints for people, in a terminal or a notebook."""

    def blocks(self) -> Iterator[Block]:
        raise NotImplementedError

    def __str__(self) -> str:
        return text_of(self.blocks())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        return f"<div>{''.join(map(html_of, self.blocks()))}</div>"


def text_of(blocks: Iterable[Block]) -> str:
    return "".join(map(_text, blocks)).strip()


def _text(block: Block) -> str:
    if isinstance(block, str):
        return f"\n{one_line(block)}\n"
    if isinstance(block, Table):
        lines = click.unstyle(block.text()).split("\n")
    else:
        lines = [
            one_line(line) for item in block for line in (item.head, *(f"    {d}" for d in item.details))
        ]
    return "".join(f"  {line}\n" for line in lines)


def html_of(block: Block) -> str:
    if isinstance(block, str):
        return f"<p>{code(block, 'span')}</p>"
    if isinstance(block, Table):
        # The class keeps a notebook from reading users' dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{block.html()}</div>'
    items = ("<br>&emsp;".join([code(item.head), *map(code, item.details)]) for item in block)
    return f"<ul>{''.join(f'<li>{item}</li>' for item in items)}</ul>"


def source_html(source: str) -> str:
    return code(source.strip("\n"), "pre")


def code(text: str, tag: str = "code") -> str:
    return f'<{tag} class="tex2jax_ignore mathjax_ignore">{html.escape(text)}</{tag}>'
