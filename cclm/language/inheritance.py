"""How a file replaces and drops the declarations of those that it extends."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from cclm.errors import did_you_mean
from cclm.language import syntax
from cclm.language.diagnostics import Diagnostics, located
from cclm.language.tokens import Token
from cclm.language.typed import Place

Kept = syntax.Named | syntax.Objective | syntax.Constraint
Key = tuple[str, str]  # a namespace, and a name in it


def _key(declaration: Kept) -> Key:
    if isinstance(declaration, syntax.Objective):
        return "objective", ""
    return "constraint" if isinstance(declaration, syntax.Constraint) else "name", declaration.name.value


@dataclass
class Declarations:
    """The declarations in force after each `add`, in the order in which their names first came."""

    diagnostics: Diagnostics = field(default_factory=Diagnostics)
    declarations: dict[Key, Kept] = field(default_factory=dict)
    dropped: dict[str, Place] = field(default_factory=dict)
    # Words of declarations that did not parse: they may be declared there, so their uses are not errors.
    unparsed_words: set[str] = field(default_factory=set)
    _texts: dict[Key, str] = field(default_factory=dict)

    @property
    def source(self) -> str:
        """One text that declares the same."""
        texts = (self._texts[key] for key in self.declarations)
        return "".join(f"\n{text}\n" if "\n" in text else f"{text}\n" for text in texts)

    def add(self, parsed: Sequence[tuple[syntax.Declaration, str]]) -> None:
        """Apply one file's declarations, each with its text, over those that it inherits."""
        inherited = set(self.declarations)
        for declaration, _ in parsed:
            if isinstance(declaration, syntax.Drop):
                for token in declaration.names:
                    self._drop(token, inherited)
        own: set[Key] = set()
        for declaration, written in parsed:
            if not isinstance(declaration, syntax.Extends | syntax.Drop):
                self._declare(declaration, written, own)

    def _drop(self, token: Token, inherited: set[Key]) -> None:
        keys = {("name", token.value), ("constraint", token.value)} & inherited
        for key in keys:
            self.declarations.pop(key, None)
        if ("name", token.value) in keys:
            self.dropped[token.value] = token.place
        if not keys and token.value not in self.unparsed_words:
            names = [name for _, name in inherited]
            hint = did_you_mean(token.value, names) if inherited else "; 'drop' goes with 'extends'"
            self.diagnostics.add(token.place, f"no inherited declaration is called '{token.value}'{hint}")

    def _declare(self, declaration: Kept, written: str, own: set[Key]) -> None:
        key, place = _key(declaration), declaration.name.place
        if key in own:
            what = "the objective" if key[0] == "objective" else f"'{key[1]}'"
            earlier = located(self.declarations[key].name.place, place)
            self.diagnostics.add(place, f"{what} is already declared at {earlier}")
        else:
            own.add(key)
            self.declarations[key], self._texts[key] = declaration, written
