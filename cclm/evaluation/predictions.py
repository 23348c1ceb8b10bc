"""What one system predicted on test examples, and how it counted. This is all that reports need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import orjson

from cclm.cases.case import Case, Values
from cclm.cases.task import Task
from cclm.corpora.types import Sentence
from cclm.counts import Counts, plain_counts
from cclm.errors import Error

# A span is [label, start, end], a relation is [label, start, end, start, end], and any other key is text.
Item = str | list[Any]


@dataclass
class Predictions:
    """Plain values, so that it can be stored as JSON."""

    metrics: list[str] = field(default_factory=list)
    counts: list[list[float]] = field(default_factory=list)  # for each example, four for each metric so far
    items: list[list[Item]] = field(default_factory=list)
    params: dict[str, float] = field(default_factory=dict)
    trials: list[Any] = field(default_factory=list)  # each setting tried in tuning, with its counts
    unsolved: int = 0
    outputs: list[str] = field(default_factory=list)  # in positions, where they have them
    verdicts: list[str] = field(default_factory=list)  # whether each keeps the rules, if that was asked

    def add(self, task: Task, case: Case, values: Values) -> None:
        symmetric = [name for name, table in case.spec.checked.tables.items() if table.symmetric]
        values = {name: case.stored(name, k) if name in symmetric else k for name, k in values.items()}
        output = _in_positions(case, values)
        # A baseline, a variant or an instance with no answer may leave variables out.
        values = {name: [] for name in case.spec.plan.variables} | dict(values)
        self.add_counts(task.counts(case, values), output, items_of(task, case, values))

    def add_counts(self, counts: Counts, output: str = "", items: Sequence[Item] = ()) -> None:
        self.metrics += [metric for metric in counts if metric not in self.metrics]
        self.counts.append(
            plain_counts(n for metric in self.metrics for n in counts.get(metric, (0, 0, 0, 0)))
        )
        self.outputs.append(output)
        self.items.append(list(items))

    def array(self, metrics: Sequence[str]) -> np.ndarray:
        """The counts as (examples, metrics, 4)."""
        width = 4 * len(self.metrics) + 4  # the last metric stands for any that was never counted
        own = np.array([row + [0] * (width - len(row)) for row in self.counts], float)
        columns = [self.metrics.index(metric) if metric in self.metrics else -1 for metric in metrics]
        return own.reshape(len(self.counts), width // 4, 4)[:, columns]


def concatenate(parts: Iterable[Predictions]) -> Predictions:
    parts = list(parts)
    metrics = list(dict.fromkeys(metric for part in parts for metric in part.metrics))
    counts = np.concatenate([part.array(metrics) for part in parts])
    items = [each for part in parts for each in part.items]
    outputs = [each for part in parts for each in part.outputs]
    return Predictions(metrics, counts.reshape(len(counts), -1).tolist(), items, outputs=outputs)


def _in_positions(case: Case, values: Values) -> str:
    """As JSON text, since millions of small lists would be slow to load and are seldom needed."""
    tables = case.spec.checked.tables
    try:
        keys = {name: case.to_positions(tables[name].axes, values[name]) for name in values if name in tables}
    except Error:
        return ""
    return orjson.dumps({name: each.tolist() for name, each in keys.items()}).decode()


def sentence_of(example: Any) -> Sentence | None:
    """The corpus sentence that an example is, or that it holds as `.sentence`."""
    sentence = getattr(example, "sentence", example)
    return sentence if isinstance(sentence, Sentence) else None


def sentence_items(sentence: Sentence) -> list[Item]:
    spans = sorted({(span.label, span.start, span.end) for span in sentence.spans})
    links = sorted({(label, a.start, a.end, b.start, b.end) for a, label, b in sentence.links()})
    return [list(item) for item in (*spans, *links)]


def items_of(task: Task, case: Case, values: Values) -> list[Item]:
    if sentence_of(case.example) and isinstance(decoded := task.decode(case, values), Sentence):
        return sentence_items(decoded)
    tables = case.spec.checked.tables
    known = {name: keys for name, keys in values.items() if name in (case.gold or {})} or values
    variables = {name: keys for name, keys in known.items() if name in tables and tables[name].kind == "var"}
    labelled = Task.record(task, case, variables)["values"]
    return sorted({f"{name}[{', '.join(map(str, key))}]" for name in labelled for key in labelled[name]})


def gold_items(task: Task, case: Case) -> list[Item]:
    if (sentence := sentence_of(case.example)) and isinstance(task.decode(case, case.gold or {}), Sentence):
        return sentence_items(sentence)
    return items_of(task, case, case.gold or {})
