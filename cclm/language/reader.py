"""Parses a file and those that it extends, within the limits on their size."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from cclm import files
from cclm.errors import Error
from cclm.language import layout, syntax
from cclm.language.diagnostics import Refusal
from cclm.language.inheritance import Declarations
from cclm.language.limits import MAX_BYTES, MAX_FILES, MAX_TOKENS
from cclm.language.parser import parse
from cclm.language.tokens import Token, scan, split_lines
from cclm.language.typed import Checked, Place
from cclm.support import bundled


@dataclass
class Reader(Declarations):
    extends: Place | None = None  # where the first file names the one that it extends
    parent: Path | None = None  # that file
    files: list[str] = field(default_factory=list)  # all that were read
    _bytes: int = 0
    _tokens: int = 0

    @classmethod
    def of(cls, checked: Checked) -> "Reader":
        """One that holds the declarations of `checked`."""
        reader = cls()
        reader.read(checked.source, "<specification>", None)
        return reader

    def read(self, text: str, name: str, path: Path | None, children: tuple[Path, ...] = ()) -> None:
        """Add the declarations of `text`, which the files `children` extend."""
        self.files += [str(path)] if path else []
        parsed = list(self._parse(split_lines(text), name))
        extends = [(at, one.name) for at, (one, _) in enumerate(parsed) if isinstance(one, syntax.Extends)]
        for at, token in extends:
            if at:
                self.diagnostics.add(token.place, "'extends' comes first in a file, and only once")
        if extends:
            self._extend(extends[0][1], path, children)
        self.add(parsed)

    def tokens(self, lines: list[str], name: str) -> Iterator[Token]:
        self._bytes += sum(len(line.encode(errors="replace")) + 1 for line in lines) - 1
        if self._bytes > MAX_BYTES:
            raise self.diagnostics.last(
                Place(name, 1, 1, lines[0]), f"the specification is over the limit of {MAX_BYTES:,} bytes"
            )
        for number, line in enumerate(lines, 1):
            for token in scan(line, name, number):
                self._tokens += 1
                if self._tokens > MAX_TOKENS:
                    cause = f"the specification is over the limit of {MAX_TOKENS:,} names, numbers and marks"
                    raise self.diagnostics.last(token.place, cause)
                yield token

    def _parse(self, lines: list[str], name: str) -> Iterator[tuple[syntax.Declaration, str]]:
        # Listed first, so that a text over the limits is refused before any of it is parsed.
        for tokens in list(layout.declarations(self.tokens(lines, name))):
            first = tokens[0].place
            try:
                declaration = parse(tokens, "declaration")
            except Refusal as refusal:
                if tokens[0].text.lower().startswith("extend"):  # the rest would be full of unknown names
                    raise self.diagnostics.last(refusal.place, refusal.cause) from None
                self.diagnostics.add(refusal.place, refusal.cause)
                if tokens[0].kind not in ("constraint", "maximize", "minimize"):
                    self.unparsed_words.update(token.value for token in tokens)
                    self.unparsed_words.update(first.text.replace(",", " ").split())
                continue
            margin, end = first.column - 1, tokens[-1].place
            written = [*lines[first.line - 1 : end.line - 1], end.text[: end.column - 1]]
            yield (
                declaration,
                "\n".join(line[margin:] if line[:margin].isspace() else line for line in written),
            )

    def _extend(self, token: Token, path: Path | None, children: tuple[Path, ...]) -> None:
        chain = (*children, path) if path else children
        try:
            parent = _parent(token.value, path, chain)
            text = files.read_text(parent, MAX_BYTES)
        except Error as error:
            raise self.diagnostics.last(token.place, str(error)) from None
        self.extends, self.parent = self.extends or token.place, self.parent or parent
        self.read(text, str(parent), parent, chain)


def _parent(name: str, path: Path | None, chain: tuple[Path, ...]) -> Path:
    """The file that `extends "name"` means in the file `path`, the last of `chain`."""
    beside = path.parent if path else Path()
    asker = path if path and path.exists() and name in bundled.names("constraints") else None
    parent = bundled.locate(name, "constraints", beside, other_than=asker)
    if parent.resolve() in (link.resolve() for link in chain):
        raise Error(
            f"these files extend each other in a circle: {' -> '.join(p.name for p in (*chain, parent))}"
        )
    if len(chain) >= MAX_FILES:
        raise Error(f"this chain of 'extends' is longer than the limit of {MAX_FILES} files")
    return parent
