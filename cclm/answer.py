"""The answer to one instance."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from cclm.errors import Error, did_you_mean

Key = tuple[int | str, ...]
Status = Literal["optimal", "feasible", "infeasible", "unknown"]


class MissingVariable(Error, KeyError):
    __str__ = Error.__str__


@dataclass(frozen=True)
class Answer:
    """`values` holds each variable's true keys, sorted. Without an answer it is empty.

    `bound` is given when the status is "feasible": no answer has a better objective.
    """

    id: Any
    status: Status
    objective: float | None
    values: Mapping[str, list[Key]]
    bound: float | None = None

    def __getitem__(self, variable: str) -> list[Key]:
        if self.objective is None:
            raise MissingVariable(f"there are no values, as the status is '{self.status}'")
        if variable not in self.values:
            raise MissingVariable(f"no variable is called '{variable}'{did_you_mean(variable, self.values)}")
        return self.values[variable]

    def to_dict(self) -> dict[str, Any]:
        """The answer as `cclm solve` writes it."""
        bound = {} if self.bound is None else {"bound": self.bound}
        return {
            "id": self.id,
            "status": self.status,
            "objective": self.objective,
            **bound,
            "values": self.values,
        }

    def __str__(self) -> str:
        figures = {"objective": self.objective, "bound": self.bound}
        facts = [
            self.status,
            *(f"{name} {value:.10g}" for name, value in figures.items() if value is not None),
        ]
        width = max(map(len, self.values), default=0)
        lines = [
            f"  {name:{width}}  " + (" ".join(f"[{', '.join(map(str, key))}]" for key in keys) or "-")
            for name, keys in self.values.items()
        ]
        return "\n".join([("" if self.id is None else f"{self.id}: ") + ", ".join(facts), *lines])
