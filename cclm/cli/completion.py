"""Shell completion for arguments that take a path or a bundled name."""

from collections.abc import Callable
from pathlib import Path

import click
from click.shell_completion import CompletionItem

from cclm.support import bundled


def path_or_bundled(*folders: bundled.Folder) -> Callable[..., list[CompletionItem]]:
    def complete(ctx: click.Context, param: click.Parameter, start: str) -> list[CompletionItem]:
        names = {name for folder in folders for name in bundled.names(folder) if name.startswith(start)}
        if not names:
            return [CompletionItem(start, type="file")]
        # A shell offers either its own files or our words, so the files here go among the words.
        here = {path.name for path in Path().glob("[!.]*") if path.name.startswith(start)}
        return [CompletionItem(name) for name in sorted(names | here)]

    return complete
