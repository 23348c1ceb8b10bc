"""`cclm export`"""

from __future__ import annotations

import click

import cclm
from cclm.cli.picking import one_instance
from cclm.support.terminal import tell


@click.command()
@one_instance
@click.option(
    "-o", "--output", type=click.Path(), required=True, help="The file to write: NAME.lp or NAME.mps."
)
def command(spec: cclm.Spec, instance: cclm.Instance, params: dict[str, float], output: str) -> None:
    """Write one instance's integer program (ILP) for another solver.

    Columns are named after variables and their keys, and rows after constraints, lines and bindings.
    """
    from cclm.analysis.export import format_of

    suffix = format_of(output)
    spec.export(instance, output, params)
    if suffix == ".mps" and spec.plan.sign > 0:
        tell(f"{output}: MPS files minimize, so the objective is negated")
