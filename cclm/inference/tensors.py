"""Gives results the type of the inputs: NumPy arrays, or tensors that carry gradients.

PyTorch is never imported here. Whoever passes a tensor has done that.
"""

import sys
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

from cclm.support.arrays import Floats

# From the gradient by a result, and the names of the inputs that want one, to their gradients.
PullBack = Callable[[Floats, list[str]], list[Any]]


def is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def as_scalar(value: Any) -> Any:
    return value.item() if is_tensor(value) and value.numel() == 1 else value


class Results:
    def __init__(self, inputs: Mapping[str, Any]) -> None:
        self._tensors = {name: value for name, value in inputs.items() if is_tensor(value)}
        self._tensors = {name: each for name, each in self._tensors.items() if each.is_floating_point()}
        arrays = [value.dtype for value in inputs.values() if isinstance(value, np.ndarray)]
        self._dtype = np.result_type(np.float32, *([each for each in arrays if each.kind == "f"] or [float]))
        self._like: Any = next(iter(self._tensors.values()), None)
        if self._like is None:
            self._like = next(filter(is_tensor, inputs.values()), None)
        if self._tensors:
            self._dtype = np.dtype(np.float64 if self._like.element_size() == 8 else np.float32)

    @property
    def learned(self) -> list[str]:
        """The inputs that want gradients."""
        if not (self._tensors and sys.modules["torch"].is_grad_enabled()):
            return []
        return [name for name, tensor in self._tensors.items() if tensor.requires_grad]

    def zeros(self, shape: tuple[int, ...]) -> np.ndarray:
        return np.zeros(shape, self._dtype)

    def give(self, values: np.ndarray, pull_back: PullBack | None = None) -> Any:
        values = values.astype(self._dtype, copy=False)
        if self._like is None:
            return values
        result = sys.modules["torch"].from_numpy(values).to(self._like.device)
        if not (pull_back and (names := self.learned)):
            return result
        inputs = [self._tensors[name] for name in names]
        return _function().apply(lambda: result, lambda by: pull_back(by, names), *inputs)


@cache
def _function() -> Any:
    torch = sys.modules["torch"]

    class ThroughTheRules(torch.autograd.Function):  # type: ignore[name-defined]
        @staticmethod
        def forward(context: Any, result: Callable[[], Any], pull_back: Any, *inputs: Any) -> Any:
            context.pull_back = pull_back
            context.save_for_backward(*inputs)  # so that a change in place is noticed
            return result()

        @staticmethod
        @torch.autograd.function.once_differentiable
        def backward(context: Any, by_result: Any) -> tuple[Any, ...]:
            gradients = zip(context.pull_back(by_result.numpy(force=True)), context.saved_tensors)
            like = [torch.from_numpy(np.reshape(each, of.shape)).to(of) for each, of in gradients]
            return None, None, *like

    return ThroughTheRules
