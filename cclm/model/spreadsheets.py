"""Predicts on one column of a spreadsheet or a data frame, for any task that reads running text."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from cclm import files
from cclm.cases.task import Task
from cclm.corpora import Sentence, segmentation
from cclm.corpora.formats.spreadsheet import Annotated, beside
from cclm.corpora.sheets import Column, Row, is_spreadsheet
from cclm.corpora.sheets.header import SAMPLE, text_column
from cclm.errors import Error
from cclm.text.cutting import fits_parser, within_limits

Predict = Callable[[Iterator[Any]], Iterable[Sentence | None]]  # one prediction for each example, in order


def reads_text(task: Task) -> bool:
    try:
        task.from_sentence(Sentence("1", "Text."))
    except Error:
        return False
    return True


def are_spreadsheets(task: Task, paths: Sequence[str], text: str | None) -> bool:
    """Whether the inputs are spreadsheets of texts. They are if a column is named, whatever their suffix."""
    if not reads_text(task):
        if text is not None:
            raise Error("--text needs a model that reads plain text; this one's task has no `from_sentence`")
        return False
    others = [path for path in paths if text is None and not _holds_texts(task, path)]
    if 0 < len(others) < len(paths):
        raise Error(f"{others[0]}: this is no spreadsheet, but another input is; predict on them separately")
    return not others


def _holds_texts(task: Task, path: str) -> bool:
    """A file that the task reads by itself is none, such as its own CSV, or CoNLL columns in a .tsv."""
    if not is_spreadsheet(path):
        return False
    try:
        return files.is_stream(path) or next(iter(task.read_new(path)), None) is None
    except Error:
        return True


def sentences_of(task: Task, row: Row) -> list[Sentence]:
    sentences = segmentation.split([row.sentence]) if row.text.strip() else ()
    fits = getattr(task, "fits", fits_parser)
    return [each for sentence in sentences for each in within_limits(sentence, fits) if each.text]


def annotate(task: Task, predict: Predict, rows: Iterable[Row]) -> Iterator[Annotated]:
    """Each row with its predictions. Only the rows that `predict` has read ahead are held."""
    waiting: deque[Annotated] = deque()

    def examples() -> Iterator[Any]:
        for row in rows:
            waiting.append((row, sentences := sentences_of(task, row)))
            yield from map(task.from_sentence, sentences)

    predictions = iter(predict(examples()))
    for first in predictions:
        while not waiting[0][1]:
            yield waiting.popleft()
        row, sentences = waiting.popleft()
        pairs = zip(sentences, chain([first], predictions))
        yield row, [replace(s, spans=p.spans, relations=p.relations) if p else s for s, p in pairs]
    yield from waiting


def predict_frame(task: Task, predict: Predict, frame: Any, text: str | None) -> Any:
    """The frame's own library repeats its rows, so every column keeps its type, and pandas its index."""
    is_pandas = hasattr(frame, "iloc")

    def texts(part: Any, position: int) -> list[str]:
        column = part.iloc[:, position] if is_pandas else part.to_series(position)
        missing = column.isna() if is_pandas else column.is_null()
        return ["" if absent else str(value) for value, absent in zip(column, missing)]

    names = list(map(str, frame.columns))
    sample = list(zip(*(texts(frame.head(SAMPLE), k) for k in range(len(names)))))
    position = text_column("the frame", names, sample, None if text is None else str(text), "text=")
    rows = (Row(number, each, {}) for number, each in enumerate(texts(frame, position), 1))
    table = beside(annotate(task, predict, rows), lambda: list(map(Column, names)))
    added = {name: values for name, *values in zip(*(row[len(names) :] for row in table))}
    kept = [number - 1 for number in [*added.values()][-1]]
    kinds = {"score": "Float64", "start": "Int64", "end": "Int64", "record_id": "Int64"}
    typed = [(name, values, kinds.get(name.rpartition("predicted_")[2])) for name, values in added.items()]
    if is_pandas:
        array = sys.modules["pandas"].array
        return frame.take(kept).assign(
            **{name: array(values, kind or "string") for name, values, kind in typed}
        )
    pl = sys.modules["polars"]
    return frame[kept, :].with_columns(
        pl.Series(name, values, getattr(pl, kind or "String")) for name, values, kind in typed
    )
