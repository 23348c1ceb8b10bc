"""`cclm check`"""

from typing import TYPE_CHECKING

import click

from cclm.cli.options import path_or_bundled, set_option, without_option
from cclm.support.terminal import printable, tell

if TYPE_CHECKING:
    from cclm.language import Checked


@click.command()
@click.argument("spec", shell_complete=path_or_bundled("constraints"))
@click.argument("instances", type=click.Path(allow_dash=True), required=False)
@set_option
@without_option
@click.option("--json", "as_json", is_flag=True, help="Print the counts on INSTANCES as one JSON object.")
def command(
    spec: str, instances: str | None, params: dict[str, float], without: tuple[str, ...], as_json: bool
) -> None:
    """Check a specification, and try its constraints on instances.

    SPEC is a .cclm file or a bundled name, such as opinion. With INSTANCES, this counts the statements
    that each constraint grounds to, and how often the right answers in "gold" break them.
    """
    from cclm.language import check_file

    checked = check_file(spec)
    if instances is None:
        if params or without or as_json:
            raise click.UsageError("--set, --without and --json need INSTANCES")
        _summarise(spec, checked)
        return
    import orjson

    from cclm import files
    from cclm.spec import Spec
    from cclm.support.display import text_of
    from cclm.support.progress import track

    chosen = Spec(checked).without(*without)
    read = (chosen.instance(given, place) for place, given in track(files.json_lines(instances), "instances"))
    survey = chosen.check(read, params)
    click.echo(orjson.dumps(survey.to_dict()) if as_json else text_of(survey.findings()))
    for warning in survey.warnings:
        tell(warning)


def _summarise(spec: str, checked: "Checked") -> None:
    from cclm.language.names import shape

    tables = checked.tables.values()
    summary: dict[str, list[str]] = {
        "instances give": [
            *(one.name for one in checked.sets.values() if one.given),
            *(shape(one.name, one.axes) for one in tables if one.kind != "var" and one.facts is None),
        ],
        "params": [f"{name} = {value:.15g}" for name, value in checked.params.items()],
        "variables": [
            shape(one.name, one.axes) + f": {one.numeric}" * bool(one.numeric)
            for one in tables
            if one.kind == "var"
        ],
        "objective": [checked.objective.sense if checked.objective else "none"],
        "hard constraints": [one.name for one in checked.constraints.values() if one.penalty is None],
        "soft constraints": [one.name for one in checked.constraints.values() if one.penalty is not None],
    }
    click.echo(printable(f"{spec}: ok"))
    for label, items in summary.items():
        if items:
            click.echo(f"  {label + ':':18}{', '.join(items)}")
