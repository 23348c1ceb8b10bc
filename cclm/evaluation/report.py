"""An experiment's report: on a terminal, and as files."""

import contextlib
import textwrap
from collections.abc import Iterable
from pathlib import Path

import orjson

from cclm import files
from cclm.errors import Error
from cclm.evaluation.report_tables import (
    Figures,
    describe,
    detail_tables,
    legend,
    score_tables,
    significance_tables,
    size_table,
    title_of,
)
from cclm.evaluation.results import Results
from cclm.support.text_tables import Table, markdown_text, one_line

FILES = ("results.json", "results.md", "results.tex", "report.html")


def _all_tables(name: str, setting: Figures) -> list[Table]:
    return [*score_tables(name, setting), *detail_tables(name, setting), *significance_tables(name, setting)]


def terminal(summary: Figures, brief: bool = False) -> str:
    blocks = [] if brief else [size_table(summary).text()]
    for name, setting in summary["settings"].items():
        tables = [*score_tables(name, setting, brief), *(() if brief else detail_tables(name, setting))]
        blocks += [f"{title_of(name)}: {describe(setting)}.", *(table.text() for table in tables)]
    return "\n\n".join([*blocks, textwrap.fill(one_line(legend(summary)), 100)])


def markdown(summary: Figures) -> str:
    blocks = [
        f"# {markdown_text(summary['model'])}",
        markdown_text(legend(summary)),
        size_table(summary).markdown(),
    ]
    for name, setting in summary["settings"].items():
        blocks += [f"## {markdown_text(title_of(name))}", f"{describe(setting)}."]
        blocks += [table.markdown() for table in _all_tables(name, setting)]
    return "\n\n".join(blocks) + "\n"


def latex(summary: Figures) -> str:
    tables = [table for name, setting in summary["settings"].items() for table in _all_tables(name, setting)]
    blocks = [
        "% Needs \\usepackage{booktabs,graphicx}.",
        *(table.latex() for table in (size_table(summary), *tables)),
    ]
    return "\n\n".join(blocks) + "\n"


def make_folder(folder: str | Path, inputs: Iterable[str | Path]) -> None:
    """Make sure, before the work starts, that the reports will have a place and will replace only reports."""
    paths, inputs = [Path(folder, name) for name in FILES], list(inputs)
    with files.reporting(folder):
        Path(folder).mkdir(parents=True, exist_ok=True)
        present = [path for path in paths if path.exists()]
        if present and not (paths[0].is_file() and paths[0].read_bytes().startswith(b'{\n  "format"')):
            raise Error(f"{present[0]}: exists and is not from an experiment; choose another folder")
    for path in paths:
        files.refuse_to_replace(path, inputs)


def save(results: Results, folder: str | Path) -> None:
    """Write all four files or, if one cannot be written, leave the earlier report as it was."""
    from cclm.evaluation.page import page  # Matplotlib is slow to import

    make_folder(folder, ())
    summary = results.summary
    contents = as_json(summary), markdown(summary), latex(summary), page(results)
    with contextlib.ExitStack() as drafts:  # each takes its name only when the block ends
        for name, content in zip(FILES, contents):
            file = drafts.enter_context(files.writing(Path(folder, name)))
            file.write(content.encode())
            file.flush()


def as_json(summary: Figures) -> str:
    return orjson.dumps(summary, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE).decode()
