"""Runs the benchmarks and writes their tables into the docs."""

import importlib
import itertools
import os
import pkgutil
import tempfile
import time
from pathlib import Path

import click

from benchmarks import sections
from cclm import Error, files

SECTIONS = [module.name for module in pkgutil.iter_modules(sections.__path__)]
EXISTING = click.Path(exists=True, path_type=Path)


@click.command(epilog=f"Sections: {', '.join(SECTIONS)}.")
@click.argument("names", nargs=-1, type=click.Choice(SECTIONS), metavar="[SECTION]...")
@click.option("--scores", type=EXISTING, help="Instances of the opinion specification. Default: generated.")
@click.option("--orlib", type=EXISTING, help="A folder with the OR-Library's mknap1.txt and scp41.txt.")
@click.option("--tasks", type=EXISTING, help="A folder with the tasks' corpora. Default: their samples.")
@click.option("--instances", type=EXISTING, help="A folder that keeps each task's instances, as TASK.jsonl.")
@click.option("--model", type=EXISTING, help="A trained opinion model.")
@click.option("--text", type=EXISTING, help="Plain text for that model, with blank lines between paragraphs.")
@click.option("--limit", type=click.IntRange(1), default=2000, show_default=True, help="Sentences to use.")
@click.option("--dry-run", is_flag=True, help="Print the figures and leave the docs as they are.")
def main(
    names: tuple[str, ...], scores: Path | None, limit: int, dry_run: bool, **paths: Path | None
) -> None:
    """Time cclm beside its peers, check that the optima agree, and write the tables in docs/."""
    # NumPy reads these when it is first imported.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    from benchmarks import measuring, opinions, report

    with tempfile.TemporaryDirectory() as scratch, measuring.cores(1):
        if scores:
            sentences = [
                line for _, line in itertools.islice(files.json_lines(scores), limit) if line["Span"]
            ]
            source = f"the {len(sentences):,} sentences of `{scores.name}`"
        else:
            sentences, source = opinions.generated(limit), f"the {limit:,} generated sentences"
        data = measuring.Data(sentences, source, Path(scratch), **paths)  # type: ignore[arg-type]
        for name in names or SECTIONS:
            click.secho(name, bold=True)
            began, items = time.perf_counter(), []
            try:
                for item in importlib.import_module(f"benchmarks.sections.{name}").measure(data):
                    items.append(item)
                    if isinstance(item, str):
                        click.echo(item)
                    else:
                        click.echo(
                            report.line(item) + (f"  MISSES its goal, {item.goal}" if item.missed else "")
                        )
            except measuring.Skip as reason:
                click.echo(f"Skipped: {reason}.\n")
                continue
            click.echo(f"({time.perf_counter() - began:.0f} s)\n")
            if not dry_run:
                report.publish(name, report.table(items), measuring.ROOT / "docs")
                report.publish("machine", report.machine(), measuring.ROOT / "docs")


if __name__ == "__main__":
    try:
        main()
    except Error as error:
        raise SystemExit(str(error)) from None
