"""Points at the first and last words of spans, then reads the text again for each head's children."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, gelu

from cclm.potentials.transformer.beliefs import INSIDE, START, STOP, Lesson, Span, Text
from cclm.potentials.transformer.encoder import ATTENTION, Attention, Encoder

SIZE = 192
LENGTH = 10  # of a word's vector from the encoder, once it is standardised
DISTANCES = [-32, -16, -8, -5, -3, -2, -1, 0, 1, 2, 3, 5, 8, 16, 32]
MoreHeads = Callable[[Tensor], list[tuple[int, Span]]]  # from the logits for spans


class Pointer(nn.Module):
    def __init__(self, labels: int) -> None:
        super().__init__()
        # One LSTM for both ways would need packed texts, which are several times slower on a CPU.
        self.onward, self.back = (nn.LSTM(SIZE, SIZE // 2, batch_first=True) for _ in range(2))
        self.norm = nn.LayerNorm(SIZE)
        self.output = nn.Linear(SIZE, labels * 3)
        self.register_buffer("prior", torch.tensor([-4.0, 0.0, -2.0]))  # few words start a span

    def forward(self, words: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """New vectors for the words, and their logits (texts, words, labels, 3)."""
        width = words.shape[1]
        mirror = ((lengths[:, None] - 1 - torch.arange(width)) % width)[..., None].to(words.device)
        back = self.back(words.take_along_dim(mirror, 1))[0].take_along_dim(mirror, 1)
        states = self.norm(words + 2 * torch.cat([self.onward(words)[0], back], 2))
        return states, self.output(states).unflatten(-1, (-1, 3)) + self.prior


class Reading(NamedTuple):
    vectors: Tensor  # (texts, words, size): the encoder's, standardised
    states: Tensor  # (texts, words, SIZE)
    lengths: Tensor
    attention: list[Attention]


class PointerNetwork(nn.Module):
    def __init__(self, encoder: Encoder, labels: int, roles: int, traits: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.project = nn.Sequential(nn.Dropout(0.1), nn.Linear(encoder.size, SIZE))
        self.centre, self.scale = nn.Buffer(torch.zeros(encoder.size)), nn.Buffer(torch.ones(encoder.size))
        self.shape = nn.Embedding(8, SIZE)  # capitals, which an uncased encoder loses, and the focus
        self.spans = Pointer(labels)
        self.head = nn.Linear(3 * SIZE, 2 * SIZE)
        self.word = nn.Linear(SIZE, 2 * SIZE)
        self.attention = nn.Linear(ATTENTION, SIZE)
        self.distance = nn.Embedding(len(DISTANCES) + 1, SIZE)
        self.children_ = Pointer(max(roles, 1))
        self.trait = nn.Linear(3 * SIZE, max(traits, 1))
        # The words' states keep little but where spans are, so a trait also reads the encoder itself.
        self.meaning = nn.Linear(encoder.size, traits, bias=False) if traits else None
        nn.init.normal_(self.shape.weight, std=0.1)
        nn.init.normal_(self.distance.weight, std=0.5)

    @torch.no_grad()
    def standardise(self, texts: Sequence[Text]) -> None:
        """A few of an encoder's dimensions are huge and nearly constant. They would drown the others."""
        vectors = torch.cat([self.encoder.eval()([text.words])[0][0] for text in texts])
        spread = vectors.std(0, correction=0).clamp(min=0.05)
        self.centre.copy_(vectors.mean(0))
        self.scale.copy_(LENGTH / self.encoder.size**0.5 / spread)

    def read(self, texts: Sequence[Text]) -> tuple[Reading, Tensor]:
        """What `follow` needs, and the words' logits for spans."""
        vectors, attention = self.encoder([text.words for text in texts])
        vectors = (vectors - self.centre) * self.scale
        words = self.project(vectors)
        shapes = torch.zeros(words.shape[:2], dtype=torch.long)
        for row, (text, (start, end)) in zip(shapes, texts):
            codes = [w[:1].isupper() + 2 * w.isupper() + 4 * (start <= i < end) for i, w in enumerate(text)]
            row[: len(text)] = torch.tensor(codes)
        lengths = torch.tensor([len(text.words) for text in texts])
        states, logits = self.spans(words + self.shape(shapes.to(words.device)), lengths)
        return Reading(vectors, states, lengths, attention), logits

    def follow(self, reading: Reading, heads: list[tuple[int, Span]]) -> tuple[Tensor, Tensor]:
        """For each head, which comes with its text's number: logits for its children, and for its trait."""
        vectors, states, lengths, attention = reading
        numbers = [number for number, _ in heads]
        start, end = torch.tensor([span for _, span in heads], device=states.device).T
        words, at = states[numbers], torch.arange(states.shape[1], device=states.device)
        offset = (at - start[:, None]).clamp(max=0) + (at - end[:, None] + 1).clamp(min=0)
        share = ((offset == 0) / (end - start)[:, None])[..., None]
        mean = (words * share).sum(1)
        head = torch.cat([states[numbers, start], states[numbers, end - 1], mean], 1)
        added, query = self.head(head)[:, None].chunk(2, -1)
        own, key = self.word(states)[numbers].chunk(2, -1)
        distance = self.distance(torch.bucketize(offset, offset.new_tensor(DISTANCES)))
        pair = distance + self.attention(torch.stack([attention[n].around(s, len(at)) for n, s in heads]))
        mixed = words / 2 + pair + gelu(added + own + query * key + pair)
        traits = self.trait(head)
        if self.meaning is not None:
            traits = traits + (self.meaning(vectors)[numbers] * share).sum(1)
        return self.children_(mixed, lengths[numbers])[1], traits

    def attempt(self, lessons: Sequence[Lesson], more_heads: MoreHeads | None = None) -> Attempt:
        """The logits for the lessons' texts, for their right heads, and for any others that are wanted."""
        reading, spans = self.read([lesson.text for lesson in lessons])
        heads = [(number, head) for number, lesson in enumerate(lessons) for head in lesson.links]
        heads = list(dict.fromkeys([*heads, *(more_heads(spans) if more_heads else ())]))
        children, traits = self.follow(reading, heads) if heads else (spans[:0], spans[:0])
        return Attempt(reading.lengths.tolist(), spans, heads, children, traits)


class Attempt(NamedTuple):
    lengths: list[int]
    spans: Tensor
    heads: list[tuple[int, Span]]  # the right ones first, each with its text's number
    children: Tensor
    traits: Tensor

    def loss(self, lessons: Sequence[Lesson]) -> Tensor:
        """Children are learned for the right heads, so their probabilities are conditional on the head."""
        loss = _pointing_loss(self.spans, self.lengths, [lesson.spans for lesson in lessons])
        if count := sum(len(lesson.links) for lesson in lessons):
            heads, traits = self.heads[:count], self.traits[:count]
            children = [lessons[number].links[head] for number, head in heads]
            loss += _pointing_loss(self.children[:count], [self.lengths[n] for n, _ in heads], children)
            right = torch.tensor([lessons[number].traits.get(head, -1) for number, head in heads])
            loss += 2 * cross_entropy(traits, right.to(traits.device), ignore_index=-1, reduction="sum")
        return loss


def _pointing_loss(
    logits: Tensor, lengths: list[int], answers: list[list[tuple[Span, int]] | None]
) -> Tensor:
    """Every word learns whether it starts a span and lies in one; a word in one, whether it is the last."""
    counts, weights = np.zeros((2, *logits.shape), np.float32)
    for count, weight, length, spans in zip(counts, weights, lengths, answers):
        if spans is None:
            continue
        for (start, end), label in spans:
            count[start, label, START] = 1
            count[end - 1, label, STOP] += 1
            count[start:end, label, INSIDE] += 1
        weight[:length, :, START], weight[:length, :, INSIDE] = 1, 0.25
        weight[..., STOP] = count[..., INSIDE]
    targets = counts / np.maximum(counts[..., INSIDE, None] * (np.arange(3) != START), 1)
    return binary_cross_entropy_with_logits(
        logits, logits.new_tensor(targets), logits.new_tensor(weights), reduction="sum"
    )
