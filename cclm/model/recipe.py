"""`Recipe`, which makes models. `Model.load` needs all but that, which is in `ParsedRecipe`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from cclm.errors import naming
from cclm.model.estimator import Model
from cclm.model.parsed_recipe import ParsedRecipe
from cclm.support import bundled


class Recipe(ParsedRecipe):
    """A TOML file that says what a model is made of, and what to compare it with."""

    @classmethod
    def load(cls, name: str | Path, options: Mapping[str, Any] | None = None) -> Self:
        """A path or a bundled name. This runs the task's Python file, so load only recipes that you trust."""
        recipe = super().load(name, options)
        with naming(bundled.locate(name, "models")):
            recipe.model().bind()
        return recipe

    def model(self) -> Model:
        """A new, untrained model."""
        return Model.from_recipe(self)
