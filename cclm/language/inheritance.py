"""Reads a file and those that it extends into one list of declarations."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from cclm import files
from cclm.errors import Error, did_you_mean
from cclm.language import layout, syntax
from cclm.language.limits import MAX_BYTES, MAX_FILES, MAX_TOKENS
from cclm.language.parser import parse
from cclm.language.problems import Problems, Refusal, located
from cclm.language.tokens import Token, scan, split_lines
from cclm.language.typed import Place
from cclm.support import bundled

Kept = syntax.Named | syntax.Objective | syntax.Constraint
Key = tuple[str, str]  # a namespace, and a name in it


def _key(declaration: Kept) -> Key:
    if isinstance(declaration, syntax.Objective):
        return "objective", ""
    return "constraint" if isinstance(declaration, syntax.Constraint) else "name", declaration.name.value


@dataclass
class Reader:
    """The declarations in force after each `read`, in the order in which their names first came."""

    problems: Problems
    declarations: dict[Key, Kept] = field(default_factory=dict)
    dropped: dict[str, Place] = field(default_factory=dict)
    # Words of declarations that did not parse: they may be declared there, so their uses are not errors.
    excused: set[str] = field(default_factory=set)
    extends: Place | None = None  # where the first file names the one that it extends
    parent: Path | None = None  # that file
    files: list[str] = field(default_factory=list)  # all that were read
    _texts: dict[Key, str] = field(default_factory=dict)
    _bytes: int = 0
    _tokens: int = 0

    @property
    def source(self) -> str:
        """One text that declares the same."""
        texts = (self._texts[key] for key in self.declarations)
        return "".join(f"\n{text}\n" if "\n" in text else f"{text}\n" for text in texts)

    def tokens(self, lines: list[str], name: str) -> Iterator[Token]:
        self._bytes += sum(len(line.encode(errors="replace")) + 1 for line in lines) - 1
        if self._bytes > MAX_BYTES:
            raise self.problems.last(
                Place(name, 1, 1, lines[0]), f"the specification is over the limit of {MAX_BYTES:,} bytes"
            )
        for number, line in enumerate(lines, 1):
            for token in scan(line, name, number):
                self._tokens += 1
                if self._tokens > MAX_TOKENS:
                    cause = f"the specification is over the limit of {MAX_TOKENS:,} names, numbers and marks"
                    raise self.problems.last(token.place, cause)
                yield token

    def read(self, text: str, name: str, path: Path | None, children: tuple[Path, ...] = ()) -> None:
        """Add the declarations of `text`, which the files `children` extend."""
        self.files += [str(path)] if path else []
        parsed = list(self._parse(split_lines(text), name))
        for at, (declaration, _) in enumerate(parsed):
            if isinstance(declaration, syntax.Extends):
                if at:
                    self.problems.add(
                        declaration.name.place, "'extends' comes first in a file, and only once"
                    )
                if not any(isinstance(earlier, syntax.Extends) for earlier, _ in parsed[:at]):
                    self._extend(declaration.name, path, children)
        inherited = set(self.declarations)
        for declaration, _ in parsed:
            if isinstance(declaration, syntax.Drop):
                for token in declaration.names:
                    self._drop(token, inherited)
        own: set[Key] = set()
        for declaration, written in parsed:
            if not isinstance(declaration, syntax.Extends | syntax.Drop):
                self._declare(declaration, written, own)

    def _parse(self, lines: list[str], name: str) -> Iterator[tuple[syntax.Declaration, str]]:
        # Listed first, so that a text over the limits is refused before any of it is parsed.
        for tokens in list(layout.declarations(self.tokens(lines, name))):
            first = tokens[0].place
            try:
                declaration = parse(tokens, "declaration")
            except Refusal as refusal:
                if tokens[0].text.lower().startswith("extend"):  # the rest would be full of unknown names
                    raise self.problems.last(refusal.place, refusal.cause) from None
                self.problems.add(refusal.place, refusal.cause)
                if tokens[0].kind not in ("constraint", "maximize", "minimize"):
                    self.excused.update(token.value for token in tokens)
                    self.excused.update(first.text.replace(",", " ").split())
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
            raise self.problems.last(token.place, str(error)) from None
        self.extends, self.parent = self.extends or token.place, self.parent or parent
        self.read(text, str(parent), parent, chain)

    def _drop(self, token: Token, inherited: set[Key]) -> None:
        keys = {("name", token.value), ("constraint", token.value)} & inherited
        for key in keys:
            self.declarations.pop(key, None)
        if ("name", token.value) in keys:
            self.dropped[token.value] = token.place
        if not keys and token.value not in self.excused:
            names = [name for _, name in inherited]
            hint = did_you_mean(token.value, names) if inherited else "; 'drop' goes with 'extends'"
            self.problems.add(token.place, f"no inherited declaration is called '{token.value}'{hint}")

    def _declare(self, declaration: Kept, written: str, own: set[Key]) -> None:
        key, place = _key(declaration), declaration.name.place
        if key in own:
            what = "the objective" if key[0] == "objective" else f"'{key[1]}'"
            earlier = located(self.declarations[key].name.place, place)
            self.problems.add(place, f"{what} is already declared at {earlier}")
        else:
            own.add(key)
            self.declarations[key], self._texts[key] = declaration, written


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
