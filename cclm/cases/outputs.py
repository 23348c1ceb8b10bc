"""What steps pass to later steps and to baselines, besides sets and tables. Each is known by its type."""

from typing import Any, NamedTuple, TypeVar

from cclm.errors import Error
from cclm.instances.tables import Entries

T = TypeVar("T")


class Scored(NamedTuple):
    """A step's own scores, which stay when a later step replaces the table."""

    table: str
    entries: Entries


class Shifted(NamedTuple):
    """A step took a threshold off every score of this table."""

    table: str
    threshold: float


class Outputs:
    """One case's outputs, in the order of its steps."""

    def __init__(self) -> None:
        self._by_type: dict[type, dict[str, Any]] = {}

    def add(self, step: str, output: object) -> None:
        self._by_type.setdefault(type(output), {})[step] = output

    def copy(self) -> "Outputs":
        other = Outputs()
        other._by_type = {kind: dict(outputs) for kind, outputs in self._by_type.items()}
        return other

    def all(self, kind: type[T]) -> list[T]:
        return list(self._by_type.get(kind, {}).values())

    def last(self, kind: type[T], step: str | None = None) -> T:
        """The output of that step, or else of the last step that gave one."""
        for name, output in reversed(self._by_type.get(kind, {}).items()):
            if step in (None, name):
                return output
        called = f" called '{step}'" if step else ""
        raise Error(f"this needs the output {kind.__name__}, but no earlier step{called} gave one")

    def scores(self, table: str, turn: int = -1) -> Entries:
        """The table as the first (0), second (1) or last (-1) step to score it did."""
        try:
            return [each.entries for each in self.all(Scored) if each.table == table][turn]
        except IndexError:
            raise Error(f"this needs {max(turn + 1, 1)} earlier steps that score '{table}'") from None
