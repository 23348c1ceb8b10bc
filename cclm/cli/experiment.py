"""`cclm experiment`."""

import sys
from pathlib import Path
from typing import Any

import click

import cclm
from cclm import files
from cclm.cli.options import (
    named_values,
    parallel_options,
    path_or_bundled,
    set_option,
    solver_option,
    task_option,
)
from cclm.errors import Error
from cclm.support import bundled
from cclm.support.terminal import tell

_PATH = click.Path(readable=False)
_GRID = named_values(lambda values: [*map(float, values.split(","))], "NAME=NUMBERS, such as weight=0.3,0.5")


@click.command()
@click.argument(
    "model", metavar="MODEL|SPEC", type=_PATH, shell_complete=path_or_bundled("models", "constraints")
)
@click.argument("corpus", metavar="CORPUS|INSTANCES", type=_PATH)
@click.option(
    "--variant",
    "variants",
    metavar="SPEC",
    multiple=True,
    type=_PATH,
    shell_complete=path_or_bundled("constraints"),
    help="Compare this file too.",
)
@click.option("--ablate", is_flag=True, help="Also leave out each constraint in turn.")
@click.option("--rules", is_flag=True, help="Also count each system's outputs that break a rule.")
@click.option("--folds", metavar="N|FOLDER", help="How many (10), or a folder of dev.txt, fold0.txt, ...")
@click.option("--dev", metavar="CORPUS", type=_PATH, help="Tune on this, not on a fifth of the documents.")
@click.option("--test", metavar="CORPUS", type=_PATH, help="Test on this, with no cross-validation.")
@click.option(
    "--seed", default=0, type=click.IntRange(0, 2**32), metavar="N", help="For folds and resampling."
)
@click.option("--setting", "settings", metavar="NAME", multiple=True, help="Only this setting, such as all.")
@set_option
@click.option(
    "--tune", metavar="NAME=V1,V2", multiple=True, callback=_GRID, help="Values to try for a param."
)
@solver_option
@click.option("--time-limit", type=float, metavar="SECONDS", help="For each instance.")
@task_option
@parallel_options
@click.option("--cache", metavar="FOLDER", type=_PATH, help="Keep scores here, not in ~/.cache/cclm.")
@click.option("--fresh", is_flag=True, help="Use nothing that earlier runs cached.")
@click.option("--brief", is_flag=True, help="Print only F1.")
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON, not tables.")
@click.option(
    "-o", "--output", metavar="FOLDER", type=_PATH, help="Write JSON, Markdown, LaTeX and HTML here."
)
def command(
    model: str,
    corpus: str,
    folds: str | None,
    jobs: int,
    cache: str | None,
    fresh: bool,
    brief: bool,
    as_json: bool,
    output: str | None,
    options: dict[str, object],
    **design: Any,
) -> None:
    """Compare a model with its baselines and variants, by cross-validation over documents.

    Give a recipe and a corpus, or a specification and instances that carry gold. Scores are cached, so a
    stopped run resumes and a new variant trains nothing.
    """
    from cclm.evaluation import report
    from cclm.evaluation.cache import Cache
    from cclm.evaluation.experiment import experiment
    from cclm.model import Recipe

    loaded = cclm.load(model) if _means_spec(model, corpus) else Recipe.load(model, options)
    if options and not isinstance(loaded, Recipe):
        raise Error("--option is for a recipe; a specification's params take --set")
    if output is not None:
        report.make_folder(output, [path for path in (corpus, design["dev"], design["test"]) if path])
    results = experiment(
        loaded,
        corpus,
        name=Path(model).name.removesuffix(".cclm").removesuffix(".toml"),
        folds=int(folds) if folds and folds.isdecimal() and len(folds) < 10 else folds,
        cache=Cache(cache, fresh),
        n_jobs=jobs,
        **design,
    )
    summary = results.summary
    try:
        if output is not None:
            report.save(results, output)
    finally:  # a full disk should not cost the figures
        click.echo(report.as_json(summary).rstrip() if as_json else report.terminal(summary, brief))
    if output is not None:
        tell(f"Wrote {', '.join(report.FILES)} in {output}.")
    unsolved = {
        k for each in summary["settings"].values() for k, s in each["systems"].items() if s["unsolved"]
    }
    if unsolved:
        names = ", ".join(sorted(unsolved))
        tell(f"Some instances have no answer, and count as empty, under: {names}.")
        sys.exit(1)


def _means_spec(model: str, corpus: str) -> bool:
    """A name such as `opinion` is both a recipe and a specification. Then the data tells which is meant."""
    if model.endswith((".cclm", ".toml")):
        return model.endswith(".cclm")
    try:
        bundled.locate(model, "constraints")
    except Error:
        return False
    try:
        bundled.locate(model, "models")
    except Error:
        return True
    from cclm.cases.case import layout

    try:
        # Standard input and pipes cannot be read twice.
        _, first = next(files.json_lines(corpus), ("", {})) if Path(corpus).is_file() else ("", {})
    except Error:
        return False
    given = layout(cclm.load(model))
    return (
        "spans" not in first
        and any(name in first for name in given)
        and ("gold" in first or given.keys() <= first.keys())
    )
