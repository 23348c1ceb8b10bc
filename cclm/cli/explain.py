"""`cclm explain`"""

import sys

import click

from cclm.cli.options import set_option, solver_option, spec_argument, without_option
from cclm.cli.picking import pick, picking_options


@click.command()
@spec_argument
@click.argument("instances", type=click.Path(allow_dash=True))
@picking_options
@click.option(
    "--why-not", metavar="FORMULA", help="Ask why this does not hold, such as 'link[1, holder, 0]'."
)
@set_option
@without_option
@solver_option
@click.option("--time-limit", type=float, metavar="SECONDS", help="The longest to search, in all.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(
    spec_name: str,
    instances: str,
    identity: str | None,
    line: int | None,
    why_not: str | None,
    params: dict[str, float],
    without: tuple[str, ...],
    solver: str,
    time_limit: float | None,
    as_json: bool,
) -> None:
    """Say why an instance has its answer, or has none.

    With no answer, this gives a minimal set of statements that conflict (an IIS), and the exit status is 1.
    Otherwise it gives each potential's share of the objective, and the rules that overrule the scores.
    With --why-not it gives the statements that forbid the formula, or the best answer in which it holds.
    """
    import orjson

    from cclm.spec import load

    spec = load(spec_name).without(*without)
    instance = spec.instance(*pick(instances, identity, line))
    explanation = spec.explain(instance, why_not, params, solver, time_limit)
    click.echo(orjson.dumps(explanation.to_dict()) if as_json else str(explanation))
    sys.exit(1 if explanation.answer.objective is None else 0)
