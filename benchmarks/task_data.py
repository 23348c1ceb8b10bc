"""The five tasks' training, development and test files.

`python -m benchmarks.task_data DATA OUT` writes those that their makers do not supply.
"""

import random
import sys
from bisect import bisect_right
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

SAMPLES = Path(__file__).parents[1] / "examples" / "tasks"
TASKS = ("relations", "roles", "dependencies", "citations", "events")
MOST = 300  # instances of each task, since HiGHS takes long over each
SAMPLE_COPIES = 30


class Split(NamedTuple):
    train: Path
    test: Path


def samples() -> dict[str, Split]:
    return {
        task: Split(*(next(SAMPLES.glob(f"{task}-{part}.*")) for part in Split._fields)) for task in TASKS
    }


def scored(task: str, split: Split) -> list[dict[str, Any]]:
    """Test examples, evenly spread, as instances with the scores of the task's bundled recipe."""
    from cclm.model import Recipe

    recipe = Recipe.load(task)
    model = recipe.model().set_params(tune=None).fit(recipe.task.read(split.train))
    examples = list(recipe.task.read(split.test))
    cases = model.cases(examples[:: -(-len(examples) // MOST)])
    instances = [case.to_dict() for case in cases if all(case.sets.values())]
    # A handful of instances would time only the start of a batch.
    return instances * (SAMPLE_COPIES if SAMPLES.parent in split.test.parents else 1)


def split_types(source: Path, target: Path) -> None:
    """CoNLL04 with 15 types: each is split by where an entity's first letter lies in the alphabet."""
    from cclm.corpora import read_corpus, write_corpus

    def split(text: str, span: Any) -> Any:
        part = bisect_right("jr" if span.label == "Other" else "gms", text[span.start].lower())
        return replace(span, label=f"{span.label} {part + 1}")

    sentences = read_corpus(source)
    write_corpus(
        (replace(s, spans=tuple(split(s.text, span) for span in s.spans)) for s in sentences), target
    )


def public(data: Path, out: Path) -> dict[str, Split]:
    """`data` has a folder for each corpus. Cora has no split of its own, and MATRES trains on two files."""
    citations = (data / "cora/cora.tagged.txt").read_bytes().splitlines(keepends=True)
    random.Random(0).shuffle(citations)
    parts = {
        "cora-train.txt": citations[:300],
        "cora-dev.txt": citations[300:400],
        "cora-test.txt": citations[400:],
        "matres-train.txt": [(data / f"matres/{name}.txt").read_bytes() for name in ("timebank", "aquaint")],
    }
    out.mkdir(parents=True, exist_ok=True)
    for name, lines in parts.items():
        (out / name).write_bytes(b"".join(lines))
    return {
        "relations": Split(data / "conll04/train.json", data / "conll04/test.json"),
        "roles": Split(data / "up_ewt/en_ewt-up-dev.conllu", data / "up_ewt/en_ewt-up-test.conllu"),
        "dependencies": Split(data / "ud_ewt/en_ewt-ud-dev.conllu", data / "ud_ewt/en_ewt-ud-test.conllu"),
        "citations": Split(out / "cora-train.txt", out / "cora-test.txt"),
        "events": Split(out / "matres-train.txt", data / "matres/platinum.txt"),
        "review-joint": Split(*(data / f"aste_v2/14res/{part}_triplets.txt" for part in Split._fields)),
    }


if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:])
    public(data, out)
    for part in "train", "dev", "test":
        split_types(data / f"conll04/{part}.json", out / f"conll04-15-{part}.jsonl")
