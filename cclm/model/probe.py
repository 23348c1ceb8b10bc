"""Tells a harmless edit of the user's code from one that spoils a model, by scoring its corpus again."""

import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from cclm.cases.case import Case
from cclm.errors import Error
from cclm.model.parsed_recipe import ParsedRecipe

EXAMPLES = 500
Scorer = Callable[[Sequence[Any]], list[Case]]


class Probe(msgspec.Struct):
    """It holds no text: only where the corpus is, and a number for each example of a sample."""

    corpus: str  # from the recipe's folder
    stride: Annotated[int, msgspec.Meta(ge=1)]
    sums: list[float]

    @classmethod
    def take(cls, score: Scorer, recipe: ParsedRecipe, corpus: str, examples: Sequence[Any]) -> Self | None:
        if not recipe.sources.code or corpus == "-":
            return None
        stride = -(-len(examples) // EXAMPLES)
        place = Path(os.path.relpath(corpus, recipe.folder)).as_posix()
        return cls(place, stride, list(map(_summary, score(examples[::stride]))))


def check(score: Scorer, recipe: ParsedRecipe, sources: Mapping[str, str], probe: Probe | None) -> None:
    """Refuse a model whose sources have changed since training, unless it still scores as it did."""
    if not (changed := recipe.sources.changed(sources)):
        return
    cause = f"{' and '.join(changed)} changed after training"
    if probe is None or not recipe.sources.code:
        raise Error(f"{cause}; undo that, or train it again")
    corpus = Path(os.path.normpath(recipe.folder / probe.corpus))
    if not (corpus.is_file() or corpus.is_dir()):
        raise Error(f"{cause}; put back {corpus}, which tells whether that matters, or train it again")
    sample = itertools.islice(recipe.task.read(str(corpus)), 0, probe.stride * len(probe.sums), probe.stride)
    try:
        sums = list(map(_summary, score(list(sample))))
    except Error as error:
        raise Error(f"{cause}, and it can no longer score {corpus}: {error}") from None
    if len(sums) != len(probe.sums) or not np.allclose(sums, probe.sums, rtol=1e-5, atol=1e-6):
        raise Error(f"{cause}, and it no longer scores {corpus} as it did; undo that, or train it again")


def _summary(case: Case) -> float:
    """A number that moves with any score, and with the key that has it."""
    total = 0.0
    for table in case.tables.values():
        weights = 2 + np.sin(table.keys @ np.sqrt(np.arange(2, 2 + table.keys.shape[1])))
        total += float(weights @ np.arcsinh(table.values.astype(float).clip(-1e15, 1e15)))
    return total
