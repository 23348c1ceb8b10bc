"""What trained networks believe of some texts. Where there are several, their probabilities are averaged."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from cclm.potentials.transformer.beliefs import Beliefs, Head, Pointed, Span, Text
from cclm.potentials.transformer.pointer import PointerNetwork

WORDS_AT_ONCE = 16_384  # when the text is read again for each head


@torch.inference_mode()
def believe(
    networks: Sequence[PointerNetwork], texts: Sequence[Text], head_labels: list[int], floor: float
) -> list[Beliefs]:
    readings, logits = zip(*(network.eval().read(texts) for network in networks))
    beliefs = of_spans(logits, texts)
    heads = likely_heads(beliefs, texts, head_labels, floor)
    step = max(WORDS_AT_ONCE // max(len(text.words) for text in texts), 1)
    for some in (heads[at : at + step] for at in range(0, len(heads), step)):
        logits, traits = zip(*(network.follow(reading, some) for network, reading in zip(networks, readings)))
        add_heads(beliefs, texts, some, head_labels, logits, traits)
    return beliefs


def of_spans(logits: Sequence[Tensor], texts: Sequence[Text]) -> list[Beliefs]:
    """From each network's logits, and as yet with no heads."""
    return [Beliefs(Pointed(each[: len(text.words)]), {}) for each, text in zip(_stacked(logits), texts)]


def likely_heads(
    beliefs: Sequence[Beliefs], texts: Sequence[Text], head_labels: list[int], floor: float
) -> list[tuple[int, Span]]:
    return [
        (number, span)
        for number, (each, (_, (start, end))) in enumerate(zip(beliefs, texts))
        for span in sorted({span for span, label in each.spans.above(floor) if label in head_labels})
        if start <= span[0] and span[1] <= end
    ]


def add_heads(
    beliefs: Sequence[Beliefs],
    texts: Sequence[Text],
    heads: Sequence[tuple[int, Span]],
    head_labels: list[int],
    logits: Sequence[Tensor],
    traits: Sequence[Tensor],
) -> None:
    for (number, span), children, trait in zip(heads, _stacked(logits), softmax(_stacked(traits), -1)):
        spans = beliefs[number].spans
        # A network that doubts the head knows little of its children.
        pointed = Pointed(children[: len(texts[number].words)], spans.by_network(span)[head_labels].sum(0))
        probability = min(spans.probabilities(span)[head_labels].sum(), 1)
        beliefs[number].heads[span] = Head(probability, pointed, pointed.shares @ trait)


def _stacked(logits: Sequence[Tensor]) -> np.ndarray:
    """The networks become the last axis but one."""
    return torch.stack(list(logits), -2).detach().cpu().numpy()
