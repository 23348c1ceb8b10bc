"""`cclm lsp`"""

import importlib.util

import click

from cclm.errors import Error


@click.command()
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # some editors always pass it
def command() -> None:
    """Serve an editor: errors as you type, completion and go to definition.

    Speaks the Language Server Protocol on standard input and output.
    """
    if importlib.util.find_spec("pygls") is None:
        raise Error("the language server needs pygls: pip install 'pygls>=2', or install cclm's extra 'lsp'")
    from cclm.editing.server import server

    server.start_io()
