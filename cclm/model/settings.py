"""What a `Model` is made of: its settings as scikit-learn gets and sets them, and their checks."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from sklearn.base import BaseEstimator, clone

from cclm.cases.supplier import Function, Potential
from cclm.cases.task import Task
from cclm.errors import Error, did_you_mean, naming
from cclm.spec import Spec, load


class ModelSettings(BaseEstimator):
    params_: dict[str, float]  # as given or as tuned

    def __init__(
        self,
        spec: Spec | str | Path,
        supply: Mapping[str, Potential | Callable[..., Any] | str],
        task: Task | None = None,
        params: Mapping[str, float] | None = None,
        tune: Mapping[str, Sequence[float]] | None = None,
        solver: str = "highs",
        time_limit: float | None = None,
    ) -> None:
        self.spec = spec
        self.supply = supply
        self.task = task
        self.params = params
        self.tune = tune
        self.solver = solver
        self.time_limit = time_limit

    @property
    def learns(self) -> bool:
        """Whether any supplier must be trained before the model can predict."""
        return any(isinstance(step, Potential) and step.learns for step in self.supply.values())

    def bind(self, spec: Spec | None = None) -> list[Potential]:
        """Check the settings against the specification, and return untrained copies of the suppliers."""
        self.spec_ = spec or (self.spec if isinstance(self.spec, Spec) else load(self.spec))
        self.task_ = self.task or Task()
        if not isinstance(self.task_, Task):
            raise Error(
                f"task must be an instance of cclm.Task, not {self.task!r:.40}; "
                'for a file of functions, use cclm.model.Recipe.load("FILE.toml").model()'
            )
        self.params_ = dict(self.params or {})
        for name, values in [*((n, [v]) for n, v in self.params_.items()), *(self.tune or {}).items()]:
            if name not in (known := self.spec_.checked.params):
                raise Error(f"the specification has no param '{name}'{did_you_mean(name, known)}")
            if not _are_numbers(values):
                raise Error(f"the param '{name}' needs a finite number, or a list of them to tune")
        steps = []
        for name, supplier in self.supply.items():
            with naming(name):
                step = clone(supplier) if isinstance(supplier, Potential) else Function(supplier)
                steps.append(step.bind(name, self.spec_, self.task_))
                step.params_, step.solving_ = self.params_, self._options()
        if early := [step.name_ for step in steps[:-1] if getattr(step, "skip", None)]:
            raise Error(
                f"{early[0]}: only the last supplier can skip questions, as that takes all the other scores"
            )
        for index, step in enumerate(steps, 1):
            if getattr(step, "loss", None):
                step.followers_ = list(itertools.takewhile(lambda later: not later.learns, steps[index:]))
        return steps

    @property
    def takes_unlabelled(self) -> bool:
        """Whether `fit` can learn from `unlabelled` examples."""
        learners = [each for each in self.supply.values() if isinstance(each, Potential) and each.learns]
        return bool(learners) and learners[-1].takes_unlabelled

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        found = super().get_params(deep=False)
        for name, supplier in self.supply.items() if deep else ():
            found.setdefault(name, supplier)
            if isinstance(supplier, Potential):
                found |= {f"{name}__{key}": value for key, value in supplier.get_params().items()}
        return found | {f"params__{name}": value for name, value in (self.params or {}).items() if deep}

    def set_params(self, **settings: Any) -> Self:
        """Besides the constructor's: `SUPPLIER`, `SUPPLIER__SETTING` and `params__NAME`.

        A param that is set by name is no longer tuned.
        """
        own = super().get_params(deep=False)
        for key in sorted(settings, key=lambda key: (key not in own, "__" in key)):
            (name, _, rest), value = key.partition("__"), settings[key]
            if name not in ("params", "tune", "solver", "time_limit"):
                for outdated in "recipe_", "steps_":
                    self.__dict__.pop(outdated, None)
            if key in own:
                setattr(self, key, value)
            elif name == "params":
                self.params = {**(self.params or {}), rest: value}
                if self.tune and "tune" not in settings:
                    self.tune = {each: values for each, values in self.tune.items() if each != rest}
            elif key in self.supply:
                self.supply = {**self.supply, key: value}
            elif isinstance(supplier := self.supply.get(name), Potential):
                supplier.set_params(**{rest: value})
            else:
                spec = self.spec if isinstance(self.spec, Spec) else load(self.spec)
                known = [*self.get_params(), *(f"params__{each}" for each in spec.params)]
                near = f"params__{key}" if key in spec.params else key
                raise Error(f"the model has no setting '{key}'{did_you_mean(near, known)}")
            if name == "params" and hasattr(self, "params_"):
                self.params_ = {**self.params_, **({rest: value} if rest else value or {})}
        return self

    def _options(self) -> dict[str, Any]:
        return {"solver": self.solver, "time_limit": self.time_limit}


def _are_numbers(values: Any) -> bool:
    try:
        return len(values) > 0 and all(math.isfinite(value) for value in values)
    except TypeError:
        return False
