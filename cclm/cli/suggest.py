"""`cclm suggest`"""

import click

import cclm
from cclm import files
from cclm.cli.learn import extends_line
from cclm.cli.options import instances_argument, set_option, solver_option, spec_argument, without_option
from cclm.support.terminal import tell


@click.command()
@spec_argument
@instances_argument
@set_option
@without_option
@solver_option
@click.option(
    "--time-limit", default=1.0, metavar="SECONDS", help="For each solve of an instance; by default 1."
)
@click.option("-o", "--output", type=click.Path(), metavar="FILE.cclm", help="By default, standard output.")
def command(
    spec_name: str,
    instances: str,
    params: dict[str, float],
    without: tuple[str, ...],
    solver: str,
    time_limit: float,
    output: str | None,
) -> None:
    """Propose the rules that the gold of some instances obeys.

    Writes a file that extends SPEC with them, each with its support, its exceptions and what it changes on
    held-out instances. Read it, and strike out the rules that you do not believe.
    """
    from cclm.learning.rewriting import dropping

    spec = cclm.load(spec_name)
    head = extends_line(spec_name, spec, instances, output)
    head += dropping(spec, without, params)
    spec = spec.without(*without)
    with files.writing(output) as file:
        found = spec.suggest(cclm.read_instances(instances, spec), params, solver, time_limit)
        file.write(f"# Written by cclm suggest.\n{head}\n{found.text}".encode())
    if output not in (None, "-"):
        lines = [rule.name if rule.changed is None else f"{rule.name}: {rule.effect}" for rule in found.rules]
        tell("\n".join(found.notes + lines))
