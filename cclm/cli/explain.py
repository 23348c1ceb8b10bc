"""`cclm explain`"""

from __future__ import annotations

import sys
from typing import Any

import click
import orjson

import cclm
from cclm.cli.options import solver_option
from cclm.cli.picking import one_instance


@click.command()
@one_instance
@click.option(
    "--why-not", metavar="FORMULA", help="Ask why this does not hold, such as 'link[1, holder, 0]'."
)
@solver_option
@click.option("--time-limit", type=float, metavar="SECONDS", help="The longest to search, in all.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(spec: cclm.Spec, instance: cclm.Instance, as_json: bool, **options: Any) -> None:
    """Say why an instance has its answer, or has none.

    With no answer, this gives a minimal set of statements that conflict (an IIS), and the exit status is 1.
    Otherwise it gives each potential's share of the objective, and the rules that overrule the scores.
    With --why-not it gives the statements that forbid the formula, or the best answer in which it holds.
    """
    explanation = spec.explain(instance, **options)
    click.echo(orjson.dumps(explanation.to_dict()) if as_json else str(explanation))
    sys.exit(1 if explanation.answer.objective is None else 0)
