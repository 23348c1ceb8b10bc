"""The answer to one instance."""

import json
import math
import re
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from cclm.errors import Error, did_you_mean
from cclm.instances.data_frames import frame_of

Key = tuple[Any, ...]  # of symbols, and of members by name or by position
Status = Literal["optimal", "feasible", "infeasible", "unknown"]


class MissingVariable(Error, KeyError):
    __str__ = Error.__str__


@dataclass(frozen=True)
class Marginals:
    """`values` holds the probability that each key of each variable is true. Without an answer it is empty.

    `log_partition` is then -inf. `approximate` says that the numbers are estimates.
    """

    log_partition: float
    values: Mapping[str, dict[Key, float]]
    approximate: bool = False
    axes: Mapping[str, Sequence[str]] = field(default_factory=dict, compare=False, repr=False)

    def __getitem__(self, variable: str) -> dict[Key, float]:
        if self.log_partition == -math.inf:
            raise MissingVariable("there are no marginals, as no answer keeps every hard constraint")
        if variable not in self.values:
            raise MissingVariable(f"no variable is called '{variable}'{did_you_mean(variable, self.values)}")
        return self.values[variable]

    def to_frame(self, variable: str, library: str | None = None) -> Any:
        """A data frame like `Answer.to_frame`'s, of every key of a variable and its `probability`."""
        own = self[variable]
        return frame_of(self.axes[variable], list(own), {"probability": list(own.values())}, library)

    def to_dict(self) -> dict[str, Any]:
        """What `cclm solve --marginals` adds to an answer."""
        return {
            "log_partition": self.log_partition if self.log_partition > -math.inf else None,
            **({"approximate": True} if self.approximate else {}),
            "marginals": {name: [(*key, p) for key, p in own.items()] for name, own in self.values.items()},
        }

    def __str__(self) -> str:
        width = max(map(len, self.values), default=0)
        lines = [f"{'approximate ' * self.approximate}marginals, log partition {self.log_partition:.10g}"]
        for name, own in self.values.items():
            keys = " ".join(f"{_spelled(key)}:{chance:.3g}" for key, chance in own.items())
            lines.append(f"  {name:{width}}  {keys or '-'}")
        return "\n".join(lines)


def shown(member: Any) -> str:
    """A member or a symbol, in quotes where it could be taken for more or less than one."""
    text = str(member)
    is_clear = text and text.isprintable() and not re.search(r"""[ ,"\[\]]""", text)
    return text if is_clear else json.dumps(text, ensure_ascii=False)


def _spelled(key: Key) -> str:
    return f"[{', '.join(map(shown, key))}]"


@dataclass(frozen=True)
class Answer:
    """`values` holds each variable's true keys, sorted. Without an answer it is empty.

    A `numeric` variable has rows of key, then value, and none for a value of 0.
    `bound` is given when the status is "feasible": no answer has a better objective. `rank` counts from 1
    among the best few. `confidence` is the objective lost when a true key must be false, or infinity.
    """

    id: Any
    status: Status
    objective: float | None
    values: Mapping[str, list[Key]]
    bound: float | None = None
    rank: int | None = None
    confidence: Mapping[str, Mapping[Key, float]] | None = None
    # For each variable: the scores of its true keys, and the names of its sets. Scores are packed as
    # doubles, since few callers want them, and an object for each would keep the garbage collector busy.
    scores: Mapping[str, bytes] = field(default_factory=dict, compare=False, repr=False)
    axes: Mapping[str, Sequence[str]] = field(default_factory=dict, compare=False, repr=False)
    numeric: frozenset[str] = field(default=frozenset(), compare=False, repr=False)

    def __getitem__(self, variable: str) -> list[Key]:
        if self.objective is None:
            raise MissingVariable(f"there are no values, as the status is '{self.status}'")
        if variable not in self.values:
            raise MissingVariable(f"no variable is called '{variable}'{did_you_mean(variable, self.values)}")
        return self.values[variable]

    def to_frame(self, variable: str, library: str | None = None) -> Any:
        """A variable's true keys, with a column for each set, then any `value`, `score` and any `confidence`.

        The score is the key's number in the potential that the variable is over, or else its weight in the
        objective. `library` is "pandas" or "polars", and by default the first of them that is installed.
        """
        keys, more = self[variable], {"score": array("d", self.scores[variable]).tolist()}
        if variable in self.numeric:
            more = {"value": [row[-1] for row in keys], **more}
        elif self.confidence is not None:
            more["confidence"] = list(self.confidence[variable].values())
        return frame_of(self.axes[variable], keys, more, library)

    def to_dict(self) -> dict[str, Any]:
        """The answer as `cclm solve` writes it."""
        record: dict[str, Any] = {"id": self.id}
        if self.rank is not None:
            record["rank"] = self.rank
        record["status"], record["objective"] = self.status, self.objective
        if self.bound is not None:
            record["bound"] = self.bound
        record["values"] = self.values
        if self.confidence is not None:
            record["confidence"] = {
                name: [(*key, loss if loss < math.inf else None) for key, loss in losses.items()]
                for name, losses in self.confidence.items()
            }
        return record

    @property
    def headline(self) -> str:
        figures = {"objective": self.objective, "bound": self.bound}
        facts = [
            *([] if self.rank is None else [f"rank {self.rank}"]),
            self.status,
            *(
                f"{name} {value:.{10 if abs(value) < 1e6 else 15}g}"
                for name, value in figures.items()
                if value is not None
            ),
        ]
        return ("" if self.id is None else f"{self.id}: ") + ", ".join(facts)

    def _spelled(self, variable: str) -> str:
        if variable in self.numeric:
            rows = self.values[variable]
            return " ".join(f"{_spelled(row[:-1])}={row[-1]:.10g}".removeprefix("[]=") for row in rows) or "0"
        keys = [_spelled(key) if key else "true" for key in self.values[variable]]
        if self.confidence is not None:
            keys = [
                f"{key}:{loss:.{4 if loss < 1e4 else 14}g}"
                for key, loss in zip(keys, self.confidence[variable].values())
            ]
        return " ".join(keys) or "-"

    def __str__(self) -> str:
        width = max(map(len, self.values), default=0)
        return "\n".join(
            [self.headline, *(f"  {name:{width}}  {self._spelled(name)}" for name in self.values)]
        )

    def _repr_html_(self) -> str:
        from cclm.support.display import Item, html_of

        return html_of(self.headline) + html_of([Item(name, [self._spelled(name)]) for name in self.values])
