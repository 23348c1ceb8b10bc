"""A Hugging Face encoder that gives one vector for each word, however long the text."""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import tokenizers
import torch
import transformers
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from cclm.potentials.pretrained.checkpoint import load, loading, safe_config, windows
from cclm.potentials.transformer.beliefs import Span

MAX_WINDOW = 256  # word pieces
PIECES_AT_ONCE = 1024
ATTENTION = 96  # the numbers that sum up every layer's attention between two words


class Encoder(torch.nn.Module):
    """`description` is plain JSON, and is all that it takes to build the encoder again without a network."""

    def __init__(self, description: Mapping[str, Any], model: Any = None) -> None:
        super().__init__()
        self.description = description
        if model is None:
            config = safe_config(description["config"])
            model = getattr(transformers, _head(config)).from_config(config, trust_remote_code=False)
        self.model = model.float()
        self.model.set_attn_implementation("eager")  # the others do not give their weights
        maps = model.config.num_hidden_layers * model.config.num_attention_heads
        self.size = 2 * model.config.hidden_size
        self.summary = torch.nn.Linear(maps, ATTENTION)
        # Most words never occur in training, in other languages least of all; so all stay where they were.
        self.model.get_input_embeddings().requires_grad_(False)
        self.tokenizer = tokenizers.Tokenizer.from_str(description["tokenizer"])
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        self.tokenizer.encode_special_tokens = True  # a user's "<s>" is text
        probe = self.tokenizer.encode(["a"], is_pretokenized=True)
        inside = [position for position, word in enumerate(probe.word_ids) if word is not None]
        self.before, self.after = probe.ids[: inside[0]], probe.ids[inside[-1] + 1 :]
        # RoBERTa spends two of its positions on padding.
        positions = min(getattr(model.config, "max_position_embeddings", MAX_WINDOW + 2) - 2, MAX_WINDOW)
        self.window = positions - len(self.before) - len(self.after)

    @classmethod
    def pretrained(cls, name: str) -> Encoder:
        """From the hub or a folder. Only safetensors weights are read, and no code that comes with them."""
        with loading("encoder", name):
            tokenizer, model = load(name, _head)
            description = {
                "config": json.loads(model.config.to_json_string()),
                "tokenizer": tokenizer.backend_tokenizer.to_str(),
            }
            encoder = cls(description, model)
            encoder([["a"]])  # one whose attention has another shape fails here
        return encoder

    def freeze(self, share: float) -> None:
        """Keep the lowest layers as they are, except for weights that a higher layer shares, as in ALBERT."""
        total = self.model.config.num_hidden_layers
        layers = round(share * total)

        def is_low(name: str) -> bool:
            if not (number := re.search(r"\.(\d+)\.", name)):
                return "embed" in name
            groups = len(self.model.get_submodule(name[: number.start()]))  # each serves a run of layers
            return (int(number[1]) + 1) * total <= layers * groups

        named = list(self.model.named_parameters(remove_duplicate=False))
        higher = {weight for name, weight in named if not is_low(name)}
        for _, weight in named if layers else ():
            if weight not in higher:
                weight.requires_grad_(False)

    def split(self, words: Sequence[str]) -> tokenizers.Encoding:
        # Many tokenizers take a word with no space before it for the rest of another word.
        return self.tokenizer.encode([f" {word}" for word in words], None, True, add_special_tokens=False)

    def forward(self, texts: Sequence[Sequence[str]]) -> tuple[Tensor, list[Attention]]:
        """(texts, words, size): the mean of each word's pieces; and each text's attention."""
        encoded = list(map(self.split, texts))
        cuts = [windows(len(each), self.window) for each in encoded]
        read = self._read(
            [each.ids[start : start + self.window] for each, cut in zip(encoded, cuts) for start, _, _ in cut]
        )
        vectors, attention = [], []
        for words, each, cut in zip(texts, encoded, cuts):
            states, grids = zip(*islice(read, len(cut)))
            pieces = torch.cat([s[first - at : last - at] for s, (at, first, last) in zip(states, cut)])
            owners = torch.tensor([word or 0 for word in each.word_ids], dtype=torch.long).to(pieces.device)
            vectors.append(_by_word(pieces, owners, len(words)))
            attention.append(Attention(owners, cut, grids))
        return pad_sequence(vectors, True), attention

    def layers(self, contents: list[list[int]]) -> tuple[Tensor, Tensor]:
        """What the pretrained layers give: (windows, pieces, size) and (windows, pieces, pieces, maps)."""
        rows = [torch.tensor(self.before + content + self.after) for content in contents]
        ids = pad_sequence(rows, True, self.model.config.pad_token_id or 0).to(self.model.device)
        mask = pad_sequence([torch.ones_like(row) for row in rows], True).to(self.model.device)
        output = self.model(
            input_ids=ids, attention_mask=mask, output_attentions=True, output_hidden_states=True
        )
        # The last layer was pretrained to guess words. A lower one knows more of their syntax.
        lower = output.hidden_states[2 * len(output.attentions) // 3]
        vectors = torch.cat([output.last_hidden_state, lower], 2)
        # Most weights are tiny, and differ by factors.
        return vectors, torch.cat(output.attentions, 1).mul(30).log1p().permute(0, 2, 3, 1)

    def _read(self, contents: list[list[int]]) -> Iterator[tuple[Tensor, Tensor]]:
        """For each window, its pieces' vectors and a summary of their attention to each other."""
        step = PIECES_AT_ONCE // max(1, *map(len, contents))
        for some in (contents[at : at + step] for at in range(0, len(contents), step)):
            vectors, maps = self.layers(some)
            grids = self.summary(maps)
            for content, states, grid in zip(some, vectors, grids):
                own = slice(len(self.before), len(self.before) + len(content))
                yield states[own], grid[own, own]


class Attention(NamedTuple):
    """Pretraining leaves syntax and reference in the attention, so links need not learn them anew."""

    owners: Tensor  # each piece's word
    windows: list[tuple[int, int, int]]
    grids: Sequence[Tensor]  # for each window, (pieces, pieces, ATTENTION)

    def around(self, span: Span, words: int) -> Tensor:
        """(words, ATTENTION): how the span attends to each word and each word to it, within its window."""
        first, last = torch.searchsorted(self.owners, self.owners.new_tensor(span)).tolist()
        number = bisect_right([own for _, own, _ in self.windows], first) - 1
        start, grid = self.windows[number][0], self.grids[number]
        own = slice(first - start, last - start)
        half = ATTENTION // 2
        both = torch.cat([grid[own, :, :half].sum(0), grid[:, own, half:].sum(1)], 1) / max(last - first, 1)
        return _by_word(both, self.owners[start : start + len(grid)], words)


def _by_word(pieces: Tensor, owners: Tensor, words: int) -> Tensor:
    """The mean of each word's pieces, or zeros if it has none."""
    sums = pieces.new_zeros(words, pieces.shape[1]).index_add(0, owners, pieces)
    return sums / owners.bincount(minlength=words).clamp(min=1)[:, None]


def _head(config: Any) -> str:
    if config.is_encoder_decoder:
        raise ValueError("it has a decoder too; choose an encoder such as BERT or RoBERTa")
    return "AutoModel"
