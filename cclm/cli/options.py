"""Options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from cclm.errors import Error

Command = TypeVar("Command", bound=Callable[..., Any])


def _checked_jobs(ctx: click.Context, option: click.Parameter, jobs: int) -> int:
    if jobs == 1:
        return jobs
    from cclm.parallel import count_jobs

    try:
        return count_jobs(jobs)
    except Error as error:
        raise click.BadParameter(str(error)) from None


def parallel_options(command: Command) -> Command:
    """Add `--jobs` and `--scheduler`, as the parameters `jobs` and `scheduler`."""
    jobs = click.option(
        "-j",
        "--jobs",
        default=1,
        metavar="N",
        callback=_checked_jobs,
        help="Work in N processes; -1 uses every core. The results are the same.",
    )
    scheduler = click.option(
        "--scheduler", metavar="ADDRESS", help="Work on the Dask cluster whose scheduler is at ADDRESS."
    )
    return jobs(scheduler(command))


def _parsed_params(
    ctx: click.Context, option: click.Parameter, settings: tuple[str, ...]
) -> dict[str, float]:
    params = {}
    for setting in settings:
        name, _, value = setting.partition("=")
        try:
            params[name.strip()] = float(value)
        except ValueError:
            raise click.BadParameter(f"expected NAME=NUMBER, such as weight=0.5, not {setting!r}") from None
    return params


set_option = click.option(
    "--set", "params", multiple=True, metavar="NAME=VALUE", callback=_parsed_params, help="Override a param."
)
without_option = click.option(
    "--without", multiple=True, metavar="CONSTRAINT", help="Leave a constraint out."
)


def _parsed_options(
    ctx: click.Context, option: click.Parameter, settings: tuple[str, ...]
) -> dict[str, object]:
    import tomllib

    options: dict[str, object] = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not equals:
            raise click.BadParameter(f"expected NAME=VALUE, not {setting!r}")
        try:
            options[name.strip()] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            options[name.strip()] = value
    return options


task_option = click.option(
    "--option",
    "options",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_parsed_options,
    help="Override one of the recipe's [options], or as SUPPLIER.NAME a supplier's setting.",
)
solver_option = click.option(
    "--solver", default="highs", metavar="NAME", help="highs (the default), cvxpy or cvxpy:NAME."
)
