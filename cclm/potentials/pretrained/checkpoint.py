"""A Hugging Face model, from the hub or a folder. Its weights are read only when a question needs them."""

import contextlib
import functools
import importlib.util
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from cclm.errors import Error
from cclm.potentials import devices
from cclm.potentials.pretrained.cache import BadQuestion
from cclm.potentials.pretrained.shortcuts import shortened

TOKENS_AT_ONCE = 1024
# These settings can name code for transformers to fetch and run, or weights in a pickle.
_UNSAFE = ("implementation", "auto_map", "quantization", "transformers_weights")


@dataclass
class Checkpoint:
    name: str
    revision: str | None = None
    device: str | None = None

    @functools.cached_property
    def folder(self) -> Path:
        """Where its config.json is: the named folder, or the hub's copy of one commit."""
        if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
            raise Error("a pretrained model needs PyTorch and transformers: pip install 'cclm[transformer]'")
        from huggingface_hub import hf_hub_download

        with loading("model", self.name):
            if Path(self.name).is_dir():
                return Path(self.name).resolve()
            return Path(hf_hub_download(self.name, "config.json", revision=self.revision)).parent

    @functools.cached_property
    def config(self) -> dict[str, Any]:
        path = self.folder / "config.json"
        with loading("model", self.name):
            return dict(json.loads(path.read_bytes()))

    @property
    def commit(self) -> str | None:
        return None if Path(self.name).is_dir() else self.folder.name

    @functools.cached_property
    def identity(self) -> Any:
        """The hub's commit, or the sizes and times of the folder's files."""
        files = [] if self.commit else sorted(path for path in self.folder.iterdir() if path.is_file())
        stamps = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
        return type(self).__name__, self.name, self.commit or stamps

    def head(self, config: Any) -> str:
        """The name of the class in transformers that loads it."""
        raise NotImplementedError

    @functools.cached_property
    def loaded(self) -> tuple[Any, Any]:
        """The tokenizer and the network."""
        commit = self.commit
        with loading("model", self.name):
            tokenizer, network = load(self.name, self.head, commit)
        device = devices.usable(self.device, training=False) or "cpu"
        # In half precision a score would depend on the other questions in its batch.
        return tokenizer, shortened(network.float().to(device).eval())

    @property
    def limit(self) -> int:
        """The most tokens that it reads at once."""
        tokenizer, network = self.loaded
        return min(tokenizer.model_max_length, getattr(network.config, "max_position_embeddings", 10**9))

    @functools.cached_property
    def _control_tokens(self) -> re.Pattern[str]:
        added = self.loaded[0].added_tokens_decoder.values()
        marks = [each.content for each in added if each.special or re.fullmatch("<.+>", each.content)]
        return re.compile("|".join(map(re.escape, marks)) or "(?!)")

    def as_text(self, text: str) -> str:
        """A space breaks up a user's "</s>", which some vocabularies match even when told not to."""
        return self._control_tokens.sub(lambda mark: f"{mark[0][0]} {mark[0][1:]}", text)

    def check_lengths(self, questions: Sequence[Any], lengths: Sequence[int]) -> None:
        limit = self.limit
        for question, length in zip(questions, lengths):
            if not 0 < length <= limit:
                raise BadQuestion(
                    question, f"the text has {length:,} tokens; {self.name} reads 1 to {limit:,}"
                )

    def padded(self, rows: Sequence[Sequence[int]], value: int | None = None) -> Any:
        """The rows as one tensor, filled on the right with `value` or the padding token."""
        import torch

        network, width = self.loaded[1], max(map(len, rows))
        value = max(getattr(network.config, "pad_token_id", None) or 0, 0) if value is None else value
        return torch.tensor([[*row, *[value] * (width - len(row))] for row in rows], device=network.device)

    def __getstate__(self) -> dict[str, Any]:
        """Another process reads the weights for itself."""
        return {name: value for name, value in vars(self).items() if name != "loaded"}


def by_length(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Batches that need little padding."""
    batch: list[int] = []
    for number in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[number] > TOKENS_AT_ONCE:
            yield batch
            batch = []
        batch.append(number)
    yield from [batch] if batch else []


def windows(length: int, size: int) -> list[tuple[int, int, int]]:
    """Where each window starts, and the range for which it has the most context on both sides."""
    starts = [*range(0, length - size, size // 2), max(length - size, 0)]
    edges = [0, *((one + other + size) // 2 for one, other in pairwise(starts)), length]
    return list(zip(starts, edges, edges[1:]))


@contextlib.contextmanager
def loading(kind: str, name: str) -> Iterator[None]:
    try:
        if (Path(name).is_absolute() or name.startswith(".")) and not Path(name).is_dir():
            raise ValueError("no such folder")
        yield
    except Exception as error:  # the hub, tokenizers and safetensors each have kinds of their own
        cause = str(error).strip().partition("\n")[0]
        raise Error(f"cannot load the {kind} '{name}': {cause}") from None


def load(name: str, head: Callable[[Any], str], revision: str | None = None) -> tuple[Any, Any]:
    """A tokenizer and a network. Only safetensors weights are read, and no code that comes with them."""
    import transformers

    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    config = safe_config(transformers.PretrainedConfig.get_config_dict(name, revision=revision)[0])
    maker = getattr(transformers, head(config))
    safely: dict[str, Any] = {"config": config, "revision": revision, "trust_remote_code": False}
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, **safely)
    network, report = maker.from_pretrained(name, use_safetensors=True, output_loading_info=True, **safely)
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise ValueError(f"its weights lack '{missing[0]}'")
    return tokenizer, network


def safe_config(settings: Mapping[str, Any]) -> Any:
    import transformers

    def without_code(table: dict[str, Any]) -> dict[str, Any]:
        return {k: v for k, v in table.items() if k[:1] != "_" and not any(word in k for word in _UNSAFE)}

    safe = json.loads(json.dumps(settings), object_hook=without_code)
    if safe.get("model_type") not in transformers.CONFIG_MAPPING:
        raise ValueError(
            "it has no config.json of a kind that transformers knows without the model's own code"
        )
    return transformers.AutoConfig.for_model(**safe)
