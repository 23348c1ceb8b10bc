"""Picks one instance of a file, by its id or by its line."""

import functools
import shlex
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import click
import orjson

import cclm
from cclm import files
from cclm.cli.options import instances_argument, set_option, spec_argument, without_option
from cclm.errors import Error, did_you_mean

_LISTED = 5


def one_instance(command: Callable[..., None]) -> Callable[..., None]:
    """Take SPEC, INSTANCES, --id, --line, --set and --without, and pass on the instance that they pick."""

    @spec_argument
    @instances_argument
    @click.option("--id", "identity", metavar="ID", help="The instance, unless there is only one.")
    @click.option("--line", type=click.IntRange(1), metavar="N", help="The instance on this line instead.")
    @set_option
    @without_option
    @functools.wraps(command)
    def picking(
        spec_name: str,
        instances: str,
        identity: str | None,
        line: int | None,
        without: tuple[str, ...],
        **rest: Any,
    ) -> None:
        spec = cclm.load(spec_name).without(*without)
        files.refuse_to_replace(rest.get("output"), [*spec.checked.files, instances])
        command(spec, spec.instance(*_pick(instances, identity, line)), **rest)

    return picking


def _spelled(identity: Any) -> str:
    """An id as it is typed: a string without its quotes, and anything else as JSON."""
    return identity if isinstance(identity, str) else orjson.dumps(identity).decode()


def _pick(path: str, identity: str | None, line: int | None) -> tuple[dict[str, Any], str]:
    """The one instance that fits, and its place."""
    picked, given, lines, others = None, None, [], []
    for place, content in files.numbered_lines(path):
        number = place.rpartition(":")[2]
        if line is None or int(number) == line:
            given = files.json_object(place, content)
            name = None if given.get("id") is None else _spelled(given["id"])
            if identity in (None, name):
                picked = given, place
                lines.append(number)
            elif name is not None:
                others.append(name)
        if (line is not None and int(number) >= line) or (identity is None and len(lines) > 1):
            break
    if picked and len(lines) == 1:
        return picked
    if lines and identity is None:
        cause = "has several instances; choose one with --id ID or --line N"
    elif lines:
        cause = f"the id '{identity}' is on lines {_some(lines)}; choose one with --line N"
    elif given is None:
        cause = "has no instances" if line is None else f"has no instance on line {line}"
    else:
        hint = f"; the ids are {_some(others)}" if others else "; choose one that has no id with --line N"
        where = "" if line is None else f" on line {line}"
        cause = f"no instance{where} has the id '{identity}'{did_you_mean(identity, others) or hint}"
    raise Error(f"{files.display_name(path)}: {cause}")


def _some(names: list[str]) -> str:
    return ", ".join(names[:_LISTED]) + (f" and {len(names) - _LISTED:,} more" if names[_LISTED:] else "")


def explain_command(
    spec: str, path: str, place: str, identity: Any, params: Mapping[str, float], without: Iterable[str]
) -> str:
    """The command that explains the instance at `place`. Its line is given too, as ids may repeat."""
    line = place.removeprefix(files.display_name(path))[1:].partition(" ")[0]
    words = ["cclm", "explain", spec, path]
    if identity is not None and _spelled(identity).isprintable():
        words += ["--id", _spelled(identity)]
    words += ["--line", line]
    words += [word for name, value in params.items() for word in ("--set", f"{name}={value!r}")]
    return shlex.join(words + [word for name in without for word in ("--without", name)])
