"""What `suggest` finds in CoNLL04 and UD English EWT, given specifications with no rules.

`python -m benchmarks.suggestions DATA [relations|tags|heads]` prints the rules. The scores are log-odds from
counts in the first third of each corpus, and the rest are the instances.
"""

import json
import math
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from itertools import permutations, product
from pathlib import Path
from typing import Any

import cclm

TYPES = ("Peop", "Org", "Loc", "Other")
RELATIONS = ("Work_For", "Live_In", "OrgBased_In", "Located_In", "Kill")
TAGS = ("O", *(f"{edge}-{kind}" for kind in TYPES for edge in "BI"))
SPECS = {
    "relations": f"""
        set Type = {{{", ".join(TYPES)}}}
        set Relation = {{{", ".join(RELATIONS)}}}
        set Span(start: int, end: int)
        potential entity_score[Span, Type]
        potential relation_score[Span, Relation, Span]
        var entity over entity_score
        var relation over relation_score
        maximize entity_score @ entity + relation_score @ relation + 2 * relations
        def relations = sum(relation[s, r, t] for (s, r, t) in relation)""",
    "tags": f"""
        set Tag = {{{", ".join(map(json.dumps, TAGS))}}}
        set Token
        potential tag_score[Token, Tag]
        var tag over tag_score
        maximize tag_score @ tag""",
    "heads": """
        set Node
        potential arc_score[Node, Node]
        var arc over arc_score
        maximize arc_score @ arc""",
}
# An instance's sets, and for each variable its right keys and each candidate's features.
Example = tuple[dict[str, Any], dict[str, tuple[set, dict[tuple, list[Hashable]]]]]


def conll04(data: Path) -> list[dict[str, Any]]:
    return [
        one for part in ("dev", "train") for one in json.loads((data / f"conll04/{part}.json").read_text())
    ]


def tags(data: Path) -> Iterator[Example]:
    for sentence in conll04(data):
        words = sentence["tokens"]
        right = {(t, tag.replace("U-", "B-").replace("L-", "I-")) for t, tag in enumerate(sentence["tags"])}
        keys = product(range(len(words)), TAGS)
        features = {(t, z): [(z, words[t][0].isupper()), (z, words[t])] for t, z in keys}
        yield {"Token": len(words)}, {"tag": (right, features)}


def relations(data: Path) -> Iterator[Example]:
    """The candidates are the entities, and every capitalised word."""
    for sentence in conll04(data):
        words, marks = sentence["tokens"], list(enumerate(sentence["tags"]))
        starts, ends = (
            [t for t, tag in marks if tag[0] in "BU"],
            [t + 1 for t, tag in marks if tag[0] in "LU"],
        )
        entities = list(zip(starts, ends))
        spans = sorted({*entities, *((t, t + 1) for t, word in enumerate(words) if word[0].isupper())})
        at = [spans.index(span) for span in entities]
        typed = {(s, sentence["tags"][start][2:]) for s, start in zip(at, starts)}
        linked = {(at[one["head"]], one["type"], at[one["tail"]]) for one in sentence["relations"]}
        by_type = {
            (s, z): [(z, end - start > 1), (z, words[end - 1], end - start > 1)]
            for (s, (start, end)), z in product(enumerate(spans), TYPES)
        }
        by_pair = {
            (s, r, t): [
                (r, max(-9, min(b[0] - a[1], 9))),
                (r, *words[a[1] : b[0]][:4], a < b, b[0] - a[1] > 4),
            ]
            for ((s, a), (t, b)), r in product(permutations(enumerate(spans), 2), RELATIONS)
        }
        sets = {"Span": [{"start": start, "end": end} for start, end in spans]}
        yield sets, {"entity": (typed, by_type), "relation": (linked, by_pair)}


def heads(data: Path) -> Iterator[Example]:
    for sentence in (data / "ud_ewt/en_ewt-ud-dev.conllu").read_text().strip().split("\n\n"):
        rows = [row for line in sentence.splitlines() if (row := line.split("\t"))[0].isdigit()]
        parts = ["root", *(row[3] for row in rows)]
        features = {
            (h, d): [(parts[h], parts[d], h < d), (parts[h], parts[d], max(-6, min(h - d, 6)))]
            for h, d in permutations(range(len(parts)), 2)
            if d
        }
        yield {"Node": len(parts)}, {"arc": ({(int(row[6]), int(row[0])) for row in rows}, features)}


def scored(examples: list[Example]) -> Iterator[dict[str, Any]]:
    """Each feature refines the estimate of the one before it."""
    seen, right = defaultdict[str, Counter](Counter), defaultdict[str, Counter](Counter)
    for _, variables in examples[: len(examples) // 3]:
        for name, (gold, candidates) in variables.items():
            for key, features in candidates.items():
                seen[name].update(features)
                right[name].update(features * (key in gold))

    def score(name: str, features: list[Hashable]) -> float:
        chance = 0.01
        for feature in features:
            chance = (right[name][feature] + chance) / (seen[name][feature] + 1)
        return round(math.log(chance / (1 - chance)), 3)

    for sets, variables in examples[len(examples) // 3 :]:
        tables = {
            f"{name}_score": [[*key, score(name, features)] for key, features in candidates.items()]
            for name, (_, candidates) in variables.items()
        }
        yield {**sets, **tables, "gold": {name: sorted(gold) for name, (gold, _) in variables.items()}}


def run(data: Path, task: Callable[[Path], Iterator[Example]]) -> None:
    spec = cclm.parse(SPECS[task.__name__].replace("\n        ", "\n"))
    instances = [spec.instance(one) for one in scored(list(task(data)))]
    start = time.process_time()
    found = spec.suggest(instances)
    print(f"# {task.__name__}: {len(instances):,} instances, {time.process_time() - start:.0f} s\n{found}")


if __name__ == "__main__":
    for each in relations, tags, heads:
        if each.__name__ in sys.argv[2:] or len(sys.argv) == 2:
            run(Path(sys.argv[1]), each)
