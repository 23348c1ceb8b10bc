"""A Hugging Face encoder that gives one vector for each word, however long the text."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

from cclm.errors import Error

MAX_WINDOW = 512  # word pieces
WINDOWS_AT_ONCE = 32
# These settings can name code for transformers to fetch and run, or weights in a pickle.
_UNSAFE = ("implementation", "auto_map", "quantization", "transformers_weights")


class Encoder(torch.nn.Module):
    """`description` is plain JSON, and is all that it takes to build the encoder again without a network."""

    def __init__(self, description: Mapping[str, Any], model: Any = None) -> None:
        super().__init__()
        self.description = description
        if model is None:
            model = transformers.AutoModel.from_config(
                _config(description["config"]), trust_remote_code=False
            )
        self.model = model.float()
        # Most words never occur in training, in other languages least of all; so all stay where they were.
        self.model.get_input_embeddings().requires_grad_(False)
        self.tokenizer = tokenizers.Tokenizer.from_str(description["tokenizer"])
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        probe = self.tokenizer.encode(["a"], is_pretokenized=True)
        inside = [position for position, word in enumerate(probe.word_ids) if word is not None]
        self.before, self.after = probe.ids[: inside[0]], probe.ids[inside[-1] + 1 :]
        # RoBERTa spends two of its positions on padding.
        positions = min(getattr(model.config, "max_position_embeddings", MAX_WINDOW + 2) - 2, MAX_WINDOW)
        self.window = positions - len(self.before) - len(self.after)

    @classmethod
    def pretrained(cls, name: str) -> Encoder:
        """From the hub or a folder. Only safetensors weights are read, and no code that comes with them."""
        if (Path(name).is_absolute() or name.startswith(".")) and not Path(name).is_dir():
            raise Error(f"cannot load the encoder '{name}': no such folder")
        transformers.logging.disable_progress_bar()
        transformers.logging.set_verbosity_error()
        try:
            config = _config(transformers.PretrainedConfig.get_config_dict(name)[0])
            safely: dict[str, Any] = {"config": config, "trust_remote_code": False}
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, add_prefix_space=True, **safely)
            model, report = transformers.AutoModel.from_pretrained(
                name, use_safetensors=True, output_loading_info=True, **safely
            )
            if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
                raise ValueError(f"its weights lack '{missing[0]}'")
            description = {
                "config": json.loads(config.to_json_string()),
                "tokenizer": tokenizer.backend_tokenizer.to_str(),
            }
        except Exception as error:  # the hub, tokenizers and safetensors each have kinds of their own
            cause = str(error).strip().partition("\n")[0]
            raise Error(f"cannot load the encoder '{name}': {cause}") from None
        return cls(description, model)

    def forward(self, texts: Sequence[Sequence[str]]) -> torch.Tensor:
        """(texts, words, size): the mean of each word's pieces."""
        device = self.model.device
        self.tokenizer.encode_special_tokens = True  # a user's "<s>" is text; pickling would forget this
        encoded = [
            self.tokenizer.encode(list(words), None, True, add_special_tokens=False) for words in texts
        ]
        rows, kept = [], []
        for each in encoded:
            for start, first, last in windows(len(each), self.window):
                rows.append(torch.tensor(self.before + each.ids[start : start + self.window] + self.after))
                kept.append(slice(len(self.before) + first - start, len(self.before) + last - start))
        vectors = []
        for at in range(0, len(rows), WINDOWS_AT_ONCE):
            some = rows[at : at + WINDOWS_AT_ONCE]
            ids = pad_sequence(some, True, self.model.config.pad_token_id or 0).to(device)
            mask = pad_sequence([torch.ones_like(row) for row in some], True).to(device)
            states = self.model(input_ids=ids, attention_mask=mask).last_hidden_state
            vectors += [state[part] for state, part in zip(states, kept[at:])]
        longest, pieces = max(map(len, texts)), torch.cat(vectors)
        owners = [text * longest + (word or 0) for text, each in enumerate(encoded) for word in each.word_ids]
        index = torch.tensor(owners, dtype=torch.long, device=device)
        sums = pieces.new_zeros(len(texts) * longest, pieces.shape[1]).index_add(0, index, pieces)
        counts = index.bincount(minlength=len(sums)).clamp(min=1)
        return (sums / counts[:, None]).view(len(texts), longest, -1)


def windows(length: int, size: int) -> list[tuple[int, int, int]]:
    """Where each window starts, and the range for which it has the most context on both sides."""
    starts = [*range(0, length - size, size // 2), max(length - size, 0)]
    edges = [0, *((one + other + size) // 2 for one, other in pairwise(starts)), length]
    return list(zip(starts, edges, edges[1:]))


def _config(settings: Mapping[str, Any]) -> Any:
    def without_code(table: dict[str, Any]) -> dict[str, Any]:
        return {k: v for k, v in table.items() if k[:1] != "_" and not any(word in k for word in _UNSAFE)}

    safe = json.loads(json.dumps(settings), object_hook=without_code)
    if safe.get("model_type") not in transformers.CONFIG_MAPPING:
        raise ValueError(
            "it has no config.json of a kind that transformers knows without the model's own code"
        )
    config = transformers.AutoConfig.for_model(**safe)
    if config.is_encoder_decoder:
        raise ValueError("it has a decoder too; choose an encoder such as BERT or RoBERTa")
    return config
