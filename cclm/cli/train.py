"""`cclm train`"""

from pathlib import Path

import click

from cclm.cli.options import path_or_bundled, set_option, task_option
from cclm.support.terminal import tell


@click.command()
@click.argument("recipe_name", metavar="MODEL", type=click.Path(), shell_complete=path_or_bundled("models"))
@click.argument("corpus", type=click.Path(allow_dash=True))
@click.option("--dev", type=click.Path(), metavar="CORPUS", help="Tune on this, not on documents held out.")
@click.option(
    "--unlabelled", type=click.Path(), metavar="CORPUS", help="Also learn from the rules' answers here."
)
@set_option
@task_option
@click.option(
    "-o", "--output", required=True, type=click.Path(), metavar="FOLDER", help="Save the model here."
)
def command(
    recipe_name: str,
    corpus: str,
    dev: str | None,
    unlabelled: str | None,
    params: dict[str, float],
    options: dict[str, object],
    output: str,
) -> None:
    """Train a model on a corpus.

    MODEL is a recipe: a .toml file, or a bundled name such as opinion. A param that is given with --set
    is not tuned. With --unlabelled, params are tuned only if there is --dev.
    """
    from cclm import files
    from cclm.learning import constraint_driven
    from cclm.model import Recipe
    from cclm.support import bundled

    recipe = Recipe.load(recipe_name, options)
    recipe.spec.params_with(params)
    sources = [str(bundled.locate(recipe_name, "models")), *recipe.spec.checked.files]
    files.refuse_to_replace(output, [corpus, *sources, *filter(None, (dev, unlabelled))])
    grid = {name: values for name, values in recipe.tune.items() if name not in params}
    model = recipe.model().set_params(params={**recipe.params, **params}, tune=grid)
    with model.saving(output):
        examples = list(recipe.task.read(corpus))
        held_out = list(recipe.task.read(dev)) if dev else None
        if unlabelled and model.takes_unlabelled:
            model.set_params(tune=grid if dev else None)
            model.fit(examples, dev=held_out, unlabelled=recipe.task.read_new(unlabelled))
        elif unlabelled:
            constraint_driven(model, examples, recipe.task.read_new(unlabelled), dev=held_out)
        else:
            model.fit(examples, dev=held_out)
        model.remember_corpus(corpus, examples)
    message = f"Trained {recipe.name} on {len(examples):,} examples and saved it in {output}."
    if model.spec_.source != recipe.spec.source:
        message += f"\nIts labels and rules are in {Path(output, 'spec.cclm')}."
    if grid and (dev or not unlabelled):
        chosen = ", ".join(f"{name} = {model.params_[name]:g}" for name in grid)
        where = dev or ("an eighth of them, held out" if model.learns else "all of them")
        message += f"\nTuned on {where}: {chosen}, for a mean F1 of {100 * model.tuned_.score:.1f}."
    tell(message)
