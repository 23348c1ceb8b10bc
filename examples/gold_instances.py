"""Makes instances whose candidates are an opinion corpus's own spans, to try rules on the right answers.

python examples/gold_instances.py CORPUS | cclm check opinion -
"""

import json
import sys

from cclm.corpora import read_corpus

ROLES = ("target", "holder")


def instance(sentence):
    extents = sorted({(span.start, span.end) for span in sentence.spans})
    at = [extents.index((span.start, span.end)) for span in sentence.spans]
    labels = {(position, span.label) for position, span in zip(at, sentence.spans)}
    links = {(at[link.head], link.label, at[link.child]) for link in sentence.relations}
    opinions = sorted(position for position, label in labels if label == "opinion")
    positions = range(len(extents))
    return {
        "id": sentence.id,
        "Span": [{"start": start, "end": end, "text": sentence.text[start:end]} for start, end in extents],
        "entity": [[s, label, 0] for s in positions for label in ("opinion", *ROLES, "none")],
        "relation": [[o, role, a, 0] for o in opinions for role in ROLES for a in positions],
        "implicit": [[o, role, 0] for o in opinions for role in ROLES],
        "gold": {"label": sorted(labels), "link": sorted(links)},
    }


for sentence in read_corpus(sys.argv[1]):
    if sentence.spans:
        print(json.dumps(instance(sentence)))
