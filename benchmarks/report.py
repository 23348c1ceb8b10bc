"""Writes a section's rows as a table in the docs."""

import os
import platform
import re
from importlib.metadata import version
from itertools import groupby
from pathlib import Path

from benchmarks.measuring import Row
from cclm import Error, files

LIBRARIES = "highspy", "cvxpy", "swiglpk", "PySCIPOpt", "pytoulbar2"
PEERS_SIDE_BY_SIDE = 3  # with more, most cells would be empty


def rounded(number: float) -> str:
    return f"{float(f'{number:.3g}'):,g}"


def quantity(number: float, unit: str) -> str:
    return f"{rounded(1000 * number)} ms" if unit == "s" and number < 1 else f"{rounded(number)} {unit}"


def line(row: Row) -> str:
    ours, theirs = quantity(row.ours, row.unit), quantity(row.theirs, row.unit)
    return f"| {row.what} | {ours} | {row.other} | {theirs} | {rounded(row.ratio)} |"


def table(items: list[Row | str]) -> str:
    rows = [item for item in items if isinstance(item, Row)]
    peers = list(dict.fromkeys(row.other for row in rows))
    ratio = "Cost" if rows[0].growth else "Speed-up"
    if len(peers) <= PEERS_SIDE_BY_SIDE:
        lines = side_by_side(rows, peers, ratio)
    else:
        head = f"| Measured | cclm | Compared with | Its figure | {ratio} |"
        lines = [head, "|---|--:|---|--:|--:|", *map(line, rows)]
    return "\n".join([*lines, "", *(item for item in items if isinstance(item, str))])


def side_by_side(rows: list[Row], peers: list[str], ratio: str) -> list[str]:
    """A row for each of cclm's figures, and a column for its ratio to each peer's."""
    head = " | ".join(f"{ratio} ({peer})" for peer in peers)
    lines = [f"| Measured | cclm | {head} |", "|---|--:|" + "--:|" * len(peers)]
    for (what, ours, unit), same in groupby(rows, lambda row: (row.what, row.ours, row.unit)):
        ratios = {row.other: rounded(row.ratio) for row in same}
        cells = what, quantity(ours, unit), *(ratios.get(peer, "") for peer in peers)
        lines.append(f"| {' | '.join(cells)} |")
    return lines


def machine() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    processor = named[1] if named else platform.machine()
    return (
        f"Measured on {processor} ({os.cpu_count()} cores), Python {platform.python_version()}, {libraries}."
    )


def publish(name: str, content: str, docs: Path) -> None:
    """Replace what stands between the markers of this name."""
    markers = re.compile(rf"(<!-- benchmark: {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    for page in sorted(docs.rglob("*.md")):
        text, found = markers.subn(
            lambda match: f"{match[1]}\n{content}\n\n{match[2]}", files.read_text(page)
        )
        if found:
            with files.writing(page) as file:
                file.write(text.encode())
            return
    raise Error(f"{docs}: no page has the lines '<!-- benchmark: {name} -->' and '<!-- end -->'")
