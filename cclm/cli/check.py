"""`cclm check`"""

import click

from cclm.cli.completion import path_or_bundled
from cclm.cli.terminal import printable


@click.command()
@click.argument("spec", shell_complete=path_or_bundled("constraints"))
def command(spec: str) -> None:
    """Check a specification, and say what it declares.

    SPEC is a .cclm file or a bundled name, such as opinion.
    """
    from cclm.language import check_file
    from cclm.language.names import shape

    checked = check_file(spec)
    tables = checked.tables.values()
    summary: dict[str, list[str]] = {
        "instances give": [
            *(one.name for one in checked.sets.values() if one.given),
            *(shape(one.name, one.axes) for one in tables if one.kind != "var" and one.facts is None),
        ],
        "params": [f"{name} = {value:.15g}" for name, value in checked.params.items()],
        "variables": [shape(one.name, one.axes) for one in tables if one.kind == "var"],
        "objective": [checked.objective.sense if checked.objective else "none"],
        "hard constraints": [one.name for one in checked.constraints.values() if one.penalty is None],
        "soft constraints": [one.name for one in checked.constraints.values() if one.penalty is not None],
    }
    click.echo(printable(f"{spec}: ok"))
    for label, items in summary.items():
        if items:
            click.echo(f"  {label + ':':18}{', '.join(items)}")
