"""`cclm export`"""

import click

from cclm.cli.options import set_option, spec_argument, without_option
from cclm.cli.picking import pick, picking_options
from cclm.support.terminal import printable


@click.command()
@spec_argument
@click.argument("instances", type=click.Path(allow_dash=True))
@picking_options
@set_option
@without_option
@click.option(
    "-o", "--output", type=click.Path(), required=True, help="The file to write: NAME.lp or NAME.mps."
)
def command(
    spec_name: str,
    instances: str,
    identity: str | None,
    line: int | None,
    params: dict[str, float],
    without: tuple[str, ...],
    output: str,
) -> None:
    """Write one instance's integer program (ILP) for another solver.

    Columns are named after variables and their keys, and rows after constraints, lines and bindings.
    """
    from cclm import files
    from cclm.analysis.export import format_of
    from cclm.spec import load

    suffix, spec = format_of(output), load(spec_name).without(*without)
    files.refuse_to_replace(output, [*spec.checked.files, instances])
    spec.export(spec.instance(*pick(instances, identity, line)), output, params)
    if suffix == ".mps" and spec.plan.sign > 0:
        click.echo(printable(f"{output}: MPS files minimize, so the objective is negated"), err=True)
