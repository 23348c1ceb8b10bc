"""`Transformer`: gold answers become lessons for the network, and its beliefs become tables."""

from __future__ import annotations

import hashlib
import importlib.util
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from scipy.special import logit
from sklearn.base import clone

from cclm import files
from cclm.cases.case import Case, Key, layout
from cclm.cases.outputs import Shifted
from cclm.cases.state import State, from_json, to_json
from cclm.cases.supplier import COUNTS, SEEDS, Callback, Potential, each_case
from cclm.cases.task import Task
from cclm.errors import Error, did_you_mean, naming
from cclm.instances.tables import Entries
from cclm.potentials.candidates import overlaps
from cclm.potentials.devices import usable
from cclm.potentials.labeller import check_output
from cclm.potentials.structured import check_loss
from cclm.potentials.transformer.beliefs import LEAST, Beliefs, Lesson, Pointed, Span, Text
from cclm.spec import Spec

if TYPE_CHECKING:
    from cclm.potentials.transformer.encoder import Encoder
    from cclm.potentials.transformer.pointer import PointerNetwork

MAX_WORDS = 5000
WORDS_AT_ONCE = 512
UNDER_RULES = 0.3  # with a loss, the epochs that follow, for each local one
_TRAINING = ("encoder", "epochs", "learning_rate", "batch_size", "dropout", "frozen", "seed")


@dataclass(eq=False, repr=False)
class Transformer(Potential):
    """One encoder supplies a set of spans, its table [Span, Label], and the tables that are named here.

    The words are the task's `tokens`.
    """

    encoder: str = "FacebookAI/roberta-base"  # a name on the Hugging Face hub, or a folder
    links: str | None = None  # [Span, Role, Span]: a head, a role and a child
    unlinked: str | None = None  # [Span, Role]: the head has no child in this role
    trait: str | None = None  # [Span, Trait]: one more label for each head
    heads: Sequence[str] | None = None  # the labels of spans that can be heads; all by default
    default: str | None = None  # the label that means "no label"
    focus: Callback | None = None  # focus(example) -> (start, end): the words among which heads lie
    output: str = "difference"  # or "probability" or "margin"
    threshold: float = 0.3  # for "difference": the probability at which a span or a link starts to pay
    floor: float = 0.02  # less likely spans and links are not candidates
    epochs: int = 5
    learning_rate: float = 1e-4
    batch_size: int = 8
    dropout: float = 0.1
    frozen: float = 0.33  # the share of the encoder's layers, from the lowest, that are not trained
    seed: int = 0
    ensemble: Sequence[Mapping[str, Any]] = ()  # several networks, each with its changes to the settings
    checkpoints: str | None = None  # a folder
    device: str | None = None  # such as "cpu", "cuda:1" or "mps"; by default, PyTorch's accelerator
    loss: str | None = None  # "log_prob" or "hinge": go on to train all the tables under the specification

    ranges: ClassVar = {
        **dict.fromkeys(("threshold", "learning_rate", "dropout", "frozen"), (0, 1)),
        "floor": (0.001, 1),
        "epochs": COUNTS,
        "batch_size": COUNTS,
        "seed": SEEDS,
    }
    outputs: ClassVar = (Beliefs, Shifted)

    def bind(self, name: str, spec: Spec, task: Task) -> Self:
        super().bind(name, spec, task)
        if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
            raise Error("a Transformer needs PyTorch and transformers: pip install 'cclm[transformer]'")
        check_output(self.output, ("difference", "probability", "margin"))
        check_loss(self.loss, self.output, ["margin"])
        if not isinstance(self.encoder, str):
            raise Error(f"encoder must be a name or a folder, not {self.encoder!r}")
        if not isinstance(self.checkpoints, str | Path | None):
            raise Error(f"checkpoints must be a folder, not {self.checkpoints!r}")
        self.set_ = self.table_.axes[0].name
        self.labels_ = [label for label in self._symbols(self.target_, 2) if label != self.default]
        self.roles_, self.traits_ = self._symbols(self.links, 3), self._symbols(self.trait, 2)
        if self.unlinked and self._symbols(self.unlinked, 2) != self.roles_:
            raise Error(f"unlinked needs links, and '{self.unlinked}' must have the same roles")
        self.check_symbol("default", self.default, self._symbols(self.target_, 2))
        for label in self.heads or ():
            self.check_symbol("a head", label, self.labels_)
        wanted = (self.heads or self.labels_) if self.roles_ or self.trait else ()
        self.heads_ = [number for number, label in enumerate(self.labels_) if label in wanted]
        if not (isinstance(self.ensemble, list | tuple) and all(isinstance(m, dict) for m in self.ensemble)):
            raise Error(f"ensemble must be a list of tables, one for each network, not {self.ensemble!r:.40}")
        self.members_ = [self._member(number, changes) for number, changes in enumerate(self.ensemble)]
        return self

    @property
    def takes_unlabelled(self) -> bool:
        return bool(self.loss)

    def fit(self, cases: Sequence[Case]) -> None:
        import torch

        from cclm.potentials.transformer.encoder import Encoder
        from cclm.potentials.transformer.training import train
        from cclm.potentials.transformer.under_rules import UnderRules

        cases = [case for case, text in zip(cases, each_case(self._text, cases)) if text.words]
        pool = [case for case in cases if case.gold is None and self.loss]
        cases = [case for case in cases if case.gold is not None or not self.loss]
        if not (lessons := each_case(self._lesson, cases)):
            raise Error("no example has any words to learn from")
        for table in filter(None, (self.target_, self.links)):
            if not any(self.gold_names(case, table) for case in cases):
                raise Error(f"some examples must have gold for '{table}', or it would have no candidates")
        if self.trait and not any(lesson.traits for lesson in lessons):
            raise Error(f"no example says which of {', '.join(self.traits_)} a span is, for '{self.trait}'")
        members, device = self.members_ or [self], usable(self.device, training=True)
        self.networks_ = []
        with torch.random.fork_rng():
            for each in members:  # all are loaded first, so that a wrong name costs no training
                torch.manual_seed(each.seed)
                self.networks_.append(each._network(Encoder.pretrained(each.encoder), device))
            for number, (each, network) in enumerate(zip(members, self.networks_), 1):
                if self.members_:
                    logging.getLogger("cclm").info(f"network {number} of {len(members)}")
                settings = each.batch_size, each.learning_rate, each.seed
                train(network, lessons, each.epochs, *settings, each._checkpoint(lessons, ""))
                if self.loss:
                    parts = self._lesson, self._give, each.batch_size, each.seed
                    rules = UnderRules(self, network, cases, pool, *parts)
                    checkpoint = each._checkpoint(lessons, rules.description) if self.checkpoints else None
                    train(
                        network, lessons, math.ceil(UNDER_RULES * each.epochs), *settings, checkpoint, rules
                    )

    def supply(self, cases: Sequence[Case]) -> None:
        from cclm.potentials.transformer.prediction import believe

        texts = each_case(self._text, cases)
        order = sorted(range(len(cases)), key=lambda each: -len(texts[each].words))
        beliefs: dict[int, Beliefs] = {}
        while (at := len(beliefs)) < len(order) and (longest := len(texts[order[at]].words)):
            some = [each for each in order[at : at + max(WORDS_AT_ONCE // longest, 1)] if texts[each].words]
            beliefs |= zip(
                some, believe(self.networks_, [texts[each] for each in some], self.heads_, self.floor)
            )
        for number, case in enumerate(cases):
            self._give(case, beliefs.get(number) or Beliefs(Pointed(np.zeros((0, 0, 1, 3))), {}), self.floor)

    def state(self) -> State:
        import safetensors.torch
        import torch

        tensors = torch.nn.ModuleList(self.networks_).state_dict()
        weights = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
        return {
            "encoders": to_json([network.encoder.description for network in self.networks_]),
            "weights.safetensors": np.frombuffer(safetensors.torch.save(weights), np.uint8),
        }

    def restore(self, state: State) -> None:
        import safetensors.torch
        import torch

        from cclm.potentials.transformer.encoder import Encoder

        device = usable(self.device, training=False)
        try:
            # First, so that the copy of the bytes is gone before the networks take their memory.
            weights = safetensors.torch.load(state["weights.safetensors"].tobytes())
            self.networks_ = [self._network(Encoder(each), device) for each in from_json(state["encoders"])]
            torch.nn.ModuleList(self.networks_).load_state_dict(weights)
        except Exception as error:  # tokenizers raises nothing narrower
            raise Error(f"the model is damaged: {error!s:.200}") from None

    def __getstate__(self) -> dict[str, Any]:
        """transformers leaves hooks in an encoder that cannot be pickled, so it travels as it is saved."""
        return {**vars(self), **({"networks_": self.state()} if hasattr(self, "networks_") else {})}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "networks_" in state:
            self.restore(state["networks_"])

    def _symbols(self, name: str | None, axes: int) -> list[str]:
        """The middle axis of a table over the set of spans."""
        given = layout(self.spec_)
        if name is None:
            return []
        if name not in given:
            raise Error(f"the specification needs no table called '{name}'{did_you_mean(name, given)}")
        shape = given[name]
        if len(shape) != axes or isinstance(shape[1], str) or any(axis != self.set_ for axis in shape[::2]):
            expected = ["a set of spans", "symbols", "the same spans"][:axes]
            raise Error(f"'{name}' must be a table over [{', '.join(expected)}]")
        return list(shape[1])

    def _member(self, number: int, changes: Mapping[str, Any]) -> Self:
        with naming(f"network {number + 1} of the ensemble"):
            for name in changes.keys() - _TRAINING:
                hint = did_you_mean(name, _TRAINING) or f"; it may set {', '.join(_TRAINING)}"
                raise Error(f"'{name}' is not a setting of one network{hint}")
            settings = {"ensemble": (), "seed": self.seed + number, **changes}
            return clone(self).set_params(**settings).bind(self.name_, self.spec_, self.task_)

    def _network(self, encoder: Encoder, device: Any) -> PointerNetwork:
        import torch

        from cclm.potentials.transformer.pointer import PointerNetwork

        for module in encoder.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = self.dropout
        encoder.freeze(self.frozen)
        network = PointerNetwork(encoder, len(self.labels_), len(self.roles_), len(self.traits_))
        return network.to(device or torch.accelerator.current_accelerator(check_available=True) or "cpu")

    def _checkpoint(self, lessons: list[Lesson], rules: str) -> Path | None:
        """Named after all that training depends on, so that no other run or fold can resume from it."""
        if not self.checkpoints:
            return None
        with files.reporting(self.checkpoints):
            Path(self.checkpoints).mkdir(parents=True, exist_ok=True)
        settings = self.encoder, self.epochs, self.learning_rate, self.batch_size, self.dropout, self.seed
        run = repr((settings, self.frozen, self.labels_, self.roles_, self.traits_, lessons)) + rules
        own_files = sorted(filter(Path.is_file, Path(self.encoder).glob("*")))  # a folder can change in place
        run += "".join(map(files.sha256, own_files))
        return Path(self.checkpoints, f"{hashlib.sha256(run.encode()).hexdigest()[:16]}.safetensors")

    def _text(self, case: Case) -> Text:
        if case.tokens is None:
            raise Error("a Transformer reads the task's `tokens`, but the task gives none")
        if len(case.tokens) > MAX_WORDS:
            raise Error(f"it has {len(case.tokens):,} words, over the limit of {MAX_WORDS:,}; split it up")
        focus = self.on_example(self.focus)(case) if self.focus else (0, len(case.tokens))
        return Text(list(case.tokens), focus)

    def _omits(self, case: Case, table: str | None) -> bool:
        """Only under a loss may an example be partly labelled."""
        return bool(self.loss and table and not self.gold_names(case, table))

    def _gold(self, case: Case, table: str | None) -> list[Key]:
        keys = sorted(self.gold(case, table)) if table and not self._omits(case, table) else []
        for span in (span for key in keys for span in key[::2]):
            if not (
                isinstance(span, tuple)
                and len(span) == 2
                and 0 <= span[0] < span[1] <= len(case.tokens or ())
            ):
                raise Error(f"gold for '{table}' has {span!r:.40}, which is no (start, end) among the tokens")
        return keys

    def _lesson(self, case: Case) -> Lesson:
        text = self._text(case)
        spans = [(s, self.labels_.index(z)) for s, z in self._gold(case, self.target_) if z != self.default]
        links: dict[Span, list[tuple[Span, int]]] = {span: [] for span, z in spans if z in self.heads_}
        for head, role, child in self._gold(case, self.links):
            links.setdefault(head, []).append((child, self.roles_.index(role)))
        return Lesson(
            text,
            None if self._omits(case, self.target_) else spans,
            {head: None if self._omits(case, self.links) else children for head, children in links.items()},
            {span: self.traits_.index(z) for span, z in self._gold(case, self.trait)},
        )

    def _give(self, case: Case, beliefs: Beliefs, floor: float) -> None:
        heads, margin = beliefs.heads, self.output == "margin"
        neutral = self.threshold if self.output == "difference" else 0
        links = {
            (span, self.roles_[role], child): head.children.probabilities(child)[role]
            for span, head in (heads.items() if self.links else ())
            for child, role in head.children.above(floor / head.probability)
            if not overlaps(span, child)
        }
        others = (span for span, label in beliefs.spans.above(floor) if label not in self.heads_)
        spans = sorted({*heads, *others, *(child for _, _, child in links)})
        case.give(self.set_, spans)
        labels = {
            (span, label): _margin(p) if margin else p
            for span in spans
            for number, (label, p) in enumerate(zip(self.labels_, beliefs.spans.probabilities(span)))
            if span in heads or number not in self.heads_
        } | {(span, self.default): neutral for span in spans if self.default}
        keys = case.to_positions(self.table_.axes, labels)
        self.put(case, Entries(keys, np.array([*labels.values()], float), 1, self.default, neutral))
        if self.links:
            scores = {
                k: _margin(p) if margin else heads[k[0]].probability * p - neutral for k, p in links.items()
            }
            case.give(self.links, scores)
            self.publish(case, Shifted(self.links, neutral))
        if self.unlinked:
            absent = {
                (span, role): _margin(p) if margin else head.probability * self._absence(p)
                for span, head in heads.items()
                for role, p in zip(self.roles_, head.children.absent())
            }
            case.give(self.unlinked, absent)
        if self.trait:
            case.give(self.trait, {(s, z): p for s in heads for z, p in zip(self.traits_, heads[s].traits)})
        self.publish(case, beliefs)

    def _absence(self, probability: float) -> float:
        return (2 * probability - 1) * self.threshold if self.output == "difference" else probability


def _margin(probability: float) -> float:
    return float(logit(min(max(probability, LEAST), 1 - LEAST)))
