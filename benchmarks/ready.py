"""The figures in docs/results/ready.md: python -m benchmarks.ready MODEL DATA [--part dev].

DATA holds the folders mpqa2, aste_v2 and semeval22.
"""

import argparse
from pathlib import Path

import cclm
from cclm.corpora import read_corpus
from cclm.text.metrics import evaluate

KINDS = ("span", "opinion"), ("relation", "target"), ("relation", "holder")


def corpora(data, part):
    lists = (data / "mpqa2/splits").glob("dev.txt" if part == "dev" else "fold*.txt")
    documents = {name for each in lists for name in each.read_text().split()}
    mpqa = read_corpus(data / "mpqa2/mpqa_2_0_database.tar.gz")
    yield "MPQA", [sentence for sentence in mpqa if sentence.doc in documents]
    for name in "14res", "14lap":
        yield name, read_corpus(data / f"aste_v2/{name}/{part}_triplets.txt")
    yield "opener_en", read_corpus(data / f"semeval22/opener_en/{part}.json")


def polarity_matches(gold, found):
    """For each found opinion that overlaps one with a polarity: whether the one it overlaps most agrees."""
    for truth, guess in zip(gold, found):
        known = [s for s in truth.spans if s.extra.get("polarity") in ("positive", "negative", "neutral")]
        for span in (span for span in guess.spans if span.label == "opinion"):
            shared = [min(span.end, other.end) - max(span.start, other.start) for other in known]
            if max(shared, default=0) > 0:
                yield known[shared.index(max(shared))].extra["polarity"] == span.extra["polarity"]


def row(name, gold, found):
    scores, right = evaluate(gold, found), list(polarity_matches(gold, found))
    cells = [scores.get(("overlap", *kind)) for kind in KINDS]
    shown = [
        f"{100 * s.f1:.1f} ({100 * s.precision:.0f}/{100 * s.recall:.0f})" if s and s.recall else ""
        for s in cells
    ]
    exact = 100 * scores["exact", "relation", "target"].f1
    return f"| {name} | {len(gold):,} | {' | '.join(shown)} | {exact:.1f} | {sum(right) / len(right):.1%} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=["dev", "test"], default="test")
    name, data, part = vars(parser.parse_args()).values()
    model = cclm.Model.load(name)
    for corpus, gold in corpora(data, part):
        print(row(corpus, gold, model.predict(gold)))


if __name__ == "__main__":
    main()
