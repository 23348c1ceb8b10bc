"""What an editor may ask about a text, which is usually unfinished."""

from collections.abc import Iterator
from pathlib import Path

from cclm.language import layout, syntax
from cclm.language.checker import Checker
from cclm.language.diagnostics import Diagnostic, SpecError
from cclm.language.names import Names
from cclm.language.reader import Reader
from cclm.language.tokens import Token, scan, split_lines
from cclm.language.typed import Place


def token_at(place: Place) -> Token | None:
    """The token that covers `place`, else the name that ends just before it."""
    found = None
    for token in scan(place.text, place.file, place.line):
        end = token.place.column + len(token.text)
        if token.place.column <= place.column < end and (found is None or token.value):
            return token
        if place.column == end and token.value:
            found = token
    return found


class Document:
    def __init__(self, text: str, path: Path | None) -> None:
        self.name, self.path, self.lines = str(path or "<untitled>"), path, split_lines(text)
        self.reader = Reader()
        self.names = Names(Reader())  # none, should reading stop early
        self._found: list[Diagnostic] = []
        try:
            self.reader.read(text, self.name, path)
            checker = Checker(self.reader)
            self.names = checker.names
            checker.specification(text)
        except SpecError as error:
            self._found = error.problems

    def place(self, line: int, column: int) -> Place:
        return Place(self.name, line, column, self.lines[line - 1] if line <= len(self.lines) else "")

    def diagnostics(self) -> Iterator[Diagnostic]:
        """Each at a place in this text: one in an inherited file stands on the `extends`."""
        for problem in self._found:
            if problem.place.file == self.name or not self.reader.extends:
                yield problem
            else:
                yield Diagnostic(self.reader.extends, f"{problem.place}: {problem.cause}")

    def definition(self, place: Place) -> Place | None:
        """Where the name at `place` is declared or bound."""
        if (token := token_at(place)) is None:
            return None
        if token.place == self.reader.extends:
            return Place(str(self.reader.parent), 1, 1, "")
        if token.place in self.names.uses:
            return self.names.uses[token.place]
        # A declaration that does not parse has no resolved names, but declared ones are unique.
        return self.names.declared[token.value][1] if token.value in self.names.declared else None

    def declaration_at(self, place: Place) -> list[Token]:
        """The tokens of the declaration that `place` stands in or follows."""
        tokens = (token for at, line in enumerate(self.lines, 1) for token in scan(line, self.name, at))
        found: list[Token] = []
        for declaration in layout.declarations(tokens):
            if declaration[0].place.line > place.line:
                break
            found = declaration
        return [token for token in found if token.text]

    def constraints(self) -> list[str]:
        return [
            one.name.value for one in self.reader.declarations.values() if isinstance(one, syntax.Constraint)
        ]
