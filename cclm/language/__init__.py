"""The constraint language: text in, a checked specification out. Nothing here imports NumPy."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from cclm import files
from cclm.language import layout
from cclm.language.checker import Checker
from cclm.language.diagnostics import Diagnostic, Refusal, SpecError, report
from cclm.language.limits import MAX_BYTES
from cclm.language.names import FindMember
from cclm.language.parser import parse
from cclm.language.reader import Reader
from cclm.language.tokens import split_lines
from cclm.language.typed import Checked, Expr, Place
from cclm.support import bundled

__all__ = [
    "Checked",
    "Diagnostic",
    "SpecError",
    "check_file",
    "check_formula",
    "check_text",
    "extended",
    "report",
    "without",
]


def check_text(text: str, name: str = "<string>", path: Path | None = None) -> Checked:
    """Check `text`, which errors call `name`. `extends` looks beside `path`, or in the current folder."""
    reader = Reader()
    reader.read(text, name, path)
    source = reader.source if reader.parent else "\n".join(split_lines(text))
    return replace(Checker(reader).specification(source), files=tuple(reader.files))


def check_file(name_or_path: str | Path) -> Checked:
    """Check a file, or a bundled specification."""
    path = bundled.locate(name_or_path, "constraints")
    if path.suffix == ".toml":
        cause = "this is a recipe; give the .cclm file that it names as its spec"
        raise SpecError([Diagnostic(Place(str(path), 1, 1, ""), cause)])
    checked = check_text(files.read_text(path, MAX_BYTES), str(path), path)
    if checked == Checked({}, {}, {}, None, {}):
        raise SpecError([Diagnostic(Place(str(path), 1, 1, ""), "this file declares nothing")])
    return checked


def extended(checked: Checked, text: str, name: str) -> Checked:
    """`checked` with the declarations of `text`, as in a file that extends it."""
    reader = Reader.of(checked)
    reader.read(text, name, None)
    return replace(Checker(reader).specification(reader.source), files=checked.files)


def without(checked: Checked, constraints: Collection[str]) -> Checked:
    """`checked` less some of its constraints. The rest keep their places in the user's files."""
    reader = Reader.of(checked)
    for name in constraints:
        reader.declarations.pop(("constraint", name), None)
    kept = {name: rule for name, rule in checked.constraints.items() if name not in constraints}
    return replace(checked, constraints=kept, source=reader.source)


def check_formula(
    checked: Checked,
    text: str,
    name: str = "<formula>",
    find_member: FindMember | None = None,
    member_names: Collection[str] = (),
) -> Expr:
    """Check one formula, such as `link[1, holder, 0]`, against the names and definitions of `checked`.

    `find_member` reads the names of one instance's members. Those in `member_names` need no quotes.
    """
    reader = Reader()
    lines = layout.logical_lines(Reader(reader.diagnostics).tokens(split_lines(text), name))
    tokens = [token for line in lines for token in line]
    if not tokens:
        raise reader.diagnostics.last(Place(name, 1, 1, ""), "expected a formula, but this is empty")
    try:
        formula = parse([*tokens, layout.line_end(tokens)], "formula")
    except Refusal as refusal:
        raise reader.diagnostics.last(refusal.place, refusal.cause) from None
    reader.read(checked.source, "<specification>", None)
    checker = Checker(reader)
    checker.names.find_member, checker.names.member_names = find_member, member_names
    return checker.formula(formula)
