"""`cclm predict`"""

import itertools
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import click

from cclm.cli.options import parallel_options, path_or_bundled, set_option, task_option, without_option
from cclm.support.terminal import printable, tell


@click.command()
@click.argument("folder", metavar="FOLDER|RECIPE", type=click.Path())
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=click.Path(allow_dash=True))
@click.option("--text", metavar="COLUMN", help="The spreadsheet's column to read, where that is not plain.")
@click.option(
    "--spec",
    "spec_name",
    metavar="SPEC",
    shell_complete=path_or_bundled("constraints"),
    help="Solve with these rules, not those that the model was trained with.",
)
@set_option
@without_option
@click.option("--recipe", type=click.Path(), help="The model's recipe, if it needs your own Python.")
@task_option
@click.option("--show", is_flag=True, help="Print for people even into a pipe.")
@click.option("--instances", is_flag=True, help="Write the scores unsolved, for check, explain and solve.")
@parallel_options
@click.option("-o", "--output", type=click.Path(allow_dash=True), help="Write here: .csv, .xlsx, .html, ...")
def command(
    folder: str,
    inputs: tuple[str, ...],
    text: str | None,
    spec_name: str | None,
    params: dict[str, float],
    without: tuple[str, ...],
    recipe: str | None,
    options: dict[str, object],
    show: bool,
    instances: bool,
    jobs: int,
    scheduler: str | None,
    output: str | None,
) -> None:
    """Predict with the trained model in FOLDER, or with a RECIPE that has nothing to learn.

    The name opinion is a ready model, which needs no training.

    For opinions, an input is a spreadsheet (CSV, TSV or Excel), a corpus, a plain text file, a folder of
    texts, or - for standard input. The exit status is 1 if the rules allow some example no answer.
    """
    from cclm import files
    from cclm.cases import Case, Task
    from cclm.cases.marking import marked
    from cclm.corpora import write_corpus
    from cclm.corpora.formats import write_rows
    from cclm.corpora.sheets import Rows
    from cclm.errors import Error
    from cclm.model import Model, Recipe, spreadsheets
    from cclm.spec import load
    from cclm.support import bundled
    from cclm.support.progress import track

    if show and output not in (None, "-"):
        raise click.UsageError("--show prints to standard output, so it does not go with -o")
    as_page = (output or "").lower().endswith((".html", ".htm"))
    if instances and (show or as_page or spec_name or params or without):
        raise click.UsageError("--instances solves nothing, so it takes no rules, params, --show or HTML")
    place = bundled.trained(folder)
    # A recipe is code, so only its full name runs one: never the name of a folder that is missing.
    if not place.is_dir() and (folder.endswith(".toml") or folder in bundled.names("models")):
        if recipe:
            raise click.UsageError("--recipe goes with a trained model's folder")
        model, recipe, stored = Recipe.load(folder, options).model(), folder, []
        if model.learns:
            raise Error(f"{folder}: not a trained model: this recipe must learn; make one with `cclm train`")
        model.bind()
    else:
        model, stored = Model.load(folder, recipe, options), list(place.iterdir())
    spec = (load(spec_name) if spec_name else model.spec_).without(*without)
    spec.params_with(params)
    recipes = [bundled.locate(recipe, "models")] if recipe else []
    files.refuse_to_replace(output, [*inputs, *stored, *spec.checked.files, *recipes])
    show = show or (output is None and not instances and sys.stdout.isatty())
    task = model.task_
    rows = Rows(inputs, text) if spreadsheets.are_spreadsheets(task, inputs, text) else None
    examples: Iterable[Any] = itertools.chain.from_iterable(map(task.read_new, inputs))
    if rows:
        examples = (task.from_sentence(one) for row in rows for one in spreadsheets.sentences_of(task, row))
    live = any(map(files.is_stream, inputs))
    where: dict[str, Any] = {"n_jobs": jobs, "scheduler": scheduler, "live": live}
    unanswered: list[object] = []

    def predictions(present: Callable[..., Any], examples: Iterable[Any]) -> Iterator[Any]:
        def presented(case: Any, answer: Any) -> tuple[Any, list[object]]:
            return present(case, case.values(answer)), [answer.id] if answer.objective is None else []

        for prediction, ids in model.map_answers(presented, examples, spec, params, **where):
            unanswered.extend(ids)
            yield prediction

    def send(write: Callable[..., None], results: Iterable[Any]) -> None:
        write(track(_flushed(results) if live else results, "predicting"), output)

    if instances:
        send(Task().write, model.map_cases(partial(map, Case.to_dict), examples, with_gold=True, **where))
    elif show:
        _print(predictions(task.show, examples))
    elif rows:
        send(partial(write_rows, rows), spreadsheets.annotate(task, partial(predictions, task.decode), rows))
    elif as_page:
        send(write_corpus, predictions(partial(marked, task), examples))
    else:
        send(task.write, predictions(task.record, examples))
    tuned = [f"--set {name}={value}" for name, value in model.params_.items() if value != spec.params[name]]
    if instances and tuned:
        tell(f"To solve these as the model does, add {' '.join(tuned)}")
    if unanswered:
        others = f" (and {len(unanswered) - 1:,} more)" if len(unanswered) > 1 else ""
        tell(f"example {unanswered[0]}: the rules allow no answer, so it is left empty{others}")
        sys.exit(1)


def _flushed(results: Iterable[Any]) -> Iterator[Any]:
    """Once a result is written, send it on: the next may be long in coming."""
    for result in results:
        yield result
        sys.stdout.flush()


def _print(views: Iterable[Any]) -> None:
    from rich.console import Console

    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    for view in views:
        console.print(printable(view) if isinstance(view, str) else view)
