"""A potential from a PyTorch module. PyTorch is imported only when one is used."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from cclm.cases.state import State
from cclm.cases.supplier import COUNTS, RATES, SEEDS
from cclm.errors import Error
from cclm.potentials.classifier import Classifier
from cclm.potentials.devices import usable
from cclm.potentials.features import Matrix, dense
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
    """

    epochs: int = 10  # 0 uses the module as it is
    learning_rate: float = 1e-3
    batch_size: int = 64
    seed: int = 0
    device: str | None = None  # such as "cuda" or "mps"; by default, where the module is

    ranges: ClassVar = {"epochs": RATES, "learning_rate": RATES, "batch_size": COUNTS, "seed": SEEDS}

    def check_estimator(self) -> None:
        if not hasattr(self.estimator, "state_dict"):
            raise Error(f"expected a PyTorch module, not {self.estimator!r:.60}")

    def check_storable(self) -> None:
        pass

    def train(self, matrix: Matrix, classes: np.ndarray, weights: np.ndarray) -> tuple[_Module, np.ndarray]:
        import torch

        network = self._copy(training=True)
        width, least = network.logits(matrix[:1]).shape[1], max(len(self.labels_), classes.max() + 1)
        if not least <= width <= len(self.labels_) + 1:
            raise Error(f"the module gives {width} logits for each candidate, but there are {least} classes")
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
