"""The `cclm` command. Each subcommand is the function `command` in the module of its name."""

import importlib
import io
import logging
import sys

import click

from cclm.errors import Error, did_you_mean
from cclm.parallel.workers import collect_less_often
from cclm.support.terminal import tell

COMMANDS = (
    "check",
    "solve",
    "explain",
    "export",
    "convert",
    "train",
    "predict",
    "evaluate",
    "experiment",
    "learn",
    "suggest",
    "lsp",
)


class _Commands(click.Group):
    """Imports a subcommand only when it runs, which keeps `check` and `solve` quick to start."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            if ctx.resilient_parsing:
                return None
            ctx.fail(f"no command is called '{name}'{did_you_mean(name, COMMANDS)}")
        return importlib.import_module(f"cclm.cli.{name}").command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except Error as error:
            tell(str(error))
            sys.exit(2)
        except BrokenPipeError:
            raise  # click ends quietly
        except (OSError, MemoryError) as error:  # such as a full disk under standard output
            tell(f"cclm: {error if isinstance(error, OSError) else 'out of memory'}")
            sys.exit(2)
        except KeyboardInterrupt:
            sys.exit(130)


class _Teller(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="cclm")
def main() -> None:
    """Constrained conditional models: scores and rules in, the best consistent answer out."""
    collect_less_often()
    progress = logging.getLogger("cclm.progress")
    progress.handlers = [_Teller()]
    progress.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack some of the user's characters
        sys.stdout.reconfigure(errors="backslashreplace")
