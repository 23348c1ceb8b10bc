"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click
from click.shell_completion import CompletionItem

from cclm.errors import Error
from cclm.parallel import count_jobs
from cclm.support import bundled

Command = TypeVar("Command", bound=Callable[..., Any])


def path_or_bundled(*folders: bundled.Folder) -> Callable[..., list[CompletionItem]]:
    """Shell completion for an argument that takes a path or a bundled name."""

    def complete(ctx: click.Context, param: click.Parameter, start: str) -> list[CompletionItem]:
        names = {name for folder in folders for name in bundled.names(folder) if name.startswith(start)}
        if not names:
            return [CompletionItem(start, type="file")]
        # A shell offers either its own files or our words, so the files here go among the words.
        here = {path.name for path in Path().glob("[!.]*") if path.name.startswith(start)}
        return [CompletionItem(name) for name in sorted(names | here)]

    return complete


def _checked_jobs(ctx: click.Context, option: click.Parameter, jobs: int) -> int:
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


def named_values(parse: Callable[[str], Any], expected: str) -> Callable[..., dict[str, Any]]:
    """The callback for an option that is repeated as NAME=VALUE."""

    def callback(ctx: click.Context, option: click.Parameter, settings: tuple[str, ...]) -> dict[str, Any]:
        parsed = {}
        for setting in settings:
            try:
                name, value = setting.split("=", 1)
                parsed[name.strip()] = parse(value)
            except ValueError:
                raise click.BadParameter(f"expected {expected}, not {setting!r}") from None
        return parsed

    return callback


def _toml_or_text(value: str) -> object:
    import tomllib

    try:
        return tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return value


spec_argument = click.argument(
    "spec_name", metavar="SPEC", type=click.Path(), shell_complete=path_or_bundled("constraints")
)
instances_argument = click.argument("instances", type=click.Path(allow_dash=True))
set_option = click.option(
    "--set",
    "params",
    multiple=True,
    metavar="NAME=VALUE",
    callback=named_values(float, "NAME=NUMBER, such as weight=0.5"),
    help="Override a param.",
)
without_option = click.option(
    "--without", multiple=True, metavar="CONSTRAINT", help="Leave a constraint out."
)
task_option = click.option(
    "--option",
    "options",
    multiple=True,
    metavar="NAME=VALUE",
    callback=named_values(_toml_or_text, "NAME=VALUE"),
    help="Override one of the recipe's [options], or as SUPPLIER.NAME a supplier's setting.",
)
solver_option = click.option(
    "--solver", default="highs", metavar="NAME", help="highs (the default), cvxpy or cvxpy:NAME."
)
