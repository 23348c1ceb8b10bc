"""The columns of the declared variables, and what users call them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cclm.analysis.words import spell_key, words_of
from cclm.compiler.grounding import Grounding
from cclm.instances.answer import Key
from cclm.support.arrays import Bools, Ints


@dataclass(frozen=True)
class Decision:
    """One key of one variable. `words` has an entry for each index, None where the instance gives none."""

    variable: str
    key: Key
    words: tuple[str | None, ...]

    def __str__(self) -> str:
        return spell_key(self.variable, self.key, self.words)

    def to_dict(self) -> dict[str, Any]:
        return {"variable": self.variable, "key": self.key, "words": self.words}


def variable_numbers(grounding: Grounding, names: list[str]) -> Ints:
    """For each column, the position of its variable in `names`, or -1."""
    numbers = np.full(len(grounding.program.scores), -1)
    for number, name in enumerate(names):
        numbers[grounding.batch.literals[name][:-1] >> 1] = number
    return numbers


def decisions_at(grounding: Grounding, chosen: Bools) -> dict[int, Decision]:
    """The chosen columns that answers show, in the order of an answer."""
    found = {}
    for name in grounding.plan.shown:
        axes = grounding.plan.checked.tables[name].axes
        keys, columns = grounding.keys_and_columns(name, chosen)
        for key, column in zip(keys, columns.tolist()):
            instance = grounding.batch.instances[grounding.program.instance[column]]
            words = tuple(words_of(instance, axis, index) for axis, index in zip(axes, key))
            found[column] = Decision(name, key, words)
    return found
