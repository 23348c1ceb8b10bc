"""Instances of the opinion specification: generated sentences, and documents made of sentences."""

import math
import random
from typing import Any

Instance = dict[str, Any]
Span = tuple[int, int]
ROLES = ("target", "holder")


def generated(count: int, tokens: int = 24, seed: int = 0) -> list[Instance]:
    """Sentences whose scores look like a classifier's: many near misses around a few likely spans."""
    dice = random.Random(seed)
    return [_sentence(f"g{n}", dice.randint(tokens // 2, tokens * 3 // 2), dice) for n in range(count)]


def _candidates(tokens: int, dice: random.Random) -> dict[Span, dict[str, float]]:
    candidates: dict[Span, dict[str, float]] = {}
    for _ in range(max(2, tokens // 4)):
        label = dice.choice(("opinion", "opinion", "target", *ROLES))
        start, length = dice.randrange(tokens), dice.randint(1, 6 if label == "target" else 3)
        probability = dice.random()
        for _ in range(dice.randint(2, 9)):
            first = max(0, start + dice.randint(-2, 1))
            span = first, max(first + 1, start + length + dice.randint(-1, 2))
            candidates.setdefault(span, {})[label] = round(probability, 5)
            probability *= dice.random()
            if dice.random() < 0.15:
                label = dice.choice(("opinion", *ROLES))
    return dict(sorted(candidates.items()))


def _sentence(name: str, tokens: int, dice: random.Random) -> Instance:
    candidates = _candidates(tokens, dice)
    entity, relation, implicit = [], [], []
    for o, ((start, end), labels) in enumerate(candidates.items()):
        none = max(0.0, 1 - sum(labels.values())) * dice.random()
        entity += [[o, label, score] for label, score in {**labels, "none": round(none, 5)}.items()]
        for role in ROLES if "opinion" in labels else ():
            implicit.append([o, role, round(math.tanh(dice.gauss(-0.6, 0.7)), 5)])
            for a, ((first, last), others) in enumerate(candidates.items()):
                gap = max(first - end, start - last)
                if role in others and gap >= 0:
                    relation.append([o, role, a, round(math.tanh(dice.gauss(-0.9 - gap / 4, 1.2)), 5)])
    spans = [{"start": start, "end": end} for start, end in candidates]
    return {"id": name, "Span": spans, "entity": entity, "relation": relation, "implicit": implicit}


def document(sentences: list[Instance]) -> Instance:
    """One instance that holds these sentences end to end. Its optimum is the sum of theirs."""
    whole: Instance = {"id": "document", "Span": [], "entity": [], "relation": [], "implicit": []}
    token = 0
    for sentence in sentences:
        first = len(whole["Span"])
        whole["Span"] += [{"start": s["start"] + token, "end": s["end"] + token} for s in sentence["Span"]]
        whole["relation"] += [
            [o + first, role, a + first, score] for o, role, a, score in sentence["relation"]
        ]
        for table in ("entity", "implicit"):
            whole[table] += [[span + first, *rest] for span, *rest in sentence[table]]
        token += max((span["end"] for span in sentence["Span"]), default=0)
    return whole
