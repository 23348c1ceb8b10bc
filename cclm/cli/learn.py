"""`cclm learn`"""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import click

import cclm
from cclm import files
from cclm.cli.options import instances_argument, set_option, solver_option, spec_argument
from cclm.errors import Error
from cclm.support import bundled
from cclm.support.terminal import tell


@click.command()
@spec_argument
@instances_argument
@set_option
@solver_option
@click.option("--time-limit", type=float, metavar="SECONDS", help="For each instance, in each trial.")
@click.option("-o", "--output", type=click.Path(), metavar="FILE.cclm", help="By default, standard output.")
def command(
    spec_name: str, instances: str, params: dict[str, float], output: str | None, **options: Any
) -> None:
    """Fit params and penalties to instances that carry gold.

    Writes a file that extends SPEC with the values that give the best F1. A param that is given with --set
    is held at that value.
    """
    from cclm.learning import learn

    spec = cclm.load(spec_name)
    extends = extends_line(spec_name, spec, instances, output)
    with files.writing(output) as file:
        read = cclm.read_instances(instances, spec)
        learned = learn(spec, read, params, **options)
        gain = f"Mean F1 on {len(read):,} instances: {learned.before:.1%} before, {learned.after:.1%} after."
        file.write(f"# Written by cclm learn. {gain}\n{extends}\n{learned.text}".encode())
    changes = (f"{param}: {learned.start[param]:g} -> {value:g}" for param, value in learned.params.items())
    tell("\n".join([*changes, gain]))


def extends_line(name: str, spec: cclm.Spec, instances: str, output: str | None) -> str:
    """Refuses a wrong `output`. The original is spelled as a bundled name, or else a relative path."""
    if output not in (None, "-") and not str(output).endswith(".cclm"):
        raise Error(f"{output}: the output is a specification, so its name must end in .cclm")
    files.refuse_to_replace(output, [instances, *spec.checked.files])
    path, folder = bundled.locate(name, "constraints"), Path(output or "-").parent.resolve()
    found = name in bundled.names("constraints") and bundled.locate(name, "constraints", folder)
    spelled = (
        name if found and found.samefile(path) else Path(os.path.relpath(path.resolve(), folder)).as_posix()
    )
    return f"extends {json.dumps(spelled)}\n"
