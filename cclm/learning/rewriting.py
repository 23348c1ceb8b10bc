"""Writes learned values as declarations that replace a specification's own."""

import re
from collections.abc import Collection, Mapping

from cclm.compiler.dependence import sources_in
from cclm.language.checker import constant_value
from cclm.language.reader import Reader
from cclm.spec import Spec

_PENALTY = re.compile(r"\A(\s*constraint\s+\S+\s+penalty)(?:#.*|[^:#])*")


def name_penalties(spec: Spec) -> tuple[dict[str, float], str]:
    """A new param for each penalty that is a plain number, and those constraints written with them."""
    reader, params, text = Reader.of(spec.checked), {}, ""
    declarations = reader.declarations
    for rule in spec.checked.constraints.values():
        if rule.penalty is not None and not sources_in(rule.penalty):
            name = f"{rule.name}_penalty"
            while name in spec.source or name in params:
                name += "_"
            params[name] = float(constant_value(rule.penalty, {}) or 0)
            reader.declarations = {("constraint", rule.name): declarations["constraint", rule.name]}
            text += "\n" + _PENALTY.sub(rf"\1 {name}", reader.source.strip(), 1) + "\n"
    return params, text


def declared(params: Mapping[str, float]) -> str:
    return "".join(f"param {name} = {repr(value).removesuffix('.0')}\n" for name, value in params.items())


def dropping(spec: Spec, constraints: Collection[str], params: Mapping[str, float]) -> str:
    """`drop` also takes any other declaration of a constraint's name, so that is made again."""
    reader, names = Reader.of(spec.checked), list(dict.fromkeys(constraints))
    kept = {("name", name) for name in names if name not in params}
    reader.declarations = {key: each for key, each in reader.declarations.items() if key in kept}
    return f"drop {', '.join(names)}\n" * bool(names) + reader.source + declared(params)
