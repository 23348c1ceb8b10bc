"""The declared names of a specification: its params, sets, symbols, tables and definitions."""

import itertools
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from cclm.errors import did_you_mean
from cclm.language import syntax
from cclm.language.diagnostics import counted, located
from cclm.language.inheritance import Declarations
from cclm.language.limits import MAX_AXES, MAX_NAME
from cclm.language.tokens import Token
from cclm.language.typed import Place, Set, Table

FIELD_TYPES = ("int", "float", "bool", "str")
NUMERIC_TYPES = ("int", "float")
AGGREGATES = ("sum", "any", "all", "min", "max")
_YIELDING = ("log", "exp")  # to a definition of the same name, which older files may have
FUNCTIONS = (*AGGREGATES, "abs", *_YIELDING, "overlaps", "contains", "acyclic")
_INSTANCE_KEYS = ("id", "gold", "missed")
_COMPARED = 2000  # names searched for a near miss, so that errors stay quick among huge sets

# The position that some text names in a set, or None if its members have no names.
FindMember = Callable[[Set, str], int | None]


def _nearest(name: str, known: Iterable[str]) -> str:
    return did_you_mean(name, itertools.islice(known, _COMPARED))


def not_in_set(symbol: str, owner: Set) -> str:
    symbols = owner.symbols or ()
    listed = f" = {{{', '.join(symbols)}}}" if len(symbols) <= 8 else ""
    return f"'{symbol}' is not in {owner.name}{listed}{_nearest(symbol, symbols)}"


class Names:
    """Checks every declaration but for expressions. A faulty one is reported once, and left out."""

    def __init__(self, reader: Declarations) -> None:
        self.diagnostics, self._reader = reader.diagnostics, reader
        self.unparsed_words = reader.unparsed_words
        # Only a formula about one instance may name its members.
        self.find_member: FindMember | None = None
        self.member_names: Collection[str] = ()
        self.params: dict[str, float] = {}
        self.sets: dict[str, Set] = {}
        self.members: dict[str, frozenset[str]] = {}  # of each set of symbols
        self.tables: dict[str, Table] = {}
        self.definitions: dict[str, syntax.Definition] = {}
        self.declared: dict[str, tuple[str, Place]] = {}  # what each name is, and where
        self.symbols: set[str] = set()
        self.uses: dict[Place, Place] = {}  # from each use of a name to its declaration
        self.fields: dict[tuple[str, str], Place] = {}  # where each field of each set is declared
        self._faulty: set[str] = set()

        named = [one for one in reader.declarations.values() if isinstance(one, syntax.Named)]
        self.declared = {one.name.value: (_what(one), one.name.place) for one in named}
        for one in named:
            self._plain(one)
        for one in named:
            if isinstance(one, syntax.GivenSet):
                self._field_types(one)
            elif isinstance(one, syntax.Table):
                self._table(one)
        for one in named:
            if isinstance(one, syntax.VarOver):
                self._var_over(one)
        self.tables = {name: self.tables[name] for name in self.declared if name in self.tables}

    def note_use(self, token: Token) -> None:
        if token.value in self.declared:
            self.uses[token.place] = self.declared[token.value][1]

    def misuse(self, token: Token, wanted: str, candidates: Iterable[str]) -> str | None:
        """Why `token` is not what is `wanted`, or None if that follows from a problem already reported."""
        name = token.value
        if name in self._faulty or (name in self.unparsed_words and name not in self.declared):
            return None
        if name in self.declared:
            return f"'{name}' is {self.declared[name][0]}, but {wanted} is needed here"
        if name in self._reader.dropped:
            where = located(self._reader.dropped[name], token.place)
            return f"'{name}' was dropped at {where}, but is still used"
        quoted = min(
            (symbol for symbol in self.symbols if "-" in symbol and name in symbol.split("-")), default=None
        )
        hint = f'; a symbol such as "{quoted}" needs its quotes' if quoted else _nearest(name, candidates)
        return f"'{name}' is not declared{hint}"

    def _refuse(self, token: Token, wanted: str, candidates: Iterable[str]) -> None:
        if cause := self.misuse(token, wanted, candidates):
            self.diagnostics.add(token.place, cause)

    def _plain(self, declaration: syntax.Named) -> None:
        """Declare what refers to no other name."""
        name, place = declaration.name.value, declaration.name.place
        match declaration:
            case syntax.Param(value=value):
                self.params[name] = value
            case syntax.SymbolSet(symbols=symbols):
                self._symbol_set(name, symbols)
            case syntax.GivenSet(fields=fields):
                self.sets[name] = Set(name, None, {field.value: kind.value for field, kind in fields})
            case syntax.Definition() if name in FUNCTIONS and name not in _YIELDING:
                self.diagnostics.add(place, f"'{name}' is built in; give the definition another name")
            case syntax.Definition():
                self.definitions[name] = declaration
        if name in self.sets and name in FIELD_TYPES:
            self.diagnostics.add(place, f"'{name}' is a type of field; give the set another name")
        given = isinstance(declaration, syntax.GivenSet) or (
            isinstance(declaration, syntax.Table) and declaration.kind != "var" and declaration.facts is None
        )
        if given and name in _INSTANCE_KEYS:
            self.diagnostics.add(
                place, f"an instance has its own use for the key '{name}'; choose another name"
            )

    def _symbol_set(self, name: str, tokens: list[Token]) -> None:
        symbols: dict[str, None] = {}
        for token in tokens:
            symbol = token.value
            what, place = self.declared.setdefault(symbol, ("a symbol", token.place))
            if len(symbol) > MAX_NAME:
                self.diagnostics.add(
                    token.place, f"this symbol is longer than the limit of {MAX_NAME} characters"
                )
            elif symbol in symbols:
                self.diagnostics.add(token.place, f"'{symbol}' is in {name} twice")
            elif what != "a symbol":
                where = located(place, token.place)
                self.diagnostics.add(
                    token.place, f"'{symbol}' cannot be a symbol: it is {what}, declared at {where}"
                )
            symbols[symbol] = None
        self.sets[name], self.members[name] = Set(name, tuple(symbols)), frozenset(symbols)
        self.symbols.update(symbols)

    def _field_types(self, declaration: syntax.GivenSet) -> None:
        for field, kind in declaration.fields:
            if self.fields.setdefault((declaration.name.value, field.value), field.place) != field.place:
                self.diagnostics.add(field.place, f"the field '{field.value}' is declared twice")
            self.note_use(kind)
            if kind.value not in FIELD_TYPES and kind.value not in self.sets:
                cause = self.misuse(kind, "a set", [*FIELD_TYPES, *self.sets])
                if cause:
                    self.diagnostics.add(kind.place, f"a field is int, float, bool, str or a set: {cause}")

    def _table(self, declaration: syntax.Table) -> None:
        name = declaration.name.value
        for axis in declaration.axes:
            self.note_use(axis)
            if axis.value not in self.sets:
                self._refuse(axis, "a set", self.sets)
        if len(declaration.axes) > MAX_AXES:
            self.diagnostics.add(
                declaration.name.place, f"'{name}' has more than the limit of {MAX_AXES} indexes"
            )
        if not all(axis.value in self.sets for axis in declaration.axes):
            self._faulty.add(name)
            return
        axes = tuple(self.sets[axis.value] for axis in declaration.axes)
        table = Table(name, declaration.kind, axes, symmetric=self._pair(declaration))
        table = replace(table, numeric=self._numeric(declaration.domain))
        self.tables[name] = replace(table, facts=self._facts(declaration, table))

    def _numeric(self, domain: syntax.Domain | None) -> str | None:
        if domain and domain.kind.value not in NUMERIC_TYPES:
            cause = f"a numeric variable is int or float, not '{domain.kind.value}'"
            self.diagnostics.add(domain.kind.place, f"{cause}; a variable with no type is 0 or 1")
        return domain.kind.value if domain else None

    def _pair(self, table: syntax.Table) -> tuple[int, int] | None:
        """The two axes that `symmetric` lets change places."""
        if table.symmetric is None:
            return None
        sets = [axis.value for axis in table.axes]
        pairs = [
            (a, b) for a, b in itertools.combinations(range(len(sets[:MAX_AXES])), 2) if sets[a] == sets[b]
        ]
        if len(pairs) == 1:
            return pairs[0]
        cause = "'symmetric' needs exactly two indexes in one set, as in alike[Paper, Paper]"
        self.diagnostics.add(
            table.symmetric.place, f"{cause}, but here {'more are' if pairs else 'none are'}"
        )
        return None

    def _facts(self, table: syntax.Table, declared: Table) -> dict[tuple[str, ...], float] | None:
        axes = declared.axes
        if table.facts is None:
            return None
        facts: dict[tuple[str, ...], float] = {}
        for token, axis in zip(table.axes, axes):
            if axis.given:
                cause = f"each instance gives {axis.name}, so it must give '{table.name.value}' too"
                self.diagnostics.add(token.place, f"{cause}; facts in the file are for sets of symbols")
                return facts
        for tokens, value in table.facts:
            key = tuple(token.value for token in tokens)
            if len(key) != len(axes):
                cause = f"a key of {shape(table.name.value, axes)} has {counted(len(axes), 'symbol')}"
                self.diagnostics.add(tokens[0].place, f"{cause}, not {len(key)}")
                continue
            for token, axis in zip(tokens, axes):
                self.note_use(token)
                if token.value not in self.members[axis.name]:
                    self.diagnostics.add(token.place, not_in_set(token.value, axis))
            if key in facts:
                self.diagnostics.add(tokens[0].place, f"the key ({', '.join(key)}) is given twice")
            elif facts.get(declared.mirrored(key), value) != value:
                cause = f"the key ({', '.join(key)}) has another number the other way round"
                self.diagnostics.add(tokens[0].place, f"{cause}, but '{declared.name}' is symmetric")
            facts[key] = value
        return facts

    def _var_over(self, declaration: syntax.VarOver) -> None:
        name, table = declaration.name.value, self.tables.get(declaration.table.value)
        self.note_use(declaration.table)
        if table and table.kind != "var":
            numeric = self._numeric(declaration.domain)
            self.tables[name] = Table(name, "var", table.axes, table.name, None, table.symmetric, numeric)
            return
        inputs = [other.name for other in self.tables.values() if other.kind != "var"]
        self._refuse(declaration.table, "a potential or data table", inputs)
        self._faulty.add(name)


def shape(name: str, axes: Iterable[Set]) -> str:
    return f"{name}[{', '.join(axis.name for axis in axes)}]".removesuffix("[]")


def _what(declaration: syntax.Named) -> str:
    match declaration:
        case syntax.Param():
            return "a param"
        case syntax.SymbolSet() | syntax.GivenSet():
            return "a set"
        case syntax.Table(kind="potential"):
            return "a potential"
        case syntax.Table(kind="data"):
            return "a data table"
        case syntax.Definition():
            return "a definition"
    return "a variable"
