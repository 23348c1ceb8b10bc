"""The report of an experiment as one HTML page that needs no other file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2

from cclm.cases.task import Task
from cclm.evaluation import report_tables
from cclm.evaluation.plots import plots
from cclm.evaluation.predictions import Item, gold_items, sentence_of
from cclm.evaluation.results import Results
from cclm.text.metrics import overlap

EXAMPLES_FOR_EACH_SYSTEM = 100


def page(results: Results) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    template = environment.from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))
    differences = [_differences(results, name) for name in results.summary["settings"]]
    return template.render(
        summary=results.summary, tables=report_tables, plots=plots, differences=differences
    )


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
