"""The same arithmetic in fewer operations, for a network that scores short answers and keeps no cache."""

import functools
from typing import Any


def shortened(network: Any) -> Any:
    import torch

    for module in list(network.modules()):
        for name, child in module.named_children():
            if type(child).__name__ == "NewGELUActivation":
                setattr(module, name, torch.nn.GELU("tanh"))
            elif name == "EncDecAttention" and type(child).__name__ == "T5Attention":
                child.forward = functools.partial(_cross_attention, child)
    return network


def _cross_attention(
    layer: Any, hidden_states: Any, mask: Any = None, key_value_states: Any = None, **_: Any
) -> tuple[Any, None, None]:
    """T5's, with the key and value weights applied to the answer's few tokens, not the question's many."""
    import torch

    keys, values = (each.weight.unflatten(0, (layer.n_heads, -1)) for each in (layer.k, layer.v))
    queries = layer.q(hidden_states).unflatten(2, (layer.n_heads, -1))
    # batch, answer token, head, width of a head, width of the model, question token
    scores = torch.einsum("bahm,bqm->bhaq", torch.einsum("bahw,hwm->bahm", queries, keys), key_value_states)
    if mask is not None:
        scores = scores.masked_fill(~mask, -torch.inf) if mask.dtype == torch.bool else scores + mask
    read = torch.einsum("bhaq,bqm->bahm", scores.softmax(3), key_value_states)
    return layer.o(torch.einsum("bahm,hwm->bahw", read, values).flatten(2)), None, None
