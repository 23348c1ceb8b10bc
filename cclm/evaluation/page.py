"""The report of an experiment as one HTML page that needs no other file."""

import html
from collections.abc import Iterable, Mapping
from pathlib import Path
from string import Template
from typing import Any

import orjson

from cclm.cases.task import Task
from cclm.evaluation import report
from cclm.evaluation.plots import plots
from cclm.evaluation.predictions import Item, gold_items, sentence_of
from cclm.evaluation.results import Results
from cclm.support.text_tables import Table
from cclm.text.metrics import overlap

EXAMPLES_FOR_EACH_SYSTEM = 100


def page(results: Results) -> str:
    summary = results.summary
    sections: list[str] = []
    data = []
    for name, setting in summary["settings"].items():
        figures = (
            f"<figure><figcaption>{html.escape(text)}</figcaption>{svg}</figure>"
            for text, svg in plots(setting)
        )
        sections.append(
            f'<section id="setting-{len(sections)}"><h2>{html.escape(name.capitalize())}</h2>'
            f"<p>{report.describe(setting)}.</p>{''.join(figures)}"
            f"<h3>Scores</h3>{_tables(report.score_tables(name, setting))}"
            f"<h3>Significance</h3>{_tables(report.significance_tables(name, setting))}"
            f"<h3>Candidates and params</h3>{_tables(report.detail_tables(name, setting))}"
            '<h3>Where two systems differ</h3><div class="differences"></div></section>'
        )
        data.append(_differences(results, name))
    links = (f'<a href="#setting-{k}">{html.escape(name)}</a>' for k, name in enumerate(summary["settings"]))
    return Template(Path(__file__).with_suffix(".html").read_text("utf-8")).substitute(
        title=html.escape(f"{results.name} on {results.corpus}"),
        legend=html.escape(report.legend(summary)),
        links=" ".join(links),
        sections="\n".join(sections),
        size=_tables([report.size_table(summary)]),
        data=orjson.dumps(data).decode().replace("<", "\\u003c"),
    )


def _tables(tables: Iterable[Table]) -> str:
    return '<div class="tables">' + "".join(f"<div>{table.html()}</div>" for table in tables) + "</div>"


def _differences(results: Results, setting: str) -> dict[str, Any]:
    """For each system, an even sample of the examples where it departs from the main one."""
    tested = results.comparisons[setting].tested
    predicted = {name: each.items for name, (_, each) in results.systems(setting).items()}
    rows: set[int] = set()
    for items in predicted.values():
        differing = [
            row for row, pair in enumerate(zip(items, predicted[results.name])) if pair[0] != pair[1]
        ]
        rows.update(differing[:: len(differing) // EXAMPLES_FOR_EACH_SYSTEM + 1])
    examples = []
    for row in sorted(rows):
        example = results.examples[tested[row]]
        (case,) = results.task.cases(results.spec, [example], first=tested[row] + 1)
        gold, text = gold_items(results.task, case), _text(results.task, example)
        outputs = [gold, *(items[row] for items in predicted.values())]
        distinct = {str(item): item for output in outputs for item in output}
        number = {name: k for k, name in enumerate(distinct)}
        examples.append(
            {
                "id": str(case.id),
                "text": text,
                "items": [[_words(item, text), _verdict(item, gold)] for item in distinct.values()],
                "outputs": [[number[str(item)] for item in output] for output in outputs],
            }
        )
    counts = [
        [sum(a != b for a, b in zip(one, other)) for other in predicted.values()]
        for one in predicted.values()
    ]
    return {"systems": list(predicted), "tested": len(tested), "counts": counts, "examples": examples}


def _text(task: Task, example: Any) -> str:
    holder = sentence_of(example) or example
    text = holder.get("text") if isinstance(holder, Mapping) else getattr(holder, "text", None)
    return text if isinstance(text, str) else " ".join(map(str, task.tokens(example) or ()))


def _words(item: Item, text: str) -> str:
    if isinstance(item, str):
        return item
    parts = (f"\u201c{text[start:end]}\u201d" for start, end in zip(item[1::2], item[2::2]))
    return f"{item[0]}: " + " \u2192 ".join(parts)


def _verdict(item: Item, gold: list[Item]) -> str:
    if item in gold:
        return "right"
    alike = {
        tuple(each[1:])
        for each in gold
        if isinstance(each, list) and (each[0], len(each)) == (item[0], len(item))
    }
    return "overlaps" if isinstance(item, list) and overlap(alike, {tuple(item[1:])}).right else "wrong"
