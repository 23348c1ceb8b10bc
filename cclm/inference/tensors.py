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


def _precision(tensor: Any) -> Any:
    return np.float64 if tensor.element_size() == 8 else np.float32


class Results:
    def __init__(self, inputs: Mapping[str, Any]) -> None:
        tensors = {name: value for name, value in inputs.items() if is_tensor(value)}
        self._tensors = {name: each for name, each in tensors.items() if each.is_floating_point()}
        self._like: Any = next(iter((self._tensors or tensors).values()), None)
        if self._tensors:
            self._dtype = _precision(self._like)
        else:
            kinds = [each.dtype for each in inputs.values() if isinstance(each, np.ndarray)]
            self._dtype = np.result_type(
                np.float32, *([each for each in kinds if each.kind == "f"] or [float])
            )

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

    def gradients(context: Any, by_result: Any) -> tuple[Any, ...]:
        found = zip(context.pull_back(by_result.numpy(force=True)), context.saved_tensors)
        like = [
            torch.from_numpy(np.asarray(each, _precision(of)).reshape(of.shape)).to(of) for each, of in found
        ]
        return None, None, *like

    refusing_a_second = torch.autograd.function.once_differentiable(gradients)

    class ThroughTheRules(torch.autograd.Function):  # type: ignore[name-defined]
        @staticmethod
        def forward(context: Any, result: Callable[[], Any], pull_back: Any, *inputs: Any) -> Any:
            context.pull_back = pull_back
            context.save_for_backward(*inputs)  # so that a change in place is noticed
            return result()

        @staticmethod
        def backward(context: Any, by_result: Any) -> tuple[Any, ...]:
            return (refusing_a_second if torch.is_grad_enabled() else gradients)(context, by_result)

    return ThroughTheRules
