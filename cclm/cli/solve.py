"""`cclm solve`"""

from __future__ import annotations

import sys
from collections import Counter
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import click

from cclm.cli.completion import path_or_bundled
from cclm.cli.options import parallel_options, set_option, without_option
from cclm.cli.terminal import printable

if TYPE_CHECKING:
    from cclm.batches import Settings
    from cclm.spec import Spec

_BYTES_PER_ROW = 20  # of a table, roughly


class _Solved(NamedTuple):
    """The text of one answer, and what to say on standard error if it has no values."""

    text: bytes
    status: str
    place: str


@click.command()
@click.argument("spec_name", metavar="SPEC", type=click.Path(), shell_complete=path_or_bundled("constraints"))
@click.argument("instances", type=click.Path(allow_dash=True))
@set_option
@without_option
@click.option("--solver", default="highs", metavar="NAME", help="highs (the default), cvxpy or cvxpy:NAME.")
@click.option("--time-limit", type=float, metavar="SECONDS", help="The longest to search, for each instance.")
@parallel_options
@click.option("-o", "--output", type=click.Path(allow_dash=True), help="Write JSON Lines to this file.")
def command(
    spec_name: str,
    instances: str,
    params: dict[str, float],
    without: tuple[str, ...],
    solver: str,
    time_limit: float | None,
    jobs: int,
    scheduler: str | None,
    output: str | None,
) -> None:
    """Find the best consistent answer to each instance.

    SPEC is a .cclm file or a bundled name, such as opinion. INSTANCES is a JSON Lines file, or - for
    standard input. The exit status is 1 if some instance has no answer.
    """
    from cclm import files
    from cclm.batches import in_batches
    from cclm.parallel import ordered_map
    from cclm.progress import track
    from cclm.spec import CHUNK_ROWS, load

    spec = load(spec_name).without(*without)
    settings = spec.settings(params, solver, time_limit)
    files.refuse_to_replace(output, [spec_name, instances])
    for_people = output is None and sys.stdout.isatty()
    # Workers read and write the JSON too, which costs as much as solving.
    chunks = in_batches(
        files.numbered_lines(instances), lambda line: len(line[1]) // _BYTES_PER_ROW, CHUNK_ROWS
    )
    results = ordered_map(partial(_solve_lines, spec, settings, for_people), chunks, jobs, scheduler)
    answers = (solved for chunk in results for solved in chunk)
    unanswered, first = Counter[str](), dict[str, str]()
    with files.writing(output) as file:
        for solved in answers if for_people else track(answers, "instances"):
            file.write(solved.text)
            if solved.status in ("infeasible", "unknown"):
                unanswered[solved.status] += 1
                first.setdefault(solved.status, solved.place)
    for status, count in unanswered.items():
        others = f" (and {count - 1:,} more)" if count > 1 else ""
        cause = (
            "no answer keeps every hard constraint"
            if status == "infeasible"
            else "no answer was found in time"
        )
        click.echo(printable(f"{first[status]}: {status}: {cause}{others}"), err=True)
    sys.exit(1 if unanswered else 0)


def _solve_lines(
    spec: Spec, settings: Settings, for_people: bool, lines: list[tuple[str, bytes]]
) -> list[_Solved]:
    import orjson

    from cclm.batches import answer_all
    from cclm.files import json_object

    instances = [spec.instance(json_object(place, line), place) for place, line in lines]
    return [
        _Solved(
            (printable(str(answer)).encode() if for_people else orjson.dumps(answer.to_dict())) + b"\n",
            answer.status,
            instance.place,
        )
        for instance, answer in zip(instances, answer_all(spec.plan, instances, settings))
    ]
