"""`cclm predict`"""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cclm.cli.completion import path_or_bundled
from cclm.cli.options import parallel_options, set_option, task_option, without_option
from cclm.support.terminal import printable

if TYPE_CHECKING:
    from cclm.model import Model
    from cclm.spec import Spec


@click.command()
@click.argument("folder", type=click.Path())
@click.argument(
    "inputs", metavar="CORPUS|TEXT_FILE...", nargs=-1, required=True, type=click.Path(allow_dash=True)
)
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
@click.option("-o", "--output", type=click.Path(allow_dash=True), help="Write here; FILE.html is a page.")
def command(
    folder: str,
    inputs: tuple[str, ...],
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
    """Predict with the trained model in FOLDER.

    For opinions, an input is a corpus, a plain text file, a folder of .txt files, or - for standard
    input. The exit status is 1 if the rules allow some example no answer.
    """
    from cclm import files
    from cclm.cases import Task
    from cclm.cases.marking import marked
    from cclm.corpora import write_corpus
    from cclm.model.estimator import BATCH
    from cclm.model.folder import load as load_model
    from cclm.parallel import ordered_map
    from cclm.spec import load
    from cclm.support import bundled
    from cclm.support.progress import track

    if show and output not in (None, "-"):
        raise click.UsageError("--show prints to standard output, so it does not go with -o")
    as_page = (output or "").lower().endswith((".html", ".htm"))
    if instances and (show or as_page or spec_name or params or without):
        raise click.UsageError("--instances solves nothing, so it takes no rules, params, --show or HTML")
    model = load_model(folder, recipe, options)
    spec = (load(spec_name) if spec_name else model.spec_).without(*without)
    spec.params_with(params)
    recipes = [bundled.locate(recipe, "models")] if recipe else []
    files.refuse_to_replace(output, [*inputs, *Path(folder).iterdir(), *spec.checked.files, *recipes])
    show = show or (output is None and not instances and sys.stdout.isatty())
    present: Callable[..., Any] = model.task_.show if show else model.task_.record
    write: Callable[..., None] = model.task_.write
    if as_page:
        present, write = partial(marked, model.task_), write_corpus
    work = partial(_predict, model, spec, params, present)
    if instances:
        work, write = partial(_score, model), Task().write
    examples = itertools.chain.from_iterable(map(model.task_.read_new, inputs))
    batches = zip(itertools.count(1, BATCH), iter(lambda: list(itertools.islice(examples, BATCH)), []))
    results = ordered_map(work, batches, jobs, scheduler)
    unanswered: list[str] = []

    def predictions() -> Iterator[Any]:
        for found, problems in results:
            unanswered.extend(problems)
            yield from found

    if show:
        _print(predictions())
    else:
        write(track(predictions(), "predicting"), output)
    tuned = [f"--set {name}={value}" for name, value in model.params_.items() if value != spec.params[name]]
    if instances and tuned:
        click.echo(printable(f"To solve these as the model does, add {' '.join(tuned)}"), err=True)
    if unanswered:
        others = f" (and {len(unanswered) - 1:,} more)" if len(unanswered) > 1 else ""
        click.echo(
            printable(f"{unanswered[0]}: the rules allow no answer, so it is left empty{others}"), err=True
        )
        sys.exit(1)


def _predict(
    model: Model, spec: Spec, params: dict[str, float], present: Callable, batch: tuple[int, list[Any]]
) -> tuple[list[Any], list[str]]:
    """A view or a record for each example, and the names of those with no answer."""
    cases = model.cases(batch[1], first=batch[0], with_gold=False)
    answers = model.solve(cases, spec, params)
    return (
        [present(case, case.values(answer)) for case, answer in zip(cases, answers)],
        [f"example {answer.id}" for answer in answers if answer.objective is None],
    )


def _score(model: Model, batch: tuple[int, list[Any]]) -> tuple[list[Any], list[str]]:
    return [case.to_dict() for case in model.cases(batch[1], first=batch[0])], []


def _print(views: Iterable[Any]) -> None:
    from rich.console import Console

    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    for view in views:
        console.print(printable(view) if isinstance(view, str) else view)
