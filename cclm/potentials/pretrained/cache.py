"""A model's scores on disk, by model, revision and question. It holds hashes and numbers, and no text."""

import contextlib
import hashlib
import json
import logging
import os
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from cclm.errors import Error
from cclm.support.progress import track

Scores = Iterator[tuple[Sequence[int], Any]]  # batch by batch: the questions' numbers, and a row for each


class Respondent(Protocol):
    @property
    def identity(self) -> Any:
        """All that its scores depend on, besides the question and the answers."""

    def score(self, questions: Sequence[Any], answers: Sequence[str]) -> Scores: ...


class BadQuestion(Error):
    """The caller knows which example the question is about."""

    def __init__(self, question: Any, cause: str) -> None:
        super().__init__(cause)
        self.question = question


def ask(model: Respondent, questions: Sequence[Any], answers: Sequence[str]) -> tuple[list[np.ndarray], int]:
    """A row of scores for each question, and how many were new. Each batch is kept as it comes."""
    context = [model.identity, answers]
    keys = {each: hashlib.sha256(json.dumps([context, each]).encode()).digest()[:16] for each in questions}
    with contextlib.closing(_Store()) as store:
        known = {question: row for question, key in keys.items() if (row := store.get(key)) is not None}
        new = [question for question in keys if question not in known]

        def answered() -> Iterator[int]:
            for numbers, rows in model.score(new, answers) if new else ():
                batch = {new[number]: np.ravel(row).astype(float) for number, row in zip(numbers, rows)}
                store.put([(keys[question], row.tobytes()) for question, row in batch.items()])
                known.update(batch)
                yield from numbers

        asked = sum(1 for _ in track(answered(), f"asking ({len(known):,} cached)", len(new)))
    return [known[question] for question in questions], asked


class _Store:
    """It only saves time, so the work goes on where the file cannot be used."""

    def __init__(self) -> None:
        self.path = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "cclm" / "questions.sqlite"
        self.database = sqlite3.connect(":memory:")
        with self._or_without():
            self.path.expanduser().parent.mkdir(0o700, parents=True, exist_ok=True)
            self.database = sqlite3.connect(self.path.expanduser(), timeout=60)
            self.database.execute(_CREATE)

    def get(self, key: bytes) -> np.ndarray | None:
        with self._or_without():
            for (row,) in self.database.execute("select row from scores where key = ?", [key]).fetchall():
                return np.frombuffer(row)
        return None

    def put(self, rows: Sequence[tuple[bytes, bytes]]) -> None:
        with self._or_without(), self.database:
            self.database.executemany("replace into scores values (?, ?)", rows)

    def close(self) -> None:
        self.database.close()

    @contextlib.contextmanager
    def _or_without(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, RuntimeError) as error:  # the last when the user has no home
            logging.getLogger("cclm").warning(f"{self.path}: {error}; going on without a cache")
            self.database.close()
            self.database = sqlite3.connect(":memory:")
            self.database.execute(_CREATE)


_CREATE = "create table if not exists scores (key blob primary key, row blob) without rowid"
