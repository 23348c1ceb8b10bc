"""`cclm solve`"""

from __future__ import annotations

import gzip
import math
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import click
import orjson

from cclm import files
from cclm.cli.options import (
    instances_argument,
    parallel_options,
    set_option,
    solver_option,
    spec_argument,
    without_option,
)
from cclm.cli.picking import explain_command
from cclm.instances.answer import Answer, Marginals
from cclm.parallel import map_batches
from cclm.support.progress import track
from cclm.support.terminal import printable, tell

if TYPE_CHECKING:
    from cclm.inference.kbest import Wanted
    from cclm.inference.problem import Settings
    from cclm.instances.instance import Instance
    from cclm.spec import Spec

_BYTES_PER_ROW = 20  # of a table, roughly
_MARGINALS_COST = 20  # in solves, roughly
_PROBLEMS = {
    "infeasible": "no answer keeps every hard constraint",
    "unknown": "no answer was found in time",
    "cut short": "time ran out before all the ranks and confidences were proven",
}


class _Solved(NamedTuple):
    """The text of one instance's answers, and what to say on standard error if it lacks something."""

    text: bytes
    status: str
    place: str
    id: Any


@click.command()
@spec_argument
@instances_argument
@set_option
@without_option
@click.option("--top", type=int, metavar="K", help="Give the K best answers, each with its rank.")
@click.option("--confidence", is_flag=True, help="Give the objective lost when each true key must be false.")
@click.option("--marginals", is_flag=True, help="Give the probability of every key, and the log partition.")
@click.option("--approximate", is_flag=True, help="Estimate the marginals that are too tangled to be exact.")
@solver_option
@click.option("--time-limit", type=float, metavar="SECONDS", help="The longest to search, for each instance.")
@parallel_options
@click.option("-o", "--output", type=click.Path(allow_dash=True), help="Write JSON Lines to this file.")
def command(
    spec_name: str,
    instances: str,
    params: dict[str, float],
    without: tuple[str, ...],
    top: int | None,
    confidence: bool,
    marginals: bool,
    approximate: bool,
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
    from cclm.inference.solving import in_batches
    from cclm.spec import CHUNK_ROWS, load

    if approximate and not marginals:
        raise click.UsageError("--approximate is for --marginals")
    spec = load(spec_name).without(*without)
    settings = spec.settings(params, solver, time_limit)
    want = None
    if top is not None or confidence:
        from cclm.inference.kbest import wanted

        want = wanted(top, confidence)
    files.refuse_to_replace(output, [*spec.checked.files, instances])
    for_people = output is None and sys.stdout.isatty()
    # Workers read and write the JSON too, which costs as much as solving.
    weigh = partial(spec.marginals, params=params, approximate=approximate) if marginals else None
    work = partial(_solve_lines, spec, settings, want, weigh, for_people)
    limit = CHUNK_ROWS // _MARGINALS_COST if marginals else CHUNK_ROWS
    batched = partial(in_batches, rows_in=lambda line: len(line[1]) // _BYTES_PER_ROW, limit=limit)
    live = files.is_stream(instances)
    answers = map_batches(work, files.numbered_lines(instances), batched, jobs, scheduler, live)
    problems, first = Counter[str](), dict[str, _Solved]()
    with files.writing_json_lines(output) as file:
        for solved in answers if for_people else track(answers, "instances"):
            file.write(solved.text)
            if live and not isinstance(file, gzip.GzipFile):
                file.flush()
            if solved.status in _PROBLEMS:
                problems[solved.status] += 1
                first.setdefault(solved.status, solved)
    for status, count in problems.items():
        _, _, place, identity = first[status]
        others = f" (and {count - 1:,} more)" if count > 1 else ""
        tell(f"{place}: {status}: {_PROBLEMS[status]}{others}")
        if status == "infeasible":
            asking = explain_command(spec_name, instances, place, identity, params, without)
            tell(f"To see which statements conflict: {asking}")
    sys.exit(1 if problems["infeasible"] or problems["unknown"] else 0)


def _solve_lines(
    spec: Spec,
    settings: Settings,
    want: Wanted | None,
    weigh: Callable[[Instance], Marginals] | None,
    for_people: bool,
    lines: list[tuple[str, bytes]],
) -> list[_Solved]:
    from cclm.inference.solving import answer_all

    def solved(one: Instance, answers: list[Answer], status: str) -> _Solved:
        marginals = None
        if weigh:
            marginals = Marginals(-math.inf, {}) if status == "infeasible" else weigh(one)
        if for_people:
            text = "".join(printable(str(each)) + "\n" for each in [*answers, marginals] if each).encode()
        else:
            more = marginals.to_dict() if marginals else {}
            text = b"".join([orjson.dumps(answer.to_dict() | more) + b"\n" for answer in answers])
        return _Solved(text, status, one.place, one.id)

    instances = [spec.instance(files.json_object(place, line), place) for place, line in lines]
    if want is None:
        answers = zip(instances, answer_all(spec.plan, instances, settings))
        return [solved(one, [answer], answer.status) for one, answer in answers]
    from cclm.inference.kbest import rank_all

    rankings = zip(instances, rank_all(spec.plan, instances, settings, want))
    return [solved(one, ranked, _status(ranked, want)) for one, ranked in rankings]


def _status(ranked: list[Answer], want: Wanted) -> str:
    lacking = ranked[-1].objective is None or (want.confidence and ranked[0].confidence is None)
    return "cut short" if lacking and ranked[0].objective is not None else ranked[0].status
