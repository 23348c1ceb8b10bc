"""What is wrong with a specification, where, and how that is shown."""

from collections.abc import Iterable
from dataclasses import dataclass

from cclm.errors import Error
from cclm.language.limits import MAX_PROBLEMS
from cclm.language.typed import Place

_REACH = 100  # characters of a long line shown on each side of the caret


def _visible(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text.replace("\t", "    "))


def report(place: Place, cause: str) -> str:
    """`file:line:column: cause`, then the line with a caret under the column."""
    from rich.cells import cell_len  # a file with no fault need not wait for it

    before, after = place.text[: place.column - 1].lstrip(), place.text[place.column - 1 :]
    before = _visible(before if len(before) <= _REACH else "..." + before[-_REACH:])
    after = _visible(after if len(after) <= _REACH else after[:_REACH] + "...")
    return f"{place}: {cause}\n    {(before + after).rstrip()}\n    {' ' * cell_len(before)}^"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def located(place: Place, seen_from: Place) -> str:
    """How a message at `seen_from` points to another place."""
    return f"line {place.line}" if place.file == seen_from.file else f"{place.file}:{place.line}"


@dataclass(frozen=True)
class Diagnostic:
    place: Place
    cause: str

    def __str__(self) -> str:
        return report(self.place, self.cause)


class SpecError(Error):
    """A specification is wrong. `problems` lists what was found, in the order of the text."""

    def __init__(self, problems: Iterable[Diagnostic]) -> None:
        self.problems = list(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        more = [f"stopped after {MAX_PROBLEMS} problems"] if len(self.problems) >= MAX_PROBLEMS else []
        return "\n".join([*map(str, self.problems), *more])


class Refusal(Exception):
    """One construct is wrong. It is noted, and checking goes on with the next."""

    def __init__(self, place: Place, cause: str) -> None:
        self.place, self.cause = place, cause


class Diagnostics:
    """Collects problems, the first at each place."""

    def __init__(self) -> None:
        self._found: dict[Place, Diagnostic] = {}

    def add(self, place: Place, cause: str) -> None:
        self._found.setdefault(place, Diagnostic(place, cause))
        if len(self._found) >= MAX_PROBLEMS:
            raise self.error()

    def has(self, place: Place) -> bool:
        return place in self._found

    def last(self, place: Place, cause: str) -> SpecError:
        """The error to raise for a problem that ends the checking."""
        self._found[place] = Diagnostic(place, cause)
        return self.error()

    def error(self) -> SpecError:
        order = sorted(self._found, key=lambda place: (place.file, place.line, place.column))
        return SpecError(self._found[place] for place in order)

    def raise_any(self) -> None:
        if self._found:
            raise self.error()
