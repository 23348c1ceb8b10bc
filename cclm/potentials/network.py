"""A potential from a PyTorch module. PyTorch is imported only when one is used."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from cclm.cases.case import Case
from cclm.cases.state import State, nested, within
from cclm.cases.supplier import COUNTS, RATES, SEEDS, HeldOut, Potential
from cclm.cases.task import Task
from cclm.errors import Error, naming
from cclm.potentials.classifier import Classifier
from cclm.potentials.devices import usable
from cclm.potentials.features import Features, Matrix, dense
from cclm.potentials.structured import check_loss
from cclm.spec import Spec
from cclm.support.progress import track


class _Module(NamedTuple):
    module: Any
    batch_size: int

    def forward(self, matrix: Matrix) -> Any:
        import torch

        array = dense(matrix)
        rows = torch.as_tensor(array.astype(np.float32) if array.dtype.kind == "f" else array)
        device = next((parameter.device for parameter in self.module.parameters()), None)
        try:
            logits = self.module(rows.to(device))
        except RuntimeError as error:
            raise Error(f"the module failed on features of shape {tuple(rows.shape)}: {error}") from None
        logits = logits[:, None] if logits.ndim == 1 else logits
        if logits.ndim != 2 or len(logits) != len(rows):
            raise Error(f"the module's output has shape {tuple(logits.shape)}, for {len(rows)} candidates")
        return torch.cat([logits, torch.zeros_like(logits)], 1) if logits.shape[1] == 1 else logits

    def logits(self, matrix: Matrix) -> np.ndarray:
        import torch

        self.module.eval()
        with torch.no_grad():
            starts = range(0, matrix.shape[0], self.batch_size)
            return torch.cat([self.forward(matrix[i : i + self.batch_size]) for i in starts]).cpu().numpy()

    def state(self) -> State:
        return {name: tensor.cpu().numpy() for name, tensor in self.module.state_dict().items()}


@dataclass(eq=False, repr=False)
class Network(Classifier):
    """A `Classifier` whose estimator is a module from a batch of stacked features to logits.

    It gives one logit for a choice between yes and no. Otherwise it gives one for each label, as
    declared, and then one for "no label" if that can happen and there is no `default`.

    With a `loss` it trains under the specification. Dicts from table to `features` and `candidates` then
    train several tables as one model, and the estimator is a `ModuleDict` with the same keys.
    """

    epochs: int = 10  # 0 uses the module as it is
    learning_rate: float = 1e-3
    batch_size: int = 64
    seed: int = 0
    device: str | None = None  # such as "cuda" or "mps"; by default, where the module is
    loss: str | None = None  # "log_prob" or "hinge"; `batch_size` then counts examples

    ranges: ClassVar = {"epochs": RATES, "learning_rate": RATES, "batch_size": COUNTS, "seed": SEEDS}

    def bind(self, name: str, spec: Spec, task: Task) -> Self:
        check_loss(self.loss, self.output, ["margin", "log_probability"])
        self.parts_: dict[str, Network] = {}  # one for each table, if there are several
        if not isinstance(self.features, Mapping):
            return super().bind(name, spec, task)
        Potential.bind(self, name, spec, task)
        self.check_estimator()
        if not self.loss:
            raise Error('several tables train as one model only under the rules; set loss = "log_prob"')
        candidates = self.candidates or {}
        candidates = candidates if isinstance(candidates, Mapping) else {self.target_: candidates}
        if lacking := [table for table in (self.target_, *candidates) if table not in self.features]:
            raise Error(f"there are no features for '{lacking[0]}'")
        for table, features in self.features.items():
            with naming(table):
                self.parts_[table] = self._part(table, features, candidates.get(table)).bind(name, spec, task)
        return self

    @property
    def takes_unlabelled(self) -> bool:
        return bool(self.loss)

    def check_estimator(self) -> None:
        if not hasattr(self.estimator, "state_dict"):
            raise Error(f"expected a PyTorch module, not {self.estimator!r:.60}")

    def check_storable(self) -> None:
        pass

    def fit(self, cases: Sequence[Case]) -> None:
        if self.loss:
            self._fit_under_rules(cases)
        else:
            super().fit(cases)

    def fit_for_folds(self, cases: Sequence[Case]) -> HeldOut:
        return Potential.fit_for_folds(self, cases) if self.loss else super().fit_for_folds(cases)

    def supply(self, cases: Sequence[Case]) -> None:
        for part in self.parts_.values() or [self]:
            Classifier.supply(part, cases)

    def state(self) -> State:
        if not self.parts_:
            return super().state()
        return {k: v for table, part in self.parts_.items() for k, v in nested(table, part.state()).items()}

    def restore(self, state: State) -> None:
        if not self.parts_:
            super().restore(state)
        for table, part in self.parts_.items():
            part.restore(within(table, state))

    def train(self, matrix: Matrix, classes: np.ndarray, weights: np.ndarray) -> tuple[_Module, np.ndarray]:
        import torch

        network = self._copy(training=True)
        width = self._count_classes(network, matrix, classes.max() + 1)
        if self.epochs:
            weights = weights.astype(np.float32)  # Apple's GPU has no float64
            optimizer = torch.optim.AdamW(network.module.train().parameters(), self.learning_rate)
            with torch.random.fork_rng():
                torch.manual_seed(self.seed)
                for _ in track(range(self.epochs), self.name_):
                    for rows in map(torch.Tensor.numpy, torch.randperm(len(classes)).split(self.batch_size)):
                        logits = network.forward(matrix[rows])
                        right = torch.as_tensor(classes[rows], device=logits.device)
                        weight = logits.new_tensor(weights[rows])
                        optimizer.zero_grad()
                        losses = torch.nn.functional.cross_entropy(logits, right, reduction="none")
                        (losses * weight).mean().backward()
                        optimizer.step()
        return network, np.arange(width)

    def restored(self, state: State) -> _Module:
        import torch

        network = self._copy(training=False)
        try:
            network.module.load_state_dict({name: torch.tensor(array) for name, array in state.items()})
        except RuntimeError as error:
            raise Error(f"the stored weights do not fit the module: {error}") from None
        return network

    def _copy(self, training: bool) -> _Module:
        return _Module(copy.deepcopy(self.estimator).to(usable(self.device, training)), self.batch_size)

    def _count_classes(self, network: _Module, matrix: Matrix, least: int) -> int:
        width, least = network.logits(matrix[:1]).shape[1], max(len(self.labels_), least)
        if not least <= width <= len(self.labels_) + 1:
            raise Error(f"the module gives {width} logits for each candidate, but there are {least} classes")
        return width

    def _fit_under_rules(self, cases: Sequence[Case]) -> None:
        from cclm.potentials.network_rules import Table, train

        whole, tables = self._copy(training=True).module, []
        for part in self.parts_.values() or [self]:
            keys = part.candidate_keys(cases, learning=True)
            if not any(map(len, keys)):
                raise Error(f"the training examples have no candidates for '{part.target_}'")
            part.features_ = Features()
            matrix = part.features_.fit_transform(part._rows(cases, keys), self.min_count)
            part.scorer_ = _Module(getattr(whole, part.target_) if self.parts_ else whole, self.batch_size)
            part.classes_ = np.arange(part._count_classes(part.scorer_, matrix, 0))
            tables.append(Table(part, keys, matrix))
        train(self, whole, tables, cases)

    def _part(self, table: str, features: Any, candidates: Any) -> Network:
        """`default` holds for each table that has that symbol."""
        if (module := getattr(self.estimator, table, None)) is None:
            raise Error(f"the estimator must be a ModuleDict with a module for '{table}'")
        axes = getattr(self.spec_.checked.tables.get(table), "axes", ())
        labels = [axis.symbols for axis in axes if not axis.given][-1:]
        default = self.default if table == self.target_ or self.default in sum(labels, ()) else None
        own = {"estimator": module, "features": features, "candidates": candidates, "default": default}
        return replace(self, supplies=table, **own)
